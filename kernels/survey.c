#include "kernels/survey.h"

#include "core/peaks.h"
#include "kernels/ladder.h"
#include "kernels/race.h"

#include <math.h>
#include <string.h>

enum {
    ANY = BIT(FP32) | BIT(FP16) | BIT(INT8) | BIT(BF16),
    NARROW = BIT(FP16) | BIT(INT8) | BIT(BF16),
    LEAD = 0, /* see lead_precision */
    MAX_WORKSPACE_BYTES = 300 << 20,
};

enum need {
    FIRST, /* on a device, in one precision before all else: without these it cannot be judged */
    ALWAYS,
    IF_QUICK,       /* unless smaller tests say that it would take too long on this route */
    FIRST_IF_QUICK, /* both: small tests leave most of a large GPU idle */
    IF_THOROUGH,    /* as IF_QUICK, and only when there is time to spare */
};

/* The first rows are enough for a rough answer; the rest fill in the curves. */
static const struct row {
    int kernel;
    unsigned precisions;
    int64_t shape[TEST_RANK];
    enum need need;
} rows[] = {
    {KERNEL_ROUND_TRIP, LEAD, {0}, FIRST},
    {KERNEL_LAUNCH, LEAD, {0}, FIRST},
    {KERNEL_MATMUL, ANY, {64, 64, 64}, FIRST},
    {KERNEL_MATMUL, ANY, {192, 256, 256}, FIRST},
    {KERNEL_UPLOAD, LEAD, {4 << 20}, FIRST},
    {KERNEL_BANDWIDTH, LEAD, {1 << 20}, ALWAYS},
    {KERNEL_BANDWIDTH, LEAD, {16 << 20}, FIRST},
    {KERNEL_ELEMENTWISE, ANY, {1 << 18}, ALWAYS},
    {KERNEL_DEPTHWISE3X3, ANY, {28, 192}, ALWAYS},
    {KERNEL_SOFTMAX, ANY, {512, 128}, ALWAYS},
    {KERNEL_CONVERT, NARROW, {1 << 18}, ALWAYS},
    {KERNEL_CONV3X3, ANY, {14, 128}, ALWAYS},
    {KERNEL_MATMUL, ANY, {1, 512, 512}, ALWAYS},
    {KERNEL_DOWNLOAD, LEAD, {4 << 20}, ALWAYS},

    {KERNEL_UPLOAD, LEAD, {64 << 10}, ALWAYS},
    {KERNEL_DOWNLOAD, LEAD, {64 << 10}, ALWAYS},
    {KERNEL_BANDWIDTH, LEAD, {64 << 10}, ALWAYS},
    {KERNEL_BANDWIDTH, LEAD, {4 << 20}, ALWAYS},
    {KERNEL_BANDWIDTH, LEAD, {128 << 20}, IF_QUICK},
    {KERNEL_MATMUL, ANY, {1, 4096, 4096}, IF_QUICK},
    {KERNEL_MATMUL, ANY, {49, 512, 4608}, IF_QUICK},
    {KERNEL_MATMUL, ANY, {128, 3072, 768}, FIRST_IF_QUICK},
    {KERNEL_CONV3X3, ANY, {56, 64}, IF_QUICK},
    {KERNEL_DEPTHWISE3X3, ANY, {112, 96}, IF_QUICK},
    {KERNEL_ELEMENTWISE, ANY, {1 << 14}, ALWAYS},
    {KERNEL_ELEMENTWISE, ANY, {1 << 22}, IF_QUICK},
    {KERNEL_CONVERT, NARROW, {1 << 22}, IF_QUICK},
    {KERNEL_MATMUL, ANY, {1024, 1024, 1024}, FIRST_IF_QUICK},
    {KERNEL_MATMUL, ANY, {2048, 2048, 2048}, IF_QUICK},

    {KERNEL_MATMUL, ANY, {3136, 64, 576}, IF_THOROUGH},
    {KERNEL_SOFTMAX, ANY, {4096, 512}, IF_THOROUGH},
    {KERNEL_BANDWIDTH, LEAD, {256 << 20}, IF_THOROUGH},
};

static const struct effort {
    double slice_seconds, longest_run_seconds;
} quick = {0.004, 0.005}, thorough = {0.06, 0.1};

/* By how much another thread count must win for the suite to be worth repeating. */
#define THREAD_GAIN_TO_START_AGAIN 1.3

struct progress {
    const struct survey *survey;
    struct harness harness;
    struct race race;
    double fraction;
    unsigned library_precisions; /* while it is the library's turn */
    unsigned unfinished_parts;   /* for lack of time */
    bool first_rows, out_of_time;
};

static void record(const struct survey *survey, const struct score *score)
{
    route_set_score(survey->route, score);
    survey->scored(survey->context, score);
}

