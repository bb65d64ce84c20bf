#include "report/text/text.h"

#include "base/option_names.h"

#include <math.h>
#include <string.h>

void text_put_options_to_fit(struct writer *out, const struct accel_ranking *ranking,
                             const struct candidate *candidate)
{
    char ways[384] = "";
    if (candidate->max_batch >= 1)
        ADD_TEXT(ways, " %s", option_with(ranking->names.batch, "%.0f", candidate->max_batch).text);
    if (candidate->fitting_training[0])
        ADD_TEXT(ways, "%s %s", ways[0] ? " or" : "", candidate->fitting_training);
    if (candidate->fitting_context > 0)
        ADD_TEXT(ways, " %s",
                 option_with(ranking->names.context, "%.0f", candidate->fitting_context).text);
    const char *weights =
        candidate->fitting_gguf ? candidate->fitting_gguf : candidate->fitting_weights;
    if (weights && ways[0])
        ADD_TEXT(ways, " or");
    if (candidate->fitting_gguf)
        ADD_TEXT(ways, " %s", option_with(ranking->names.runtime, "llama.cpp").text);
    if (weights)
        ADD_TEXT(ways, " %s", option_with(ranking->names.weights, "%s", weights).text);
    if (ways[0])
        writer_wrapped(out, STYLE_PLAIN, 0, 2, "%s would fit with%s.",
                       ranking->choice ? "All" : "It", ways);
    if (candidate->fitting_kv_cache)
        writer_wrapped(
            out, STYLE_PLAIN, 0, 2,
            "%s would%s fit with a quantized KV cache, which costs a little accuracy: in "
            "llama.cpp, add -ctk %s -ctv %s.",
            ranking->choice ? "All" : "It", ways[0] ? " also" : "", candidate->fitting_kv_cache,
            candidate->fitting_kv_cache);
}

void text_put_code(struct writer *out, const char *lines)
{
    while (lines && *lines) {
        const size_t length = strcspn(lines, "\n");
        writer_put(out, "    %.*s\n", (int)length, lines);
        lines += length + (lines[length] != '\0');
    }
}

void put_snippet(struct writer *out, const struct candidate *choice)
{
    text_put_code(out, choice->download);
    if (choice->download)
        writer_put(out, "Then:\n");
    text_put_code(out, choice->recipe);
    if (choice->recipe[0]) /* The two need not be in one language. */
        writer_put(out, "Then:\n");
    text_put_code(out, choice->snippet);
}

void put_export_lines(struct writer *out, const struct candidate *other)
{
    if (!other->how_to_export)
        return;
    /* ExecuTorch is set up by the export, so its snippet is the way. */
    const bool is_snippet = strcmp(other->runtime, "executorch") == 0;
    text_put_code(out, other->recipe[0] || is_snippet ? other->recipe : other->how_to_export);
    text_put_code(out, is_snippet ? other->snippet : NULL);
}

static void put_gpu_shares(struct writer *out, const struct candidate *choice)
{
    char shares[MAX_SHARING_GPUS * 64] = "";
    FOR_EACH(share, choice->gpus, (size_t)choice->gpu_count)
        ADD_TEXT(shares, "%s%d on %s (%s)", shares[0] ? ", " : "", share->layers, share->device,
                 show_bytes(share->memory_bytes).text);
    writer_wrapped(out, STYLE_PLAIN, 0, 2, "Its layers are divided among %d GPUs: %s.",
                   choice->gpu_count, shares);
}

void put_language_advice(struct writer *out, const struct accel_ranking *ranking)
{
    const struct candidate *choice = ranking->choice;
    if (!isnan(choice->generate_tokens_per_s))
        writer_wrapped(out, STYLE_PLAIN, 0, 2,
                       "It reads a prompt at %s tokens/s, and generates %s tokens/s.",
                       show_number(choice->prompt_tokens_per_s).text,
                       show_number(choice->generate_tokens_per_s).text);
    if (choice->gpus)
        put_gpu_shares(out, choice);
    if (!candidate_is_split(choice))
        return;
    const char *place = choice->gpus ? "those" : choice->device;
    if (choice->cpu_moe_blocks)
        writer_wrapped(out, STYLE_PLAIN, 0, 2,
                       "It does not all fit on %s, so the experts of %d of its %d blocks run on "
                       "the CPU, in %s.",
                       place, choice->cpu_moe_blocks, choice->all_layers - 1,
                       show_bytes(choice->host_memory_bytes).text);
    else
        writer_wrapped(out, STYLE_PLAIN, 0, 2,
                       "Only %d of its %d layers fit on %s; the rest run on the CPU, in %s.",
                       choice->gpu_layers, choice->all_layers, place,
                       show_bytes(choice->host_memory_bytes).text);
    text_put_options_to_fit(out, ranking, choice);
}

void put_training_advice(struct writer *out, const struct accel_ranking *ranking)
{
    const struct candidate *choice = ranking->choice;
    char text[200];
    if (!choice->trains)
        return;
    if (choice->precision == FP32)
        SET_TEXT(text, "Train without autocast.");
    else
        SET_TEXT(text, "Train with autocast in %s, %s loss scaling.",
                 precision_words[choice->precision],
                 choice->loss_scaling ? "and with" : "which needs no");
    if (!isnan(choice->max_batch))
        ADD_TEXT(text, " The largest batch that fits is %.0f.", choice->max_batch);
    writer_wrapped(out, STYLE_PLAIN, 0, 2, "%s", text);
}

void text_put_graph_hint(struct writer *out)
{
    writer_put(
        out,
        "The file has no graph. For an exact answer, export one and pass that:\n"
        "    torch.export.save(torch.export.export(model.eval(), (x,)), \"model.exported.pt2\")\n");
}
