/* What a stored profile leaves open, and when its failures and doubtful timings are tried again. */
#ifndef PROFILER_RETRY_H
#define PROFILER_RETRY_H

#include "profiler/scope.h"

/* `seconds` is the time that this call has left. */
bool retry_is_due(const struct accel_profile *profile, const struct scope *scope, double seconds);

bool has_slow_api(const struct accel_profile *profile, const struct scope *scope);
/* A set, in which the slow ones are too. */
unsigned failed_apis(const struct accel_profile *profile, const struct scope *scope);
/* The set of APIs that a retry must list again. */
unsigned deeply_failed_apis(const struct accel_profile *profile, const struct scope *scope);
/* Whether anything at all could be retried. */
bool has_doubts(const struct accel_profile *profile);

/* Drops failed and disturbed scores, where `seconds` is enough to take them again. */
void forget_doubtful(struct accel_profile *profile, const struct scope *scope, double seconds);

enum carried { CARRY_ALL, CARRY_SOUND, CARRY_NONE };

/* Gives newly listed routes their earlier results: those out of scope always, the others as said.
 * False when memory is short. */
bool carry_over(struct accel_profile *profile, const struct accel_profile *earlier,
                const struct scope *scope, enum carried carried);

#endif
