#include "core/roofline.h"

#include "core/ranking.h"

#include <math.h>
#include <string.h>

static double first_peak(const struct route *route)
{
    return route->peaks.giga_ops[route_first_precision(route)];
}

const struct route *device_fastest_route(const struct device *device)
{
    const struct route *best = NULL;
    FOR_EACH(route, device->routes, device->route_count) {
        if (route->state != STATE_READY || route_first_precision(route) == UNKNOWN)
            continue;
        if (!best || (route->software == best->software ? first_peak(route) > first_peak(best)
                                                        : best->software))
            best = route;
    }
    return best;
}

static bool are_twins(const struct roofline *a, const struct roofline *b)
{
    const struct peaks *own = &a->route->peaks, *other = &b->route->peaks;
    bool same = strcmp(a->device->name, b->device->name) == 0 && a->route->api == b->route->api &&
                fmax(own->memory_gbytes_per_s, 0) == fmax(other->memory_gbytes_per_s, 0);
    for (int precision = 0; precision < PRECISION_COUNT; precision++)
        same &= fmax(own->giga_ops[precision], 0) == fmax(other->giga_ops[precision], 0);
    if (!a->candidate || !b->candidate)
        return same && a->candidate == b->candidate;
    return same && a->candidate->latency_ms == b->candidate->latency_ms &&
           a->candidate->rejection.code == b->candidate->rejection.code;
}

struct roofline *rooflines_add(struct roofline *rooflines, size_t *count, struct roofline roofline)
{
    FOR_EACH(earlier, rooflines, *count) {
        if (are_twins(earlier, &roofline)) {
            earlier->identical_devices++;
            return NULL;
        }
    }
    if (*count == MAX_ROOFLINES)
        return NULL;
    rooflines[*count] = roofline;
    return &rooflines[(*count)++];
}
