#include "profiler/plan.h"

#include "os/drivers.h"
#include "profiler/route_state.h"
#include "select/cost/attributes.h"
#include "worker/protocol.h"

#include <math.h>
#include <string.h>

/* In the order in which they run. */
enum stage {
    STAGE_LIKELIEST_WINNER, /* the best route of the largest discrete GPU */
    STAGE_CPU,              /* which is always the fallback */
    STAGE_BEST_ROUTES,      /* one route of each other device */
    STAGE_OTHER_ROUTES,
    STAGE_UNFINISHED, /* what was cut short, or can be judged already */
    STAGE_DEFERRED,
    STAGE_SOFTWARE,
    STAGE_SPARE, /* parts that this call does not need, while their driver is running anyway */
    STAGE_NONE,
};

static bool are_identical(const struct device *a, const struct route *of_a, const struct device *b,
                          const struct route *of_b)
{
    return a != b && of_a->api == of_b->api && strcmp(a->name, b->name) == 0 &&
           strcmp(a->pci_id, b->pci_id) == 0 && a->memory_bytes == b->memory_bytes &&
           a->compute_units == b->compute_units && a->link_lanes == b->link_lanes &&
           strcmp(of_a->driver, of_b->driver) == 0 &&
           strcmp(of_a->driver_version, of_b->driver_version) == 0;
}

static bool has_own_results(const struct route *route)
{
    return !route->scores_from[0] && (route->score_count || route_state(route) != ROUTE_OPEN);
}

/* Of identical cards, one that has been benchmarked goes on; otherwise an idle one with room. */
static int fitness(const struct device *device, const struct route *route)
{
    return 4 * !device_is_nearly_full(device) + 2 * has_own_results(route) +
           !device_is_busy(device) +
           8 * (has_own_results(route) && route->finished_parts == ALL_PARTS);
}

/* The identical card whose scores stand for this one's, with its route; or else this card. */
static const struct device *representative(const struct planner *planner,
                                           const struct accel_profile *profile,
                                           const struct device *device, const struct route **route)
{
    const struct device *best = device;
    const struct route *own = *route;
    if (planner->thorough || (own->score_count && !own->scores_from[0]))
        return device;
    FOR_EACH(other, profile->devices, profile->device_count) {
        FOR_EACH(like, other->routes, other->route_count) {
            if (like->state != STATE_READY || !are_identical(device, own, other, like) ||
                !filter_has(planner->filter, profile, other, like))
                continue;
            const int lead = fitness(other, like) - fitness(best, *route);
            if (lead > 0 || (lead == 0 && other < best)) {
                best = other;
                *route = like;
            }
        }
    }
    return best;
}

static double start_cost(const struct planner *planner, const struct route *route)
{
    return planner->running_apis & BIT(route->api)
               ? 0
               : fmax(route_start_seconds(route) - budget_grace_left(planner->budget, route->api),
                      0);
}

bool plan_starts_too_slowly(const struct planner *planner, const struct route *route)
{
    return start_cost(planner, route) > planner->budget->seconds * SLOWEST_START_SHARE;
}

/* The grace is for the one start-up that the application would wait for too. */
static bool would_restart_on_grace(const struct planner *planner, const struct route *route)
{
    return planner->interrupted_apis & planner->budget->graced_apis & BIT(route->api) &&
           !planner->thorough;
}

/* More runtimes use the later APIs, and OpenCL compiles slowest. */
static bool is_best_route(const struct planner *planner, const struct accel_profile *profile,
                          const struct device *device, const struct route *route)
{
    for (const struct route *later = route + 1; later < device->routes + device->route_count;
         later++)
        if (later->state == STATE_READY && filter_has(planner->filter, profile, device, later))
            return false;
    return true;
}

static int attempts_at(const struct planner *planner, const struct accel_profile *profile,
                       const struct device *device, const struct route *route)
{
    return planner->attempts[device - profile->devices][route - device->routes];
}

