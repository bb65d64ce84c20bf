/* Candidates as bars with their ranges, on one linear axis. */
#include "core/results.h"
#include "report/html.h"
#include "report/ranking_tables.h"

#include <math.h>
#include <string.h>

enum { ROWS_OPEN = 6, MOST_ROWS = 200 };

/* Slower bars run off the axis, so that those that matter can be told apart. */
#define LONGEST_OVER_CHOICE 8

struct bar {
    const char *name, *detail, *tag;
    double ms, low_ms, high_ms;
    bool chosen, measured;
};

struct scale {
    double step_ms;
    int steps;
};

static struct scale scale_for(double longest_ms)
{
    static const double multiples[] = {1, 2, 5, 10};
    const double least = isnormal(longest_ms) ? longest_ms / 5 : 0.2,
                 power = pow(10, floor(log10(least)));
    size_t i = 0;
    while (i + 1 < LENGTH(multiples) && multiples[i] * power < least)
        i++;
    const double step = multiples[i] * power;
    return (struct scale){step, (int)fmin(ceil(5 * least / step), 5)};
}

static void put_axis(struct page *page, struct scale scale)
{
    const double unit = scale.step_ms >= 500 ? 1000 : 1;
    put(page, "<div class=\"row axis\"><span></span><span class=\"track\">");
    for (int i = 0; i <= scale.steps; i++)
        put(page, "<em style=\"left:%.1f%%\">%g%s</em>", percent_of(i, scale.steps),
            i * scale.step_ms / unit,
            i < scale.steps ? ""
            : unit > 1      ? " s"
                            : " ms");
    put(page, "</span></div>\n");
}

static struct label show_range(const struct bar *bar)
{
    const double unit = bar->ms >= 999.5 ? 1000 : 1;
    struct label label = {"not timed"};
    if (!isnan(bar->low_ms))
        SET_TEXT(label.text, "%s to %s", show_figure(bar->low_ms / unit).text,
                 show_figure(bar->high_ms / unit).text);
    return label;
}

static void put_bar(struct page *page, struct scale scale, struct bar bar)
{
    const double whole = scale.step_ms * scale.steps, low = percent_of(bar.low_ms, whole);
    put_html(page, "<div class=\"row%s\"><span><b>%s</b>", bar.chosen ? " chosen" : "", bar.name);
    if (bar.chosen)
        put(page, " <span class=\"tag good\">&#10003; chosen</span>");
    if (bar.measured)
        put(page, " <span class=\"tag good\">measured</span>");
    if (bar.tag)
        put_html(page, " <span class=\"tag\">%s</span>", bar.tag);
    put_html(page, "<small>%s</small></span><span class=\"track\">", bar.detail);
    if (!isnan(bar.ms))
        put_html(page, "<i class=\"%s\" style=\"width:%g%%\"></i>", bar.ms > whole ? "beyond" : "",
                 percent_of(bar.ms, whole));
    if (bar.ms <= whole)
        put_html(page, "<u class=\"%s\" style=\"left:%g%%;width:%g%%\"></u>",
                 bar.high_ms > whole ? "beyond" : "", low, percent_of(bar.high_ms, whole) - low);
    put_html(page, "</span><b>%s<small>%s</small></b></div>\n", show_duration(bar.ms).text,
             show_range(&bar).text);
}

struct label show_candidate(const struct candidate *candidate)
{
    struct label label;
    SET_TEXT(label.text, "%s, %s, %s", candidate->device,
             candidate->api == ACCEL_API_NATIVE ? api_words[candidate->api]
                                                : api_titles[candidate->api],
             candidate->conversion ? conversion_titles[candidate->conversion]
                                   : precision_words[candidate->precision]);
    return label;
}

