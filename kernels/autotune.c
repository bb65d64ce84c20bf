#include "kernels/autotune.h"

#include <math.h>
#include <string.h>

/* Watchdogs reset a GPU that one submission holds for much longer. */
#define LONGEST_RUN_SECONDS 0.1
/* A variant that has not run yet is feared to be this much slower than the best. */
#define FEARED_SLOWDOWN 20
/* An idle GPU needs a while to raise its clock, and lowers it again in a pause as long as a build.
 */
#define WARM_UP_SECONDS 0.02
#define COOLING_SECONDS 0.1
#define ALL_WARM_UPS_SECONDS 1.5
/* A difference between two timings of less than this share cannot be told from noise. */
#define NOISE_SHARE 0.05

enum { FEWEST_MORE_LAYERS = 4, WAITS_IN_A_CHAIN = 6 };

static double steps_of(const struct test *test)
{
    return test_width(test) * test_depth(test);
}

static bool shares_code(const struct test *a, const struct test *b)
{
    return a->precision == b->precision && a->tf32 == b->tf32 &&
           (a->kernel == b->kernel || (test_is_gemm(a) && test_is_gemm(b)));
}

static bool has_failed_before(const struct race *race, const struct test *test, const char *variant)
{
    FOR_EACH(score, race->route->scores, race->route->score_count)
        if (shares_code(&score->test, test) && list_has(score->failed_variants, variant))
            return true;
    return false;
}

static struct pace *pace_of(struct race *race, const struct test *test, const char *variant)
{
    FOR_EACH(pace, race->paces, race->pace_count)
        if (pace->precision == test->precision && strcmp(pace->variant, variant) == 0)
            return pace;
    struct pace *pace = &race->paces[MIN(race->pace_count, LENGTH(race->paces) - 1)];
    race->pace_count = pace - race->paces + 1;
    *pace = (struct pace){variant, test->precision, NAN};
    return pace;
}

/* The survey offers only tests that are short enough for the best variant. */
static bool may_take_too_long(struct race *race, const struct test *test, const char *variant)
{
    if (!test_is_gemm(test))
        return false;
    double own = pace_of(race, test, variant)->seconds_per_step, best = NAN;
    FOR_EACH(score, race->route->scores, race->route->score_count) {
        if (!shares_code(&score->test, test))
            continue;
        best = fmin(best, score->seconds / steps_of(&score->test));
        if (strcmp(score->implementation, variant) == 0)
            own = fmin(own, score->seconds / steps_of(&score->test));
    }
    return (isnan(own) ? best * FEARED_SLOWDOWN : own) * steps_of(test) > LONGEST_RUN_SECONDS;
}

static bool keeps_plain_score(const struct race *race)
{
    return race->route->api == ACCEL_API_VULKAN;
}

/* The operands of the largest tests take long to move, and the smaller ones have shown which
 * variants can win. */
static bool is_outpaced(struct race *race, const struct test *test, const char *variant,
                        const char *const *rivals, int count)
{
    if (!race->has_grown || !test_is_gemm(test))
        return false;
    const double own = pace_of(race, test, variant)->seconds_per_step;
    FOR_EACH(rival, rivals, count)
        if (own > pace_of(race, test, *rival)->seconds_per_step * HOPELESS &&
            !has_failed_before(race, test, *rival) &&
            !(keeps_plain_score(race) && variant_uses_matrix_units(*rival) &&
              !variant_uses_matrix_units(variant)))
            return true;
    return false;
}

/* What the wait at the end of a run adds to it. Transfers and round trips consist of waiting. */
static double wait_seconds(const struct race *race, const struct test *test)
{
    FOR_EACH(trip, race->route->scores, race->route->score_count)
        if (trip->test.kernel == KERNEL_ROUND_TRIP && trip->seconds > 0 && !test_crosses_bus(test))
            return trip->seconds;
    return 0;
}

