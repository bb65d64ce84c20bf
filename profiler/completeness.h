/* What a profile lacks for one call, and the warnings that say so. */
#ifndef PROFILER_COMPLETENESS_H
#define PROFILER_COMPLETENESS_H

#include "profiler/plan.h"

/* Whether nothing that might have won went unmeasured. A broken driver cannot win; a slow one may.
 */
bool completeness_check(const struct accel_profile *profile, const struct route_filter *filter);

void completeness_warn_of_drivers(struct accel_profile *profile, const struct route_filter *filter);
/* `shortage` says why tests are missing, where a route has no reason of its own. */
void completeness_warn_of_routes(struct accel_profile *profile, const struct planner *planner,
                                 const char *shortage);

#endif
