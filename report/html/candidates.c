/* A ranking's candidates, and a race's runs. */
#include "core/results.h"
#include "report/html/html.h"
#include "report/html/latency_bars.h"
#include "report/text/ranking_tables.h"

#include <math.h>
#include <string.h>

enum { ROWS_OPEN = 6 };

struct label show_candidate(const struct candidate *candidate)
{
    struct label label;
    SET_TEXT(label.text, "%s, %s, %s", candidate->device,
             candidate->api == ACCEL_API_NATIVE ? api_words[candidate->api]
                                                : api_titles[candidate->api],
             candidate->conversion ? conversion_titles[candidate->conversion]
                                   : candidate_precision_name(candidate));
    return label;
}

/* With what tells it from others on the same device and API. */
static char *set_name(char *text, size_t size, const struct accel_ranking *ranking,
                      const struct candidate *candidate)
{
    text[0] = '\0';
    if (strcmp(candidate->runtime, ranking->runtime) != 0)
        text_add(text, size, "%s, ", candidate->runtime_title);
    if (ranking->variant_count > 1)
        text_add(text, size, "%.200s, ", variant_name(ranking, candidate));
    text_add(text, size, "%s", show_candidate(candidate).text);
    const struct device *device = ranking->machine->devices;
    while (strcmp(device->id, candidate->device) != 0)
        device++;
    int same_api = 0;
    FOR_EACH(route, device->routes, device->route_count)
        same_api += route->api == candidate->api;
    if (same_api > 1 && candidate->driver[0])
        text_add(text, size, " (%s)", candidate->driver);
    return text;
}

/* What keeps it from being the choice, however fast it is; or NULL. */
static const char *hurdle_of(const struct accel_ranking *ranking, const struct candidate *candidate)
{
    if (candidate->how_to_export)
        return "needs an export";
    if (candidate->conversion && !ranking->is_hypothetical)
        return "needs a copy";
    if (candidate->withheld.code == REASON_ADD_ON_MISSING)
        return "needs an add-on";
    return candidate->withheld.code ? show_withheld(candidate) : NULL;
}

static void put_candidate(struct page *page, const struct accel_ranking *ranking,
                          struct scale scale, const struct candidate *candidate)
{
    char name[512], detail[256];
    SET_TEXT(detail, "%s", show_bytes(candidate->memory_bytes).text);
    if (candidate->startup_ms > 0)
        ADD_TEXT(detail, ", starts in %s", show_duration(candidate->startup_ms).text);
    if (candidate->generate_tokens_per_s > 0)
        ADD_TEXT(detail, ", %s tokens/s", show_figure(candidate->generate_tokens_per_s).text);
    if (candidate->gpu_layers > 0 && candidate->gpu_layers < candidate->all_layers)
        ADD_TEXT(detail, ", %d of %d layers", candidate->gpu_layers, candidate->all_layers);
    if (candidate->fallback_operator)
        ADD_TEXT(detail, ", %.0f%% on the CPU", ceil(candidate->cpu_share * 100));
    if (candidate->needs[0])
        ADD_TEXT(detail, ", needs %s", candidate->needs);
    put_bar(page, scale,
            (struct bar){set_name(name, sizeof name, ranking, candidate), detail,
                         hurdle_of(ranking, candidate), candidate->latency_ms, candidate->low_ms,
                         candidate->high_ms, candidate == ranking->choice,
                         candidate->basis == ACCEL_BASIS_MEASURED});
}

static bool is_open(const struct accel_ranking *ranking, const struct candidate *candidate)
{
    FOR_EACH(leader, ranking->best_per_runtime, ranking->best_per_runtime_count)
        if (*leader == candidate)
            return true;
    return ranking->ranked_count <= ROWS_OPEN + 2 || candidate == ranking->choice ||
           candidate == ranking->if_converted || candidate == ranking->offer ||
           (!ranking->best_per_runtime_count && candidate - ranking->candidates < ROWS_OPEN) ||
           (ranking->choice && candidate == ranking_baseline(ranking, ranking->choice));
}

