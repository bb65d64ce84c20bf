#include "lib/turn.h"

#include "core/profile_json.h"

#include <math.h>
#include <string.h>

enum { MAX_CRASHES = 8 };

/* A driver that is silent for this share of the call's time, beyond what it is known to need to
 * start, has timed out. */
#define SILENT_SHARE (1.0 / 3)
#define MOST_SILENT_SHARE 0.8
#define SLOW_TEST_SECONDS 0.1

struct listener {
    const struct turn *turn;
    struct worker worker;
    struct accel_profile *answer; /* from the last record */
    struct score running;
    bool is_running;
    int tests_started;
    char activity[128];
};

static enum verdict hear_of_test(struct listener *listener, const json_t *record)
{
    const struct turn *turn = listener->turn;
    const json_t *starting = json_object_get(record, "starting");
    const struct test *test = &listener->running.test;
    if (score_from_json(starting ? starting : json_object_get(record, "score"), &listener->running,
                        &(struct json_place){0}))
        return NONSENSE;
    listener->is_running = starting;
    if (starting) {
        const double share = fmin(json_number_value(json_object_get(record, "fraction")), 1);
        listener->tests_started++;
        turn->mission->fraction =
            fmax(turn->mission->fraction,
                 turn->first_fraction + share * (turn->last_fraction - turn->first_fraction));
        SET_TEXT(listener->activity, "timing %s, %s: %s in %s", turn->device->id,
                 api_words[turn->route->api], kernel_words[test->kernel],
                 precision_words[test->precision]);
        return CARRY_ON;
    }
    if (test->kernel != KERNEL_THREAD_SCALING)
        turn->route->best_threads = test->threads;
    return route_set_score(turn->route, &listener->running) ? CARRY_ON : NONSENSE;
}

static enum verdict receive(void *context, const json_t *record)
{
    struct listener *listener = context;
    const json_t *device = json_object_get(record, "device");
    if (!device)
        return hear_of_test(listener, record);
    listener->answer = profile_new();
    return listener->answer &&
                   !device_from_json(device, listener->answer, &(struct json_place){0}) &&
                   listener->answer->devices[0].route_count == 1
               ? FINISHED
               : NONSENSE;
}

static bool has_driver(const struct turn *turn)
{
    return turn->route->api != ACCEL_API_NATIVE;
}

static double longest_silence(const struct listener *listener)
{
    const struct turn *turn = listener->turn;
    const double opening = listener->tests_started ? 0 : fmax(turn->route->startup_ms / 1000, 0);
    const double seconds = turn->mission->seconds;
    return has_driver(turn) ? fmin(opening + seconds * SILENT_SHARE, seconds * MOST_SILENT_SHARE)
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
    json_t *folder = json_string(mission->cache_folder); /* NULL if its name is no UTF-8 */
    json_t *request = json_pack("{sssbsoso*}", "job", "measure", "thorough", mission->thorough,
                                "device", device_to_json(&alone), "cache", folder);
    /* The worker aims to end early enough for its last test and its answer. */
    const double left = turn->deadline - os_now(), margin = fmin(left / 5, 0.5);
    *worker = (struct worker){.receive = receive, .context = listener};
    mission_send(mission, worker, request, turn->route->api, turn->environment,
                 fmin(turn->aim - os_now(), left - margin));

    while (worker->phase == WORKER_RUNNING)
        if (!mission_serve(mission, &worker, 1, turn->deadline, listener->activity) ||
            (has_driver(turn) && turn->others_wait &&
             os_now() - worker->last_heard >= longest_silence(listener)))
            worker_stop(worker);
    mission->not_the_machine |= worker->phase == WORKER_NOT_STARTED;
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
    return route_set_score(route, score);
}

/* Whether what has run is enough to believe that only one test is at fault. */
static bool has_proved_itself(const struct listener *listener)
{
    struct route *route = listener->turn->route;
    route_summarize(route);
    return !has_driver(listener->turn) ||
           (listener->worker.phase == WORKER_DIED ? route_has_run(route)
                                                  : route->peaks.giga_ops[FP32] > 0);
}

/* Returns whether another worker should take over. */
static bool judge_ending(struct listener *listener, bool last_try)
{
    const struct turn *turn = listener->turn;
    const struct worker *worker = &listener->worker;
    struct reason reason;
    worker_explain(worker, has_driver(turn) ? "the driver" : "the worker", &reason);
    const bool broke = worker->phase == WORKER_DIED || has_hung(worker, longest_silence(listener));
    /* A test that alone outlasts the budget would stop every later call at the same place. */
    const bool never_fits =
        !has_driver(turn) && listener->tests_started == 1 && has_hung(worker, SLOW_TEST_SECONDS);
    if ((broke || never_fits) && listener->is_running && !last_try && has_proved_itself(listener))
        return blame_test(listener, &reason) && worker->phase == WORKER_DIED;
    if (broke || worker->phase == WORKER_NOT_STARTED) {
        turn->route->state = worker->phase == WORKER_STOPPED ? STATE_TIMEOUT : STATE_FAILED;
        turn->route->reason = reason;
    }
    return false;
}

void turn_take(const struct turn *turn)
{
    bool go_on = true;
    for (int crashes = 0; go_on && !turn->mission->cancelled && os_now() < turn->deadline;
         crashes++) {
        struct listener listener = {turn, .activity = "starting"};
        run_worker(&listener);
        go_on = listener.worker.phase != WORKER_FINISHED &&
                judge_ending(&listener, crashes == MAX_CRASHES);
        if (listener.worker.phase == WORKER_FINISHED) {
            const struct route before = *turn->route;
            *turn->route = listener.answer->devices[0].routes[0];
            listener.answer->devices[0].routes[0] = before;
        }
        accel_profile_free(listener.answer);
    }
    route_summarize(turn->route);
}
