/* For a repository on the hub: each file at its best, so that the user knows which to download. */
#include "core/hub_name.h"
#include "core/workload.h"
#include "report/text/ranking_tables.h"
#include "report/text/text.h"

#include <string.h>

enum { NAME_WIDTH = 34 };

/* The fastest way to run the file as it is; or else what comes closest to fitting; or NULL. */
static const struct candidate *best_for(const struct accel_ranking *ranking, size_t variant)
{
    const struct candidate *best = NULL;
    if (ranking->choice && (size_t)ranking->choice->variant == variant)
        return ranking->choice;
    FOR_EACH(candidate, ranking->candidates, ranking->count) {
        if ((size_t)candidate->variant != variant || candidate_conversion(candidate))
            continue;
        if (!candidate->rejection.code && !candidate->withheld.code)
            return candidate;
        if (!best || (best->rejection.code && candidate_lacks_memory(candidate) &&
                      !(best->memory_limit_bytes >= candidate->memory_limit_bytes)))
            best = candidate;
    }
    return best;
}

static double size_of(const struct accel_ranking *ranking, size_t variant)
{
    return ranking->own_workloads[variant]->weight_bytes;
}

static bool comes_before(const struct accel_ranking *ranking, size_t a, size_t b)
{
    return size_of(ranking, a) < size_of(ranking, b) ||
           (size_of(ranking, a) == size_of(ranking, b) && a < b);
}

/* Where the names are too long, the model's name that they begin with is left out. */
static struct label show_name(const struct accel_ranking *ranking,
                              const struct candidate *candidate)
{
    const char *name = describe_variant(ranking, candidate);
    size_t shared = strlen(name), longest = 0;
    struct label label;
    FOR_EACH(workload, ranking->own_workloads, ranking->variant_count) {
        const char *other = file_name((*workload)->name);
        longest = MAX(longest, strlen(other));
        while (shared && (strncmp(name, other, shared) != 0 || !strchr("-.", name[shared - 1])))
            shared--;
    }
    shared = longest > NAME_WIDTH ? shared : 0;
    return writer_fit(SET_TEXT(label.text, "%s%s", shared ? "*" : "", name + shared - !!shared),
                      NAME_WIDTH);
}

static double gpu_bytes(const struct candidate *candidate)
{
    double bytes = candidate->gpus ? 0 : candidate->memory_bytes;
    FOR_EACH(share, candidate->gpus, (size_t)candidate->gpu_count)
        bytes += share->memory_bytes;
    return bytes;
}

static void put_row(struct writer *out, const struct accel_ranking *ranking, size_t variant,
                    const struct candidate *best)
{
    const bool is_chosen = best == ranking->choice;
    char verdict[128], gpus[16];
    if (candidate_lacks_memory(best))
        SET_TEXT(verdict, "%8s  does not fit", show_bytes(best->memory_bytes).text);
    else if (best->rejection.code)
        SET_TEXT(verdict, "%8s  %s", "-", reason_text(&best->rejection));
    else
        SET_TEXT(verdict, "%8s  %-7s%-4s %s%s", show_bytes(gpu_bytes(best)).text,
                 best->gpus ? SET_TEXT(gpus, "%d GPUs", best->gpu_count) : best->device,
                 best->host_memory_bytes > 0 ? "+CPU" : "",
                 isnan(best->generate_tokens_per_s) ? show_duration(best->latency_ms).text
                                                    : show_number(best->generate_tokens_per_s).text,
                 isnan(best->generate_tokens_per_s) ? "" : " tok/s");
    writer_styled(out, is_chosen ? STYLE_GOOD : STYLE_PLAIN, "%c %s %8s %s\n",
                  is_chosen ? '>' : ' ', show_name(ranking, best).text,
                  show_bytes(size_of(ranking, variant)).text, verdict);
}

bool text_put_downloads(struct writer *out, const struct accel_ranking *ranking)
{
    const struct candidate *choice = ranking->choice, *largest = NULL;
    const size_t count = ranking->variant_count;
    if (count < 2 || !ranking->own_workloads || !hub_name_is(ranking->own_workloads[0]->name))
        return false;
    writer_styled(out, STYLE_DIM, "\n  %-*s %8s %8s  %-11s SPEED\n", NAME_WIDTH, "FILE", "SIZE",
                  "MEMORY", "RUNS ON");
    for (size_t place = 0; place < count; place++)
        for (size_t variant = 0; variant < count; variant++) {
            size_t smaller = 0;
            for (size_t other = 0; other < count; other++)
                smaller += comes_before(ranking, other, variant);
            const struct candidate *best = smaller == place ? best_for(ranking, variant) : NULL;
            if (!best)
                continue;
            put_row(out, ranking, variant, best);
            if (choice && !best->rejection.code && !(best->host_memory_bytes > 0) &&
                strcmp(best->device, choice->device) == 0)
                largest = best;
        }
    if (largest && size_of(ranking, largest->variant) > size_of(ranking, choice->variant))
        writer_wrapped(out, STYLE_PLAIN, 0, 2,
                       "A larger file is usually more accurate, and the largest that fits on %s is "
                       "%s. For its lines, name it: %s",
                       largest->gpus ? "the GPUs" : choice->device,
                       describe_variant(ranking, largest), largest->model);
    return true;
}
