#include "report/peaks.h"

#include <math.h>

const char *peak_name(int metric)
{
    return metric == PEAK_BANDWIDTH ? "memory" : precision_words[metric];
}

double peak_value(const struct route *route, int metric)
{
    const struct peaks *peaks = &route->peaks;
    const double value =
        metric == PEAK_BANDWIDTH ? peaks->memory_gbytes_per_s : peaks->giga_ops[metric];
    return route->state == STATE_READY ? fmax(value, 0) : 0;
}

double peak_scale(const struct accel_profile *profile, int metric)
{
    double most = 0;
    FOR_EACH(device, profile->devices, profile->device_count)
        FOR_EACH(route, device->routes, device->route_count)
            for (int other = 0; other < PEAK_COUNT; other++)
                if ((other == PEAK_BANDWIDTH) == (metric == PEAK_BANDWIDTH))
                    most = fmax(most, peak_value(route, other));
    return most;
}

struct label peak_show(int metric, double value)
{
    const bool in_tera = value >= 999.5;
    struct label label = show_number(in_tera ? value / 1000 : value);
    ADD_TEXT(label.text, " %c%s/s", in_tera ? 'T' : 'G', metric == PEAK_BANDWIDTH ? "B" : "OP");
    return label;
}
