#include "lib/obtain.h"

#include "core/profile_json.h"
#include "lib/cache.h"
#include "lib/host.h"
#include "lib/measure.h"
#include "lib/worker.h"

#include <math.h>
#include <string.h>
#include <time.h>

enum { CHOICE_BUDGET_MS = 3000, BENCH_BUDGET_MS = 30000 };

/* How long a failure or a disturbed timing stands before it is tried again. */
#define RETRY_SECONDS 600

struct quest {
    enum depth depth;
    struct mission mission;
    struct allowance allowance;
    struct host host;
    struct cache cache;
    struct accel_profile *profile;
    struct notes warnings; /* about this call alone, so not stored */
};

static bool starts_afresh(const struct quest *quest)
{
    return quest->mission.options->cache_mode == ACCEL_CACHE_REFRESH || quest->depth == DEPTH_BENCH;
}

static bool has_failed(int state)
{
    return state == STATE_FAILED || state == STATE_TIMEOUT;
}

static void forget_doubtful(struct route *route)
{
    size_t kept = 0;
    for (size_t i = 0; i < route->score_count; i++) {
        const struct score *score = &route->scores[i];
        bool doubtful = score->disturbed || score_failed(score);
        if (doubtful && score->test.kernel == KERNEL_THREAD_SCALING) { /* all else depends on it */
            kept = 0;
            route->best_threads = UNKNOWN;
            break;
        }
        if (!doubtful)
            route->scores[kept++] = *score;
    }
    route->complete &= kept == route->score_count;
    route->score_count = kept;
}

static bool is_due_for_retries(const struct accel_profile *profile)
{
    return !(fabs((double)time(NULL) - profile->host.measured_at) < RETRY_SECONDS);
}

/* Whether a retry must start from nothing. A wrong result may have withdrawn a precision. */
static bool has_deep_failure(const struct accel_profile *profile)
{
    bool found = false;
    for (size_t i = 0; i < profile->api_count; i++)
        found |= has_failed(profile->apis[i].state);
    FOR_EACH(device, profile->devices, profile->device_count) {
        FOR_EACH(route, device->routes, device->route_count) {
            found |= has_failed(route->state);
            FOR_EACH(score, route->scores, route->score_count)
                found |= strcmp(score->failure.code, "wrong_result") == 0;
        }
    }
    return found;
}

/* With `worth_trying`, only those that another run of the worker could fill. */
static bool has_gaps(const struct accel_profile *profile, bool worth_trying)
{
    for (size_t d = 0; d < profile->device_count; d++) {
        for (size_t r = 0; r < profile->devices[d].route_count; r++) {
            const struct route *route = &profile->devices[d].routes[r];
            if (route->state == STATE_READY ? !route->complete
                                            : !worth_trying && has_failed(route->state))
                return true;
        }
    }
    return false;
}

/* Returns whether the cache leaves nothing to do. Without `retrying`, what is doubtful stands. */
static bool consult_cache(struct quest *quest, bool retrying)
{
    const int mode = quest->mission.options->cache_mode;
    if (mode != ACCEL_CACHE_ONLY && starts_afresh(quest))
        return false;
    accel_profile_free(quest->profile);
    struct accel_profile *profile = quest->profile = cache_load(&quest->cache);
    if (mode == ACCEL_CACHE_ONLY || !profile)
        return mode == ACCEL_CACHE_ONLY;

    retrying &= is_due_for_retries(profile);
    if (retrying && has_deep_failure(profile)) {
        accel_profile_free(profile);
        quest->profile = NULL;
        return false;
    }
    if (quest->depth == DEPTH_LIST)
        return true;
    FOR_EACH(device, profile->devices, profile->device_count)
        for (size_t i = 0; i < device->route_count && retrying; i++)
            forget_doubtful(&device->routes[i]);
    return !has_gaps(profile, true);
}

/* Starts that come together measure once, and never time each other's load. Returns whether there
 * is still something to do. */
static bool wait_for_turn(struct quest *quest)
{
    struct mission *mission = &quest->mission;
    /* A mere retry is not worth a wait, nor a measurement that cannot be stored. */
    if (cache_try_lock(&quest->cache) != LOCK_HELD && consult_cache(quest, false) &&
        quest->profile->complete)
        return false;
    while (cache_try_lock(&quest->cache) == LOCK_BUSY) {
        if (os_now() >= mission->deadline ||
            !mission_report(mission, "waiting for another measurement")) {
            note(&quest->warnings, "incomplete", "another process is still measuring this machine");
            consult_cache(quest, false);
            return false;
        }
        os_sleep(0.01);
    }
    return !consult_cache(quest, true);
}

/* A refresh that was cut short must not replace a whole profile with part of one. */
static bool is_worth_storing(const struct quest *quest)
{
    if (quest->mission.not_the_machine || quest->mission.cancelled)
        return false;
    struct accel_profile *stored =
        starts_afresh(quest) && !quest->profile->complete ? cache_load(&quest->cache) : NULL;
    bool stored_is_better = stored && stored->complete;
    accel_profile_free(stored);
    return !stored_is_better;
}

