#include "kernels/suite.h"

#include "kernels/contention.h"
#include "kernels/sizes.h"
#include "kernels/thread_sweep.h"

#include <math.h>
#include <string.h>

enum { USUAL_WORKSPACE_BYTES = 300 << 20 };

static const struct effort {
    double slice_seconds, longest_run_seconds;
} quick = {0.004, 0.005}, thorough = {0.06, 0.1};

/* One thread fills fresh pages about this fast. */
#define PREPARED_BYTES_PER_SECOND 3e9
/* A CPU's governor answers a load within this time. */
#define CPU_GOVERNOR_SECONDS 0.02

/* By how much another thread count must win for the suite to be worth repeating. */
#define THREAD_GAIN_TO_START_AGAIN 1.3

/* A device's suite runs in passes, each of our kernels and then of the library, so that what
 * decides a choice is measured before time can run out. The CPU's is quick, and has only the last.
 */
enum pass {
    PASS_FIRST,    /* the least that it takes to judge the device, whatever the deadline */
    PASS_CORE,     /* matmuls in every precision, and a read from main memory */
    PASS_ORDINARY, /* all but the large tests */
    PASS_ALL,
};

struct progress {
    const struct survey *survey;
    struct harness harness;
    struct race race;
    struct watch watch;
    size_t checked_scores; /* those before this place are older than the watch's last look */
    int warm_threads;      /* the most threads that have been warmed up */
    double fraction;
    unsigned library_precisions; /* while it is the library's turn */
    bool tf32;                   /* while it is the library's turn in TF32 */
    unsigned unfinished_parts;   /* for lack of time */
    enum pass pass;
    bool out_of_time;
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
    struct harness *harness = &progress->harness;
    const struct backend *backend = harness->backend;
    /* The thread sweep keeps its best round, so its smaller counts need no warm-up of their own. */
    const bool is_cold = test->threads > progress->warm_threads &&
                         (test->kernel != KERNEL_THREAD_SCALING ||
                          test->threads == progress->survey->device->threads);
    harness->settle_seconds = is_cold ? CPU_GOVERNOR_SECONDS : 0;
    progress->warm_threads = is_cold ? test->threads : progress->warm_threads;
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

static bool measure_on_device(struct progress *progress, const struct test *test,
                              struct score *score)
{
    announce(progress, test, "");
    const bool measured = race_measure(&progress->race, test, score);
    score->disturbed |= progress->watch.is_shared && !score_failed(score);
    return measured;
}

/* Marks the scores since the watch's last look, if the device was not ours alone. */
static void mark_scores(struct progress *progress, bool are_disturbed)
{
    const struct survey *survey = progress->survey;
    for (; progress->checked_scores < survey->route->score_count; progress->checked_scores++) {
        struct score *score = &survey->route->scores[progress->checked_scores];
        if (are_disturbed && !score->disturbed && !score_failed(score)) {
            score->disturbed = true;
            survey->scored(survey->context, score);
        }
    }
}

/* The watch needs a kernel that is known to work, so a few tests come before it. They are taken
 * again if the clock was still low. */
static void start_watch(struct progress *progress)
{
    const struct survey *survey = progress->survey;
    const struct route *route = survey->route;
    if (!watch_start(&progress->watch, &progress->race, survey->device))
        return;
    for (size_t i = progress->checked_scores;
         progress->race.clock_gain > 1 && i < route->score_count; i++) {
        struct score again;
        if (!score_failed(&route->scores[i]) &&
            measure_on_device(progress, &route->scores[i].test, &again) && !score_failed(&again))
            record(survey, &again);
    }
    mark_scores(progress, progress->watch.is_shared);
}

static void check_watch(struct progress *progress)
{
    const struct route *route = progress->survey->route;
    if (progress->checked_scores < route->score_count && route->state == STATE_READY &&
        !route_has_library_failure(route, REASON_DEVICE_LOST))
        mark_scores(progress, watch_finds_neighbour(&progress->watch, &progress->race));
}

/* The largest tests take long to set up, and one that the deadline cuts short would be blamed. */
static bool has_time_to_prepare(const struct survey *survey, const struct test *test)
{
    const struct problem outline = problem_outline(test);
    const size_t bytes = buffer_bytes(&outline.input) + buffer_bytes(&outline.weights) +
                         buffer_bytes(&outline.output);
    return bytes < 2 * (size_t)LARGE_READ_BYTES ||
           survey->now() + (double)bytes / PREPARED_BYTES_PER_SECOND < survey->deadline;
}

static bool measure(struct progress *progress, const struct test *test, struct score *score)
{
    const struct survey *survey = progress->survey;
    progress->out_of_time |= progress->pass != PASS_FIRST && survey->now() >= survey->deadline;
    if (progress->out_of_time || !has_time_to_prepare(survey, test)) {
        progress->unfinished_parts |= test_part(test);
        return false;
    }
    if (!survey->backend->driven)
        return measure_on_cpu(progress, test, score);
    start_watch(progress);
    return measure_on_device(progress, test, score);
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
    if (failed->failure.code == REASON_DEVICE_LOST ||
        (!survey->backend->graphs && failed->test.precision == FP32 &&
         !(route->peaks.giga_ops[FP32] > 0)))
        fail_route(route, failed);
}

/* For a device on which no product gave a time. */
static void give_up(const struct survey *survey)
{
    struct route *route = survey->route;
    route->state = STATE_UNSUPPORTED;
    reason_set(&route->reason, REASON_TOO_LIMITED, "its limits are too low for any matrix product");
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
    const bool open = !known || (list_has(known->failed_variants, known->implementation) &&
                                 !test->library && known->failure.code == REASON_WORKER_CRASHED);
    struct score score;
    if (!open || !measure(progress, test, &score))
        return;
    record(survey, &score);
    if (survey->backend->driven && score_failed(&score) && !test->library)
        judge_device(survey, &score);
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

/* cuBLAS has TF32 on the GPUs that have bf16. */
static bool has_tf32(const struct route *route)
{
    return route->api == ACCEL_API_CUDA && list_has(route->features, "bf16");
}

static bool is_in_pass(enum pass pass, const struct row *row, const struct test *test)
{
    const bool is_core = row->need == FIRST || row->need == FIRST_IF_QUICK ||
                         (pass == PASS_CORE && test->kernel == KERNEL_BANDWIDTH &&
                          (row->need == IF_QUICK || row->need == PAST_CACHE));
    return pass == PASS_ALL || (pass == PASS_ORDINARY ? test_part(test) & ORDINARY_PARTS : is_core);
}

/* Also completes the test's shape, where the row leaves that to the device. */
static bool is_wanted(const struct progress *progress, const struct row *row, struct test *test,
                      const struct effort *effort)
{
    const struct survey *survey = progress->survey;
    const struct route *route = survey->route;
    const int lead = lead_precision(survey);
    const unsigned precisions = row->precisions == LEAD ? BIT(lead) : row->precisions;
    if (route->state != STATE_READY || !(precisions & BIT(test->precision)) ||
        route->precisions[test->precision] == SUPPORT_ABSENT ||
        (test_crosses_bus(test) && !survey->backend->driven))
        return false;
    /* A library's parts are also finished when it has crashed or hung. */
    if (test->library &&
        (test->kernel != KERNEL_MATMUL || test_part(test) & (unsigned)route->finished_parts ||
         !(progress->library_precisions & BIT(test->precision)) ||
         (test->tf32 && !has_tf32(route)) ||
         (route_has_library_failure(route, REASON_DEVICE_LOST) ||
          route_has_library_failure(route, REASON_BROKEN_LIBRARY))))
        return false;
    const struct limits limits = {
        .longest_run_seconds = effort->longest_run_seconds,
        .workspace_bytes = (double)progress->harness.workspace->capacity,
        .is_thorough = effort == &thorough,
    };
    return row_fits(row, survey->device, route, &limits, test) &&
           is_in_pass(progress->pass, row, test) &&
           (progress->pass == PASS_FIRST ? test->precision == lead
                                         : !(test_part(test) & survey->skipped_parts));
}

static void run_rows(struct progress *progress, const struct effort *effort)
{
    const struct route *route = progress->survey->route;
    for (size_t i = 0; i < row_count; i++) {
        const struct row *row = &rows[i];
        progress->race.has_grown = row->need == UNTIL_FULL;
        for (int precision = 0; precision < PRECISION_COUNT; precision++) {
            const int64_t *shape = row->shape;
            struct test test = {row->kernel,
                                precision,
                                {shape[0], shape[1], shape[2]},
                                route->best_threads,
                                progress->library_precisions != 0,
                                progress->tf32};
            const double done =
                ((double)i + (double)precision / PRECISION_COUNT) / (double)row_count;
            if (progress->pass != PASS_FIRST && !progress->library_precisions)
                progress->fraction = progress->survey->backend->driven
                                         ? (progress->pass - 1 + done) / PASS_ALL
                                         : done;
            if (is_wanted(progress, row, &test, effort))
                measure_once(progress, &test);
        }
    }
}

/* Its least used precision comes last, so that a library that aborts there has given the rest. */
static void run_library(struct progress *progress, const struct effort *effort)
{
    static const struct {
        unsigned precisions;
        bool tf32;
    } order[] = {
        {BIT(FP32), false}, {BIT(FP32), true}, {BIT(FP16) | BIT(BF16), false}, {BIT(INT8), false}};
    const struct survey *survey = progress->survey;
    const bool was_lost = route_has_library_failure(survey->route, REASON_DEVICE_LOST);
    FOR_EACH(turn, order, LENGTH(order)) {
        progress->library_precisions = turn->precisions;
        progress->tf32 = turn->tf32;
        run_rows(progress, effort);
    }
    const char *file = survey->backend->library_file(progress->harness.session);
    if (file[0])
        SET_TEXT(survey->route->library, "%s", file);
    progress->library_precisions = 0;
    progress->tf32 = false;
    /* Our own remaining tests need a new context, and so a new worker. */
    progress->out_of_time |=
        !was_lost && route_has_library_failure(survey->route, REASON_DEVICE_LOST);
}

static void run_device_passes(struct progress *progress, const struct effort *effort)
{
    const struct survey *survey = progress->survey;
    struct route *route = survey->route;
    for (progress->pass = PASS_FIRST; progress->pass <= PASS_ALL; progress->pass++) {
        run_rows(progress, effort);
        route_summarize(route);
        if (progress->pass != PASS_FIRST && survey->backend->has_library &&
            route->peaks.giga_ops[FP32] > 0)
            run_library(progress, effort);
    }
    if (route->state == STATE_READY &&
        !(survey->backend->graphs ? route_has_peak(route) : route->peaks.giga_ops[FP32] > 0))
        give_up(survey);
    check_watch(progress);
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

static void run_on_cpu(struct progress *progress, const struct effort *effort)
{
    const struct device *device = progress->survey->device;
    struct route *route = progress->survey->route;
    struct ladder ladder = ladder_for(device, route);
    progress->pass = PASS_ALL;
    time_thread_counts(progress, &ladder, 3);
    /* Scores belong to their thread count, so one that was chosen stays. */
    if (ladder.length && !progress->out_of_time && route->best_threads == UNKNOWN)
        route->best_threads = ladder_best(&ladder, device, route);
    run_rows(progress, effort);
    const unsigned unfinished = progress->unfinished_parts;
    if (!progress->out_of_time && route->state == STATE_READY &&
        !reconsider_threads(progress, &ladder, effort))
        progress->unfinished_parts = unfinished;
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
                    .expected_busy = fmin(device->cpu.quota_cpus, 1)},
        .checked_scores = route->score_count,
    };
    progress.race = (struct race){&progress.harness, route,        announce,
                                  report_fault,      report_build, .context = &progress};
    (survey->backend->driven ? run_device_passes : run_on_cpu)(&progress, effort);
    /* Which large tests are needed follows from the ordinary ones' scores. */
    progress.unfinished_parts |= (progress.unfinished_parts & ORDINARY_PARTS) << PARTS_OF_ONE_SIZE;
    if (route->state == STATE_READY)
        route->finished_parts |=
            (int)(ALL_PARTS & ~survey->skipped_parts & ~progress.unfinished_parts);
    route->complete = route->finished_parts == ALL_PARTS;
    route_summarize(route);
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
    const double wanted = fmax(largest_test_bytes(survey->device, route), USUAL_WORKSPACE_BYTES);
    if (!session) {
        route->state = STATE_FAILED;
    } else if (workspace_open(&workspace, (size_t)fmin(room, wanted))) {
        run_suite(survey, session, &workspace);
        workspace_close(&workspace);
    } else {
        route->state = STATE_FAILED;
        reason_set(&route->reason, REASON_OUT_OF_MEMORY, "there is no memory to measure in");
    }
    survey->finished(survey->context);
    if (session)
        survey->backend->close(session);
}
