/* A fleet's machines, in their groups. */
#include "core/fleet.h"
#include "report/html/html.h"
#include "report/html/latency_bars.h"
#include "report/text/ranking_tables.h"

#include <math.h>
#include <string.h>

enum { NAMES_SHOWN = 4 };

/* "edge1, edge2, edge3, edge4 and 96 more" */
static char *set_names(char *text, size_t size, const struct fleet_host *member)
{
    size_t count = 0;
    for (text[0] = '\0'; member; member = member->next)
        if (count++ < NAMES_SHOWN)
            text_add(text, size, "%s%.100s", count > 1 ? ", " : "", member->name);
    return count > NAMES_SHOWN ? text_add(text, size, " and %zu more", count - NAMES_SHOWN) : text;
}

static void put_group(struct writer *out, const struct accel_ranking *ranking,
                      struct latency_axis axis, const struct fleet_host *leader)
{
    const struct candidate *choice = leader->candidate;
    const struct label needs = describe_needs(ranking, choice);
    char names[512], detail[512];
    SET_TEXT(detail, "%s: %s", choice->name, html_show_candidate(choice).text);
    if (strcmp(choice->runtime, ranking->runtime) != 0)
        ADD_TEXT(detail, ", %s", choice->runtime_title);
    if (strcmp(needs.text, "nothing") != 0 && !ranking->is_hypothetical)
        ADD_TEXT(detail, "; %s", needs.text);
    struct latency_bar bar = {.name = set_names(names, sizeof names, leader),
                              .detail = detail,
                              .ms = choice->latency_ms,
                              .low_ms = NAN,
                              .high_ms = NAN,
                              .chosen = leader == ranking->fleet->hosts};
    for (const struct fleet_host *member = leader; member; member = member->next) {
        bar.low_ms = fmin(bar.low_ms, member->candidate->low_ms);
        bar.high_ms = fmax(bar.high_ms, member->candidate->high_ms);
    }
    latency_put_bar(out, axis, bar);
}

static void put_fit(struct writer *out, const struct accel_ranking *ranking)
{
    const struct fleet *fleet = ranking->fleet;
    double longest = 0;
    size_t groups = 0;
    FOR_EACH(member, fleet->hosts, fleet->fit_count)
        longest = fmax(longest, fmin(member->candidate->high_ms,
                                     ranking->choice->latency_ms * LATENCY_AXIS_MAX_RATIO));
    FOR_EACH(member, fleet->hosts, fleet->fit_count)
        if (member->leads && groups++ < HTML_MAX_ROWS)
            put_group(out, ranking, latency_axis_for(longest), member);
    if (longest > 0)
        latency_put_axis(out, latency_axis_for(longest));
    html_put_omitted(out, groups);
}

static void put_left_out(struct writer *out, const struct fleet *fleet)
{
    size_t groups = 0;
    char names[512];
    writer_put(out, "<details open><summary>%zu left out</summary>\n<ul>\n",
               fleet->count - fleet->fit_count);
    FOR_EACH(member, fleet->hosts + fleet->fit_count, fleet->count - fleet->fit_count) {
        if (!member->leads || groups++ >= HTML_MAX_ROWS)
            continue;
        html_put(out, "<li><b>%s</b>: ", set_names(names, sizeof names, member));
        if (member->candidate)
            html_put(out, "%s: ", html_show_candidate(member->candidate).text);
        html_put(out, "%s</li>\n", member->rejection.message);
    }
    writer_put(out, "</ul>\n");
    html_put_omitted(out, groups);
    writer_put(out, "</details>\n");
}

void html_put_fleet(struct writer *out, const struct accel_ranking *ranking)
{
    const struct fleet *fleet = ranking->fleet;
    char caption[400];
    SET_TEXT(caption,
             "%zu of %zu can run it. Like machines share the bar of their best. The rest of "
             "the page is about %s.",
             fleet->fit_count, fleet->count, ranking->machine->host.name);
    html_open_section(out, "Hosts", caption);
    writer_put(out, "<div class=\"card\">\n");
    put_fit(out, ranking);
    if (fleet->fit_count < fleet->count)
        put_left_out(out, fleet);
    writer_put(out, "</div>\n");
    html_close_section(out);
}
