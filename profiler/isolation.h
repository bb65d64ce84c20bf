/* The search for one API's devices. One worker lists them as the application would. If it dies or
 * is slow, one worker a driver finds the culprits, and one more lists the survivors together. */
#pragma once

#include "profiler/enumerator.h"

/* These enumerators come first, and then one for each driver. */
enum {
    ALL_DRIVERS,
    WITHOUT_LAYERS,
    SURVIVORS,
    FIRST_DRIVER,
    MAX_ENUMERATORS = FIRST_DRIVER + MAX_DRIVERS
};

struct isolation {
    struct probe_session *session;
    enum accel_api api;
    double started, timeout, waited;
    bool split, tried_again, ended;
    uint32_t survivors; /* the drivers that SURVIVORS lists */
    struct drivers drivers;
    struct enumerator enumerators[MAX_ENUMERATORS];
};

/* A driver has `timeout` seconds; listing the survivors may take longer. With `keeps_worker`, a
 * driver that has started is left to the session. NULL when memory is short. */
struct isolation *isolation_start(struct probe_session *session, enum accel_api api, double timeout,
                                  bool keeps_worker);
/* Call this while the enumerators' workers are served, until it returns false. */
bool isolation_step(struct isolation *isolation);
/* Frees the search. Returns the devices that it found, for accel_profile_free, or NULL. */
struct accel_profile *isolation_end(struct isolation *isolation, struct api_status *status);
