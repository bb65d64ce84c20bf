/* The planner: which route to benchmark next, for which parts of the suite, and for how long. It is
 * given the time and starts nothing, so tests run it in simulated time. */
#pragma once

#include "profiler/budget.h"
#include "profiler/filter.h"

struct planner {
    const struct route_filter *filter;
    const struct budget *budget;
    bool thorough;         /* every route is benchmarked, identical cards too */
    unsigned running_apis; /* their drivers have started, in a worker that is waiting for a job */
    unsigned started_apis; /* this call has had a job for them */
    unsigned interrupted_apis; /* their worker was stopped at the end of its turn */
    uint8_t attempts[MAX_DEVICES][MAX_ROUTES];
};

/* Times count back from the budget's deadline, because that can move. */
struct benchmark_job {
    struct device *device;
    struct route *route;
    unsigned parts;
    double aim_reserve; /* it should end this early, but the first tests may run on */
    double reserve;     /* it must end this early */
    double overrun;     /* but a test that is under way may take this much of the reserve */
    double silence;     /* it gives way to other routes after so long; or INFINITY */
    double share;       /* of the work that is left, for showing progress */
};

/* Whether the call needs scores that it could get from a route of these APIs. */
bool plan_has_work(const struct planner *planner, const struct accel_profile *profile,
                   unsigned apis);
/* Whether the route lacks scores that the call has no time to start its driver for. */
bool plan_starts_too_slowly(const struct planner *planner, const struct route *route);

/* False when no job is left that fits into the time. */
bool plan_next(struct planner *planner, const struct accel_profile *profile, double now,
               struct benchmark_job *job);

/* The job's reserve while a test runs that was last heard of at `heard_at`. */
double plan_reserve_in_test(const struct benchmark_job *job, const struct budget *budget,
                            double heard_at);

/* For the end of a call. A CUDA or ROCm driver is costly to start, so a route that has had its turn
 * and can be judged is not started again for the rest of those parts, unless there is more time.
 * Nor do the card's Vulkan and OpenCL routes then delay later calls that can use that route. */
void plan_postpone(const struct planner *planner, struct accel_profile *profile);

/* Gives identical cards the scores of the one that was benchmarked. False when memory is short. */
bool plan_share_scores(const struct planner *planner, struct accel_profile *profile);