/* What tells it from others on the same route; it ends in ", " unless it is empty. */
static char *set_origin(char *text, size_t size, const struct accel_ranking *ranking,
                        const struct candidate *candidate)
{
    text[0] = '\0';
    if (strcmp(candidate->runtime, ranking->runtime) != 0)
        text_add(text, size, "%s, ", candidate->runtime_title);
    if (ranking->variant_count > 1)
        text_add(text, size, "%.200s, ", variant_name(ranking, candidate));
    const struct device *device = ranking->machine->devices;
    while (strcmp(device->id, candidate->device) != 0)
        device++;
    int same_api = 0;
    FOR_EACH(route, device->routes, device->route_count)
        same_api += route->api == candidate->api;
    if (same_api > 1 && candidate->driver[0])
        text_add(text, size, "%s, ", candidate->driver);
    return text;
}

static void put_candidate(struct page *page, const struct accel_ranking *ranking,
                          struct scale scale, const struct candidate *candidate)
{
    char detail[600];
    set_origin(detail, sizeof detail, ranking, candidate);
    ADD_TEXT(detail, "%s", show_bytes(candidate->memory_bytes).text);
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
            (struct bar){show_candidate(candidate).text, detail,
                         candidate->how_to_export                          ? "needs an export"
                         : candidate->conversion && !ranking->no_such_file ? "needs a copy"
                                                                           : NULL,
                         candidate->latency_ms, candidate->low_ms, candidate->high_ms,
                         candidate == ranking->choice, candidate->basis == ACCEL_BASIS_MEASURED});
}

static bool is_open(const struct accel_ranking *ranking, const struct candidate *candidate)
{
    FOR_EACH(leader, ranking->leaders, ranking->leader_count)
        if (*leader == candidate)
            return true;
    return ranking->ranked_count <= ROWS_OPEN + 2 || candidate == ranking->choice ||
           candidate == ranking->if_converted ||
           (!ranking->leader_count && candidate - ranking->candidates < ROWS_OPEN) ||
           (ranking->choice && candidate == ranking_baseline(ranking, ranking->choice));
}

static void put_omission(struct page *page, size_t count)
{
    if (count > MOST_ROWS)
        put(page, "<p class=\"note\">And %zu more; --json has them all.</p>\n", count - MOST_ROWS);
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
        char origin[400];
        put_html(page, "<li><b>%s%s</b>: %s</li>\n",
                 set_origin(origin, sizeof origin, ranking, candidate),
                 show_candidate(candidate).text, candidate->rejection.message);
    }
    put(page, "</ul>\n");
    put_omission(page, count);
    put(page, "</details>\n");
}

void put_candidates(struct page *page, const struct accel_ranking *ranking)
{
    if (!ranking->count)
        return;
    open_section(page, "Candidates",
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
    FOR_EACH(entrant, log->entrants, log->entrant_count)
        longest = fmax(longest, entrant->result.failure[0] ? 0 : entrant->result.high_ms);
    SET_TEXT(text, "Rounds: %d. The thin line spans the runs.%s%s", log->rounds,
             log->wall_time ? " These are wall times, loading included." : "",
             log->stored ? " Later answers use the results." : "");
    open_section(page, "The race", text);
    put(page, "<div class=\"card\">\n");
    FOR_EACH(entrant, log->entrants, log->entrant_count) {
        const struct result *result = &entrant->result;
        const struct label name = show_candidate(entrant->candidate);
        set_origin(text, sizeof text, log->predicted, entrant->candidate);
        ADD_TEXT(text, "predicted %s%s%s", show_duration(entrant->candidate->latency_ms).text,
                 result->failure[0] ? "; " : "", result->failure);
        put_bar(page, scale_for(longest),
                result->failure[0]
                    ? (struct bar){name.text, text, "failed", NAN, NAN, .high_ms = NAN}
                    : (struct bar){name.text, text, NULL, result->latency_ms, result->low_ms,
                                   .high_ms = result->high_ms});
    }
    if (longest > 0)
        put_axis(page, scale_for(longest));
    put(page, "</div>\n");
    close_section(page);
}