/* Those that are shown at first, or the others. */
static void put_rows(struct page *page, const struct accel_ranking *ranking, bool open)
{
    double longest = 0, reference = open && ranking->choice ? ranking->choice->latency_ms : NAN;
    size_t count = 0;
    FOR_EACH(candidate, ranking->candidates, ranking->ranked_count) {
        if (is_open(ranking, candidate) == open && count++ < MOST_ROWS) {
            reference = isnan(reference) ? candidate->latency_ms : reference;
            longest = fmax(longest, fmin(candidate->high_ms, reference * LONGEST_OVER_CHOICE));
        }
    }
    if (!count)
        return;
    const struct scale scale = scale_for(longest);
    size_t shown = 0;
    if (!open)
        put(page, "<details><summary>%zu more</summary>\n", count);
    FOR_EACH(candidate, ranking->candidates, ranking->ranked_count)
        if (is_open(ranking, candidate) == open && shown++ < MOST_ROWS)
            put_candidate(page, ranking, scale, candidate);
    if (longest > 0)
        put_axis(page, scale);
    put_omission(page, count);
    if (!open)
        put(page, "</details>\n");
}

static void put_rejections(struct page *page, const struct accel_ranking *ranking)
{
    const size_t count = ranking->count - ranking->ranked_count;
    if (!count)
        return;
    put(page, "<details%s><summary>%zu rejected</summary>\n<ul>\n", ranking->choice ? "" : " open",
        count);
    FOR_EACH(candidate, ranking->candidates + ranking->ranked_count, MIN(count, MOST_ROWS)) {
        char name[512];
        put_html(page, "<li><b>%s</b>: %s</li>\n", set_name(name, sizeof name, ranking, candidate),
                 candidate->rejection.message);
    }
    put(page, "</ul>\n");
    put_omission(page, count);
    put(page, "</details>\n");
}

void put_candidates(struct page *page, const struct accel_ranking *ranking)
{
    if (!ranking->count)
        return;
    char title[160];
    SET_TEXT(title, "Candidates%s%s", ranking->fleet ? " on " : "",
             ranking->fleet ? ranking->machine->host.name : "");
    open_section(page, title,
                 ranking->ranked_count
                     ? "Latency: shorter is faster. The thin line is the likely range, and a "
                       "pointed bar runs off the axis."
                     : "");
    put(page, "<div class=\"card\">\n");
    put_rows(page, ranking, true);
    put_rows(page, ranking, false);
    put_rejections(page, ranking);
    put(page, "</div>\n");
    close_section(page);
}

void put_race(struct page *page, const struct accel_ranking *ranking)
{
    const struct race_log *log = ranking->race;
    char text[800];
    double longest = 0;
    FOR_EACH(entry, log->entries, log->entry_count)
        longest = fmax(longest, entry->result.failure[0] ? 0 : entry->result.high_ms);
    SET_TEXT(text, "Rounds: %d. The thin line spans the runs.%s%s", log->rounds,
             log->wall_time ? " These are wall times, loading included." : "",
             log->stored ? " Later answers use the results." : "");
    open_section(page, "The race", text);
    put(page, "<div class=\"card\">\n");
    FOR_EACH(entry, log->entries, log->entry_count) {
        const struct result *result = &entry->result;
        char name[512];
        set_name(name, sizeof name, log->predicted, entry->candidate);
        SET_TEXT(text, "predicted %s%s%s", show_duration(entry->candidate->latency_ms).text,
                 result->failure[0] ? "; " : "", result->failure);
        put_bar(page, scale_for(longest),
                result->failure[0] ? (struct bar){name, text, "failed", NAN, NAN, .high_ms = NAN}
                                   : (struct bar){name, text, NULL, result->latency_ms,
                                                  result->low_ms, .high_ms = result->high_ms});
    }
    if (longest > 0)
        put_axis(page, scale_for(longest));
    put(page, "</div>\n");
    close_section(page);
}