static enum stage stage_of(const struct planner *planner, const struct accel_profile *profile,
                           const struct device *device, const struct route *route)
{
    const int attempts = attempts_at(planner, profile, device, route);
    const struct route *timed = route;
    if (!route_may_be_benchmarked(route) || route->finished_parts == ALL_PARTS ||
        attempts > ATTEMPTS_AT_NEEDED_PARTS || device_is_nearly_full(device) ||
        plan_starts_too_slowly(planner, route) || would_restart_on_grace(planner, route) ||
        representative(planner, profile, device, &timed) != device)
        return STAGE_NONE;
    if (!filter_missing_parts(planner->filter, route))
        return planner->started_apis & planner->running_apis & BIT(route->api) ? STAGE_SPARE
                                                                               : STAGE_NONE;
    if (attempts == ATTEMPTS_AT_NEEDED_PARTS)
        return STAGE_NONE;
    if (route->software)
        return STAGE_SOFTWARE;
    if (route_state(route) == ROUTE_DEFERRED)
        return STAGE_DEFERRED;
    if (attempts)
        return STAGE_UNFINISHED;
    if (device->kind == KIND_CPU)
        return STAGE_CPU;
    const bool is_best = is_best_route(planner, profile, device, route);
    if (is_best && device->kind == KIND_DGPU && !planner->started_apis && !planner->thorough)
        return STAGE_LIKELIEST_WINNER;
    return route_has_peak(route) ? STAGE_UNFINISHED
           : is_best             ? STAGE_BEST_ROUTES
                                 : STAGE_OTHER_ROUTES;
}

bool plan_has_work(const struct planner *planner, const struct accel_profile *profile,
                   unsigned apis)
{
    FOR_EACH_FILTERED(device, route, profile, planner->filter)
        if (apis & BIT(route->api) && stage_of(planner, profile, device, route) < STAGE_SPARE)
            return true;
    return false;
}

static double expected_speed(const struct device *device, const struct route *route)
{
    return attributes_peaks(device, route).giga_ops[FP32];
}

/* Within a stage. */
static bool goes_before(const struct device *device, const struct route *route,
                        const struct benchmark_job *job)
{
    if (device == job->device)
        return route > job->route;
    if ((device->kind == KIND_DGPU) != (job->device->kind == KIND_DGPU))
        return device->kind == KIND_DGPU;
    return expected_speed(device, route) > expected_speed(job->device, job->route);
}

/* The other jobs that are waiting. The CPU's suite counts twice, since every answer rests on it. */
struct job_queue {
    double weight;
    bool has_cpu, has_drivers;
};

static double weight_of(const struct route *route)
{
    return route->api == ACCEL_API_NATIVE ? 2 : 1;
}

static struct job_queue queue_behind(const struct planner *planner,
                                     const struct accel_profile *profile,
                                     const struct benchmark_job *job)
{
    struct job_queue queue = {0};
    FOR_EACH_FILTERED(device, route, profile, planner->filter) {
        if (route == job->route || stage_of(planner, profile, device, route) >= STAGE_SPARE)
            continue;
        /* A route that has had its turn gets only what the CPU leaves. */
        if (job->route->api != ACCEL_API_NATIVE || !attempts_at(planner, profile, device, route))
            queue.weight += weight_of(route);
        queue.has_cpu |= route->api == ACCEL_API_NATIVE;
        queue.has_drivers |= route->api != ACCEL_API_NATIVE;
    }
    return queue;
}

/* Decides how long before the deadline the job must end. */
static void set_reserve(const struct budget *budget, enum stage stage, struct job_queue queue,
                        struct benchmark_job *job)
{
    const struct route *route = job->route;
    const double for_exclusion = api_has_loader(route->api)
                                     ? fmin(budget->seconds * EXCLUSION_SHARE,
                                            route_start_seconds(route) + EXCLUSION_SECONDS)
                                     : 0;
    const double for_cpu = stage == STAGE_LIKELIEST_WINNER && queue.has_cpu
                               ? fmin(CPU_RESERVE_SECONDS, budget->seconds * CPU_RESERVE_SHARE)
                               : 0;
    const double for_draining =
        route->api == ACCEL_API_CUDA ? fmin(DRAIN_SECONDS, budget->seconds * CLOSING_SHARE) : 0;
    job->reserve = fmax(for_exclusion + for_cpu, for_draining);
    job->overrun = for_cpu * OVERRUN_OF_CPU_RESERVE;
}

double plan_reserve_in_test(const struct benchmark_job *job, const struct budget *budget,
                            double heard_at)
{
    const double until_hung = budget->deadline - heard_at - budget_hang_seconds(budget);
    return fmin(job->reserve, fmax(job->reserve - job->overrun, until_hung));
}

