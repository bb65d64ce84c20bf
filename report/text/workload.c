#include "core/quantization.h"
#include "report/report.h"
#include "report/text/text.h"
#include "report/writer.h"

enum { PORTS_SHOWN = 6 };

static void put_ports(struct page *page, const char *title, const struct port *ports, size_t count)
{
    size_t shown = page->flags & ACCEL_TEXT_VERBOSE ? count : MIN(count, PORTS_SHOWN);
    for (size_t i = 0; i < shown; i++)
        put(page, "  %-7s %s %-6s %s\n", title, fitted(ports[i].name, 30).text, ports[i].type,
            show_dims(ports[i].dims, ports[i].rank).text);
    if (shown < count)
        put(page, "  %-7s and %zu more (-v)\n", title, count - shown);
}

static void put_kinds(struct page *page, const struct accel_workload *workload)
{
    struct {
        size_t layers;
        double macs, weight_bytes, output_bytes;
    } totals[LAYER_KIND_COUNT] = {0};
    for (size_t i = 0; i < workload->layer_count; i++) {
        const struct layer *layer = &workload->layers[i];
        totals[layer->kind].layers++;
        totals[layer->kind].macs += layer_macs(layer);
        totals[layer->kind].weight_bytes += layer->reuses_weights ? 0 : layer->weight_bytes;
        totals[layer->kind].output_bytes += layer->output_bytes * layer->repeats;
    }
    put_styled(page, DIM, "\n  KIND         LAYERS  MULTIPLY-ADDS     WEIGHTS     RESULTS\n");
    for (int kind = 0; kind < LAYER_KIND_COUNT; kind++)
        if (totals[kind].layers)
            put(page, "  %-12s %6zu %14s %11s %11s\n", layer_kind_words[kind], totals[kind].layers,
                totals[kind].macs ? show_count(totals[kind].macs).text : "-",
                totals[kind].weight_bytes ? show_bytes(totals[kind].weight_bytes).text : "-",
                kind == LAYER_VIEW ? "-" : show_bytes(totals[kind].output_bytes).text);
}

static void put_layers(struct page *page, const struct accel_workload *workload)
{
    put_styled(page, DIM, "\n  %-28s %-18s TYPE %13s %10s\n", "LAYER", "OPERATOR", "MULTIPLY-ADDS",
               "RESULT");
    for (size_t i = 0; i < workload->layer_count; i++) {
        const struct layer *layer = &workload->layers[i];
        put(page, "  %s %s %-4s %13s %10s\n", fitted(layer->name, 28).text,
            fitted(layer->op, 18).text,
            layer->precision == UNKNOWN ? "-" : precision_words[layer->precision],
            layer_macs(layer) ? show_count(layer_macs(layer)).text : "-",
            show_bytes(layer->output_bytes).text);
    }
}

static void put_use(struct page *page, const struct accel_workload *workload)
{
    const struct language *language = &workload->language;
    if (language->active_parameters && language->active_parameters < workload->parameters)
        put(page, "A token uses %s of the parameters.\n",
            show_count(language->active_parameters).text);
    if (language->context)
        put_wrapped(page, PLAIN, 0, 0,
                    "It reads %.0f tokens and generates %.0f. At a context of %.0f, its KV cache "
                    "takes %s in 16 bits.",
                    language->prompt, language->generate, language->context,
                    show_bytes(language->kv_cache_bytes).text);
    if (workload->training.batch)
        put_wrapped(page, PLAIN, 0, 0,
                    "A step of training keeps %s of activations, or %s with autocast.",
                    show_bytes(workload->training.activation_bytes).text,
                    show_bytes(workload->training.autocast_activation_bytes).text);
}

char *workload_text(const struct accel_workload *workload, unsigned flags)
{
    struct page page;
    page_open(&page, flags);
    put_wrapped(&page, BOLD, 0, 2, "%s: %s, %s, %s multiply-adds in %zu layer%s.", workload->name,
                workload->format, precision_name(workload->precision, workload->weight_format),
                show_count(workload->macs).text, workload->layer_count,
                workload->layer_count == 1 ? "" : "s");
    if (flags & ACCEL_TEXT_BRIEF)
        return page_close(&page);
    put_wrapped(&page, PLAIN, 0, 0, "%s parameters in %s (%s); activations peak at %s.",
                show_count(workload->parameters).text, show_bytes(workload->weight_bytes).text,
                workload->weight_format, show_bytes(workload->activation_bytes).text);
    put_use(&page, workload);
    put(&page, "\n");
    put_ports(&page, "input", workload->inputs, workload->input_count);
    put_ports(&page, "output", workload->outputs, workload->output_count);
    put_kinds(&page, workload);
    if (flags & ACCEL_TEXT_VERBOSE)
        put_layers(&page, workload);

    char assumed[1500] = "";
    add_assumptions(assumed, sizeof assumed, &workload->assumptions);
    if (assumed[0] || workload->warnings.count)
        put(&page, "\n");
    if (workload->estimated)
        put_way_to_graph(&page);
    put_warnings(&page, &workload->warnings);
    put_wrapped(&page, PLAIN, 0, 0, "%s", text_trim(assumed));
    return page_close(&page);
}
