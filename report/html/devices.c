/* A card for each device, with its routes, their peaks and their scores. */
#include "report/describe.h"
#include "report/html/html.h"
#include "report/peaks.h"
#include "report/text/scores.h"

#include <string.h>

struct sheet {
    users_fn *users;
    const struct candidate *chosen;
    double scales[FIGURE_COUNT];
};

static void put_peaks(struct page *page, const struct route *route, const struct sheet *sheet)
{
    char emulated[64] = "";
    put(page, "<div class=\"bars\">\n");
    for (int figure = 0; figure < FIGURE_COUNT; figure++) {
        const double value = route_figure(route, figure);
        if (!value)
            continue;
        if (figure == BANDWIDTH)
            put(page, "</div>\n<div class=\"bars memory\">\n");
        else if (route->precisions[figure] == SUPPORT_EMULATED)
            ADD_TEXT(emulated, "%s%s", emulated[0] ? ", " : "", precision_words[figure]);
        put_bar_row(page, figure_name(figure), value / sheet->scales[figure],
                    show_peak(figure, value).text);
    }
    put(page, "</div>\n");
    if (emulated[0])
        put_html(page, "<small>Emulated: %s</small>\n", emulated);
}

static void put_score_table(struct page *page, const struct route *route)
{
    put(page, "<details><summary>Every score</summary>\n<table>\n<tr><th>Kernel</th>");
    for (int precision = 0; precision < PRECISION_COUNT; precision++)
        put_html(page, "<th>%s</th>", precision_words[precision]);
    put(page, "</tr>\n");
    for (enum kernel kernel = 0; kernel < KERNEL_COUNT; kernel++) {
        FOR_EACH(score, route->scores, route->score_count) {
            struct score_row row;
            if (score->test.kernel != kernel || !score_row_at(route, score, &row))
                continue;
            put_html(page, "<tr><td>%s %s<small>%s", row.kernel, row.shape.text, row.unit);
            if (row.threads.text[0])
                put_html(page, ", threads: %s", row.threads.text);
            put(page, "</small></td>");
            FOR_EACH(rate, row.rates, PRECISION_COUNT)
                put_html(page, "<td>%s</td>", rate->text);
            put(page, "</tr>\n");
        }
    }
    put(page, "</table>\n<small>? marks a timing that other programs disturbed.</small>\n");
    FOR_EACH(score, route->scores, route->score_count)
        if (score_failed(score))
            put_html(page, "<small class=\"warning\">Failed: %s.</small>\n",
                     score->failure.message);
    put(page, "</details>\n");
}

static void put_route(struct page *page, const struct device *device, const struct route *route,
                      const struct sheet *sheet)
{
    const struct candidate *chosen = sheet->chosen;
    const bool ready = route->state == STATE_READY;
    put_html(page, "<div class=\"route\"><b>%s</b> <span class=\"tag%s\">%s</span>\n",
             show_route(route).text, ready ? " good" : "", state_words[route->state]);
    if (route->software)
        put(page, "<span class=\"tag\">software</span>\n");
    if (chosen && strcmp(chosen->device, device->id) == 0 &&
        route == device->routes + chosen->route)
        put(page, "<span class=\"tag good\">&#10003; chosen</span>\n");
    if (route->driver[0])
        put_html(page, "<small>Driver: %s %s</small>\n", route->driver, route->driver_version);
    if (route->reason.code)
        put_html(page, "<small class=\"warning\">%s</small>\n", route->reason.message);
    char runtimes[64] = "";
    if (ready && !route->software)
        sheet->users(device, route, runtimes, sizeof runtimes);
    if (runtimes[0])
        put_html(page, "<small>Runtimes: %s</small>\n", runtimes);
    if (ready && route_first_precision(route) == UNKNOWN)
        put(page, "<small>Not timed yet.</small>\n");
    else if (ready)
        put_peaks(page, route, sheet);
    if (route->scores_from[0])
        put_html(page, "<small>Timed on %s, which is identical.</small>\n", route->scores_from);
    else if (route->score_count)
        put_score_table(page, route);
    put(page, "</div>\n");
}

static void put_device(struct page *page, const struct device *device, const struct sheet *sheet)
{
    char facts[256] = "";
    add_device_facts(device, facts, sizeof facts);
    put_html(page, "<div class=\"card\"><h3>%s &middot; %s</h3><small>%s</small>\n", device->id,
             device->name, facts + strspn(facts, ", "));
    if (!device_is_reachable(device) && device->reason.code)
        put_html(page, "<p class=\"note warning\">No route: %s</p>\n", device->reason.message);
    FOR_EACH(route, device->routes, device->route_count)
        put_route(page, device, route, sheet);
    put(page, "</div>\n");
}

void put_devices(struct page *page, const struct accel_profile *profile, users_fn *users,
                 const struct candidate *chosen)
{
    struct sheet sheet = {users, .chosen = chosen};
    for (int figure = 0; figure < FIGURE_COUNT; figure++)
        sheet.scales[figure] = figure_scale(profile, figure);
    open_section(page, "Devices and routes",
                 sheet.scales[FP32] ? "A route is an API and a driver. The bars are peaks: "
                                      "arithmetic on one scale, and memory on another."
                                    : "A route is an API and a driver.");
    put(page, "<div class=\"cards\">\n");
    FOR_EACH(device, profile->devices, profile->device_count)
        put_device(page, device, &sheet);
    put(page, "</div>\n");
    FOR_EACH(status, profile->apis, profile->api_count)
        if (status->state != STATE_READY && status->reason.code)
            put_html(page, "<p class=\"note\">%s is %s: %s.</p>\n", api_titles[status->api],
                     status->state == STATE_ABSENT ? "absent" : "not ready",
                     status->reason.message);
    close_section(page);
}
