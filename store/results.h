/* Results on disk: a file for each machine and workload, in a folder that pruning leaves alone. */
#ifndef STORE_RESULTS_H
#define STORE_RESULTS_H

#include "core/results.h"
#include "core/workload.h"

/* Fills the empty `results` with what is stored and still counts. What cannot be read is as good as
 * absent, unless memory is short. */
int results_load(const struct accel_options *options, const struct accel_profile *profile,
                 struct accel_workload *const *workloads, size_t count, struct results *results,
                 struct accel_error *error);
/* Each that lacks it is given its runtime's version, and replaces what was stored for its
 * candidate. Their `variant` is an index of `workloads`. */
int results_store(const struct accel_options *options, const struct accel_profile *profile,
                  struct accel_workload *const *workloads, size_t count, struct results *results,
                  struct accel_error *error);
/* Those of the workload's model, or all for NULL. */
int results_remove(const struct accel_options *options, const struct accel_workload *workload,
                   struct accel_error *error);

#endif
