#include "kernels/survey.h"

#include "kernels/harness.h"
#include "kernels/ladder.h"

#include <math.h>

enum {
    ANY = BIT(FP32) | BIT(FP16) | BIT(INT8) | BIT(BF16),
    NARROW = BIT(FP16) | BIT(INT8) | BIT(BF16),
    COMMON = BIT(FP32) | BIT(FP16) | BIT(INT8),
    ONLY_FP32 = BIT(FP32),
    MAX_WORKSPACE_BYTES = 300 << 20,
};

enum need {
    ALWAYS,
    IF_QUICK,    /* unless smaller tests say that it would take too long on this route */
    IF_THOROUGH, /* the same, and only when there is time to spare */
};

/* The first rows are enough for a rough answer; the rest fill in the curves. */
static const struct row {
    int kernel;
    unsigned precisions;
    int64_t shape[TEST_RANK];
    enum need need;
} rows[] = {
    {KERNEL_LAUNCH, ONLY_FP32, {0}, ALWAYS},
    {KERNEL_MATMUL, ANY, {64, 64, 64}, ALWAYS},
    {KERNEL_MATMUL, ANY, {192, 256, 256}, ALWAYS},
    {KERNEL_BANDWIDTH, ONLY_FP32, {1 << 20}, ALWAYS},
    {KERNEL_BANDWIDTH, ONLY_FP32, {16 << 20}, ALWAYS},
    {KERNEL_ELEMENTWISE, COMMON, {1 << 18}, ALWAYS},
    {KERNEL_DEPTHWISE3X3, COMMON, {28, 192}, ALWAYS},
    {KERNEL_SOFTMAX, COMMON, {512, 128}, ALWAYS},
    {KERNEL_CONVERT, NARROW, {1 << 18}, ALWAYS},
    {KERNEL_CONV3X3, ANY, {14, 128}, ALWAYS},
    {KERNEL_MATMUL, ANY, {1, 512, 512}, ALWAYS},

    {KERNEL_BANDWIDTH, ONLY_FP32, {64 << 10}, ALWAYS},
    {KERNEL_BANDWIDTH, ONLY_FP32, {4 << 20}, ALWAYS},
    {KERNEL_BANDWIDTH, ONLY_FP32, {128 << 20}, IF_QUICK},
    {KERNEL_MATMUL, ANY, {1, 4096, 4096}, IF_QUICK},
    {KERNEL_MATMUL, ANY, {49, 512, 4608}, IF_QUICK},
    {KERNEL_MATMUL, ANY, {128, 3072, 768}, IF_QUICK},
    {KERNEL_CONV3X3, ANY, {56, 64}, IF_QUICK},
    {KERNEL_DEPTHWISE3X3, COMMON, {112, 96}, IF_QUICK},
    {KERNEL_ELEMENTWISE, COMMON, {1 << 14}, ALWAYS},
    {KERNEL_ELEMENTWISE, COMMON, {1 << 22}, IF_QUICK},
    {KERNEL_CONVERT, NARROW, {1 << 22}, IF_QUICK},
    {KERNEL_MATMUL, ANY, {1024, 1024, 1024}, IF_QUICK},
    {KERNEL_MATMUL, ANY, {2048, 2048, 2048}, IF_QUICK},

    {KERNEL_MATMUL, ANY, {3136, 64, 576}, IF_THOROUGH},
    {KERNEL_SOFTMAX, COMMON, {4096, 512}, IF_THOROUGH},
    {KERNEL_BANDWIDTH, ONLY_FP32, {256 << 20}, IF_THOROUGH},
};

static const struct effort {
    double slice_seconds, longest_run_seconds;
} quick = {0.004, 0.005}, thorough = {0.06, 0.1};

/* By how much another thread count must win for the suite to be worth repeating. */
#define THREAD_GAIN_TO_START_AGAIN 1.3

struct progress {
    const struct survey *survey;
    struct harness harness;
    double fraction;
    bool out_of_time;
};

static void record(const struct survey *survey, const struct score *score)
{
    route_set_score(survey->route, score);
    survey->scored(survey->context, score);
}

static bool measure(struct progress *progress, const struct test *test, struct score *score)
{
    const struct survey *survey = progress->survey;
    progress->out_of_time |= survey->now() >= survey->deadline;
    if (progress->out_of_time)
        return false;
    survey->starting(survey->context, test, progress->fraction);
    return harness_measure(&progress->harness, test, score);
}

static void measure_once(struct progress *progress, const struct test *test)
{
    struct score score;
    if (!route_find_score(progress->survey->route, test) && measure(progress, test, &score))
        record(progress->survey, &score);
}

/* From the best rate so far; 0 when there is nothing to go by. */
static double expected_seconds(const struct route *route, const struct test *test)
{
    double per_step = NAN;
    FOR_EACH(score, route->scores, route->score_count)
        if (score->test.kernel == test->kernel && score->test.precision == test->precision)
            per_step = fmin(per_step,
                            score->seconds / test_width(&score->test) / test_depth(&score->test));
    return fmax(per_step * test_width(test) * test_depth(test), 0);
}

