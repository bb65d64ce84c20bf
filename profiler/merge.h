/* From what the bus and each API saw to one list of devices. */
#ifndef PROFILER_MERGE_H
#define PROFILER_MERGE_H

#include "core/profile.h"

/* `found` has, for each API, a device for each route, or is NULL; so may `bus` be. The native one
 * has the CPU. False when memory is short. */
bool merge_devices(struct accel_profile *profile, const struct accel_profile *bus,
                   struct accel_profile *const found[API_COUNT]);

/* The other way: one API's part of a merged profile, scores included. NULL when memory is short. */
struct accel_profile *merge_extract_api(const struct accel_profile *profile, enum accel_api api);

#endif
