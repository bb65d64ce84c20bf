/* Where a profile comes from: a file, the cache, or the workers. */
#ifndef LIB_OBTAIN_H
#define LIB_OBTAIN_H

#include "core/profile.h"

enum depth { DEPTH_LIST, DEPTH_CHOICE, DEPTH_BENCH };

/* `options` is whole, and not NULL. The budget counts from `started`, a time of os_now. */
int profile_obtain(enum depth depth, const struct accel_options *options, double started,
                   struct accel_profile **profile, struct accel_error *error);

#endif