/* Times one layer-sized product at each count and keeps the best of all rounds, so that a slow
 * moment or a cold clock does not fall on one count alone. */
static void time_thread_counts(struct progress *progress, struct ladder *ladder, int rounds)
{
    const struct survey *survey = progress->survey;
    /* On a slow machine one round must do, to leave time for the suite. */
    const double enough = survey->now() + (survey->deadline - survey->now()) / 6;
    for (int step = 0; step < rounds * ladder->length; step++) {
        if (step && step % ladder->length == 0 && survey->now() > enough)
            break;
        ladder->test.threads = ladder->counts[step % ladder->length];
        const struct score *before = route_find_score(survey->route, &ladder->test);
        struct score score;
        if (!ladder->known[step % ladder->length] && measure(progress, &ladder->test, &score) &&
            (!before || score_failed(before) || score.seconds < before->seconds))
            record(survey, &score);
    }
}

static void run_rows(struct progress *progress, const struct effort *effort)
{
    const struct survey *survey = progress->survey;
    const struct route *route = survey->route;
    const size_t row_count = LENGTH(rows);
    for (size_t i = 0; i < row_count; i++) {
        const struct row *row = &rows[i];
        for (int precision = 0; precision < PRECISION_COUNT; precision++) {
            const int64_t *shape = row->shape;
            struct test test = {
                row->kernel, precision, {shape[0], shape[1], shape[2]}, route->best_threads};
            bool wanted = row->need == ALWAYS ||
                          ((row->need == IF_QUICK || survey->thorough) &&
                           expected_seconds(route, &test) <= effort->longest_run_seconds);
            progress->fraction =
                ((double)i + (double)precision / PRECISION_COUNT) / (double)row_count;
            if (wanted && row->precisions & BIT(precision) &&
                route->precisions[precision] != SUPPORT_ABSENT)
                measure_once(progress, &test);
        }
    }
}

/* Other programs may have spoilt the first rounds and ended since. Then the suite runs again. */
static void reconsider_threads(struct progress *progress, struct ladder *ladder,
                               const struct effort *effort)
{
    struct route *route = progress->survey->route;
    time_thread_counts(progress, ladder, 1);
    struct test chosen = ladder->test, best = ladder->test;
    chosen.threads = route->best_threads;
    best.threads = ladder_best(ladder, progress->survey->device, route);
    const struct score *before = route_find_score(route, &chosen),
                       *now = route_find_score(route, &best);
    if (!before || !now || !(now->seconds * THREAD_GAIN_TO_START_AGAIN < before->seconds))
        return;
    size_t kept = 0;
    FOR_EACH(score, route->scores, route->score_count)
        if (score->test.kernel == KERNEL_THREAD_SCALING)
            route->scores[kept++] = *score;
    route->score_count = kept;
    route->best_threads = best.threads;
    run_rows(progress, effort);
    route->complete = !progress->out_of_time;
}

static void run_suite(const struct survey *survey, void *session, struct workspace *workspace)
{
    const struct effort *effort = survey->thorough ? &thorough : &quick;
    const struct device *device = survey->device;
    struct route *route = survey->route;
    /* A short budget shortens every test, so that it still covers them all. */
    const double slices_in_a_suite = 300;
    double slice =
        fmin(effort->slice_seconds, (survey->deadline - survey->now()) / slices_in_a_suite);
    struct progress progress = {
        .survey = survey,
        .harness = {survey->backend, session, workspace, survey->now,
                    fmax(slice, quick.slice_seconds / 2), survey->deadline,
                    fmin(device->cpu.quota_cpus, 1)},
    };
    struct ladder ladder = ladder_for(device, route);
    time_thread_counts(&progress, &ladder, 3);
    /* Scores belong to their thread count, so one that was chosen stays. */
    if (ladder.length && !progress.out_of_time && route->best_threads == UNKNOWN)
        route->best_threads = ladder_best(&ladder, device, route);
    run_rows(&progress, effort);
    route->complete = !progress.out_of_time;
    if (route->complete)
        reconsider_threads(&progress, &ladder, effort);
}

void survey_run(const struct survey *survey)
{
    struct route *route = survey->route;
    struct workspace workspace;
    double start = survey->now();
    void *session = survey->backend->open(survey->device, route, &route->reason);
    route->startup_ms = (survey->now() - start) * 1000;
    if (!session) {
        route->state = STATE_FAILED;
        return;
    }
    /* Half of what is free, so that measuring never wakes the out-of-memory killer. */
    double room = fmin(survey->device->available_bytes / 2, MAX_WORKSPACE_BYTES);
    if (workspace_open(&workspace, (size_t)room)) {
        run_suite(survey, session, &workspace);
        workspace_close(&workspace);
    } else {
        route->state = STATE_FAILED;
        reason_set(&route->reason, "out_of_memory", "there is no memory to measure in");
    }
    survey->backend->close(session);
}
