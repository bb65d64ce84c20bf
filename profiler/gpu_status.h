/* The free memory and the load of the discrete GPUs right now. These pass, so are never cached. */
#ifndef PROFILER_GPU_STATUS_H
#define PROFILER_GPU_STATUS_H

#include "profiler/session.h"

/* Forgets what an earlier call saw. */
void gpu_status_reset(struct accel_profile *profile);

/* Reads what amdgpu says in sysfs, which starts no process and wakes no card. */
void gpu_status_read_sysfs(struct accel_profile *profile);

/* Whether a card that passes the filter could be asked through NVML, and has not been. */
bool gpu_status_is_pending(const struct route_filter *filter, const struct accel_profile *profile);
/* Asks NVML in a worker, which opens no context. What it cannot say stays as it was. */
void gpu_status_query(struct probe_session *session, struct accel_profile *profile);

#endif
