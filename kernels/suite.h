/* The whole suite on one route, the most needed tests first. */
#pragma once

#include "kernels/backend.h"

struct suite_job {
    const struct backend *backend;
    struct device *device;
    struct route *route; /* tests that it has a score or a failure for are not run again */
    bool thorough;
    const char *cache_folder;
    double free_host_bytes;
    double (*now)(void);
    double deadline;

    /* `variant` is empty until one is chosen. */
    void (*starting)(void *context, const struct test *test, const char *variant, double fraction);
    void (*scored)(void *context, const struct score *score);
    /* A kernel has left the driver unusable in this process, so this must end it. */
    void (*faulted)(void *context, const struct reason *fault);
    /* Called before the device is closed, which some drivers do not survive. */
    void (*finished)(void *context);
    void *context;
    /* Optional: called with true before the driver starts or compiles, and with false after. */
    void (*waiting)(void *context, bool is_waiting);
    unsigned skipped_parts; /* of the suite; the tests that it takes to judge a device still run */
};

/* Sets the route's scores, best_threads, startup_ms, library, finished_parts and `complete`, and
 * the device's free memory; or the route's state and reason. */
void suite_run(const struct suite_job *job);
