/* Where a profile comes from: a file, the cache, or the workers. */
#pragma once

#include "os/os.h"
#include "profiler/filter.h"

struct profile_request {
    enum purpose purpose;
    const struct accel_options *options; /* whole, and not NULL */
    double started;                      /* by os_now; the budget counts from then */
    /* The model that a choice is for, if any. The profile is then complete with what that needs. */
    struct accel_workload *const *workloads;
    size_t workload_count;
    /* Optional: whether the GPUs' free memory could change the answer, since reading it takes a
     * process. */
    bool (*free_memory_matters)(const void *context, const struct accel_profile *profile);
    const void *context;
};

int profiler_obtain(const struct profile_request *request, struct accel_profile **profile,
                    struct accel_error *error);