static void announce(void *context, const struct test *test, const char *variant)
{
    const struct progress *progress = context;
    progress->survey->starting(progress->survey->context, test, variant, progress->fraction);
}

static void report_waiting(const struct survey *survey, bool is_waiting)
{
    if (survey->waiting && survey->backend->driven)
        survey->waiting(survey->context, is_waiting);
}

static void report_build(void *context, bool is_building)
{
    report_waiting(((const struct progress *)context)->survey, is_building);
}

static void report_fault(void *context, const struct reason *fault)
{
    const struct progress *progress = context;
    progress->survey->faulted(progress->survey->context, fault);
}

static bool measure_on_cpu(struct progress *progress, const struct test *test, struct score *score)
{
    const struct harness *harness = &progress->harness;
    const struct backend *backend = harness->backend;
    const struct score *crash = route_find_score(progress->survey->route, test);
    announce(progress, test,
             backend->replaceable ? backend->replaceable(harness->session, test) : "");
    const bool measured = harness_measure(harness, test, score);
    /* Or the next worker would trust that code again. */
    if (crash && score_failed(crash) && crash->failed_variants[0]) {
        memcpy(score->failed_variants, crash->failed_variants, sizeof score->failed_variants);
        score->variant_failure = crash->failure;
    }
    return measured;
}

static bool measure(struct progress *progress, const struct test *test, struct score *score)
{
    const struct survey *survey = progress->survey;
    progress->out_of_time |= !progress->first_rows && survey->now() >= survey->deadline;
    if (progress->out_of_time) {
        progress->unfinished_parts |= test_part(test);
        return false;
    }
    if (!survey->backend->driven)
        return measure_on_cpu(progress, test, score);
    announce(progress, test, "");
    return race_measure(&progress->race, test, score);
}

/* Of the first tests, and of those that need only one precision. A driver that runs graphs may lack
 * fp32, or get it wrong, and still be good at the others. */
static int lead_precision(const struct survey *survey)
{
    for (int precision = 0; survey->backend->graphs && precision < PRECISION_COUNT; precision++)
        if (survey->route->precisions[precision] != SUPPORT_ABSENT)
            return precision;
    return FP32;
}

static void fail_route(struct route *route, const struct score *failed)
{
    route->state = STATE_FAILED;
    route->reason = failed->failure;
}

/* A device is of no use if it is lost, or if our own kernels cannot multiply on it in fp32. */
static void judge_device(const struct survey *survey, const struct score *failed)
{
    struct route *route = survey->route;
    route_summarize(route);
    if (strcmp(failed->failure.code, "device_lost") == 0 ||
        (!survey->backend->graphs && failed->test.precision == FP32 &&
         !(route->peaks.giga_ops[FP32] > 0)))
        fail_route(route, failed);
}

/* For a device on which no product gave a time. */
static void give_up(const struct survey *survey)
{
    struct route *route = survey->route;
    route->state = STATE_UNSUPPORTED;
    reason_set(&route->reason, "too_limited", "its limits are too low for any matrix product");
    FOR_EACH(score, route->scores, route->score_count)
        if (route->state != STATE_FAILED && score_failed(score) &&
            score->test.kernel == KERNEL_MATMUL &&
            (survey->backend->graphs || score->test.precision == FP32))
            fail_route(route, score);
}