/* Returns whether the job fits into the time that is left. */
static bool schedule(const struct planner *planner, const struct accel_profile *profile,
                     enum stage stage, double now, struct benchmark_job *job)
{
    const struct budget *budget = planner->budget;
    const struct route *route = job->route;
    const struct job_queue queue = queue_behind(planner, profile, job);
    const double start = start_cost(planner, route);
    job->parts = stage == STAGE_SPARE ? ALL_PARTS : planner->filter->needed_parts[route->api];
    job->share = weight_of(route) / (weight_of(route) + queue.weight);
    set_reserve(budget, stage, queue, job);
    const double left = budget->deadline - job->reserve - now - start;
    /* Opening a device costs time, so one that can be judged is finished before the next starts. */
    const bool takes_all = !planner->thorough && stage != STAGE_CPU &&
                           route->api != ACCEL_API_NATIVE &&
                           (stage == STAGE_LIKELIEST_WINNER || route_has_peak(route));
    job->aim_reserve = job->reserve + fmax(fmin(left * MARGIN_OF_TIME_LEFT, LONGEST_MARGIN_SECONDS),
                                           takes_all ? 0 : left * (1 - job->share));
    job->silence = route->api != ACCEL_API_NATIVE && queue.has_drivers && stage < STAGE_DEFERRED
                       ? fmax(budget->seconds * SILENT_SHARE, budget_hang_seconds(budget))
                       : INFINITY;
    return left > SHORTEST_JOB_SECONDS;
}

bool plan_next(struct planner *planner, const struct accel_profile *profile, double now,
               struct benchmark_job *job)
{
    for (;;) {
        enum stage first = STAGE_NONE;
        FOR_EACH_FILTERED(device, route, profile, planner->filter) {
            const enum stage stage = stage_of(planner, profile, device, route);
            if (stage < first ||
                (stage == first && stage != STAGE_NONE && goes_before(device, route, job))) {
                first = stage;
                *job = (struct benchmark_job){.device = device, .route = route};
            }
        }
        if (first == STAGE_NONE)
            return false;
        const bool fits = schedule(planner, profile, first, now, job);
        uint8_t *attempts =
            &planner->attempts[job->device - profile->devices][job->route - job->device->routes];
        *attempts = first == STAGE_SPARE ? ATTEMPTS_AT_NEEDED_PARTS + 1 : *attempts + 1;
        if (fits) {
            planner->started_apis |= BIT(job->route->api);
            return true;
        }
    }
}

/* Whether the tests that decide a choice have run: a read from main memory, and for each of the
 * needed precisions a matmul that shows its rate, in our kernels and in the library. */
static bool has_decisive_scores(const struct route *route, unsigned parts)
{
    unsigned open = parts & ORDINARY_PARTS & ~(unsigned)route->finished_parts &
                    ~suite_parts(GROUP_CONVOLUTION, BIT(PRECISION_COUNT) - 1);
    FOR_EACH(score, route->scores, route->score_count)
        if (score->test.kernel == KERNEL_MATMUL && test_width(&score->test) >= REPRESENTATIVE_WIDTH)
            open &= ~test_part(&score->test);
    return !open && route_has_measured_memory(route);
}

static void postpone(struct route *route, unsigned parts)
{
    route->postponed_parts = (route->postponed_parts | (int)parts) & ~route->finished_parts;
}

/* The card's other routes are estimated from this one meanwhile. The CPU is unlikely to win the
 * models that need its large tests. */
static void postpone_beside(const struct planner *planner, struct accel_profile *profile,
                            const struct device *card)
{
    FOR_EACH_FILTERED(device, route, profile, planner->filter) {
        const unsigned needed = planner->filter->needed_parts[route->api];
        if (route->api == ACCEL_API_NATIVE && card->kind == KIND_DGPU)
            postpone(route, needed & ~ORDINARY_PARTS);
        else if (device == card && !(VENDOR_APIS & BIT(route->api)))
            postpone(route, needed);
    }
}

void plan_postpone(const struct planner *planner, struct accel_profile *profile)
{
    if (planner->budget->seconds < DEFAULT_BUDGET_SECONDS * FULL_BUDGET_SHARE)
        return;
    FOR_EACH_FILTERED(device, route, profile, planner->filter) {
        const unsigned needed = planner->filter->needed_parts[route->api];
        if (!(VENDOR_APIS & BIT(route->api)) || route->state != STATE_READY)
            continue;
        if (attempts_at(planner, profile, device, route) && has_decisive_scores(route, needed))
            postpone(route, needed);
        if (!filter_missing_parts(planner->filter, route))
            postpone_beside(planner, profile, device);
    }
}

bool plan_share_scores(const struct planner *planner, struct accel_profile *profile)
{
    bool copied = true;
    FOR_EACH_FILTERED(device, route, profile, planner->filter) {
        const struct route *timed = route;
        const struct device *twin = representative(planner, profile, device, &timed);
        if (twin == device || route->state != STATE_READY || !has_own_results(timed))
            continue;
        copied &= route_copy_scores(route, timed);
        route->reason = timed->reason;
        SET_TEXT(route->scores_from, "%s", twin->id);
    }
    return copied;
}
