/* What the workers of one call share. What goes wrong ends up in the profile, not in an error. */
#ifndef PROFILER_MISSION_H
#define PROFILER_MISSION_H

#include "profiler/scope.h"
#include "profiler/worker.h"

/* A worker that has loaded no driver and is silent for less than this is short of time, not hung.
 */
#define HANG_SECONDS 1.0

struct mission {
    const struct accel_options *options;
    struct scope scope;
    double deadline;
    double seconds; /* that were left when its first worker started */
    bool thorough;
    char worker[PATH_BYTES];
    const char *cache_folder; /* empty when there is none */
    double fraction;
    bool has_timed, cancelled;
    bool out_of_memory;   /* which cancels it too */
    bool not_the_machine; /* a failure that says nothing about the next call, so is not stored */
};

/* Cancels it unless an allocation has `succeeded`, which it returns. */
bool mission_needs(struct mission *mission, bool succeeded);

/* Calls the progress callback. False once it has cancelled. */
bool mission_report(struct mission *mission, const char *activity);

/* Takes over `request`, and asks for an answer within `seconds`. */
void mission_send(struct mission *mission, struct worker *worker, json_t *request, int api,
                  const struct environment *environment, double seconds);

/* Serves the workers for a moment. False once `deadline` has passed or the caller has cancelled. */
bool mission_serve(struct mission *mission, struct worker *const *workers, size_t count,
                   double deadline, const char *activity);

static inline bool has_hung(const struct worker *worker, double seconds)
{
    return worker->phase == WORKER_STOPPED && os_now() - worker->last_heard >= seconds;
}

#endif
