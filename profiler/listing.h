/* Finding the devices: the CPU, the bus and each API at once, each in a worker of its own. */
#ifndef PROFILER_LISTING_H
#define PROFILER_LISTING_H

#include "profiler/mission.h"

struct listing {
    unsigned apis;
    double patience;         /* seconds, for a driver */
    double vendors_patience; /* for an API with no loader, which leaves no culprit to find */
    /* Or NULL. It speaks for the APIs that are not listed now. */
    const struct accel_profile *earlier;
    bool keeps_more; /* and also for one that now times out with fewer routes */
};

/* Adds each API's state and the merged devices. If the CPU cannot be listed there is no device.
 * False when memory is short. */
bool mission_list(struct mission *mission, const struct listing *listing,
                  struct accel_profile *profile);

#endif
