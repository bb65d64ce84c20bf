#include "lib/search.h"

#include "core/profile_json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Of the patience: when the drivers are tried one by one. */
#define SUSPICION_SHARE 0.25
#define LATEST_SUSPICION_SECONDS 1.0
#define NAMING_SECONDS 1.0

static enum verdict receive_list(void *context, const json_t *record)
{
    struct lister *lister = context;
    if (profile_from_json(json_object_get(record, "profile"), &lister->answer, NULL))
        return NONSENSE;
    /* Until it is timed, a route is expected to take as long to open as it took to list. */
    FOR_EACH(device, lister->answer->devices, lister->answer->device_count)
        FOR_EACH(route, device->routes, device->route_count)
            if (route->api != ACCEL_API_NATIVE)
                route->startup_ms = (os_now() - lister->started) * 1000;
    return FINISHED;
}

void lister_start(struct lister *lister, const struct mission *mission, const char *job, int api)
{
    lister->started = os_now();
    lister->worker = (struct worker){.receive = receive_list, .context = lister};
    mission_send(mission, &lister->worker, json_pack("{ss}", "job", job), api, &lister->environment,
                 mission->deadline - os_now());
}

void lister_release(struct lister *lister)
{
    worker_stop(&lister->worker);
    accel_profile_free(lister->answer);
    lister->answer = NULL;
}

static bool is_running(const struct lister *lister)
{
    return lister->worker.phase == WORKER_RUNNING;
}

static bool is_sound(const struct lister *lister)
{
    return lister->answer && lister->answer->api_count &&
           lister->answer->apis[0].state != STATE_FAILED;
}

/* The Vulkan loader gives up when one driver reports an error, and in the same words when none has
 * a device. Only trying each tells which. */
static bool is_conclusive(const struct lister *lister)
{
    return is_sound(lister) && strcmp(lister->answer->apis[0].reason.code, "no_device") != 0;
}

/* Real devices count for more than any number of software ones. */
static int worth_of(const struct lister *lister)
{
    static const int worths[] = {[KIND_IGPU] = 100, [KIND_DGPU] = 1000, [KIND_NPU] = 10};
    int worth = 0;
    for (size_t i = 0; is_sound(lister) && i < lister->answer->device_count; i++) {
        const struct device *device = &lister->answer->devices[i];
        worth += device->route_count && device->routes[0].software ? 1 : worths[device->kind];
    }
    return worth;
}

static void list_only(struct search *search, struct lister *lister, uint32_t kept)
{
    if (drivers_keep_only(&search->drivers, kept, search->mission->cache_folder,
                          &lister->environment))
        lister_start(lister, search->mission, "list", search->api);
}

static void try_each_driver(struct search *search)
{
    for (size_t i = 0; i < search->drivers.count; i++)
        list_only(search, &search->listers[FIRST_DRIVER + i], BIT(i));
}

/* Overlays and the like load into every Vulkan program, whichever driver it uses. */
static void split(struct search *search)
{
    struct lister *bare = &search->listers[WITHOUT_LAYERS];
    search->split = true;
    drivers_find(&search->drivers, search->api, &bare->environment);
    if (search->api == ACCEL_API_VULKAN &&
        environment_add(&bare->environment, "VK_LOADER_LAYERS_DISABLE", "~implicit~"))
        lister_start(bare, search->mission, "list", search->api);
    try_each_driver(search);
}

static uint32_t drivers_with_devices(const struct search *search)
{
    uint32_t found = 0;
    for (size_t i = 0; i < search->drivers.count; i++)
        found |= worth_of(&search->listers[FIRST_DRIVER + i]) ? BIT(i) : 0;
    return found;
}

static bool any_is_running(const struct search *search, int first)
{
    for (int i = first; i < MAX_LISTERS; i++)
        if (is_running(&search->listers[i]))
            return true;
    return false;
}

static struct search *search_new(const struct mission *mission, int api, double patience)
{
    struct search *search = calloc(1, sizeof *search);
    if (search) {
        search->mission = mission;
        search->api = api;
        search->started = os_now();
        search->patience = patience;
    }
    return search;
}

