/* NVIDIA's GPUs through the driver API. */
#pragma once

#include "core/profile.h"

/* As struct backend's `find`. */
int cuda_find(struct accel_profile *profile, struct accel_error *error);

/* 86 for sm_86, or 0. */
int cuda_capability(const struct device *device);

/* Returns whether this CUDA_VISIBLE_DEVICES shows the first GPU, and so cannot hide them all. */
bool cuda_shows_first(const char *visible);
