/* What the end of a benchmark worker says about its route. Only a crash, a wrong result or a hang
 * in a running kernel is a failure. Nothing here reads a clock. */
#pragma once

#include "core/profile.h"
#include "profiler/budget.h"

enum job_ending {
    ENDING_ANSWERED,
    ENDING_DIED,
    ENDING_NOT_STARTED,
    ENDING_OUT_OF_TIME,
    ENDING_OUT_OF_HOST_MEMORY,
};

enum job_activity {
    ACTIVITY_WAITING, /* for the worker or its driver to start, or for the driver to compile */
    ACTIVITY_TESTING,
};

struct job_outcome {
    enum job_ending ending;
    enum job_activity activity; /* when it ended */
    struct reason reason;       /* unless it answered */
    bool has_test;              /* `test` had begun, and has no score yet */
    struct score test;
    int tests_begun, scores, crashes_before;
    double silent_seconds;  /* since its last record */
    double stalled_seconds; /* since its last score, or its start */
};

enum next_step {
    NEXT_JOB,
    NEXT_WORKER,    /* one test crashed, and another worker can do the rest */
    NEXT_NO_MEMORY, /* an allocation failed here */
};

/* Updates the route. Adds its API to `timeouts` if something of it now waits for a retry. */
enum next_step outcome_apply(const struct job_outcome *outcome, const struct budget *budget,
                             struct route *route, struct timeouts *timeouts);
