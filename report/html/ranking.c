/* The page of select and race. */
#include "report/html/html.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char *const limit_titles[] = {"arithmetic", "reading weights", "moving data",
                                           "launches",   "conversions",     "transfers"};

static void put_tiles(struct writer *out, const struct candidate *choice)
{
    char name[64], detail[300];
    writer_put(out, "<dl class=\"tiles\">\n");
    if (!isnan(choice->latency_ms))
        html_put_tile(out,
                      SET_TEXT(name, "%s, %s", choice->trains ? "A step" : "Latency",
                               basis_words[choice->basis]),
                      show_duration(choice->latency_ms).text,
                      SET_TEXT(detail, "%s to %s", show_duration(choice->low_ms).text,
                               show_duration(choice->high_ms).text));
    if (choice->generate_tokens_per_s > 0) {
        html_put_tile(out, "Prompt", show_number(choice->prompt_tokens_per_s).text,
                      "tokens a second");
        html_put_tile(out, "Generation", show_number(choice->generate_tokens_per_s).text,
                      "tokens a second");
    }
    html_put_tile(out, "Memory", show_bytes(choice->memory_bytes).text,
                  SET_TEXT(detail, "on %s", choice->device));
    if (choice->startup_ms > 0)
        html_put_tile(out, "Start-up", show_duration(choice->startup_ms).text,
                      "before the first run");
    if (strcmp(choice->runtime, "any") != 0)
        html_put_tile(out, "Runtime", choice->runtime_title,
                      SET_TEXT(detail, "%s%s", choice->needs[0] ? "needs " : "", choice->needs));
    writer_put(out, "</dl>\n");
}

#define CODE_INDENT "    "

/* Cuts the next line off the text. */
static char *take_line(char **text)
{
    return *text ? strsep(text, "\n") : "";
}

/* Up to an empty line. Indented lines are for pasting. */
static void put_prose(struct writer *out, char *text)
{
    bool in_code = false;
    for (const char *line; *(line = take_line(&text));) {
        const bool goes_on = text && starts_with(text, CODE_INDENT);
        if (starts_with(line, CODE_INDENT)) {
            writer_put(out, "%s", in_code ? "" : "<pre>");
            html_put(out, "%s", line + strlen(CODE_INDENT));
            writer_put(out, "%s\n", goes_on ? "" : "</pre>");
            in_code = goes_on;
        } else {
            html_put(out, "<p class=\"%s\">%s</p>\n", starts_with(line, "Warning") ? "warning" : "",
                     line);
        }
    }
}

/* In the words of the text, so that the two never disagree. That has the answer before its first
 * empty line and the advice after its last. */
static void put_answer(struct writer *out, const struct accel_ranking *ranking, char *text)
{
    char *advice = text + strlen(text);
    for (char *gap = text; (gap = strstr(gap, "\n\n")); gap++)
        advice = gap + 2;
    const char *headline = take_line(&text);
    html_put(out, "<div class=\"card answer%s\">\n<h1>%s</h1>\n", ranking->choice ? "" : " none",
             headline);
    if (ranking->choice)
        put_tiles(out, ranking->choice);
    put_prose(out, text);
    if (*advice) {
        writer_put(out, "<div class=\"advice\">\n");
        put_prose(out, advice);
        writer_put(out, "</div>\n");
    }
    writer_put(out, "</div>\n");
}

/* The largest first, without those that would round to nothing. */
static void put_shares(struct writer *out, const char *title, const char *const *names,
                       const double *parts, int count)
{
    double all = 0;
    for (int i = 0; i < count; i++)
        all += parts[i];
    html_put(out, "<h3>%s</h3>\n<div class=\"bars\">\n", title);
    for (unsigned shown = 0;;) {
        int next = UNKNOWN;
        for (int i = 0; i < count; i++)
            if (!(shown & BIT(i)) && (next == UNKNOWN || parts[i] > parts[next]))
                next = i;
        if (next == UNKNOWN || html_percent(parts[next], all) < 0.5)
            break;
        shown |= BIT(next);
        char value[16];
        html_put_bar(out, names[next], parts[next] / all,
                     SET_TEXT(value, "%.0f%%", html_percent(parts[next], all)));
    }
    writer_put(out, "</div>\n");
}

