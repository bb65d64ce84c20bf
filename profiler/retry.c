#include "profiler/retry.h"

#include "profiler/turn.h"

#include <math.h>
#include <string.h>
#include <time.h>

/* The wait grows with each retry that did not help: 10 minutes, 80, and at last four weeks. */
#define FIRST_WAIT_SECONDS 600
#define WAIT_GROWTH 8
#define MOST_GROWTHS 4
/* What timed out is tried at once by a call with this many times as long. */
#define MORE_PATIENT 1.5

bool has_slow_api(const struct accel_profile *profile, const struct scope *scope)
{
    FOR_EACH(status, profile->apis, profile->api_count)
        if (scope->apis & BIT(status->api) && status->state == STATE_TIMEOUT)
            return true;
    return false;
}

static bool has_timeout(const struct accel_profile *profile, const struct scope *scope)
{
    FOR_EACH_IN_SCOPE(device, route, profile, scope)
        if (route->state == STATE_TIMEOUT || route_rests(route) ||
            route_has_library_failure(route, "timeout"))
            return true;
    return has_slow_api(profile, scope);
}

bool retry_is_due(const struct accel_profile *profile, const struct scope *scope, double seconds)
{
    const double wait = FIRST_WAIT_SECONDS * pow(WAIT_GROWTH, MIN(profile->retries, MOST_GROWTHS));
    return !(fabs((double)time(NULL) - profile->tried_at) < wait) ||
           (seconds > profile->budget_seconds * MORE_PATIENT && has_timeout(profile, scope));
}

unsigned failed_apis(const struct accel_profile *profile, const struct scope *scope)
{
    unsigned apis = 0;
    FOR_EACH(status, profile->apis, profile->api_count)
        apis |= state_is_failure(status->state) ? BIT(status->api) : 0;
    return apis & (scope->apis | BIT(ACCEL_API_NATIVE));
}

static bool is_deeply_failed(const struct route *route)
{
    return state_is_failure(route->state) || route_has_failure(route, WITHDRAWING_FAILURES);
}

unsigned deeply_failed_apis(const struct accel_profile *profile, const struct scope *scope)
{
    unsigned apis = failed_apis(profile, scope);
    FOR_EACH_IN_SCOPE(device, route, profile, scope)
        apis |= is_deeply_failed(route) ? BIT(route->api) : 0;
    return apis;
}

static bool is_doubtful(const struct score *score)
{
    return score->disturbed || score_failed(score);
}

bool has_doubts(const struct accel_profile *profile)
{
    const struct scope all = {~0U, ~0U, NULL, true, true};
    FOR_EACH_IN_SCOPE(device, route, profile, &all)
        FOR_EACH(score, route->scores, route->score_count)
            if (is_doubtful(score))
                return true;
    return deeply_failed_apis(profile, &all) || has_timeout(profile, &all);
}

static void forget_in_route(struct route *route)
{
    size_t kept = 0;
    FOR_EACH(score, route->scores, route->score_count) {
        if (is_doubtful(score) &&
            score->test.kernel == KERNEL_THREAD_SCALING) { /* all else depends on it */
            kept = 0;
            route->best_threads = UNKNOWN;
            break;
        }
        if (!is_doubtful(score))
            route->scores[kept++] = *score;
    }
    route->complete &= kept == route->score_count;
    route->score_count = kept;
    if (route_rests(route))
        route->reason = (struct reason){0};
}

void forget_doubtful(struct accel_profile *profile, const struct scope *scope, double seconds)
{
    FOR_EACH_IN_SCOPE(device, route, profile, scope)
        if (!is_deeply_failed(route) && !route_starts_too_slowly(route, seconds))
            forget_in_route(route);
}

/* Indices may have moved, as when a slow driver has joined; but not within an OpenCL platform. */
static bool is_same_route(const struct route *a, const struct route *b)
{
    return a->api == b->api && strcmp(a->driver, b->driver) == 0 &&
           strcmp(a->driver_version, b->driver_version) == 0 &&
           (a->api != ACCEL_API_OPENCL || a->index == b->index);
}

static bool is_same_device(const struct device *a, const struct device *b)
{
    return a->kind == KIND_CPU ? b->kind == KIND_CPU
           : a->pci[0]         ? strcmp(a->pci, b->pci) == 0 && a->partition == b->partition &&
                             strcmp(a->name, b->name) == 0
                       : strcmp(a->id, b->id) == 0 && strcmp(a->name, b->name) == 0;
}

static const struct route *earlier_route(const struct accel_profile *earlier,
                                         const struct device *device, const struct route *route)
{
    FOR_EACH(old_device, earlier->devices, earlier->device_count)
        FOR_EACH(old, old_device->routes, old_device->route_count)
            if (is_same_device(device, old_device) && is_same_route(route, old))
                return old;
    return NULL;
}

bool carry_over(struct accel_profile *profile, const struct accel_profile *earlier,
                const struct scope *scope, enum carried carried)
{
    FOR_EACH(device, profile->devices, profile->device_count) {
        FOR_EACH(route, device->routes, device->route_count) {
            const struct route *old = earlier_route(earlier, device, route);
            if (!old || route->state != STATE_READY ||
                (scope_has(scope, profile, device, route) &&
                 (carried == CARRY_NONE || (carried == CARRY_SOUND && is_deeply_failed(old)))))
                continue;
            if (!route_copy_scores(route, old))
                return false;
            if (route->api != ACCEL_API_NATIVE) {
                route->state = old->state;
                route->reason = old->reason;
            }
        }
    }
    return true;
}
