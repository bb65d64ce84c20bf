/* Every route's peaks as bars, for a terminal. */
#include "report/text/text.h"

#include "report/peaks.h"
#include "report/text/scores.h"

#include <math.h>

enum { BAR_CELLS = 40 };

/* ASCII, so that no locale matters; in colour, the cells merge into a block. */
static void put_bar(struct writer *out, double share)
{
    static const char full[BAR_CELLS + 1] = "########################################";
    const int cells = (int)lround(share * BAR_CELLS);
    if (cells)
        writer_styled(out, STYLE_SOLID, "%.*s", cells, full);
    else
        writer_put(out, "|");
    writer_put(out, "\n");
}

static void put_metric_bars(struct writer *out, const struct accel_profile *profile, int metric)
{
    const double scale = peak_scale(profile, metric);
    const char *title = peak_name(metric);
    FOR_EACH(device, profile->devices, profile->device_count) {
        FOR_EACH(route, device->routes, device->route_count) {
            const double value = peak_value(route, metric);
            if (!value)
                continue;
            writer_styled(out, STYLE_BOLD, "%-7s", title);
            writer_put(out, "%s %-10s %11s  ", writer_fit(device->id, 7).text,
                       describe_route(route).text, peak_show(metric, value).text);
            put_bar(out, value / scale);
            title = "";
        }
    }
}

void text_put_peak_bars(struct writer *out, const struct accel_profile *profile)
{
    if (peak_scale(profile, FP32))
        writer_put(out, "\n");
    for (int metric = 0; metric < PEAK_COUNT; metric++)
        put_metric_bars(out, profile, metric);
}