static void put_costliest(struct writer *out, const struct candidate *choice)
{
    const struct breakdown *breakdown = &choice->breakdown;
    writer_put(out, "<div class=\"card\"><h3>The costliest layers</h3>\n<table>\n"
                    "<tr><th>Layer, and what limits it</th><th>ms</th><th>Share</th></tr>\n");
    FOR_EACH(layer, breakdown->costliest, breakdown->costliest_count)
        html_put(out, "<tr><td>%s<small>%s, %s: %s</small></td><td>%s</td><td>%s%%</td></tr>\n",
                 text_trim(writer_fit(layer->name, 60).text),
                 text_trim(writer_fit(layer->op, 30).text), precision_words[layer->precision],
                 limit_titles[layer->limit], show_number(layer->ms).text,
                 show_number(html_percent(layer->ms, choice->latency_ms)).text);
    writer_put(out, "</table></div>\n");
}

static void put_time(struct writer *out, const struct accel_ranking *ranking)
{
    const struct candidate *choice = ranking->choice;
    double by_limit[LIMIT_COUNT + 1];
    char caption[300];
    memcpy(by_limit, choice->breakdown.ms_by_limit, sizeof choice->breakdown.ms_by_limit);
    by_limit[LIMIT_COUNT] = choice->breakdown.transfer_ms;
    html_open_section(out, "Where the time goes",
                      SET_TEXT(caption, "For %s, as the cost model divides it.",
                               html_show_candidate(choice).text));
    writer_put(out, "<div class=\"cards\">\n<div class=\"card\">\n");
    put_shares(out, "By what limits it", limit_titles, by_limit, LENGTH(by_limit));
    put_shares(out,
               choice->fallback_operator ? "By kind of layer, of those on the device"
                                         : "By kind of layer",
               layer_kind_words, ranking->rooflines[0].ms_by_kind, LAYER_KIND_COUNT);
    writer_put(out, "</div>\n");
    put_costliest(out, choice);
    writer_put(out, "</div>\n");
    html_close_section(out);
}

char *ranking_html(const struct accel_ranking *ranking, report_runtimes_fn *list_runtimes)
{
    const bool all_failed = reason_code_find(ranking->error.code) == REASON_RACE_FAILED;
    char *text = ranking_text(ranking, WRITER_UNWRAPPED | ACCEL_TEXT_VERBOSE);
    if (!text)
        return NULL;
    struct writer out;
    char variants[32];
    SET_TEXT(variants, "%zu variants", ranking->variant_count);
    html_open(&out, ranking->variant_count > 1 ? variants : file_name(ranking->model),
              ranking->machine);
    out.ranking = ranking;
    if (all_failed)
        writer_put(&out,
                   "<div class=\"card answer none\">\n"
                   "<h1>Every run failed, so nothing is stored. Check the command.</h1>\n</div>\n");
    else
        put_answer(&out, ranking, text);
    free(text);
    if (ranking->race)
        html_put_race(&out, ranking);
    if (all_failed)
        return html_close(&out);
    if (ranking->fleet)
        html_put_fleet(&out, ranking);
    html_put_candidates(&out, ranking);
    if (ranking->roofline_count) {
        html_open_section(
            &out, "Rooflines",
            "Memory limits the speed under the slope, and arithmetic under the flat part. "
            "Circles are convolutions and matrix multiplications, and diamonds other layers, at "
            "their predicted speed; the area is their share of the time. A mark above the "
            "slope runs from a cache.");
        html_put_rooflines(&out, ranking->rooflines, ranking->roofline_count,
                           "No layers: its candidates were rejected.");
        html_close_section(&out);
    }
    if (ranking->choice && ranking->choice->breakdown.costliest_count)
        put_time(&out, ranking);
    html_put_devices(&out, ranking->machine, list_runtimes, ranking->choice);
    return html_close(&out);
}
