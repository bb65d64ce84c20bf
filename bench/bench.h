/* What the benchmarks share. */
#pragma once

#include "base/base.h"
#include "os/os.h"

#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(condition) require(condition, #condition)

static inline void require(bool condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "failed: %s\n", what);
        exit(EXIT_FAILURE);
    }
}

/* Of one run, over a turn of so many seconds. */
static inline double median_seconds(void (*run)(void *, int), void *runner, double round_seconds)
{
    double seconds[4096];
    size_t count = 0;
    run(runner, 3);
    for (double end = os_now() + round_seconds; count < LENGTH(seconds) && os_now() < end;) {
        const double start = os_now();
        run(runner, 1);
        seconds[count++] = os_now() - start;
    }
    return median(seconds, count);
}
