/* NVIDIA's GPUs through the driver API. */
#ifndef PROBE_CUDA_CUDA_H
#define PROBE_CUDA_CUDA_H

#include "core/profile.h"

/* As struct backend's `find`. */
int cuda_find(struct accel_profile *profile, struct accel_error *error);

/* 86 for sm_86, or 0. */
int cuda_capability(const struct device *device);

/* For a GPU of NVIDIA's on the bus: sets what would keep CUDA from listing it, if anything does.
 * `is_alone` if there is no other. */
void cuda_explain_unlisted(const char *root, const struct device *device, bool is_alone,
                           struct route *route);

#endif
