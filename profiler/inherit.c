/* What a profile whose devices were just listed keeps of the one before it. */
#include "profiler/merge.h"

#include "profiler/route_state.h"

#include <string.h>

/* Indices may have moved, as when a slow driver has joined; but not within an OpenCL platform. */
static bool is_same_route(const struct route *a, const struct route *b)
{
    return a->api == b->api && strcmp(a->driver, b->driver) == 0 &&
           strcmp(a->driver_version, b->driver_version) == 0 &&
           (a->api != ACCEL_API_OPENCL || a->index == b->index);
}

static bool is_same_device(const struct device *a, const struct device *b)
{
    return a->kind == KIND_CPU ? b->kind == KIND_CPU
           : a->pci[0]         ? strcmp(a->pci, b->pci) == 0 && a->partition == b->partition &&
                             strcmp(a->name, b->name) == 0
                       : strcmp(a->id, b->id) == 0 && strcmp(a->name, b->name) == 0;
}

static const struct route *earlier_route(const struct accel_profile *earlier,
                                         const struct device *device, const struct route *route)
{
    FOR_EACH(old_device, earlier->devices, earlier->device_count)
        FOR_EACH(old, old_device->routes, old_device->route_count)
            if (is_same_device(device, old_device) && is_same_route(route, old))
                return old;
    return NULL;
}

/* Whether what was said against it is disproved by its being listed, or has passed. */
static bool was_transient(const struct route *old)
{
    return route_state(old) == ROUTE_OCCUPIED || reason_is_missing_device(old->reason.code);
}

static bool take_results(struct route *route, const struct route *old)
{
    if (route->api != ACCEL_API_NATIVE && !was_transient(old)) {
        route->state = old->state;
        route->reason = old->reason;
    }
    return route_copy_scores(route, old);
}

bool inherit_results(struct accel_profile *profile, const struct accel_profile *earlier,
                     const struct route_filter *filter, const struct retries *retries)
{
    FOR_EACH(device, profile->devices, profile->device_count) {
        FOR_EACH(route, device->routes, device->route_count) {
            const struct route *old = earlier_route(earlier, device, route);
            if (!old || route->state != STATE_READY || !route_is_listed(old) ||
                (route_state(old) == ROUTE_OCCUPIED && !old->finished_parts))
                continue;
            const bool starts_again =
                filter_has(filter, profile, device, route) &&
                (!retries || (route_has_failed(old) && retry_is_due_for(retries, old)));
            if (!starts_again && !take_results(route, old))
                return false;
        }
    }
    return true;
}

bool inherit_failures(struct accel_profile *profile, const struct accel_profile *earlier,
                      const struct route_filter *filter)
{
    FOR_EACH_FILTERED(device, route, profile, filter) {
        const struct route *old = earlier_route(earlier, device, route);
        if (old && route_is_listed(old) && route_has_failed(old) && route->state == STATE_READY &&
            route->api != ACCEL_API_NATIVE && filter_missing_parts(filter, route) &&
            !was_transient(old) && !take_results(route, old))
            return false;
    }
    return true;
}
