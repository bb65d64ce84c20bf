/* Which thread counts are worth timing on a CPU, and which of them is best. */
#pragma once

#include "core/profile.h"

enum { MAX_THREAD_COUNTS = 16 };

struct thread_sweep {
    struct test test;
    int counts[MAX_THREAD_COUNTS], length;
    bool known[MAX_THREAD_COUNTS]; /* from an earlier survey */
};

/* Empty off the CPU. */
struct thread_sweep thread_sweep_plan(const struct device *device, const struct route *route);
/* By the route's scores for the thread sweep's test. */
int thread_sweep_best(const struct thread_sweep *sweep, const struct device *device,
                      const struct route *route);
