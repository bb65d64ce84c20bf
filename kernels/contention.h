/* Watches a device behind a driver for what the scores cannot show: a clock that is still rising,
 * and a neighbour that takes turns with us. It runs one small matmul at the start and at the end.
 */
#pragma once

#include "kernels/autotune.h"

struct contention {
    bool has_started;
    bool is_shared;         /* at the last look, another program had time slices on the device */
    double seconds_per_run; /* at the last look; 0 if there was none */
};

/* Warms the device up, sets the race's clock_gain, and takes a first look. False if that is done
 * already, or if the route has no score for the matmul yet. */
bool contention_start(struct contention *contention, struct autotuner *tuner,
                      const struct device *device);
/* Looks again. True if the device is shared, or if its speed has changed since the last look. */
bool contention_detected(struct contention *contention, struct autotuner *tuner);
