/* Says why a device that the bus shows has no route, or none through its maker's API. */
#ifndef PROFILER_UNREACHABLE_H
#define PROFILER_UNREACHABLE_H

#include "core/profile.h"

/* The bus, which may be NULL, gives each such GPU a route with the obstacle that it foresees. Where
 * the API did not list the GPU, that route is added, with the cause that comes first. False when
 * memory is short. */
bool unreachable_add_routes(struct accel_profile *profile, const struct accel_profile *bus);

#endif
