#include "profiler/obtain.h"

#include "core/profile_json.h"
#include "core/vendor_files.h"
#include "profiler/gaps.h"
#include "profiler/host.h"
#include "profiler/listing.h"
#include "profiler/measure.h"
#include "profiler/retry.h"
#include "store/cache.h"
#include "store/fingerprint.h"
#include "store/fleet_files.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <time.h>

enum { CHOICE_BUDGET_MS = 3000, PATIENT_BUDGET_MS = 30000 };

/* Of the budget, for ending the workers, storing and ranking. */
#define CLOSING_SHARE 0.03
/* Of the time left, how long a driver may take to list its devices. */
#define PATIENCE_BEFORE_TIMING 0.4
#define PATIENCE_OTHERWISE 0.8

struct quest {
    enum depth depth;
    struct mission mission;
    struct allowance allowance;
    struct host host;
    struct cache cache;
    struct accel_profile *profile;
    unsigned apis_to_list;
    bool for_a_model; /* so the profile itself is never shown */
    bool retrying, just_listed;
    struct notes warnings; /* about this call alone, so not stored */
};

static bool starts_afresh(const struct quest *quest)
{
    return quest->mission.options->cache_mode == ACCEL_CACHE_REFRESH || quest->depth == DEPTH_BENCH;
}

/* Returns whether the cache leaves nothing to do. Without `may_retry`, what is doubtful stands. */
static bool consult_cache(struct quest *quest, bool may_retry)
{
    const struct scope *scope = &quest->mission.scope;
    accel_profile_free(quest->profile);
    struct accel_profile *profile = quest->profile = cache_load(&quest->cache);
    if (!mission_needs(&quest->mission, !quest->cache.out_of_memory) ||
        quest->mission.options->cache_mode == ACCEL_CACHE_ONLY)
        return true;
    const bool builds_on_it = profile && !starts_afresh(quest);
    const double seconds = quest->mission.deadline - os_now();
    quest->apis_to_list = scope->listed_apis & ~(builds_on_it ? profile_apis(profile) : 0);
    quest->retrying = builds_on_it && may_retry && retry_is_due(profile, scope, seconds);
    if (quest->retrying && quest->depth == DEPTH_LIST) {
        quest->apis_to_list |= failed_apis(profile, scope);
    } else if (quest->retrying) {
        quest->apis_to_list |= deeply_failed_apis(profile, scope);
        forget_doubtful(profile, scope, seconds);
    }
    return !quest->apis_to_list && (quest->depth == DEPTH_LIST || !awaits_tests(profile, scope));
}

/* Starts that come together measure once, and never time each other's load. Returns whether there
 * is still something to do. */
