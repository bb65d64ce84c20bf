/* A calibration times small graphs in a runtime's runner, on each route that the runtime can use.
 * The profile and the cache keep the corrections that follow from them. */
#pragma once

#include "race/race.h"

/* This is accel_bench, where options->calibrate is set. The options are whole. */
int calibrate_machine(const struct accel_options *options, struct accel_profile **profile,
                      struct accel_error *error);

/* In stack_timings.c. */

struct timed_stacks {
    /* The caller sets these two, for the CPU. */
    int threads;
    char cpus[CPU_LIST_BYTES];

    struct stack_timing *timings;
    size_t count;
    char failure[256]; /* why the timings are too incomplete to use; usually empty */
};

/* The route is that of the candidates that `request` allows. No graph is started after `deadline`.
 * The race's fraction goes up by `share`, and its warnings name each variant that never ran.
 * Release the timings whatever this returns. */
int stacks_time(struct race *race, const struct rank_request *request, double deadline,
                double share, struct timed_stacks *timed);
/* Returns false when memory is short. */
bool stacks_fit(const struct timed_stacks *timed, const struct accel_profile *profile,
                enum runtime_id runtime, struct calibration *calibration);
void stacks_release(struct timed_stacks *timed);
