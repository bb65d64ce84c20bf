/* What the workers of one call share. What goes wrong ends up in the profile, not in an error. */
#pragma once

#include "os/os.h"
#include "profiler/budget.h"
#include "profiler/filter.h"
#include "profiler/plan.h"
#include "profiler/worker.h"
#include "store/cache.h"

enum host_memory {
    HOST_MEMORY_AMPLE,
    HOST_MEMORY_MONITORED,
    HOST_MEMORY_SHORT, /* no driver runs any more in this call */
};

struct probe_session {
    const struct accel_options *options;
    struct route_filter filter;
    struct budget budget;
    struct cache cache;
    char worker_path[PATH_BYTES];
    /* A worker whose driver has started waits here for its next job, so that it starts only once.
     */
    struct worker idle_workers[API_COUNT];
    double enumeration_seconds[API_COUNT];
    struct timeouts timeouts;
    enum host_memory host_memory;
    double memory_read_at, fraction;
    bool has_timed, cancelled;
    bool out_of_memory;     /* an allocation failed here, which cancels the call too */
    bool transient_failure; /* a failure that says nothing about the next call, so is not stored */
};

/* Cancels the call unless an allocation has `succeeded`, which it returns. */
bool session_check_alloc(struct probe_session *session, bool succeeded);

/* Calls the progress callback. False once it has cancelled. */
bool session_report(struct probe_session *session, const char *activity);

/* Takes over `request`, and asks for an answer within `seconds`. An idle worker gets it without
 * being started again. */
void session_send(struct probe_session *session, struct worker *worker, struct json *request,
                  enum accel_api api, const struct environment *environment, double seconds);

/* Serves the workers for a moment. False once the caller has cancelled, or no more than `reserve`
 * seconds of the budget are left. */
bool session_serve(struct probe_session *session, struct worker *const *workers, size_t count,
                   double reserve, const char *activity);

/* Takes over a worker that has answered, if it is still there. */
void session_keep_worker(struct probe_session *session, struct worker *worker);
unsigned session_running_apis(const struct probe_session *session);
/* Ends the idle workers of these APIs. */
void session_end_workers(struct probe_session *session, unsigned apis);

static inline double session_seconds_left(const struct probe_session *session)
{
    return session->budget.deadline - os_now();
}

static inline bool session_saw_hang(const struct probe_session *session,
                                    const struct worker *worker)
{
    return worker->phase == WORKER_STOPPED &&
           os_now() - worker->last_heard >= budget_hang_seconds(&session->budget);
}

/* In benchmark.c. */
void benchmark_routes(struct probe_session *session, struct planner *planner,
                      struct accel_profile *profile);

/* In exclusion.c. Adds "; NAME=value leaves `what` out", or nothing. */
void exclusion_append(struct reason *reason, const struct environment *environment,
                      const char *what);

/* The same for a route that failed while it was timed. No API says which file a route came from, so
 * each driver lists its devices alone. */
void exclusion_find_for_route(struct probe_session *session, const struct environment *environment,
                              const struct device *device, struct route *route);

/* In gpu_status.c. Forgets what an earlier call saw. */
void gpu_status_reset(struct accel_profile *profile);

/* Reads what amdgpu says in sysfs, which starts no process and wakes no card. */
void gpu_status_read_sysfs(struct accel_profile *profile);

/* Whether a card that passes the filter could be asked through NVML, and has not been. */
bool gpu_status_is_pending(const struct route_filter *filter, const struct accel_profile *profile);
/* Asks NVML in a worker, which opens no context. What it cannot say stays as it was. */
void gpu_status_query(struct probe_session *session, struct accel_profile *profile);

/* In completeness.c. Whether nothing that might have won went unmeasured. A broken driver cannot
 * win; a slow one may.
 */
bool completeness_check(const struct accel_profile *profile, const struct route_filter *filter);

void completeness_warn_of_drivers(struct accel_profile *profile, const struct route_filter *filter);
/* `shortage` says why tests are missing, where a route has no reason of its own. */
void completeness_warn_of_routes(struct accel_profile *profile, const struct planner *planner,
                                 const char *shortage);
