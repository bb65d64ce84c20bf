/* A route with what its benchmarks have not told yet estimated from its device's attributes. */
#ifndef SELECT_COST_ESTIMATE_H
#define SELECT_COST_ESTIMATE_H

#include "core/profile.h"

struct route_estimate {
    struct route route;       /* a copy, without the scores that would mislead */
    unsigned precisions;      /* the set of those whose figures rest on attributes */
    bool is_guess;            /* it has neither a count of units nor a measurement to go by */
    bool assumes_memory;      /* a CPU's largest read came from its cache */
    struct score *own_scores; /* the copy's, if they differ from the route's */
};

/* False when memory is short. The estimate must be released either way. */
bool route_estimate_init(struct route_estimate *estimate, const struct accel_profile *profile,
                         const struct device *device, const struct route *route);
void route_estimate_release(struct route_estimate *estimate);

#endif
