#include "lib/measure.h"

#include "core/profile_json.h"
#include "core/text.h"
#include "lib/worker.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The APIs that the worker has a backend for. */
static const int probed_apis[] = {ACCEL_API_NATIVE};

enum { MAX_CRASHES = 8 };

/* Silence for less than this is a short budget, not a hang. */
#define HANG_SECONDS 1.0
#define SLOW_TEST_SECONDS 0.1

struct listener {
    struct mission *mission;
    struct route *route;          /* being measured; NULL while listing */
    struct accel_profile *answer; /* from the last record */
    struct reason refusal;
    struct score running;
    bool is_running;
    int tests_started;
    double last_heard;
    char activity[128];
};

bool mission_report(struct mission *mission, const char *activity)
{
    const struct accel_options *options = mission->options;
    if (options->progress && !mission->cancelled)
        mission->cancelled =
            options->progress(options->progress_context, mission->fraction, activity);
    return !mission->cancelled;
}

static enum verdict hear_of_test(struct listener *listener, const json_t *record)
{
    const json_t *starting = json_object_get(record, "starting");
    const struct test *test = &listener->running.test;
    if (score_from_json(starting ? starting : json_object_get(record, "score"), &listener->running,
                        &(struct json_place){0}))
        return NONSENSE;
    listener->is_running = starting;
    if (starting) {
        listener->tests_started++;
        double fraction = json_number_value(json_object_get(record, "fraction"));
        listener->mission->fraction = fmin(fmax(fraction, listener->mission->fraction), 1);
        SET_TEXT(listener->activity, "timing %s in %s", kernel_words[test->kernel],
                 precision_words[test->precision]);
        return CARRY_ON;
    }
    if (test->kernel != KERNEL_THREAD_SCALING)
        listener->route->best_threads = test->threads;
    return route_set_score(listener->route, &listener->running) ? CARRY_ON : NONSENSE;
}

static enum verdict hear(struct listener *listener, const json_t *record)
{
    const json_t *part;
    listener->last_heard = os_now();
    if ((part = json_object_get(record, "error"))) {
        const char *message = json_string_value(json_object_get(part, "message"));
        reason_set(&listener->refusal, "worker_refused", "%s",
                   message ? message : "the worker refused");
        return FINISHED;
    }
    if (!listener->route)
        return profile_from_json(json_object_get(record, "profile"), &listener->answer, NULL)
                   ? NONSENSE
                   : FINISHED;
    if (!(part = json_object_get(record, "device")))
        return hear_of_test(listener, record);
    listener->answer = profile_new();
    return listener->answer && !device_from_json(part, listener->answer, &(struct json_place){0})
               ? FINISHED
               : NONSENSE;
}

static enum verdict receive(void *context, const json_t *record)
{
    struct listener *listener = context;
    enum verdict verdict = record ? hear(listener, record) : CARRY_ON;
    return mission_report(listener->mission, listener->activity) ? verdict : CANCEL;
}

static enum ending send_worker(struct listener *listener, json_t *request, int api,
                               struct reason *reason)
{
    struct mission *mission = listener->mission;
    /* The worker aims to end early enough for its last test and its answer. */
    double left = mission->deadline - os_now(), margin = fmin(left / 5, 0.5);
    if (api != UNKNOWN)
        request = json_with(request, "api", json_string(api_words[api]));
    request = json_with(request, "seconds", json_real(left - margin));
    listener->last_heard = os_now();
    enum ending ending = worker_run(
        &(struct errand){mission->worker, mission->deadline, receive, listener}, request, reason);
    if (ending == WORKER_FINISHED && listener->refusal.code[0]) {
        *reason = listener->refusal;
        ending = WORKER_NOT_STARTED;
    }
    mission->not_the_machine |= ending == WORKER_NOT_STARTED;
    return ending;
}

static bool has_hung(const struct listener *listener, enum ending ending)
{
    return ending == WORKER_TIMED_OUT && os_now() - listener->last_heard > HANG_SECONDS;
}

static void take_devices(struct accel_profile *profile, struct accel_profile *found)
{
    for (size_t i = 0; i < found->device_count; i++) {
        struct device *device = profile_add_device(profile);
        if (device) {
            *device = found->devices[i];
            found->devices[i] = (struct device){0};
        }
    }
    notes_merge(&profile->warnings, &found->warnings);
}