static void stop_from(struct search *search, int first)
{
    for (int i = first; i < MAX_LISTERS; i++)
        worker_kill(&search->listers[i].worker);
    for (int i = first; i < MAX_LISTERS; i++)
        worker_stop(&search->listers[i].worker);
}

static void search_free(struct search *search)
{
    stop_from(search, AS_IT_IS);
    FOR_EACH(lister, search->listers, MAX_LISTERS)
        lister_release(lister);
    free(search);
}

struct search *search_start(const struct mission *mission, int api, double patience)
{
    struct search *search = search_new(mission, api, patience);
    if (search)
        lister_start(&search->listers[AS_IT_IS], mission, "list", api);
    return search;
}

/* Starts again with each one that is found, so that little is left to do when patience ends. */
static void list_survivors(struct search *search)
{
    const uint32_t found = drivers_with_devices(search);
    if (found == search->survivors || __builtin_popcount(found) < 2)
        return;
    lister_release(&search->listers[SURVIVORS]);
    search->listers[SURVIVORS] = (struct lister){0};
    list_only(search, &search->listers[SURVIVORS], search->survivors = found);
}

/* A crash that no driver repeats alone may have been chance. */
static void try_again_if_unexplained(struct search *search)
{
    struct lister *whole = &search->listers[AS_IT_IS];
    bool unexplained = !search->tried_again && whole->worker.phase == WORKER_DIED;
    for (size_t i = 0; i < search->drivers.count; i++)
        unexplained &= is_sound(&search->listers[FIRST_DRIVER + i]);
    if (unexplained)
        lister_start(whole, search->mission, "list", search->api);
    search->tried_again |= unexplained;
}

bool search_goes_on(struct search *search)
{
    const struct lister *whole = &search->listers[AS_IT_IS];
    const double spent = os_now() - search->started, patience = search->patience;
    search->ended |= is_conclusive(whole) || whole->worker.phase == WORKER_NOT_STARTED;
    if (!search->ended && !search->split && spent < patience &&
        (!is_running(whole) || spent > fmin(patience * SUSPICION_SHARE, LATEST_SUSPICION_SECONDS)))
        split(search);
    if (!search->ended && search->split) {
        list_survivors(search);
        try_again_if_unexplained(search);
    }
    if (spent >= patience)
        stop_from(search, is_running(&search->listers[SURVIVORS]) && spent < 2 * patience
                              ? FIRST_DRIVER
                              : AS_IT_IS);
    search->ended |= !any_is_running(search, AS_IT_IS);
    if (search->ended)
        stop_from(search, AS_IT_IS);
    return !search->ended;
}

static void explain(const struct lister *lister, const char *subject, struct reason *reason)
{
    if (is_sound(lister))
        reason_set(reason, "driver_error", "%s listed no device", subject);
    else if (lister->answer && lister->answer->api_count)
        reason_set(reason, "driver_error", "%s %s", subject,
                   lister->answer->apis[0].reason.message);
    else
        worker_explain(&lister->worker, subject, reason);
}

static void blame(struct api_status *status, const struct lister *lister, const char *subject)
{
    struct reason own;
    explain(lister, subject, &own);
    ADD_TEXT(status->reason.message, "%s%s", status->reason.code[0] ? "; " : "", own.message);
    if (status->state != STATE_TIMEOUT) { /* which may yet turn out well */
        status->state = lister->worker.phase == WORKER_STOPPED ? STATE_TIMEOUT : STATE_FAILED;
        SET_TEXT(status->reason.code,
                 status->state == STATE_TIMEOUT ? "driver_timeout" : "driver_failed");
    }
}

static void name_culprits(const struct search *search, struct api_status *status)
{
    const struct lister *whole = &search->listers[AS_IT_IS];
    for (size_t i = 0; i < search->drivers.count; i++) {
        const struct lister *trial = &search->listers[FIRST_DRIVER + i];
        if (trial->worker.phase != WORKER_IDLE && !is_sound(trial))
            blame(status, trial, search->drivers.items[i].manifest);
    }
    if (!status->reason.code[0])
        blame(status, whole,
              search->drivers.count > 1 ? "the drivers, when loaded together," : "the loader");
}