void race_warm_up(struct race *race)
{
    const struct harness *harness = race->harness;
    const double start = harness->now();
    if (race->clock_gain > 1 && start - race->busy_at > COOLING_SECONDS &&
        race->warming_seconds < ALL_WARM_UPS_SECONDS) {
        harness_settle(harness, race->governor_seconds, race->clock_gain * (1 - NOISE_SHARE));
        race->warming_seconds += harness->now() - start;
    }
}

/* Enough to outweigh the wait, unless a watchdog would object. */
static int count_more_layers(double alone_seconds, double wait)
{
    const bool is_known = wait && alone_seconds > wait;
    const double wanted = is_known ? WAITS_IN_A_CHAIN * wait / (alone_seconds - wait) : INFINITY;
    const double allowed = fmin(LONGEST_RUN_SECONDS / alone_seconds, MAX_GRAPH_LAYERS) - 1;
    return (int)fmax(fmin(fmax(wanted, FEWEST_MORE_LAYERS), allowed), 1);
}

/* Each run of a graph pays for a round trip and for moving its operands, and a layer inside a model
 * does not. So the score is what each further layer adds to the graph that was verified. */
static void time_in_chain(struct race *race, double wait, struct score *score)
{
    const struct harness *harness = race->harness;
    const struct score alone = *score;
    const int more = count_more_layers(alone.seconds, wait);
    race->building(race->context, true);
    const bool is_built = harness->backend->graphs->chain(harness->session, 1 + more);
    race->building(race->context, false);
    if (!is_built)
        return;
    harness_time(harness, 0, NAN, score);
    const double added = score->seconds - alone.seconds, noise = score->seconds * NOISE_SHARE;
    const bool is_absurd = added < -noise;
    score->disturbed |= alone.disturbed || is_absurd;
    score->seconds = is_absurd ? score->seconds / (1 + more) : fmax(added, noise) / more;
}

static void time_variant(struct race *race, const char *variant, double to_beat,
                         struct score *score)
{
    const struct test *test = &score->test;
    const double wait = wait_seconds(race, test);
    const bool has_graphs = race->harness->backend->graphs;
    if (test_is_gemm(test) && !race->warm) {
        race->first_gain = harness_settle(race->harness, WARM_UP_SECONDS, INFINITY);
        race->warm = true;
    } else if (!test_crosses_bus(test)) {
        race_warm_up(race);
    }
    harness_time(race->harness, has_graphs ? 0 : wait, to_beat, score);
    if (has_graphs && !test_crosses_bus(test))
        time_in_chain(race, wait, score);
    race->busy_at = race->harness->now();
    if (test_is_gemm(test)) {
        struct pace *pace = pace_of(race, test, variant);
        pace->seconds_per_step = fmin(pace->seconds_per_step, score->seconds / steps_of(test));
    }
}

static bool build(struct race *race, const struct test *test, const char *variant)
{
    const struct driven *driven = race->harness->backend->driven;
    race->starting(race->context, test, variant);
    if (driven->stage)
        driven->stage(race->harness->session, variant);
    race->building(race->context, true);
    const bool is_built = driven->use(race->harness->session, variant);
    race->building(race->context, false);
    return is_built;
}

bool race_take_fault(struct race *race, struct reason *fault)
{
    if (!race->harness->backend->driven->take_fault(race->harness->session, fault))
        return false;
    if (fault->code == REASON_KERNEL_FAULTED)
        race->faulted(race->context, fault);
    return true;
}

/* The score has neither a time nor a failure if the variant is beyond the device. */
static struct score run_variant(struct race *race, const struct test *test,
                                const struct problem *problem, const char *variant, double to_beat)
{
    const struct backend *backend = race->harness->backend;
    void *session = race->harness->session;
    struct score score = {.test = *test, .seconds = NAN, .spread = NAN};
    SET_TEXT(score.implementation, "%s", variant);
    if (build(race, test, variant)) {
        backend->run(session, 1);
        backend->driven->fetch(session);
        if (problem_verify(problem, VERIFIED_OUTPUTS))
            time_variant(race, variant, to_beat, &score);
        else
            score_set_wrong(&score);
    }
    if (race_take_fault(race, &score.failure))
        score.seconds = NAN;
    return score;
}

