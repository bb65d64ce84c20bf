/* Finding the devices: the CPU, the bus and each API at once, each in a worker of its own. */
#ifndef PROFILER_ENUMERATION_H
#define PROFILER_ENUMERATION_H

#include "profiler/session.h"

struct enumeration {
    unsigned apis;
    bool cpu_waits;     /* to be benchmarked, so slow drivers get less time */
    bool keeps_workers; /* in the session, for the benchmarks */
    /* Or NULL. It speaks for the APIs that are not listed now. */
    const struct accel_profile *earlier;
    bool keeps_earlier_on_timeout; /* and also for one that now times out with fewer routes */
    bool reports_hangs;            /* unless that driver has had a fair chance */
};

/* Adds each API's state and the merged devices. If the CPU cannot be listed there is no device.
 * False when memory is short. */
bool enumeration_run(struct probe_session *session, const struct enumeration *enumeration,
                     struct accel_profile *profile);

#endif