static bool ensure_cpu(struct quest *quest)
{
    struct accel_profile *profile = quest->profile;
    if (profile_cpu(profile))
        return true;
    if (!host_add_plain_cpu(profile, &quest->allowance))
        return false;
    for (size_t i = 0; i < profile->api_count; i++) {
        if (profile->apis[i].api == ACCEL_API_NATIVE) {
            struct route *route = &profile_cpu(profile)->routes[0];
            route->state = profile->apis[i].state ? profile->apis[i].state : STATE_FAILED;
            route->reason = profile->apis[i].reason;
        }
    }
    return true;
}

static bool run_workers(struct quest *quest)
{
    struct mission *mission = &quest->mission;
    worker_locate(mission->options, mission->worker);
    if (!quest->profile) {
        if (!(quest->profile = profile_new()))
            return false;
        mission_list(mission, quest->profile);
        if (!ensure_cpu(quest))
            return false;
    }
    if (quest->depth == DEPTH_LIST)
        return true;

    struct accel_profile *profile = quest->profile;
    struct device *cpu = profile_cpu(profile);
    cpu->available_bytes = quest->allowance.available_bytes;
    mission_measure(mission, profile);
    profile->host = quest->host;
    profile->host.measured_at = (double)time(NULL);
    profile->complete = !has_gaps(profile, false);
    int problem = is_worth_storing(quest) ? cache_store(&quest->cache, profile) : 0;
    if (problem)
        note(&quest->warnings, "cache_unusable",
             "cannot write to %.200s (%s), so every call measures again", quest->cache.folder,
             strerror(problem));
    return true;
}

static void warn_of_gaps(struct quest *quest)
{
    struct accel_profile *profile = quest->profile;
    for (size_t d = 0; d < profile->device_count; d++) {
        const struct device *device = &profile->devices[d];
        FOR_EACH(route, device->routes, device->route_count) {
            if (has_failed(route->state))
                note(&profile->warnings, route->reason.code, "%s was not timed: %s", device->id,
                     route->reason.message);
            for (size_t i = 0; i < route->score_count; i++)
                if (score_failed(&route->scores[i]) &&
                    !notes_have(&profile->warnings, "test_failed"))
                    note(&profile->warnings, "test_failed", "%s: %s", device->id,
                         route->scores[i].failure.message);
        }
    }
    if (has_gaps(profile, true) && !notes_have(&profile->warnings, "incomplete"))
        note(&profile->warnings, "incomplete", "%s",
             quest->mission.options->cache_mode == ACCEL_CACHE_ONLY
                 ? "the cache lacks timings for this machine; accel-probe bench makes them"
                 : "the budget ran out before every test had run");
}

static void bring_up_to_date(struct quest *quest)
{
    struct accel_profile *profile = quest->profile;
    struct device *cpu = profile_cpu(profile);
    quest->host.measured_at = profile->host.measured_at;
    profile->host = quest->host;
    profile->complete = !has_gaps(profile, false);
    if (!os_variable("HWLOC_FSROOT") && !os_variable("HWLOC_XMLFILE")) /* not a recorded machine */
        cpu->available_bytes = fmin(quest->allowance.available_bytes, cpu->memory_bytes);
    notes_merge(&profile->warnings, &quest->warnings);
    if (quest->depth != DEPTH_LIST)
        warn_of_gaps(quest);
}

static int obtain_here(struct quest *quest, struct accel_error *error)
{
    allowance_read("", &quest->allowance);
    host_describe(&quest->host);
    cache_open(&quest->cache, quest->mission.options,
               host_fingerprint(&quest->host, &quest->allowance));
    bool enough_memory = true;
    if (!consult_cache(quest, true) && (quest->depth == DEPTH_LIST || wait_for_turn(quest)))
        enough_memory = run_workers(quest);
    cache_close(&quest->cache);

    if (quest->mission.cancelled)
        return fail(error, ACCEL_ERROR_CANCELLED, "cancelled", "cancelled");
    if (!enough_memory || (!quest->profile && !(quest->profile = profile_new())) ||
        !ensure_cpu(quest))
        return fail_memory(error);
    bring_up_to_date(quest);
    /* A choice can do without timings, but they are all that a benchmark is for. */
    const struct route *native = &profile_cpu(quest->profile)->routes[0];
    if (quest->depth == DEPTH_BENCH && native->state == STATE_FAILED && !native->score_count)
        return fail(error, ACCEL_ERROR_SYSTEM, native->reason.code, "%s", native->reason.message);
    return ACCEL_OK;
}

int profile_obtain(enum depth depth, const struct accel_options *options, double started,
                   struct accel_profile **profile, struct accel_error *error)
{
    uint32_t budget_ms = options->budget_ms     ? options->budget_ms
                         : depth == DEPTH_BENCH ? BENCH_BUDGET_MS
                                                : CHOICE_BUDGET_MS;
    struct quest quest = {depth, .mission = {options, started + budget_ms / 1000.0,
                                             .thorough = depth == DEPTH_BENCH}};
    int status = options->profile_path
                     ? profile_read_file(options->profile_path, &quest.profile, error)
                     : obtain_here(&quest, error);
    *profile = status ? NULL : quest.profile;
    if (status) {
        accel_profile_free(quest.profile);
        return status;
    }
    quest.profile->replayed = options->profile_path;
    quest.profile->age_seconds = (double)time(NULL) - quest.profile->host.measured_at;
    return ACCEL_OK;
}
