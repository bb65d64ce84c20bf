#include "kernels/contention.h"

#include "kernels/sizes.h"

#include <math.h>

/* A card raises its clock at once. The governors of phones and boards look at the load only every
 * 100 ms, and the first period may be partly idle. */
#define CARD_GOVERNOR_SECONDS 0.01
#define SOC_GOVERNOR_SECONDS 0.22
#define LEAST_CLOCK_GAIN 1.2

/* A short batch fits into one time slice, and a long one spans several. */
#define SHORT_BATCH_SECONDS 0.0005
#define LONG_BATCH_SECONDS 0.008
/* One busy neighbour doubles a long batch's time. */
#define SLOWDOWN_BY_NEIGHBOUR 1.45
/* A look must not be what the deadline interrupts. */
#define SAMPLE_SECONDS 0.1

enum { SHORT_TRIES = 5, LONG_TRIES = 3, MOST_REPEATS = 1 << 12 };

static const struct score *find_canary(const struct route *route)
{
    struct test test = {.kernel = KERNEL_MATMUL, .shape = {CANARY_SHAPE}, .threads = UNKNOWN};
    for (; test.precision < PRECISION_COUNT; test.precision++) {
        const struct score *score = route_find_score(route, &test);
        if (score && !score_failed(score))
            return score;
    }
    return NULL;
}

/* Stops trying once a run has taken no more than `enough_seconds`. */
static double fastest_run(const struct harness *harness, int repeats, int tries,
                          double enough_seconds)
{
    double best = INFINITY;
    while (tries-- && best > enough_seconds)
        best = fmin(best, harness_time_run(harness, repeats));
    return best;
}

static int repeats_for(double seconds, double seconds_per_run)
{
    return (int)fmin(ceil(seconds / seconds_per_run), MOST_REPEATS);
}

/* Time-slicing slows all samples of one length alike. But what a few more launches add to a single
 * one is the kernel's own time, whereas a long batch also waits for the neighbour's slices. */
static void sample(struct contention *contention, const struct harness *harness,
                   double expected_seconds)
{
    const int few = repeats_for(SHORT_BATCH_SECONDS, expected_seconds),
              many = repeats_for(LONG_BATCH_SECONDS, expected_seconds);
    const double single = fastest_run(harness, 1, SHORT_TRIES, 0);
    const double alone = (fastest_run(harness, 1 + few, SHORT_TRIES, 0) - single) / few;
    const double usual =
        fmin(alone, contention->seconds_per_run ? contention->seconds_per_run : alone);
    const double batch =
        fastest_run(harness, 1 + many, LONG_TRIES, single + many * usual * LEAST_CLOCK_GAIN);
    contention->seconds_per_run = fmax(batch - single, batch / 10) / many;
    contention->is_shared =
        alone > 0 && contention->seconds_per_run > alone * SLOWDOWN_BY_NEIGHBOUR;
}

/* A software device shares the CPU with everything, and each run of a graph is waited for. */
static bool can_sample(const struct autotuner *tuner)
{
    const struct harness *harness = tuner->harness;
    return !tuner->route->software && !harness->backend->graphs &&
           harness->now() + SAMPLE_SECONDS < harness->deadline;
}

static void end_sample(struct contention *contention, struct autotuner *tuner)
{
    struct reason fault;
    tuner->busy_at = tuner->harness->now();
    if (autotune_take_fault(tuner, &fault))
        *contention = (struct contention){.has_started = true};
}

bool contention_start(struct contention *contention, struct autotuner *tuner,
                      const struct device *device)
{
    const struct score *canary = contention->has_started ? NULL : find_canary(tuner->route);
    struct operands operands;
    if (!canary)
        return false;
    contention->has_started = true;
    if (!tuner->route->software && autotune_load(tuner, canary, &operands)) {
        tuner->governor_seconds =
            device->shares_host_memory ? SOC_GOVERNOR_SECONDS : CARD_GOVERNOR_SECONDS;
        const double gain = harness_warm_up(tuner->harness, tuner->governor_seconds, INFINITY) *
                            fmax(tuner->first_gain, 1);
        tuner->clock_gain = gain > LEAST_CLOCK_GAIN ? gain : 0;
        tuner->warm = true;
        if (can_sample(tuner))
            sample(contention, tuner->harness, canary->seconds);
    }
    end_sample(contention, tuner);
    return true;
}

bool contention_detected(struct contention *contention, struct autotuner *tuner)
{
    const double before = contention->seconds_per_run;
    const struct score *canary = before && can_sample(tuner) ? find_canary(tuner->route) : NULL;
    struct operands operands;
    if (!canary)
        return false;
    if (autotune_load(tuner, canary, &operands)) {
        autotune_warm_up(tuner);
        sample(contention, tuner->harness, canary->seconds);
    }
    end_sample(contention, tuner);
    const double after = contention->seconds_per_run;
    return contention->is_shared ||
           (after && fmax(after / before, before / after) > SLOWDOWN_BY_NEIGHBOUR);
}
