#include "select/adapters.h"

#include "base/text.h"

#include <string.h>

struct adapter {
    const struct device *device;
    const struct route *route;
};

/* Asked for speed, Dawn puts discrete GPUs first and software last, and else keeps Vulkan's order.
 */
static int dawn_class(struct adapter adapter)
{
    return adapter.route->software ? 2 : adapter.device->kind == KIND_IGPU;
}

static double units_times_clock(struct adapter adapter)
{
    return (double)MAX(adapter.device->compute_units, 0) * MAX(adapter.device->max_mhz, 0);
}

static bool comes_before(int pick, struct adapter a, struct adapter b)
{
    if (pick == PICKS_DAWNS_FIRST && dawn_class(a) != dawn_class(b))
        return dawn_class(a) < dawn_class(b);
    if (pick == PICKS_LARGEST && !(units_times_clock(a) && units_times_clock(b)))
        return false; /* a written profile need not say */
    if (pick == PICKS_LARGEST && units_times_clock(a) != units_times_clock(b))
        return units_times_clock(a) > units_times_clock(b);
    if (a.route->platform_index != b.route->platform_index)
        return a.route->platform_index < b.route->platform_index;
    return a.route->index < b.route->index;
}

static bool is_listed(int pick, const struct route *route, enum accel_api api)
{
    const bool below_dawns_least =
        starts_with(route->api_version, "1.0") && pick == PICKS_DAWNS_FIRST;
    return route->api == api && route->index >= 0 && !below_dawns_least &&
           (!route->software || pick == PICKS_DAWNS_FIRST);
}

/* Returns how many come before `own`, and the first of them all. */
static int count_before(const struct accel_profile *profile, int pick, struct adapter own,
                        struct adapter *first)
{
    int count = 0;
    *first = own;
    FOR_EACH(device, profile->devices, profile->device_count) {
        FOR_EACH(route, device->routes, device->route_count) {
            const struct adapter other = {.device = device, .route = route};
            if (device == own.device || device->kind == KIND_NPU ||
                !is_listed(pick, route, own.route->api) || !comes_before(pick, other, own))
                continue;
            count++;
            if (comes_before(pick, other, *first) ||
                (!comes_before(pick, *first, other) && strcmp(device->id, first->device->id) < 0))
                *first = other;
        }
    }
    return count;
}

int adapters_dawn_index(const struct accel_profile *profile, const struct device *device,
                        const struct route *route)
{
    struct adapter first;
    return count_before(profile, PICKS_DAWNS_FIRST,
                        (struct adapter){.device = device, .route = route}, &first);
}

const struct device *adapters_taken_instead(const struct accel_profile *profile,
                                            const struct execution_provider *provider,
                                            const struct device *device, const struct route *route)
{
    struct adapter first = {.device = device, .route = route};
    if (provider->picks)
        count_before(profile, provider->picks, first, &first);
    return first.device == device ? NULL : first.device;
}
