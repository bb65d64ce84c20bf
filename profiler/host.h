/* The CPU as far as it is known without a worker. */
#ifndef PROFILER_HOST_H
#define PROFILER_HOST_H

#include "core/profile.h"
#include "os/host.h"

/* Sets the CPU's, unless the machine is a recording. */
void host_read_free_memory(struct accel_profile *profile, const struct resource_limits *limits);

/* Adds a cpu0 of unknown speed, for when the worker cannot say more. */
bool host_add_plain_cpu(struct accel_profile *profile, const struct resource_limits *limits);

#endif