/* For when sound drivers go unused, because they were not listed together. */
static void admit_loss(const struct search *search, const struct lister *kept,
                       struct api_status *status)
{
    const struct lister *survivors = &search->listers[SURVIVORS];
    if (survivors->worker.phase != WORKER_IDLE)
        blame(status, survivors, "the others together");
    ADD_TEXT(status->reason.message, "; only %s is used",
             search->drivers.items[kept - search->listers - FIRST_DRIVER].manifest);
}

/* The lister whose devices count, or NULL. */
static struct lister *conclude(struct search *search, struct api_status *status)
{
    struct lister *listers = search->listers, *best = NULL;
    *status = (struct api_status){.api = search->api};
    if (is_conclusive(&listers[AS_IT_IS]) ||
        (is_sound(&listers[AS_IT_IS]) && !drivers_with_devices(search))) {
        *status = listers[AS_IT_IS].answer->apis[0];
        return &listers[AS_IT_IS];
    }
    for (int i = SURVIVORS; i < MAX_LISTERS; i++)
        if (worth_of(&listers[i]) > (best ? worth_of(best) : 0))
            best = &listers[i];
    if (is_conclusive(&listers[WITHOUT_LAYERS])) {
        best = &listers[WITHOUT_LAYERS];
        blame(status, &listers[AS_IT_IS], "an implicit layer");
    } else {
        name_culprits(search, status);
        if (search->survivors && best != &listers[SURVIVORS])
            admit_loss(search, best, status);
    }
    if (best)
        status->environment = best->environment;
    else if (search->drivers.count)
        drivers_keep_only(&search->drivers, 0, "", &status->environment);
    return best;
}

struct accel_profile *search_end(struct search *search, struct api_status *status)
{
    stop_from(search, AS_IT_IS);
    struct lister *best = conclude(search, status);
    struct accel_profile *found = best ? best->answer : NULL;
    if (best)
        best->answer = NULL;
    search_free(search);
    return found;
}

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
    for (size_t i = 0; is_sound(lister) && i < lister->answer->device_count; i++) {
        const struct device *found = &lister->answer->devices[i];
        if (found->route_count && strcmp(found->routes[0].driver, route->driver) == 0 &&
            strcmp(found->routes[0].driver_version, route->driver_version) == 0 &&
            found->routes[0].software == route->software &&
            (route->software || strcmp(found->vendor, device->vendor) == 0))
            return true;
    }
    return false;
}

void search_name_driver(struct mission *mission, const struct environment *environment,
                        const struct device *device, struct route *route)
{
    struct search *search = search_new(mission, route->api, NAMING_SECONDS);
    struct worker *workers[MAX_DRIVERS];
    if (!search)
        return;
    const struct drivers *drivers = &search->drivers;
    drivers_find(&search->drivers, route->api, environment);
    for (size_t i = 0; i < drivers->count; i++)
        workers[i] = &search->listers[FIRST_DRIVER + i].worker;
    if (drivers->count > 1)
        try_each_driver(search);
    while (any_is_running(search, FIRST_DRIVER) &&
           mission_serve(mission, workers, drivers->count,
                         fmin(mission->deadline, search->started + search->patience),
                         "finding a driver"))
        continue;

    /* One that had no time to answer is innocent, unless it is the only suspect. */
    uint32_t guilty = 0, silent = 0;
    for (size_t i = 0; i < drivers->count; i++) {
        guilty |= has_route_like(&search->listers[FIRST_DRIVER + i], device, route) ? BIT(i) : 0;
        silent |= search->listers[FIRST_DRIVER + i].answer ? 0 : BIT(i);
    }
    if (!guilty && __builtin_popcount(silent) == 1)
        guilty = silent;
    struct environment without;
    struct variable variable;
    const char *lines = without.lines;
    if (guilty && drivers_keep_only(drivers, (drivers_with_devices(search) | silent) & ~guilty,
                                    mission->cache_folder, &without))
        add_exclusion(&route->reason, &without, drivers->items[__builtin_ctz(guilty)].manifest);
    else if (drivers_keep_only(drivers, 0, "", &without) && environment_next(&lines, &variable))
        ADD_TEXT(route->reason.message, "; %s can leave it out", variable.name);
    search_free(search);
}