static void measure_once(struct progress *progress, const struct test *test)
{
    const struct survey *survey = progress->survey;
    const struct score *known = route_find_score(survey->route, test);
    /* After a variant's crash, the others get their turn. */
    const bool open =
        !known || (list_has(known->failed_variants, known->implementation) && !test->library &&
                   strcmp(known->failure.code, "worker_crashed") == 0);
    struct score score;
    if (!open || !measure(progress, test, &score))
        return;
    record(survey, &score);
    if (survey->backend->driven && score_failed(&score) && !test->library)
        judge_device(survey, &score);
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

static bool is_wanted(const struct progress *progress, const struct row *row,
                      const struct test *test, const struct effort *effort)
{
    const struct survey *survey = progress->survey;
    const struct route *route = survey->route;
    const int lead = lead_precision(survey);
    const unsigned precisions = row->precisions == LEAD ? BIT(lead) : row->precisions;
    if (route->state != STATE_READY || !(precisions & BIT(test->precision)) ||
        route->precisions[test->precision] == SUPPORT_ABSENT ||
        (test_crosses_bus(test) && !survey->backend->driven) ||
        (row->need == IF_THOROUGH && effort != &thorough))
        return false;
    if (test->library &&
        (test->kernel != KERNEL_MATMUL || !(progress->library_precisions & BIT(test->precision)) ||
         route_has_library_failure(route, "device_lost,broken_library")))
        return false;
    if (!progress->first_rows && test_part(test) & survey->skipped_parts)
        return false;
    if (progress->first_rows &&
        (test->precision != lead || (row->need != FIRST && row->need != FIRST_IF_QUICK)))
        return false;
    return row->need == FIRST || row->need == ALWAYS ||
           expected_seconds(route, test) <= effort->longest_run_seconds;
}

static void run_rows(struct progress *progress, const struct effort *effort)
{
    const struct route *route = progress->survey->route;
    const size_t row_count = LENGTH(rows);
    for (size_t i = 0; i < row_count; i++) {
        const struct row *row = &rows[i];
        for (int precision = 0; precision < PRECISION_COUNT; precision++) {
            const int64_t *shape = row->shape;
            struct test test = {row->kernel,
                                precision,
                                {shape[0], shape[1], shape[2]},
                                route->best_threads,
                                progress->library_precisions != 0};
            if (!progress->first_rows && !progress->library_precisions)
                progress->fraction =
                    ((double)i + (double)precision / PRECISION_COUNT) / (double)row_count;
            if (is_wanted(progress, row, &test, effort))
                measure_once(progress, &test);
        }
    }
}

/* Other programs may have spoilt the first rounds and ended since. Then the suite runs again, and
 * this returns true. */
static bool reconsider_threads(struct progress *progress, struct ladder *ladder,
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
        return false;
    size_t kept = 0;
    FOR_EACH(score, route->scores, route->score_count)
        if (score->test.kernel == KERNEL_THREAD_SCALING)
            route->scores[kept++] = *score;
    route->score_count = kept;
    route->best_threads = best.threads;
    route->finished_parts = 0;
    run_rows(progress, effort);
    return true;
}

static void run_suite(const struct survey *survey, void *session, struct workspace *workspace)
{
    const struct effort *effort = survey->thorough && !survey->route->software ? &thorough : &quick;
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
    progress.race = (struct race){&progress.harness, route,        announce,
                                  report_fault,      report_build, .context = &progress};
    if ((progress.first_rows = survey->backend->driven))
        run_rows(&progress, effort);
    progress.first_rows = false;
    struct ladder ladder = ladder_for(device, route);
    time_thread_counts(&progress, &ladder, 3);
    /* Scores belong to their thread count, so one that was chosen stays. */
    if (ladder.length && !progress.out_of_time && route->best_threads == UNKNOWN)
        route->best_threads = ladder_best(&ladder, device, route);
    run_rows(&progress, effort);
    route_summarize(route);
    if (survey->backend->driven && route->state == STATE_READY &&
        !(survey->backend->graphs ? route_has_peak(route) : route->peaks.giga_ops[FP32] > 0))
        give_up(survey);
    /* Last, so that a library that is slow or aborts costs only its own scores; and its
     * least used precision last of all. */
    static const unsigned library_order[] = {BIT(FP32), BIT(FP16) | BIT(BF16), BIT(INT8)};
    for (size_t i = 0; survey->backend->has_library && i < LENGTH(library_order); i++) {
        progress.library_precisions = library_order[i];
        run_rows(&progress, effort);
        route_summarize(route);
    }
    const unsigned unfinished = progress.unfinished_parts;
    if (!progress.out_of_time && route->state == STATE_READY &&
        !reconsider_threads(&progress, &ladder, effort))
        progress.unfinished_parts = unfinished;
    if (route->state == STATE_READY)
        route->finished_parts |=
            (int)(ALL_PARTS & ~survey->skipped_parts & ~progress.unfinished_parts);
    route->complete = route->finished_parts == ALL_PARTS;
}

void survey_run(const struct survey *survey)
{
    struct route *route = survey->route;
    struct workspace workspace;
    const double start = survey->now();
    report_waiting(survey, true);
    void *session =
        survey->backend->open(survey->device, route, survey->cache_folder, &route->reason);
    route->startup_ms = (survey->now() - start) * 1000;
    report_waiting(survey, false);
    if (session && survey->backend->free_bytes)
        survey->device->available_bytes = survey->backend->free_bytes(session);
    /* Half of what is free, so that measuring never wakes the out-of-memory killer. A driver may
     * keep its copy there too. */
    double room = survey->free_host_bytes / (survey->backend->driven ? 4 : 2);
    if (!session) {
        route->state = STATE_FAILED;
    } else if (workspace_open(&workspace, (size_t)fmin(room, MAX_WORKSPACE_BYTES))) {
        run_suite(survey, session, &workspace);
        workspace_close(&workspace);
    } else {
        route->state = STATE_FAILED;
        reason_set(&route->reason, "out_of_memory", "there is no memory to measure in");
    }
    survey->finished(survey->context);
    if (session)
        survey->backend->close(session);
}
