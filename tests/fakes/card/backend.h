/* Runs the real suite on a card's speed model, in this process and under a simulated clock. */
#pragma once

#include "core/profile.h"
#include "tests/fakes/card/card.h"

/* Scalar operations for each element. */
enum { EXP_OPERATIONS = 12, SOFTMAX_OPERATIONS = 20, DEPTHWISE_OPERATIONS = 14 };

struct simulation {
    struct card card;
    int api;
    bool has_library, hides_cache, is_integrated;
    unsigned skipped_parts;
    double free_gpu_bytes, free_host_bytes; /* 0 means plenty */
    /* Between these times, a neighbour takes every other time slice. */
    double neighbour_from, neighbour_until;
    /* The clock is at a third until the GPU has been in use for this long, and again after a pause.
     */
    double governor_seconds;
    double build_seconds; /* for each variant in each precision */

    /* Results. */
    double now, building_seconds;
    int tests;
};

/* One GPU with one route that has no scores yet. */
struct accel_profile *simulated_profile(const struct simulation *simulation);
/* Measures what that route lacks. */
void simulate_survey(struct simulation *simulation, struct accel_profile *profile);
