#include "profiler/turn.h"

#include "core/peaks.h"
#include "core/profile_json.h"

#include <math.h>
#include <string.h>

enum { MAX_CRASHES = 8, FEW_SCORES = 4 };

/* A driver that is silent for this share of the call's time, beyond what it is known to need to
 * start, has timed out. */
#define SILENT_SHARE (1.0 / 3)
#define MOST_SILENT_SHARE 0.8
#define PUT_OFF_SILENT_SHARE 0.6
#define SLOW_START_SHARE 0.5
#define HOPELESS_START_SHARE 0.7
#define WHOLE_SHARE 0.75
#define SLOW_TEST_SECONDS 0.1

/* Of a turn's workers together. */
struct progress {
    bool was_put_off, had_whole_budget, reached_library;
    int scores;
};

struct listener {
    const struct turn *turn;
    struct progress *progress;
    struct worker worker;
    struct accel_profile *answer; /* from the last record */
    struct score running;
    struct reason fault; /* that the worker gave before it died */
    bool is_running, is_building;
    bool gave_way;
    int tests_started;
    char activity[128];
};

bool route_rests(const struct route *route)
{
    return route->state == STATE_READY && strcmp(route->reason.code, "timeout") == 0;
}

bool route_is_put_off(const struct route *route)
{
    return route->state == STATE_READY && strcmp(route->reason.code, "put_off") == 0;
}

bool route_starts_too_slowly(const struct route *route, double seconds)
{
    return route->api != ACCEL_API_NATIVE && route->startup_ms / 1000 > seconds * SLOW_START_SHARE;
}

static enum verdict hear_of_test(struct listener *listener, const struct tree *record)
{
    const struct turn *turn = listener->turn;
    const struct tree *starting = tree_get(record, "starting");
    const struct test *test = &listener->running.test;
    const struct score before = listener->running;
    if (score_from_json(starting ? starting : tree_get(record, "score"), &listener->running,
                        &(struct json_place){0}))
        return NONSENSE;
    const char *variant = listener->running.implementation;
    listener->progress->reached_library |= test->library;
    listener->progress->scores += !starting;
    listener->is_running = starting;
    listener->is_building = starting && variant[0] && strcmp(variant, before.implementation) != 0;
    if (starting) {
        const double share = fmin(fmax(tree_number(tree_get(record, "fraction")), 0), 1);
        listener->tests_started++;
        turn->mission->fraction =
            fmax(turn->mission->fraction,
                 turn->first_fraction + share * (turn->last_fraction - turn->first_fraction));
        SET_TEXT(listener->activity, "timing %s, %s: %s in %s", turn->device->id,
                 api_words[turn->route->api], kernel_words[test->kernel],
                 precision_words[test->precision]);
        return CARRY_ON;
    }
    turn->mission->has_timed = true;
    if (test->kernel != KERNEL_THREAD_SCALING)
        turn->route->best_threads = test->threads;
    return route_set_score(turn->route, &listener->running) ? CARRY_ON : NO_MEMORY;
}

static enum verdict receive(void *context, const struct tree *record)
{
    struct listener *listener = context;
    const struct tree *device = tree_get(record, "device");
    const struct tree *fault = tree_get(tree_get(record, "fault"), "message");
    if (tree_is(fault, JSON_STRING)) {
        reason_set(&listener->fault, "worker_crashed", "%s", tree_text(fault));
        return CARRY_ON;
    }
    if (!device)
        return hear_of_test(listener, record);
    listener->answer = profile_new();
    const int status = listener->answer
                           ? device_from_json(device, listener->answer, &(struct json_place){0})
                           : ACCEL_ERROR_SYSTEM;
    return !status && listener->answer->devices[0].route_count == 1 ? FINISHED : verdict_on(status);
}

static bool has_driver(const struct turn *turn)
{
    return turn->route->api != ACCEL_API_NATIVE;
}

static bool is_in_library(const struct listener *listener)
{
    return listener->is_running && listener->running.test.library;
}

