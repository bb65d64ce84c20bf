/* Calibrations on disk, a file for each kind of device and its driver. They compare a runtime with
 * our kernels, so they outlast a profile's scores and hold under any fingerprint. */
#pragma once

#include "core/profile.h"

/* Routes with the same key share their calibrations. */
uint64_t calibrations_key(const struct device *device, const struct route *route);
/* Gives each ready route those that are stored for it. Returns false only when memory is short. */
bool calibrations_load(const char *folder, struct accel_profile *profile);
/* Stores all those of the route. Returns 0 or an errno. */
int calibrations_store(const char *folder, const struct device *device, const struct route *route);
