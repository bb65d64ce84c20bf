/* One test on a device behind a driver: each variant of its kernel is verified and timed, and the
 * fastest gives the score. */
#ifndef KERNELS_AUTOTUNE_H
#define KERNELS_AUTOTUNE_H

#include "kernels/harness.h"

struct race {
    const struct harness *harness;
    const struct route *route; /* a variant that its scores name as failed is left out */
    void (*starting)(void *context, const struct test *test, const char *variant);
    void (*faulted)(void *context, const struct reason *fault);
    void (*building)(void *context, bool is_building);
    void *context;
    bool has_grown; /* the test is one of the largest, so only the leading variants run */
    /* From kernels/contention.h: how many times as fast the device gets under load, or 0; and how
     * long its governor may take to notice the load. */
    double clock_gain, governor_seconds;

    bool warm;
    double first_gain, busy_at, warming_seconds;
    struct pace {
        const char *variant;
        int precision;
        double seconds_per_step; /* its best so far in a product */
    } paces[MAX_KERNEL_VARIANTS * PRECISION_COUNT];
    size_t pace_count;
};

/* As harness_measure. */
bool race_measure(struct race *race, const struct test *test, struct score *score);
/* Makes the score's test and variant the ones that harness_time_run runs. */
bool race_load(struct race *race, const struct score *score, struct problem *problem);
/* Raises the clock again if it is known to fall, and the device has been idle. */
void race_warm_up(struct race *race);
/* As the backend's take_fault, but it ends the process where a kernel has spoilt the driver. */
bool race_take_fault(struct race *race, struct reason *fault);

#endif
