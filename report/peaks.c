#include "report/peaks.h"

#include <math.h>

const char *figure_name(int figure)
{
    return figure == BANDWIDTH ? "memory" : precision_words[figure];
}

double route_figure(const struct route *route, int figure)
{
    const struct peaks *peaks = &route->peaks;
    const double value = figure == BANDWIDTH ? peaks->memory_gbytes_per_s : peaks->giga_ops[figure];
    return route->state == STATE_READY ? fmax(value, 0) : 0;
}

double figure_scale(const struct accel_profile *profile, int figure)
{
    double most = 0;
    FOR_EACH(device, profile->devices, profile->device_count)
        FOR_EACH(route, device->routes, device->route_count)
            for (int other = 0; other < FIGURE_COUNT; other++)
                if ((other == BANDWIDTH) == (figure == BANDWIDTH))
                    most = fmax(most, route_figure(route, other));
    return most;
}

struct label show_peak(int figure, double value)
{
    const bool in_tera = value >= 999.5;
    struct label label = show_figure(in_tera ? value / 1000 : value);
    ADD_TEXT(label.text, " %c%s/s", in_tera ? 'T' : 'G', figure == BANDWIDTH ? "B" : "OP");
    return label;
}
