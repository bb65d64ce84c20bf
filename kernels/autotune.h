/* One test on a device behind a driver: each variant of its kernel is verified and timed, and the
 * fastest gives the score. */
#pragma once

#include "kernels/harness.h"

struct autotuner {
    const struct harness *harness;
    const struct route *route; /* a variant that its scores name as failed is left out */
    void (*starting)(void *context, const struct test *test, const char *variant);
    void (*faulted)(void *context, const struct reason *fault);
    void (*building)(void *context, bool is_building);
    void *context;
    bool prunes_variants; /* the test is one of the largest, so only the leading variants run */
    /* From kernels/contention.h: how many times as fast the device gets under load, or 0; and how
     * long its governor may take to notice the load. */
    double clock_gain, governor_seconds;

    bool warm;
    double first_gain, busy_at, warming_seconds;
    struct variant_speed {
        const char *variant;
        enum precision precision;
        double seconds_per_step; /* its best so far in a matmul */
    } speeds[MAX_KERNEL_VARIANTS * PRECISION_COUNT];
    size_t speed_count;
};

/* As harness_measure. */
bool autotune_measure(struct autotuner *tuner, const struct test *test, struct score *score);
/* Makes the score's test and variant the ones that harness_time_run runs. */
bool autotune_load(struct autotuner *tuner, const struct score *score, struct operands *operands);
/* Raises the clock again if it is known to fall, and the device has been idle. */
void autotune_warm_up(struct autotuner *tuner);
/* As the backend's take_fault, but it ends the process where a kernel has spoilt the driver. */
bool autotune_take_fault(struct autotuner *tuner, struct reason *fault);
