/* When what a stored profile says against a device is checked again. Nothing here reads a clock. */
#pragma once

#include "profiler/plan.h"

/* Why a result may no longer hold. */
enum retry_cause {
    RETRY_NONE,
    RETRY_OCCUPIED,     /* other programs had the card */
    RETRY_MISSING_CARD, /* the kernel shows a card, and its vendor's driver did not */
    RETRY_NO_DEVICE,    /* NVIDIA's driver is installed, and neither it nor the kernel showed one */
    RETRY_HOST_MEMORY,
    RETRY_TIMEOUT,
    RETRY_FAILURE, /* or a disturbed timing */
};

/* What one call will check again. */
struct retries {
    unsigned due[API_COUNT]; /* sets of enum retry_cause */
    bool scheduled;          /* the wait after the last try has passed */
};

/* `unix_time` is the present, and `spare_bytes` the host memory that this process has left. */
struct retries retries_due(const struct retry_history *history, const struct budget *budget,
                           double unix_time, double spare_bytes);

/* The set of APIs whose devices must be listed again. Unless the call `benchmarks`, only the APIs'
 * own states count. */
unsigned retry_apis_to_list(const struct retries *retries, const struct accel_profile *profile,
                            const struct route_filter *filter, bool benchmarks);

/* Drops the failed and disturbed scores that are due, where there is time to take them again. */
void retry_reopen_routes(const struct retries *retries, const struct planner *planner,
                         struct accel_profile *profile);

/* What one call did, for the history. */
struct retry_attempt {
    double unix_time, spare_bytes;
    unsigned listed_apis, benchmarked_apis;
    struct timeouts timeouts;
};

void retry_remember(const struct retries *retries, const struct retry_attempt *attempt,
                    const struct budget *budget, struct accel_profile *profile);

/* Whether its failure is one that only a new listing and a new benchmark can clear. */
bool route_has_failed(const struct route *route);
bool retry_is_due_for(const struct retries *retries, const struct route *route);
