/* AMD's GPUs through HIP 5 and later. */
#ifndef PROBE_ROCM_ROCM_H
#define PROBE_ROCM_ROCM_H

#include "core/profile.h"

#define ROCM_OVERRIDE "HSA_OVERRIDE_GFX_VERSION"

/* As struct backend's `find`. */
int rocm_find(struct accel_profile *profile, struct accel_error *error);

#endif
