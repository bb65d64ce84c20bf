/* A route estimate is a route whose missing scores are filled in from its device's attributes. It
 * lets a device compete before its benchmarks have finished. */
#pragma once

#include "core/profile.h"

struct route_estimate {
    struct route route;       /* a copy, without the scores that would mislead */
    unsigned precisions;      /* the set of those whose peaks come from attributes */
    bool is_guess;            /* neither a count of compute units nor a measurement supports it */
    bool assumes_memory;      /* a CPU's largest read came from its cache */
    struct score *own_scores; /* the copy's, if they differ from the route's */
};

/* Returns false when memory is short. Release the estimate either way. */
bool route_estimate_init(struct route_estimate *estimate, const struct accel_profile *profile,
                         const struct device *device, const struct route *route);
void route_estimate_release(struct route_estimate *estimate);
