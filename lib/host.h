/* What can be learnt of this machine by cheap reads, with no process started. */
#ifndef LIB_HOST_H
#define LIB_HOST_H

#include "core/allowance.h"
#include "core/profile.h"

void host_describe(struct host *host);

/* Changes whenever a stored profile may have stopped being true. */
uint64_t host_fingerprint(const struct host *host, const struct allowance *allowance);

/* Adds a cpu0 of unknown speed, for when the worker cannot say more. */
bool host_add_plain_cpu(struct accel_profile *profile, const struct allowance *allowance);

#endif
