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
#define LOOK_SECONDS 0.1

enum { SHORT_TRIES = 5, LONG_TRIES = 3, MOST_REPEATS = 1 << 12 };

static const struct score *find_reference(const struct route *route)
{
    struct test test = {KERNEL_MATMUL, .shape = {WATCHED_SHAPE}, .threads = UNKNOWN};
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
static void look(struct watch *watch, const struct harness *harness, double expected_seconds)
{
    const int few = repeats_for(SHORT_BATCH_SECONDS, expected_seconds),
              many = repeats_for(LONG_BATCH_SECONDS, expected_seconds);
    const double single = fastest_run(harness, 1, SHORT_TRIES, 0);
    const double alone = (fastest_run(harness, 1 + few, SHORT_TRIES, 0) - single) / few;
    const double usual = fmin(alone, watch->seconds_per_run ? watch->seconds_per_run : alone);
    const double batch =
        fastest_run(harness, 1 + many, LONG_TRIES, single + many * usual * LEAST_CLOCK_GAIN);
    watch->seconds_per_run = fmax(batch - single, batch / 10) / many;
    watch->is_shared = alone > 0 && watch->seconds_per_run > alone * SLOWDOWN_BY_NEIGHBOUR;
}

/* A software device shares the CPU with everything, and each run of a graph is waited for. */
static bool can_look(const struct race *race)
{
    const struct harness *harness = race->harness;
    return !race->route->software && !harness->backend->graphs &&
           harness->now() + LOOK_SECONDS < harness->deadline;
}

static void end_look(struct watch *watch, struct race *race)
{
    struct reason fault;
    race->busy_at = race->harness->now();
    if (race_take_fault(race, &fault))
        *watch = (struct watch){.has_started = true};
}

bool watch_start(struct watch *watch, struct race *race, const struct device *device)
{
    const struct score *reference = watch->has_started ? NULL : find_reference(race->route);
    struct problem problem;
    if (!reference)
        return false;
    watch->has_started = true;
    if (!race->route->software && race_load(race, reference, &problem)) {
        race->governor_seconds =
            device->shares_host_memory ? SOC_GOVERNOR_SECONDS : CARD_GOVERNOR_SECONDS;
        const double gain = harness_settle(race->harness, race->governor_seconds, INFINITY) *
                            fmax(race->first_gain, 1);
        race->clock_gain = gain > LEAST_CLOCK_GAIN ? gain : 0;
        race->warm = true;
        if (can_look(race))
            look(watch, race->harness, reference->seconds);
    }
    end_look(watch, race);
    return true;
}

bool watch_finds_neighbour(struct watch *watch, struct race *race)
{
    const double before = watch->seconds_per_run;
    const struct score *reference = before && can_look(race) ? find_reference(race->route) : NULL;
    struct problem problem;
    if (!reference)
        return false;
    if (race_load(race, reference, &problem)) {
        race_warm_up(race);
        look(watch, race->harness, reference->seconds);
    }
    end_look(watch, race);
    const double after = watch->seconds_per_run;
    return watch->is_shared ||
           (after && fmax(after / before, before / after) > SLOWDOWN_BY_NEIGHBOUR);
}
