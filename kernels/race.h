/* One test on a device behind a driver: each variant of its kernel is verified and timed, and the
 * fastest gives the score. */
#ifndef KERNELS_RACE_H
#define KERNELS_RACE_H

#include "kernels/harness.h"

struct race {
    const struct harness *harness;
    const struct route *route; /* a variant that its scores name as failed is left out */
    void (*starting)(void *context, const struct test *test, const char *variant);
    void (*faulted)(void *context, const struct reason *fault);
    void (*building)(void *context, bool is_building);
    void *context;

    bool warm;
    struct pace {
        const char *variant;
        int precision;
        double seconds_per_step; /* its best so far in a product */
    } paces[MAX_KERNEL_VARIANTS * PRECISION_COUNT];
    size_t pace_count;
};

/* As harness_measure. */
bool race_measure(struct race *race, const struct test *test, struct score *score);

#endif
