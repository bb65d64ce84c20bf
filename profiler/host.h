/* What can be learnt of this machine by cheap reads, with no process started. */
#ifndef PROFILER_HOST_H
#define PROFILER_HOST_H

#include "core/profile.h"
#include "os/host.h"

void host_describe(struct host *host);
/* The rest, which is not part of the fingerprint. */
void host_describe_surroundings(struct host *host);

/* Sets the CPU's, unless the machine is a recording. */
void host_read_free_memory(struct accel_profile *profile, const struct allowance *allowance);

/* Adds a cpu0 of unknown speed, for when the worker cannot say more. */
bool host_add_plain_cpu(struct accel_profile *profile, const struct allowance *allowance);

#endif
