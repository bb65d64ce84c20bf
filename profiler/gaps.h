/* What a profile lacks for one call, and the warnings that say so. */
#ifndef PROFILER_GAPS_H
#define PROFILER_GAPS_H

#include "profiler/scope.h"

/* Whether it covers the APIs to be listed. */
bool covers_apis(const struct accel_profile *profile, const struct scope *scope);
/* Whether a worker could add a score now. */
bool awaits_tests(const struct accel_profile *profile, const struct scope *scope);
/* Whether nothing that might have won went unmeasured. A broken driver cannot win; a slow one may.
 */
bool is_complete(const struct accel_profile *profile, const struct scope *scope);

void warn_of_drivers(struct accel_profile *profile, const struct scope *scope);
void warn_of_routes(struct accel_profile *profile, const struct scope *scope);

#endif
