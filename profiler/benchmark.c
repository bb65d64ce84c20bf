/* Runs the planner's jobs, one worker at a time. */
#include "profiler/session.h"

#include "core/profile_json.h"
#include "os/drivers.h"
#include "os/os.h"
#include "profiler/outcome.h"
#include "profiler/route_state.h"
#include "worker/protocol.h"

#include <math.h>

/* One worker at one job. */
struct job_run {
    struct probe_session *session;
    const struct benchmark_job *job;
    double first_fraction; /* of the whole call's progress */
    struct worker worker;
    struct job_outcome outcome;
    double started, scored_at, open_seconds;
    struct accel_profile *answer; /* from the last record */
    struct reason fault;          /* that the worker gave before it died */
    char activity[128];
};

static bool has_driver(const struct benchmark_job *job)
{
    return job->route->api != ACCEL_API_NATIVE;
}

static void on_test_start(struct job_run *run, double fraction)
{
    const struct benchmark_job *job = run->job;
    const struct test *test = &run->outcome.test.test;
    const double done = fmin(fmax(fraction, 0), 1) * job->share * (1 - run->first_fraction);
    run->outcome.tests_begun++;
    run->session->fraction = fmax(run->session->fraction, run->first_fraction + done);
    SET_TEXT(run->activity, "timing %s, %s: %s in %s", job->device->id, api_words[job->route->api],
             kernel_words[test->kernel], precision_words[test->precision]);
}

static enum record_status on_score(struct job_run *run)
{
    struct route *route = run->job->route;
    const struct score *score = &run->outcome.test;
    run->outcome.scores++;
    run->scored_at = os_now();
    run->session->has_timed = true;
    if (!test_has_own_threads(&score->test))
        route->best_threads = score->test.threads;
    return route_set_score(route, score) ? RECORD_MORE : RECORD_NO_MEMORY;
}

static enum record_status on_answer(struct job_run *run, const struct json *device)
{
    run->answer = profile_new();
    const int status = run->answer
                           ? device_from_json(device, run->answer, &(struct fields_place){0})
                           : ACCEL_ERROR_SYSTEM;
    return !status && run->answer->devices[0].route_count == 1 ? RECORD_LAST
                                                               : record_status_for(status);
}

static enum record_status receive(void *context, const struct json *record)
{
    struct job_run *run = context;
    const struct json *device = json_get(record, "device"),
                      *starting = json_get(record, "starting");
    const struct json *fault = json_get(json_get(record, "fault"), "message");
    if (isnan(run->open_seconds))
        run->open_seconds = os_now() - run->started;
    if (json_is(fault, JSON_TYPE_STRING)) {
        reason_set(&run->fault, REASON_WORKER_CRASHED, "%s", json_text(fault));
        return RECORD_MORE;
    }
    if (device)
        return on_answer(run, device);
    /* A bad record must not replace the test that is under way, which takes the blame for it. */
    struct score score;
    if (score_from_json(starting ? starting : json_get(record, "score"), &score,
                        &(struct fields_place){0}))
        return RECORD_INVALID;
    run->outcome.test = score;
    run->outcome.has_test = starting;
    if (!starting)
        return on_score(run);
    on_test_start(run, json_number(json_get(record, "fraction")));
    return RECORD_MORE;
}

static struct json *request_for(const struct job_run *run, bool thorough)
{
    const char *folder = run->session->cache.folder;
    struct device alone = *run->job->device;
    alone.routes = run->job->route;
    alone.route_count = 1;
    struct json *request = worker_new_request("measure");
    json_put_bool(request, "thorough", thorough);
    json_put_integer(request, "parts", run->job->parts);
    device_to_json(json_put_object(request, "device"), &alone);
    json_put_string(request, "cache", is_utf8(folder) ? folder : "");
    return request;
}

static bool should_give_way(const struct job_run *run)
{
    const struct worker *worker = &run->worker;
    const double starting = run->outcome.tests_begun ? 0 : route_start_seconds(run->job->route);
    return os_now() - worker->last_heard >= run->job->silence + starting &&
           !(worker->is_waiting && budget_grace_left(&run->session->budget, worker->api) > 0);
}

static bool is_testing(const struct job_run *run)
{
    return !run->worker.is_waiting && run->outcome.tests_begun;
}

static double reserve_of(const struct job_run *run)
{
    return is_testing(run)
               ? plan_reserve_in_test(run->job, &run->session->budget, run->worker.last_heard)
               : run->job->reserve;
}

static void describe_ending(struct job_run *run)
{
    const struct worker *worker = &run->worker;
    struct job_outcome *outcome = &run->outcome;
    const bool lacks_memory =
        has_driver(run->job) && run->session->host_memory == HOST_MEMORY_SHORT;
    outcome->ending = worker->phase == WORKER_FINISHED      ? ENDING_ANSWERED
                      : lacks_memory                        ? ENDING_OUT_OF_HOST_MEMORY
                      : worker->phase == WORKER_NOT_STARTED ? ENDING_NOT_STARTED
                      : worker->phase == WORKER_DIED        ? ENDING_DIED
                                                            : ENDING_OUT_OF_TIME;
    outcome->activity = is_testing(run) ? ACTIVITY_TESTING : ACTIVITY_WAITING;
    worker_explain(worker,
                   outcome->has_test && outcome->test.test.library ? "the library"
                   : has_driver(run->job)                          ? "the driver"
                                                                   : "the worker",
                   &outcome->reason);
    if (run->fault.code)
        outcome->reason = run->fault;
}

