/* Where a profile comes from: a file, the cache, or the workers. */
#ifndef PROFILER_OBTAIN_H
#define PROFILER_OBTAIN_H

#include "profiler/scope.h"

/* `options` is whole, and not NULL. `runtime` is the model's own, or NULL. The budget counts from
 * `started`, a time of os_now. */
int profile_obtain(enum depth depth, const struct accel_options *options, const char *runtime,
                   double started, struct accel_profile **profile, struct accel_error *error);

#endif