static double longest_silence(const struct listener *listener)
{
    const struct turn *turn = listener->turn;
    const double opening = listener->tests_started ? 0 : fmax(turn->route->startup_ms / 1000, 0);
    const double seconds = turn->mission->seconds;
    return has_driver(turn)
               ? fmin(opening + seconds * (route_is_put_off(turn->route) ? PUT_OFF_SILENT_SHARE
                                                                         : SILENT_SHARE),
                      seconds * MOST_SILENT_SHARE)
               : HANG_SECONDS;
}

static void run_worker(struct listener *listener)
{
    const struct turn *turn = listener->turn;
    struct mission *mission = turn->mission;
    struct worker *worker = &listener->worker;
    struct device alone = *turn->device;
    alone.routes = turn->route;
    alone.route_count = 1;
    json_t *request = json_pack("{sssbsoss}", "job", "measure", "thorough", mission->thorough,
                                "device", device_to_json(&alone), "cache",
                                is_utf8(mission->cache_folder) ? mission->cache_folder : "");
    /* The worker aims to end early enough for its last test and its answer. */
    const double left = turn->deadline - os_now(), margin = fmin(left / 5, 0.5);
    *worker = (struct worker){.receive = receive, .context = listener};
    mission_send(mission, worker, request, turn->route->api, turn->environment,
                 fmin(turn->aim - os_now(), left - margin));

    while (worker->phase == WORKER_RUNNING && !listener->gave_way &&
           mission_serve(mission, &worker, 1, turn->deadline, listener->activity))
        listener->gave_way = has_driver(turn) && turn->others_wait &&
                             os_now() - worker->last_heard >= longest_silence(listener);
    worker_stop(worker);
}

/* The variant that crashed is struck off, so that the next worker tries the others. */
static bool blame_test(struct listener *listener, const struct reason *reason)
{
    struct route *route = listener->turn->route;
    struct score *score = &listener->running;
    const struct score *before = route_find_score(route, &score->test);
    if (before)
        memcpy(score->failed_variants, before->failed_variants, sizeof score->failed_variants);
    if (listener->worker.phase == WORKER_DIED && score->implementation[0])
        ADD_ITEM(score->failed_variants, score->implementation);
    reason_set(&score->failure, reason->code, "%s, at %s%s%s in %s", reason->message,
               kernel_words[score->test.kernel], kernel_rank[score->test.kernel] ? " " : "",
               show_test_shape(&score->test).text, precision_words[score->test.precision]);
    if (score->implementation[0])
        ADD_TEXT(score->failure.message, " (%s)", score->implementation);
    return mission_needs(listener->turn->mission, route_set_score(route, score));
}

/* What it has shown stays of use, if that is enough to judge it by. */
static void time_out(struct route *route, const struct reason *reason)
{
    route_summarize(route);
    route->reason = *reason;
    if (route->api == ACCEL_API_NATIVE || !route_has_peak(route))
        route->state = STATE_TIMEOUT;
}

static void put_off(struct route *route)
{
    reason_set(&route->reason, "put_off", "it was slow, and goes on after the other routes");
}

/* Its tests come last, so the route has all the others. */
static void end_library(struct route *route)
{
    route->complete = true;
    route->reason = (struct reason){0};
}

/* After a hang no other test is risked on a GPU: each may freeze the desktop. */
static void judge_silence(struct listener *listener, const struct reason *reason)
{
    struct route *route = listener->turn->route;
    const struct worker *worker = &listener->worker;
    const struct progress *progress = listener->progress;
    const bool hung = has_hung(worker, longest_silence(listener));
    /* A build, or a library that loads, may only have begun too late. ROCm's first is slow too. */
    const bool has_excuse =
        progress->scores ||
        (!progress->was_put_off && (listener->gave_way || route->api == ACCEL_API_ROCM));
    const bool may_be_slow = (listener->is_building || is_in_library(listener)) && has_excuse;
    if (!has_driver(listener->turn) && listener->is_running) {
        /* A test that alone outlasts the budget would stop every later call at the same place. */
        if (hung || (listener->tests_started == 1 && has_hung(worker, SLOW_TEST_SECONDS)))
            blame_test(listener, reason);
    } else if (hung && may_be_slow) {
        put_off(route);
    } else if (hung && is_in_library(listener)) {
        blame_test(listener, reason);
        end_library(route);
    } else if (hung) {
        const bool blamed = listener->is_running && blame_test(listener, reason);
        time_out(route, blamed ? &listener->running.failure : reason);
    }
}

