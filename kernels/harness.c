#include "kernels/harness.h"

#include "core/statistics.h"
#include "core/text.h"

#include <math.h>

enum { VERIFIED_OUTPUTS = 48, MIN_SAMPLES = 3, AIMED_SAMPLES = 15, MAX_SAMPLES = 64 };

/* A test that had less of its threads' time than this was disturbed. */
#define QUIET_SHARE 0.8

static double time_run(const struct harness *harness, int repeats)
{
    double start = harness->now();
    harness->backend->run(harness->session, repeats);
    return fmax(harness->now() - start, 1e-9);
}

static double busy_seconds(const struct harness *harness)
{
    const struct backend *backend = harness->backend;
    return backend->busy_seconds ? backend->busy_seconds(harness->session) : harness->now();
}

static void time_samples(const struct harness *harness, struct score *score)
{
    /* Growing to a sample's length is also the warm-up. */
    const double sample_seconds = harness->slice_seconds / AIMED_SAMPLES;
    int repeats = 1;
    for (double took;
         (took = time_run(harness, repeats)) < sample_seconds / 2 && repeats < 1 << 20;)
        repeats = (int)ceil(repeats * fmin(sample_seconds / took, 8));

    double samples[MAX_SAMPLES], start = harness->now(), busy_at_start = busy_seconds(harness);
    int count = 0;
    do
        samples[count++] = time_run(harness, repeats) / repeats;
    while (count < MIN_SAMPLES ||
           (count < MAX_SAMPLES && harness->now() - start < harness->slice_seconds));
    double elapsed = harness->now() - start, busy = busy_seconds(harness) - busy_at_start;

    score->seconds = median(samples, count);
    score->spread = (samples[count * 3 / 4] - samples[count / 4]) / score->seconds;
    score->disturbed = busy < elapsed * harness->expected_busy * QUIET_SHARE;
    if (score->disturbed) /* the best sample is then nearest to a quiet machine's */
        score->seconds = samples[0];
}

enum outcome { RIGHT, WRONG, NO_KERNEL, TOO_LARGE };

static enum outcome try_once(const struct harness *harness, struct problem *problem,
                             struct score *score)
{
    const char *implementation = "";
    if (!problem_make(problem, &score->test, score->reduced_range, harness->workspace))
        return TOO_LARGE;
    enum prepared prepared = harness->backend->prepare(harness->session, problem, &implementation);
    if (prepared != PREPARED)
        return prepared == NO_ROOM ? TOO_LARGE : NO_KERNEL;
    SET_TEXT(score->implementation, "%s", implementation);
    harness->backend->run(harness->session, 1);
    return problem_verify(problem, VERIFIED_OUTPUTS) ? RIGHT : WRONG;
}

bool harness_measure(const struct harness *harness, const struct test *test, struct score *score)
{
    struct problem problem;
    *score = (struct score){.test = *test, .seconds = NAN, .spread = NAN};
    enum outcome outcome = try_once(harness, &problem, score);
    /* Without a dot instruction, fast int8 code saturates on full-range values. Runtimes use it
     * all the same, with 7-bit weights, so that is what is timed, and the score says so. */
    if (outcome == WRONG && problem.weights.element == ELEMENT_S8) {
        score->reduced_range = true;
        outcome = try_once(harness, &problem, score);
    }
    if (outcome == WRONG)
        reason_set(&score->failure, "wrong_result", "%s in %s differs from the reference",
                   kernel_words[test->kernel], precision_words[test->precision]);
    if (outcome == TOO_LARGE)
        reason_set(&score->failure, "no_room",
                   "too little memory or too few threads were left to time %s %s",
                   kernel_words[test->kernel], show_test_shape(test).text);
    if (outcome != RIGHT)
        return outcome != NO_KERNEL;

    time_samples(harness, score);
    if (score->disturbed && harness->now() < harness->deadline) {
        struct score again = *score;
        time_samples(harness, &again);
        if (!again.disturbed || again.seconds < score->seconds)
            *score = again;
    }
    return true;
}
