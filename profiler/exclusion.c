#include "profiler/exclusion.h"

#include "profiler/enumerator.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct lineup {
    struct drivers drivers;
    struct lister trials[MAX_DRIVERS];
};

void add_exclusion(struct reason *reason, const struct environment *environment, const char *what)
{
    struct variable variable;
    const char *lines = environment->lines;
    if (!environment_next(&lines, &variable))
        return;
    const size_t words = sizeof "; = leaves  out" + strlen(variable.name) + strlen(what);
    const bool fits =
        strlen(reason->message) + words + strlen(variable.value) < sizeof reason->message;
    ADD_TEXT(reason->message, "; %s%s%s leaves %s out", variable.name, fits ? "=" : "",
             fits ? variable.value : "", what);
}

static bool has_route_like(const struct lister *lister, const struct device *device,
                           const struct route *route)
{
    for (size_t i = 0; lister_is_sound(lister) && i < lister->answer->device_count; i++) {
        const struct device *found = &lister->answer->devices[i];
        if (found->route_count && strcmp(found->routes[0].driver, route->driver) == 0 &&
            strcmp(found->routes[0].driver_version, route->driver_version) == 0 &&
            found->routes[0].software == route->software &&
            (route->software || strcmp(found->vendor, device->vendor) == 0))
            return true;
    }
    return false;
}

static void run_trials(struct probe_session *session, struct lineup *lineup)
{
    const double reserve = fmax(session_seconds_left(session) - LONGEST_NAMING_SECONDS, 0);
    const size_t count = lineup->drivers.count;
    struct worker *workers[MAX_DRIVERS];
    try_each_driver(session, &lineup->drivers, lineup->trials);
    for (size_t i = 0; i < count; i++)
        workers[i] = &lineup->trials[i].worker;
    for (size_t i = 0; i < count; i++)
        while (lister_is_running(&lineup->trials[i]) && session_seconds_left(session) > reserve &&
               session_serve(session, workers, count, reserve, "finding a driver"))
            continue;
    for (size_t i = 0; i < count; i++)
        worker_kill(workers[i]);
}

void add_exclusion_of_route(struct probe_session *session, const struct environment *environment,
                            const struct device *device, struct route *route)
{
    struct lineup *lineup = calloc(1, sizeof *lineup);
    session_needs(session, lineup);
    if (!lineup)
        return;
    const struct drivers *drivers = &lineup->drivers;
    drivers_find(&lineup->drivers, route->api, environment);
    if (session_needs(session, !drivers->out_of_memory) && drivers->count > 1)
        run_trials(session, lineup);

    /* One that had no time to answer is innocent, unless it is the only suspect. */
    uint32_t guilty = 0, silent = 0;
    for (size_t i = 0; i < drivers->count; i++) {
        guilty |= has_route_like(&lineup->trials[i], device, route) ? BIT(i) : 0;
        silent |= lineup->trials[i].answer ? 0 : BIT(i);
    }
    if (!guilty && __builtin_popcount(silent) == 1)
        guilty = silent;
    const uint32_t kept = (drivers_with_devices(drivers, lineup->trials) | silent) & ~guilty;
    struct environment without;
    if (guilty && drivers_keep_only(drivers, kept, session->cache.folder, &without))
        add_exclusion(&route->reason, &without, drivers->items[__builtin_ctz(guilty)].manifest);
    else if (drivers->count && drivers_keep_only(drivers, 0, "", &without))
        ADD_TEXT(route->reason.message, "; %.*s can leave it out", (int)strcspn(without.lines, "="),
                 without.lines);
    FOR_EACH(trial, lineup->trials, MAX_DRIVERS)
        lister_release(trial);
    free(lineup);
}
