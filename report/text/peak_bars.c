#include "report/text/peak_bars.h"

#include "report/peaks.h"
#include "report/text/scores.h"

#include <math.h>

enum { BAR_CELLS = 40 };

/* ASCII, so that no locale matters; in colour, the cells merge into a block. */
static void put_bar(struct page *page, double share)
{
    static const char full[BAR_CELLS + 1] = "########################################";
    const int cells = (int)lround(share * BAR_CELLS);
    if (cells)
        put_styled(page, SOLID, "%.*s", cells, full);
    else
        put(page, "|");
    put(page, "\n");
}

static void put_figure(struct page *page, const struct accel_profile *profile, int figure)
{
    const double scale = figure_scale(profile, figure);
    const char *title = figure_name(figure);
    FOR_EACH(device, profile->devices, profile->device_count) {
        FOR_EACH(route, device->routes, device->route_count) {
            const double value = route_figure(route, figure);
            if (!value)
                continue;
            put_styled(page, BOLD, "%-7s", title);
            put(page, "%s %-10s %11s  ", fitted(device->id, 7).text, show_route(route).text,
                show_peak(figure, value).text);
            put_bar(page, value / scale);
            title = "";
        }
    }
}

void put_peak_bars(struct page *page, const struct accel_profile *profile)
{
    if (figure_scale(profile, FP32))
        put(page, "\n");
    for (int figure = 0; figure < FIGURE_COUNT; figure++)
        put_figure(page, profile, figure);
}
