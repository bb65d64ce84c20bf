/* The routes that one call cares about. No time goes into the others. */
#ifndef PROFILER_SCOPE_H
#define PROFILER_SCOPE_H

#include "core/profile.h"

enum depth { DEPTH_LIST, DEPTH_CHOICE, DEPTH_BENCH };

/* Those that the worker has a backend for. */
enum {
    PROBED_APIS = BIT(ACCEL_API_NATIVE) | BIT(ACCEL_API_OPENCL) | BIT(ACCEL_API_VULKAN) |
                  BIT(ACCEL_API_ROCM) | BIT(ACCEL_API_CUDA) | BIT(ACCEL_API_NNAPI)
};

struct scope {
    unsigned listed_apis; /* the caller's; the others' drivers are never loaded */
    unsigned apis;        /* those of them that the runtime can use */
    const char *devices;  /* NULL for all */
    bool software, behind_variables;
};

/* `runtime`, which may be NULL, counts unless the options name one. */
int scope_make(struct scope *scope, enum depth depth, const struct accel_options *options,
               const char *runtime, struct accel_error *error);

bool scope_has(const struct scope *scope, const struct accel_profile *profile,
               const struct device *device, const struct route *route);

/* Points `device` and `route` at each in turn. A `break` ends only the device's routes. */
// NOLINTBEGIN(bugprone-macro-parentheses): both are declared
#define FOR_EACH_IN_SCOPE(device, route, profile, scope)                                           \
    FOR_EACH(device, (profile)->devices, (profile)->device_count)                                  \
        FOR_EACH(route, device->routes, device->route_count)                                       \
            if (scope_has(scope, profile, device, route))
// NOLINTEND(bugprone-macro-parentheses)

#endif
