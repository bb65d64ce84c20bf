/* What a profile whose devices were just listed keeps of the one before it. */
#ifndef PROFILER_INHERIT_H
#define PROFILER_INHERIT_H

#include "profiler/retry.h"

/* Gives each route its earlier results, except those that the call will benchmark from the start:
 * all that pass the filter if `retries` is NULL, and otherwise the failures that are due. False
 * when memory is short. */
bool inherit_results(struct accel_profile *profile, const struct accel_profile *earlier,
                     const struct route_filter *filter, const struct retries *retries);

/* A failure stands until a benchmark clears it. This puts back those whose benchmark did not
 * finish.
 */
bool inherit_failures(struct accel_profile *profile, const struct accel_profile *earlier,
                      const struct route_filter *filter);

#endif