static void run_variants(struct race *race, const struct problem *problem,
                         const char *const *variants, int count, struct score *best)
{
    char failed[sizeof best->failed_variants];
    memcpy(failed, best->failed_variants, sizeof failed);
    struct reason first = best->variant_failure;
    double plain_seconds = NAN;
    for (int i = 0; i < count && best->failure.code != REASON_DEVICE_LOST; i++) {
        struct score own = run_variant(race, &best->test, problem, variants[i], best->seconds);
        if (score_failed(&own) && own.failure.code != REASON_OUT_OF_MEMORY) {
            ADD_ITEM(failed, variants[i]);
            first = first.code ? first : own.failure;
        }
        if (!variant_uses_matrix_units(variants[i]))
            plain_seconds = fmin(plain_seconds, own.seconds);
        if (own.failure.code == REASON_DEVICE_LOST || own.seconds < best->seconds ||
            (isnan(best->seconds) && (own.seconds > 0 || !score_failed(best))))
            *best = own;
    }
    memcpy(best->failed_variants, failed, sizeof failed);
    if (!score_failed(best))
        best->variant_failure = first;
    if (keeps_plain_score(race) && variant_uses_matrix_units(best->implementation))
        best->seconds_without_matrices = fmax(plain_seconds, 0);
}

/* A graph cannot be empty, so a tiny product stands in for a bare launch. */
static struct test work_for(const struct harness *harness, const struct test *test)
{
    const struct test tiny = {KERNEL_MATMUL, test->precision, {16, 16, 16}, .threads = UNKNOWN};
    return harness->backend->graphs && !kernel_rank[test->kernel] ? tiny : *test;
}

static bool prepare(const struct harness *harness, const struct test *work, struct problem *problem,
                    struct score *score)
{
    const char *unused;
    bool prepared = problem_make(problem, work, false, harness->workspace) &&
                    harness->backend->prepare(harness->session, problem, &unused) == PREPARED;
    if (prepared && harness->backend->graphs)
        problem->output_step = harness->backend->graphs->output_step(harness->session);
    if (!harness->backend->driven->take_fault(harness->session, &score->failure) && !prepared)
        score_set_no_room(score);
    return !score_failed(score);
}

bool race_load(struct race *race, const struct score *score, struct problem *problem)
{
    struct score outcome = {.test = score->test};
    race->starting(race->context, &score->test, "");
    return prepare(race->harness, &score->test, problem, &outcome) &&
           build(race, &score->test, score->implementation);
}

bool race_measure(struct race *race, const struct test *test, struct score *score)
{
    const struct harness *harness = race->harness;
    const struct score *known = route_find_score(race->route, test);
    const struct score *crash = known && score_failed(known) ? known : NULL;
    const struct test work = work_for(harness, test);
    const char *offers[MAX_KERNEL_VARIANTS], *variants[MAX_KERNEL_VARIANTS];
    int offered = harness->backend->driven->variants(harness->session, &work, offers), count = 0;
    for (int i = 0; i < offered; i++)
        if (!has_failed_before(race, test, offers[i]) &&
            !may_take_too_long(race, test, offers[i]) &&
            !is_outpaced(race, test, offers[i], offers, offered))
            variants[count++] = offers[i];

    struct problem problem;
    *score = (struct score){.test = *test, .seconds = NAN, .spread = NAN};
    if (known) {
        memcpy(score->failed_variants, known->failed_variants, sizeof score->failed_variants);
        score->variant_failure = crash ? crash->failure : known->variant_failure;
    }
    if (count && prepare(harness, &work, &problem, score)) {
        problem_remember_reference(&problem);
        run_variants(race, &problem, variants, count, score);
    }
    if (crash && isnan(score->seconds) && !score_failed(score))
        reason_set(&score->failure, REASON_KERNEL_CRASHED, "%s", crash->failure.message);
    return score->seconds > 0 || score_failed(score);
}
