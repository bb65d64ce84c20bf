/* The numbers that name a file of results, beside the model's digest. A change to one loses what
 * users have stored. */
#ifndef STORE_RESULT_KEYS_H
#define STORE_RESULT_KEYS_H

#include "core/profile.h"
#include "core/workload.h"

/* What bears on every candidate. Unlike the fingerprint, it outlasts an upgrade of the suite or
 * the system; each result names its own device and driver. */
uint64_t result_key_machine(const struct accel_profile *profile);
/* The shapes, tokens and weight format that were asked for. */
uint64_t result_key_sizes(const struct accel_workload *workload);

/* These two name a file in results-1, which is only read. */
uint64_t result_key_machine_v1(const struct accel_profile *profile);
uint64_t result_key_workload_v1(const struct accel_workload *workload);

#endif
