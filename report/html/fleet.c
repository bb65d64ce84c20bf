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

static void put_group(struct page *page, const struct accel_ranking *ranking, struct scale scale,
                      const struct fleet_host *leader)
{
    const struct candidate *choice = leader->candidate;
    const struct label needs = show_needs(ranking, choice);
    char names[512], detail[512];
    SET_TEXT(detail, "%s: %s", choice->name, show_candidate(choice).text);
    if (strcmp(choice->runtime, ranking->runtime) != 0)
        ADD_TEXT(detail, ", %s", choice->runtime_title);
    if (strcmp(needs.text, "nothing") != 0 && !ranking->is_hypothetical)
        ADD_TEXT(detail, "; %s", needs.text);
    struct bar bar = {set_names(names, sizeof names, leader),
                      detail,
                      .ms = choice->latency_ms,
                      .low_ms = NAN,
                      .high_ms = NAN,
                      .chosen = leader == ranking->fleet->hosts};
    for (const struct fleet_host *member = leader; member; member = member->next) {
        bar.low_ms = fmin(bar.low_ms, member->candidate->low_ms);
        bar.high_ms = fmax(bar.high_ms, member->candidate->high_ms);
    }
    put_bar(page, scale, bar);
}

static void put_fit(struct page *page, const struct accel_ranking *ranking)
{
    const struct fleet *fleet = ranking->fleet;
    double longest = 0;
    size_t groups = 0;
    FOR_EACH(member, fleet->hosts, fleet->fit_count)
        longest = fmax(longest, fmin(member->candidate->high_ms,
                                     ranking->choice->latency_ms * LONGEST_OVER_CHOICE));
    FOR_EACH(member, fleet->hosts, fleet->fit_count)
        if (member->leads && groups++ < MOST_ROWS)
            put_group(page, ranking, scale_for(longest), member);
    if (longest > 0)
        put_axis(page, scale_for(longest));
    put_omission(page, groups);
}

static void put_left_out(struct page *page, const struct fleet *fleet)
{
    size_t groups = 0;
    char names[512];
    put(page, "<details open><summary>%zu left out</summary>\n<ul>\n",
        fleet->count - fleet->fit_count);
    FOR_EACH(member, fleet->hosts + fleet->fit_count, fleet->count - fleet->fit_count) {
        if (!member->leads || groups++ >= MOST_ROWS)
            continue;
        put_html(page, "<li><b>%s</b>: ", set_names(names, sizeof names, member));
        if (member->candidate)
            put_html(page, "%s: ", show_candidate(member->candidate).text);
        put_html(page, "%s</li>\n", member->rejection.message);
    }
    put(page, "</ul>\n");
    put_omission(page, groups);
    put(page, "</details>\n");
}

void put_hosts(struct page *page, const struct accel_ranking *ranking)
{
    const struct fleet *fleet = ranking->fleet;
    char caption[400];
    SET_TEXT(caption,
             "%zu of %zu can run it. Like machines share the bar of their best. The rest of "
             "the page is about %s.",
             fleet->fit_count, fleet->count, ranking->machine->host.name);
    open_section(page, "Hosts", caption);
    put(page, "<div class=\"card\">\n");
    put_fit(page, ranking);
    if (fleet->fit_count < fleet->count)
        put_left_out(page, fleet);
    put(page, "</div>\n");
    close_section(page);
}
