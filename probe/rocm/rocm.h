/* AMD's GPUs through HIP 5 and later. */
#pragma once

#include "core/profile.h"

#define ROCM_OVERRIDE "HSA_OVERRIDE_GFX_VERSION"

/* As struct backend's `find`. */
int rocm_find(struct accel_profile *profile, struct accel_error *error);

/* In targets.c. */
struct amd_family {
    const char *prefixes;
    const char *generation; /* code for one generation does not run on another */
    const char *features;   /* as a route's */
    const char *option;     /* that picks the instructions in kernels/vendor */
};

/* Never NULL: an unknown target is taken to be a newer one. */
const struct amd_family *amd_family_of(const char *target);
