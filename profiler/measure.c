#include "profiler/measure.h"

#include "core/drivers.h"
#include "core/memory.h"
#include "core/peaks.h"
#include "profiler/exclusion.h"
#include "profiler/turn.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Each route gets a fair share of the time; then those that need more get what is left. */
enum { ROUNDS = 2 };

/* Kept back while a driver is timed, to find its file should it fail. */
#define MOST_NAMING_SHARE 0.15
#define NAMING_SECONDS 0.2 /* beyond its start-up */

struct job {
    struct device *device;
    struct route *route;
    int rank;
};

bool route_awaits_tests(const struct route *route)
{
    return route->state == STATE_READY && !route->complete && !route_rests(route);
}

static bool are_twins(const struct job *a, const struct job *b)
{
    const struct device *one = a->device, *other = b->device;
    return one != other && a->route->api == b->route->api && strcmp(one->name, other->name) == 0 &&
           strcmp(one->pci_id, other->pci_id) == 0 && one->memory_bytes == other->memory_bytes &&
           one->compute_units == other->compute_units && one->link_lanes == other->link_lanes &&
           strcmp(a->route->driver, b->route->driver) == 0 &&
           strcmp(a->route->driver_version, b->route->driver_version) == 0;
}

/* The route that is timed in this one's place; `route` is NULL if there is none. */
static struct job stand_in_for(const struct mission *mission, const struct accel_profile *profile,
                               const struct job *job)
{
    if (mission->thorough || (job->route->score_count && !job->route->scores_from[0]))
        return (struct job){0};
    FOR_EACH_IN_SCOPE(device, route, profile, &mission->scope) {
        const struct job other = {device, route, 0};
        if (device < job->device && route->state == STATE_READY && !route->scores_from[0] &&
            are_twins(&other, job))
            return other;
    }
    return (struct job){0};
}

/* The CPU, which is always the fallback; one route of each device, cards first; then the others;
 * and all of that again for the routes that can be judged already. */
static int rank_of(const struct device *device, const struct route *route)
{
    if (device->kind == KIND_CPU)
        return route->software ? 7 * MAX_ROUTES : 0;
    if (route_is_put_off(route))
        return 6 * MAX_ROUTES;
    int from_last = 0; /* more runtimes use the later APIs, and OpenCL builds slowest */
    FOR_EACH(later, route, device->routes + device->route_count - route)
        from_last += later->state == STATE_READY;
    return 3 * MAX_ROUTES * route_has_peak(route) + 2 * from_last + (device->kind != KIND_DGPU);
}

static int in_job_order(const void *left, const void *right)
{
    const struct job *a = left, *b = right;
    return a->rank != b->rank       ? a->rank - b->rank
           : a->device != b->device ? (int)(a->device - b->device)
                                    : (int)(b->route - a->route);
}

/* For free(). */
static struct job *plan(struct mission *mission, const struct accel_profile *profile, size_t *count)
{
    struct job *jobs = NULL, *place;
    *count = 0;
    FOR_EACH_IN_SCOPE(device, route, profile, &mission->scope) {
        const struct job job = {device, route, rank_of(device, route)};
        if (route_awaits_tests(route) && !stand_in_for(mission, profile, &job).route &&
            mission_needs(mission, (place = APPEND(jobs, *count))))
            *place = job;
    }
    if (jobs)
        qsort(jobs, *count, sizeof *jobs, in_job_order);
    return jobs;
}

static double weight_of(const struct job *job)
{
    return job->route->api == ACCEL_API_NATIVE ? 2 : 1;
}

static void do_job(struct mission *mission, const struct accel_profile *profile,
                   const struct job *job, double share)
{
    struct route *route = job->route;
    const bool has_driver = route->api != ACCEL_API_NATIVE;
    const double opening = has_driver ? fmax(route->startup_ms / 1000, 0) : 0;
    const double reserve = api_has_loader(route->api) ? fmin(mission->seconds * MOST_NAMING_SHARE,
                                                             opening + NAMING_SECONDS)
                                                      : 0;
    /* Each turn pays for opening the device, so one that can be judged is finished before the next.
     */
    const double own_share = has_driver && route_has_peak(route) && !mission->thorough ? 1 : share;
    const struct turn turn = {
        .mission = mission,
        .environment = profile_environment(profile, route->api),
        .device = job->device,
        .route = route,
        .aim = os_now() + opening + (mission->deadline - os_now() - opening) * own_share,
        .deadline = mission->deadline - reserve,
        .others_wait = share < 1,
        .first_fraction = mission->fraction,
        .last_fraction = mission->fraction + (1 - mission->fraction) * share,
    };
    route->scores_from[0] = '\0';
    turn_take(&turn);
    if (api_has_loader(route->api) && state_is_failure(route->state) && !mission->not_the_machine &&
        !mission->cancelled)
        add_exclusion_of_route(mission, turn.environment, job->device, route);
}

static void share_scores(struct mission *mission, struct accel_profile *profile)
{
    FOR_EACH_IN_SCOPE(device, route, profile, &mission->scope) {
        const struct job twin = stand_in_for(mission, profile, &(struct job){device, route, 0});
        if (twin.route && route->state == STATE_READY && route_has_run(twin.route)) {
            mission_needs(mission, route_copy_scores(route, twin.route));
            route->reason = twin.route->reason;
            SET_TEXT(route->scores_from, "%s", twin.device->id);
        }
    }
}

void mission_measure(struct mission *mission, struct accel_profile *profile)
{
    for (int round = 0; round < ROUNDS; round++) {
        size_t count;
        struct job *jobs = plan(mission, profile, &count);
        double weight_left = 0;
        FOR_EACH(job, jobs, count)
            weight_left += weight_of(job);
        FOR_EACH(job, jobs, count) {
            do_job(mission, profile, job, weight_of(job) / weight_left);
            weight_left -= weight_of(job);
        }
        free(jobs);
    }
    share_scores(mission, profile);
}