static bool wait_for_turn(struct quest *quest)
{
    struct mission *mission = &quest->mission;
    /* A mere retry is not worth a wait, nor a measurement that cannot be stored. */
    if (cache_try_lock(&quest->cache) != LOCK_HELD && consult_cache(quest, false))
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

static bool ensure_cpu(struct accel_profile *profile, const struct allowance *allowance)
{
    if (profile_cpu(profile))
        return true;
    if (!host_add_plain_cpu(profile, allowance))
        return false;
    const struct api_status *native = profile_api(profile, ACCEL_API_NATIVE);
    if (native) {
        struct route *route = &profile_cpu(profile)->routes[0];
        route->state = native->state ? native->state : STATE_FAILED;
        route->reason = native->reason;
    }
    return true;
}

/* Replaces the profile, and keeps what it can of the earlier one's results. */
static bool list_devices(struct quest *quest)
{
    struct mission *mission = &quest->mission;
    struct accel_profile *earlier = quest->profile, *profile = profile_new();
    const bool builds_on_earlier = earlier && !starts_afresh(quest);
    const bool times_cpu = quest->depth != DEPTH_LIST &&
                           !(builds_on_earlier && profile_cpu(earlier)->routes[0].complete);

    const double share = times_cpu ? PATIENCE_BEFORE_TIMING : PATIENCE_OTHERWISE;
    const struct listing listing = {quest->apis_to_list, mission->seconds * share,
                                    mission->seconds * PATIENCE_OTHERWISE, earlier,
                                    builds_on_earlier};
    const bool listed = profile && mission_list(mission, &listing, profile);
    if (listed && !profile_cpu(profile) && builds_on_earlier && mission->not_the_machine) {
        accel_profile_free(profile);
        return true;
    }
    if (listed && earlier) {
        const enum carried carried = starts_afresh(quest)                            ? CARRY_NONE
                                     : quest->retrying && quest->depth != DEPTH_LIST ? CARRY_SOUND
                                                                                     : CARRY_ALL;
        mission_needs(mission, carry_over(profile, earlier, &mission->scope, carried));
        profile->retries = builds_on_earlier ? earlier->retries : 0;
        profile->host.measured_at = earlier->host.measured_at;
    }
    if (listed && !starts_afresh(quest))
        mission_needs(mission, cache_reuse_scores(&quest->cache, profile));
    accel_profile_free(earlier);
    quest->profile = profile;
    quest->just_listed = true;
    return listed && ensure_cpu(profile, &quest->allowance);
}

/* A list takes no lock while it works, so a measurement may have been stored meanwhile. */
static bool is_unchanged_since(struct quest *quest, double tried_at)
{
    if (cache_try_lock(&quest->cache) != LOCK_HELD)
        return false;
    struct accel_profile *stored = cache_load(&quest->cache);
    const bool unchanged = !stored || stored->tried_at == tried_at;
    accel_profile_free(stored);
    return unchanged;
}

/* `last_tried` is NAN if the cache had nothing. */
static bool is_worth_storing(struct quest *quest, double last_tried)
{
    const struct scope *scope = &quest->mission.scope;
    const struct accel_profile *profile = quest->profile;
    if (quest->mission.not_the_machine || quest->mission.cancelled)
        return false;
    if (quest->depth == DEPTH_LIST) /* which is quick, unless a driver hangs */
        return (!isnan(last_tried) || failed_apis(profile, scope)) &&
               is_unchanged_since(quest, last_tried);
    /* A refresh that was cut short must not replace a whole profile with part of one. */
    const bool cut_short = awaits_tests(profile, scope) || profile_cpu(profile)->routes[0].state;
    struct accel_profile *stored =
        starts_afresh(quest) && cut_short ? cache_load(&quest->cache) : NULL;
    struct scope for_choices = *scope;
    for_choices.software = false;
    const bool stored_is_better =
        stored && is_complete(stored, &for_choices) && !is_complete(profile, &for_choices);
    accel_profile_free(stored);
    return !stored_is_better;
}

static void describe_host(struct quest *quest, double measured_at)
{
    struct host *host = &quest->profile->host;
    *host = quest->host;
    host->measured_at = measured_at;
    host_describe_surroundings(host);
}

static bool run_workers(struct quest *quest)
{
    struct mission *mission = &quest->mission;
    const double last_tried = quest->profile ? quest->profile->tried_at : NAN;
    worker_locate(mission->options, mission->worker);
    mission->cache_folder = quest->cache.folder;
    mission->seconds = mission->deadline - os_now();
    if (quest->apis_to_list && !list_devices(quest))
        return false;

    struct accel_profile *profile = quest->profile;
    if (quest->depth != DEPTH_LIST)
        mission_measure(mission, profile);
    profile->tried_at = (double)time(NULL);
    describe_host(quest, mission->has_timed ? profile->tried_at : profile->host.measured_at);
    profile->complete = is_complete(profile, &mission->scope);
    profile->retries = has_doubts(profile) ? profile->retries + quest->retrying : 0;
    profile->budget_seconds = mission->seconds;
    int problem = is_worth_storing(quest, last_tried) ? cache_store(&quest->cache, profile) : 0;
    if (problem)
        note(&quest->warnings, "cache_unusable",
             "cannot write to %.200s (%s), so every call measures again", quest->cache.folder,
             strerror(problem));
    return problem != ENOMEM;
}

static void bring_up_to_date(struct quest *quest)
{
    const struct scope *scope = &quest->mission.scope;
    struct accel_profile *profile = quest->profile;
    if (quest->for_a_model) /* what was stored will do, but for the name */
        SET_TEXT(profile->host.name, "%s", quest->host.name);
    else
        describe_host(quest, profile->host.measured_at);
    profile->complete = is_complete(profile, scope);
    host_read_free_memory(profile, &quest->allowance, quest->just_listed);
    notes_merge(&profile->warnings, &quest->warnings);
    warn_of_drivers(profile, scope);
    if (quest->depth == DEPTH_LIST)
        return;
    warn_of_routes(profile, scope);
    if ((awaits_tests(profile, scope) || !covers_apis(profile, scope)) &&
        !notes_have(&profile->warnings, "incomplete"))
        note(&profile->warnings, "incomplete", "%s",
             quest->mission.options->cache_mode == ACCEL_CACHE_ONLY
                 ? "the cache lacks timings for this machine; accel-probe bench makes them"
                 : "the budget ran out before every test had run");
}

static struct fingerprint identify(struct quest *quest)
{
    allowance_read("", &quest->allowance);
    host_describe(&quest->host);
    return fingerprint(&quest->host, &quest->allowance);
}

/* As consult_cache. A read that failed for a moment gives another machine's fingerprint, so a miss
 * gets a second opinion, and if need be a third. */
static bool open_cache(struct quest *quest)
{
    const struct mission *mission = &quest->mission;
    struct fingerprint found = identify(quest);
    cache_open(&quest->cache, mission->options, &found, mission->deadline);
    const bool is_enough = consult_cache(quest, true);
    if (quest->profile || identify(quest).hash == found.hash)
        return is_enough;
    found = identify(quest);
    cache_open(&quest->cache, mission->options, &found, mission->deadline);
    return consult_cache(quest, true);
}

static int obtain_here(struct quest *quest, struct accel_error *error)
{
    if (!nnapi_is_installed()) /* only Android has it, so its absence is not worth a worker */
        quest->mission.scope.listed_apis &= ~BIT(ACCEL_API_NNAPI);
    if (!open_cache(quest) && (quest->depth == DEPTH_LIST || wait_for_turn(quest)))
        mission_needs(&quest->mission, run_workers(quest));
    cache_close(&quest->cache);

    if (quest->mission.out_of_memory)
        return fail_memory(error);
    if (quest->mission.cancelled)
        return fail(error, ACCEL_ERROR_CANCELLED, "cancelled", "cancelled");
    if ((!quest->profile && !(quest->profile = profile_new())) ||
        !ensure_cpu(quest->profile, &quest->allowance))
        return fail_memory(error);
    bring_up_to_date(quest);
    /* A choice can do without timings, but they are all that a benchmark is for. */
    const struct route *native = &profile_cpu(quest->profile)->routes[0];
    if (quest->depth == DEPTH_BENCH && native->state == STATE_FAILED && !native->score_count)
        return fail(error, ACCEL_ERROR_SYSTEM, native->reason.code, "%s", native->reason.message);
    return ACCEL_OK;
}

int profile_obtain(enum depth depth, const struct accel_options *options, const char *runtime,
                   double started, struct accel_profile **profile, struct accel_error *error)
{
    struct quest quest = {depth, .mission = {options, .thorough = depth == DEPTH_BENCH},
                          .for_a_model = runtime};
    const uint32_t budget_ms = options->budget_ms      ? options->budget_ms
                               : starts_afresh(&quest) ? PATIENT_BUDGET_MS
                                                       : CHOICE_BUDGET_MS;
    quest.mission.deadline = started + budget_ms / 1000.0 * (1 - CLOSING_SHARE);
    int status = scope_make(&quest.mission.scope, depth, options, runtime, error);
    if (!status && options->profile_paths && is_fleet(options->profile_paths))
        status = fail(error, ACCEL_ERROR_USAGE, "usage",
                      "only select takes several profiles, or a folder of them");
    if (!status)
        status = options->profile_paths
                     ? profile_read_file(options->profile_paths[0], &quest.profile, error)
                     : obtain_here(&quest, error);
    *profile = status ? NULL : quest.profile;
    if (status) {
        accel_profile_free(quest.profile);
        return status;
    }
    quest.profile->replayed = options->profile_paths;
    quest.profile->age_seconds = (double)time(NULL) - quest.profile->host.measured_at;
    return ACCEL_OK;
}