static void list_bus(struct mission *mission, struct accel_profile *profile)
{
    struct listener listener = {mission, .activity = "finding devices"};
    struct reason reason;
    enum ending ending = send_worker(&listener, json_pack("{ss}", "job", "bus"), UNKNOWN, &reason);
    if (ending == WORKER_FINISHED)
        take_devices(profile, listener.answer);
    else
        note(&profile->warnings, "bus_unreadable", "GPUs and NPUs could not be listed: %s",
             reason.message);
    mission->not_the_machine |= ending == WORKER_TIMED_OUT && !has_hung(&listener, ending);
    accel_profile_free(listener.answer);
}

void mission_list(struct mission *mission, struct accel_profile *profile)
{
    for (size_t i = 0; i < LENGTH(probed_apis) && !mission->cancelled; i++) {
        struct listener listener = {mission, .activity = "finding devices"};
        struct api_status *status = &profile->apis[profile->api_count++];
        status->api = probed_apis[i];
        enum ending ending =
            send_worker(&listener, json_pack("{ss}", "job", "list"), status->api, &status->reason);
        if (ending == WORKER_FINISHED) {
            take_devices(profile, listener.answer);
        } else {
            status->state = ending == WORKER_TIMED_OUT ? STATE_TIMEOUT : STATE_FAILED;
            /* Only a hang is worth remembering: trying anything else again costs no time. */
            mission->not_the_machine |= !has_hung(&listener, ending);
        }
        accel_profile_free(listener.answer);
    }
    /* A worker that cannot even list the CPU would only fail again. */
    if (profile_cpu(profile) && !mission->cancelled)
        list_bus(mission, profile);
}

static void swap_routes(struct route *a, struct route *b)
{
    struct route held = *a;
    *a = *b;
    *b = held;
}

/* Returns whether another worker should take over. */
static bool measure_route(struct mission *mission, struct device *device, size_t index,
                          bool last_try)
{
    struct route *route = &device->routes[index];
    struct listener listener = {mission, route, .activity = "starting"};
    struct reason reason;
    json_t *request = json_pack("{sssIsb}", "job", "measure", "route", (json_int_t)index,
                                "thorough", mission->thorough);
    enum ending ending = send_worker(
        &listener, json_with(request, "device", device_to_json(device)), route->api, &reason);
    bool broke = ending == WORKER_DIED || has_hung(&listener, ending);
    /* A test that alone outlasts the budget would stop every later call at the same place. */
    bool never_fits = ending == WORKER_TIMED_OUT && listener.tests_started == 1 &&
                      os_now() - listener.last_heard > SLOW_TEST_SECONDS;
    bool blames_test = (broke || never_fits) && listener.is_running && !last_try;
    if (ending == WORKER_FINISHED && index < listener.answer->devices[0].route_count) {
        swap_routes(route, &listener.answer->devices[0].routes[index]);
    } else if (blames_test) {
        const struct test *test = &listener.running.test;
        reason_set(&listener.running.failure, reason.code, "%s, at %s %s in %s", reason.message,
                   kernel_words[test->kernel], show_test_shape(test).text,
                   precision_words[test->precision]);
        blames_test = route_set_score(route, &listener.running);
    } else if (broke || ending == WORKER_NOT_STARTED) {
        route->state = ending == WORKER_TIMED_OUT ? STATE_TIMEOUT : STATE_FAILED;
        route->reason = reason;
    }
    accel_profile_free(listener.answer);
    return blames_test;
}

void mission_measure(struct mission *mission, struct accel_profile *profile)
{
    for (size_t d = 0; d < profile->device_count; d++) {
        struct device *device = &profile->devices[d];
        for (size_t r = 0; r < device->route_count; r++) {
            bool go_on = device->routes[r].state == STATE_READY && !device->routes[r].complete;
            for (int crashes = 0; go_on && !mission->cancelled && os_now() < mission->deadline;
                 crashes++)
                go_on = measure_route(mission, device, r, crashes == MAX_CRASHES);
            route_summarize(&device->routes[r]);
        }
    }
}