static void run_worker(struct job_run *run, bool thorough, const struct environment *environment)
{
    struct probe_session *session = run->session;
    const struct benchmark_job *job = run->job;
    const int api = job->route->api;
    struct worker *worker = &run->worker;
    *worker = session->idle_workers[api];
    session->idle_workers[api] = (struct worker){0};
    worker->receive = receive;
    worker->context = run;
    worker->persistent = has_driver(job);
    run->started = run->scored_at = os_now();
    session_send(session, worker, request_for(run, thorough), api, environment,
                 session_seconds_left(session) - job->aim_reserve);
    while (worker->phase == WORKER_RUNNING &&
           session_serve(session, &worker, 1, reserve_of(run), run->activity) &&
           !should_give_way(run))
        continue;
    run->outcome.silent_seconds = os_now() - worker->last_heard;
    run->outcome.stalled_seconds = os_now() - run->scored_at;
    /* Killing a client of NVIDIA's MPS with kernels in flight can break the server for others. */
    if (worker->phase == WORKER_RUNNING && api == ACCEL_API_CUDA && !worker->is_waiting)
        worker_drain(worker, fmin(DRAIN_SECONDS, session_seconds_left(session)));
    if (worker->phase == WORKER_RUNNING)
        worker_stop(worker);
    describe_ending(run);
}

static void take_answer(struct job_run *run)
{
    struct device *device = run->job->device;
    struct route *route = run->job->route, *answer = run->answer->devices[0].routes;
    const struct route before = *route;
    *route = *answer;
    *answer = before;
    if (!has_driver(run->job))
        return;
    route->startup_ms = before.startup_ms;
    /* A reading from before our own context was opened is the better one. */
    if (isnan(device->available_bytes))
        device->available_bytes = run->answer->devices[0].available_bytes;
}

/* An application starts the driver and opens the device, as a new worker does. */
static void note_start_time(const struct job_run *run)
{
    struct route *route = run->job->route;
    if (!has_driver(run->job) || isnan(run->open_seconds))
        return;
    double *enumeration = &run->session->enumeration_seconds[route->api];
    if (run->worker.is_reused)
        route->startup_ms = fmax(route->startup_ms, (*enumeration + run->open_seconds) * 1000);
    else
        route->startup_ms = run->open_seconds * 1000;
}

/* Time-slicing slows all samples alike, so the timings themselves need not show a neighbour. */
static void mark_neighbour(const struct benchmark_job *job, size_t earlier_scores)
{
    struct route *route = job->route;
    if (!device_is_busy(job->device) || route->score_count <= earlier_scores)
        return;
    for (size_t i = earlier_scores; i < route->score_count; i++)
        route->scores[i].disturbed = true;
    if (route_may_be_benchmarked(route))
        route_set_state(route, ROUTE_SHARED);
}

static void run_job(struct probe_session *session, const struct benchmark_job *job, bool thorough,
                    const struct environment *environment)
{
    struct route *route = job->route;
    const size_t earlier_scores = route->score_count;
    const double first_fraction = session->fraction;
    enum next_step next = NEXT_WORKER;
    route->scores_from[0] = '\0';
    for (int crashes = 0;
         next == NEXT_WORKER && !session->cancelled && session_seconds_left(session) > job->reserve;
         crashes++) {
        struct job_run run = {.session = session,
                              .job = job,
                              .first_fraction = first_fraction,
                              .outcome.crashes_before = crashes,
                              .open_seconds = NAN,
                              .activity = "starting"};
        run_worker(&run, thorough, environment);
        if (run.outcome.ending == ENDING_ANSWERED)
            take_answer(&run);
        note_start_time(&run);
        accel_profile_free(run.answer);
        /* A driver that failed may have left its process unusable. */
        if (route->state == STATE_READY && !route_has_library_failure(route, REASON_DEVICE_LOST))
            session_keep_worker(session, &run.worker);
        worker_stop(&run.worker);
        next = outcome_apply(&run.outcome, &session->budget, route, &session->timeouts);
    }
    session_check_alloc(session, next != NEXT_NO_MEMORY);
    mark_neighbour(job, earlier_scores);
    route->complete = route->finished_parts == ALL_PARTS;
    route_summarize(route);
}

static bool needs_exclusion(const struct probe_session *session, const struct route *route)
{
    const bool has_hung =
        route_state(route) == ROUTE_TIMED_OUT && session->timeouts.hung & BIT(route->api);
    return api_has_loader(route->api) && (state_is_failure(route->state) || has_hung) &&
           !session->transient_failure && !session->cancelled;
}

/* An idle driver holds memory, of the host's and of the card's. */
static void end_needless_workers(struct probe_session *session, const struct planner *planner,
                                 const struct accel_profile *profile)
{
    for (int api = 0; api < API_COUNT; api++)
        if (!(planner->started_apis & BIT(api)) && !plan_has_work(planner, profile, BIT(api)))
            session_end_workers(session, BIT(api));
}

void benchmark_routes(struct probe_session *session, struct planner *planner,
                      struct accel_profile *profile)
{
    planner->running_apis = session_running_apis(session);
    end_needless_workers(session, planner, profile);
    for (struct benchmark_job job;
         !session->cancelled && plan_next(planner, profile, os_now(), &job);
         planner->running_apis = session_running_apis(session)) {
        const struct environment *environment = profile_environment(profile, job.route->api);
        if (has_driver(&job) && session->host_memory == HOST_MEMORY_SHORT)
            route_set_state(job.route, ROUTE_NO_HOST_MEMORY);
        else
            run_job(session, &job, planner->thorough, environment);
        planner->interrupted_apis = session->timeouts.interrupted;
        if (needs_exclusion(session, job.route))
            exclusion_find_for_route(session, environment, job.device, job.route);
    }
    plan_postpone(planner, profile);
    session_check_alloc(session, plan_share_scores(planner, profile));
}
