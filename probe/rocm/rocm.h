/* AMD's GPUs through HIP 5 and later. */
#ifndef PROBE_ROCM_ROCM_H
#define PROBE_ROCM_ROCM_H

#include "probe/linux/kfd.h"

/* As struct backend's `find`. */
int rocm_find(struct accel_profile *profile, struct accel_error *error);

/* For a GPU of AMD's on the bus: sets what would keep HIP from listing it, if anything does. */
void rocm_explain_unlisted(const char *root, const struct kfd *kfd, const struct device *device,
                           struct route *route);

#endif
