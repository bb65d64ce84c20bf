/* What an API must provide. Checking, timing and statistics are the harness's. */
#ifndef KERNELS_BACKEND_H
#define KERNELS_BACKEND_H

#include "core/profile.h"
#include "kernels/problem.h"

enum prepared { PREPARED, NO_SUCH_KERNEL, NO_ROOM };

struct backend {
    /* Adds the API's devices and routes, with the precisions that each route has. */
    int (*find)(struct accel_profile *profile, struct accel_error *error);

    /* Returns the session that the calls below take, or NULL with the reason. */
    void *(*open)(const struct device *device, const struct route *route, struct reason *reason);
    void (*close)(void *session);

    /* Makes `problem` the one that runs, and names the code that will run it. */
    enum prepared (*prepare)(void *session, const struct problem *problem,
                             const char **implementation);
    /* Returns when the work is done and problem->output holds the result. */
    void (*run)(void *session, int repeats);

    /* Optional: the time so far that the route's threads spent on a CPU, on average. What is
     * missing from the wall time went to other programs. */
    double (*busy_seconds)(void *session);
};

#endif