/* Returns whether another worker should take over. */
static bool judge_ending(struct listener *listener, bool last_try)
{
    const struct turn *turn = listener->turn;
    const enum phase phase = listener->worker.phase;
    struct reason reason;
    worker_explain(&listener->worker,
                   is_in_library(listener) ? "the library"
                   : has_driver(turn)      ? "the driver"
                                           : "the worker",
                   &reason);
    if (listener->fault.code[0])
        reason = listener->fault;
    if (phase == WORKER_DIED && is_in_library(listener)) {
        blame_test(listener, &reason);
        end_library(turn->route);
        return false;
    }
    if (phase == WORKER_STOPPED) {
        judge_silence(listener, &reason);
        return false;
    }
    /* One test is at fault only if another has run. */
    if (phase == WORKER_DIED && listener->is_running && !last_try &&
        (!has_driver(turn) || route_has_run(turn->route)))
        return blame_test(listener, &reason);
    turn->route->state = STATE_FAILED;
    turn->route->reason = reason;
    return false;
}

static void take_answer(struct listener *listener)
{
    struct route *route = listener->turn->route, *answer = listener->answer->devices[0].routes;
    const struct route before = *route;
    *route = *answer;
    *answer = before;
    if (has_driver(listener->turn))
        listener->turn->device->available_bytes = listener->answer->devices[0].available_bytes;
    if (route->complete && route_is_put_off(route))
        route->reason = (struct reason){0};
}

/* A route that gains next to nothing from a whole budget would cost every later call as much. */
static void judge_progress(const struct turn *turn, const struct progress *progress)
{
    struct route *route = turn->route;
    const bool starts_slowly = route_starts_too_slowly(route, turn->mission->seconds);
    struct reason reason;
    if (route->state != STATE_READY || route->complete || route_rests(route))
        return;
    if (progress->scores >= (starts_slowly || progress->reached_library ? FEW_SCORES : 1) &&
        !(route->startup_ms / 1000 > turn->mission->seconds * HOPELESS_START_SHARE)) {
        if (progress->was_put_off)
            route->reason = (struct reason){0};
    } else if (!progress->had_whole_budget || turn->mission->cancelled) {
        return;
    } else if (!starts_slowly && !progress->was_put_off) {
        put_off(route);
    } else if (progress->reached_library) {
        end_library(route);
    } else {
        reason_set(
            &reason, "timeout",
            starts_slowly ? "the driver needs %s to start"
                          : "the driver is too slow for a budget of %s",
            show_duration(starts_slowly ? route->startup_ms : turn->mission->seconds * 1000).text);
        time_out(route, &reason);
    }
}

void turn_take(const struct turn *turn)
{
    struct mission *mission = turn->mission;
    const double opening = has_driver(turn) ? fmax(turn->route->startup_ms / 1000, 0) : 0;
    struct progress progress = {
        .was_put_off = route_is_put_off(turn->route),
        .had_whole_budget = turn->deadline - os_now() > mission->seconds * WHOLE_SHARE,
    };
    /* Opening it again must leave as long for the tests. */
    const double needed =
        route_has_run(turn->route) && !progress.had_whole_budget ? 2 * opening : opening;
    bool go_on = true;
    for (int crashes = 0; go_on && !mission->cancelled && os_now() + needed < turn->deadline;
         crashes++) {
        struct listener listener = {turn, &progress, .activity = "starting"};
        run_worker(&listener);
        go_on = listener.worker.phase != WORKER_FINISHED &&
                judge_ending(&listener, crashes == MAX_CRASHES);
        if (listener.worker.phase == WORKER_FINISHED)
            take_answer(&listener);
        accel_profile_free(listener.answer);
    }
    if (has_driver(turn) && !mission->not_the_machine)
        judge_progress(turn, &progress);
    route_summarize(turn->route);
}
