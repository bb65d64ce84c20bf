/* From what the bus and each API saw to one list of devices. */
#pragma once

#include "core/profile.h"
#include "os/host.h"
#include "profiler/retry.h"

/* `found` has, for each API, a device for each route, or is NULL; so may `bus` be. The native one
 * has the CPU. False when memory is short. */
bool merge_devices(struct accel_profile *profile, const struct accel_profile *bus,
                   struct accel_profile *const found[API_COUNT]);

/* The other way: one API's part of a merged profile, scores included. NULL when memory is short. */
struct accel_profile *merge_extract_api(const struct accel_profile *profile, enum accel_api api);

/* In inherit.c. Gives each route its earlier results, except those that the call will benchmark
 * from the start: all that pass the filter if `retries` is NULL, and otherwise the failures that
 * are due. False when memory is short. */
bool inherit_results(struct accel_profile *profile, const struct accel_profile *earlier,
                     const struct route_filter *filter, const struct retries *retries);

/* A failure stands until a benchmark clears it. This puts back those whose benchmark did not
 * finish.
 */
bool inherit_failures(struct accel_profile *profile, const struct accel_profile *earlier,
                      const struct route_filter *filter);

/* In unreachable.c. The bus, which may be NULL, gives each such GPU a route with the obstacle that
 * it foresees. Where the API did not list the GPU, that route is added, with the cause that comes
 * first. False when memory is short. */
bool unreachable_add_routes(struct accel_profile *profile, const struct accel_profile *bus);

/* In host.c. Sets the CPU's, unless the machine is a recording. */
void host_read_free_memory(struct accel_profile *profile, const struct resource_limits *limits);

/* Adds a cpu0 of unknown speed, for when the worker cannot say more. */
bool host_add_plain_cpu(struct accel_profile *profile, const struct resource_limits *limits);
