#include "core/diffusion.h"
#include "core/quantization.h"
#include "report/report.h"
#include "report/text/text.h"
#include "report/writer.h"

enum { PORTS_SHOWN = 6 };

static void put_ports(struct writer *out, const char *title, const struct port *ports, size_t count)
{
    size_t shown = out->flags & ACCEL_TEXT_VERBOSE ? count : MIN(count, PORTS_SHOWN);
    for (size_t i = 0; i < shown; i++)
        writer_put(out, "  %-7s %s %-6s %s\n", title, writer_fit(ports[i].name, 30).text,
                   ports[i].type, show_dims(ports[i].dims, ports[i].rank).text);
    if (shown < count)
        writer_put(out, "  %-7s and %zu more (-v)\n", title, count - shown);
}

static void put_kinds(struct writer *out, const struct accel_workload *workload)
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
    writer_styled(out, STYLE_DIM,
                  "\n  KIND         LAYERS  MULTIPLY-ADDS     WEIGHTS     RESULTS\n");
    for (int kind = 0; kind < LAYER_KIND_COUNT; kind++)
        if (totals[kind].layers)
            writer_put(out, "  %-12s %6zu %14s %11s %11s\n", layer_kind_words[kind],
                       totals[kind].layers,
                       totals[kind].macs ? show_count(totals[kind].macs).text : "-",
                       totals[kind].weight_bytes ? show_bytes(totals[kind].weight_bytes).text : "-",
                       kind == LAYER_VIEW ? "-" : show_bytes(totals[kind].output_bytes).text);
}

static void put_layers(struct writer *out, const struct accel_workload *workload)
{
    writer_styled(out, STYLE_DIM, "\n  %-28s %-18s TYPE %13s %10s\n", "LAYER", "OPERATOR",
                  "MULTIPLY-ADDS", "RESULT");
    for (size_t i = 0; i < workload->layer_count; i++) {
        const struct layer *layer = &workload->layers[i];
        writer_put(out, "  %s %s %-4s %13s %10s\n", writer_fit(layer->name, 28).text,
                   writer_fit(layer->op, 18).text,
                   layer->precision == UNKNOWN ? "-" : precision_words[layer->precision],
                   layer_macs(layer) ? show_count(layer_macs(layer)).text : "-",
                   show_bytes(layer->output_bytes).text);
    }
}

static void put_use(struct writer *out, const struct accel_workload *workload)
{
    const struct language *language = &workload->language;
    if (language->active_parameters && language->active_parameters < workload->parameters)
        writer_put(out, "A token uses %s of the parameters.\n",
                   show_count(language->active_parameters).text);
    if (language->context)
        writer_wrapped(
            out, STYLE_PLAIN, 0, 0,
            "It reads %.0f tokens and generates %.0f. At a context of %.0f, its KV cache "
            "takes %s in 16 bits.",
            language->prompt, language->generate, language->context,
            show_bytes(language->kv_cache_bytes).text);
    if (language->state_bytes)
        writer_put(out, "Its recurrent state takes %s.\n", show_bytes(language->state_bytes).text);
    if (workload->training.batch)
        writer_wrapped(out, STYLE_PLAIN, 0, 0,
                       "A step of training keeps %s of activations, or %s with autocast.",
                       show_bytes(workload->training.activation_bytes).text,
                       show_bytes(workload->training.autocast_activation_bytes).text);
}

char *workload_text(const struct accel_workload *workload, unsigned flags)
{
    struct writer out;
    writer_open(&out, flags);
    writer_wrapped(&out, STYLE_BOLD, 0, 2, "%s: %s, %s, %s multiply-adds in %zu layer%s.",
                   workload->name, workload->format,
                   precision_name(workload->precision, workload->weight_format),
                   show_count(workload->macs).text, workload->layer_count,
                   workload->layer_count == 1 ? "" : "s");
    if (flags & ACCEL_TEXT_BRIEF)
        return writer_close(&out);
    writer_wrapped(&out, STYLE_PLAIN, 0, 0, "%s parameters in %s (%s); activations peak at %s.",
                   show_count(workload->parameters).text, show_bytes(workload->weight_bytes).text,
                   workload->weight_format, show_bytes(workload->activation_bytes).text);
    put_use(&out, workload);
    writer_put(&out, "\n");
    put_ports(&out, "input", workload->inputs, workload->input_count);
    put_ports(&out, "output", workload->outputs, workload->output_count);
    put_kinds(&out, workload);
    if (flags & ACCEL_TEXT_VERBOSE)
        put_layers(&out, workload);

    char assumed[1500] = "";
    text_add_assumptions(assumed, sizeof assumed, &workload->assumptions);
    if (assumed[0] || workload->warnings.count)
        writer_put(&out, "\n");
    if (notes_have(&workload->assumptions, REASON_GUESSED_GRAPH) && !workload_is_pipeline(workload))
        text_put_graph_hint(&out);
    text_put_warnings(&out, &workload->warnings);
    writer_wrapped(&out, STYLE_PLAIN, 0, 0, "%s", text_trim(assumed));
    return writer_close(&out);
}
