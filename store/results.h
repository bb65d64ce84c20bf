/* Results on disk: a file for each machine and workload, in a folder that pruning leaves alone. */
#pragma once

#include "base/base.h"
#include "core/profile.h"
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

/* In result_file.c. Appends its entries as results of `variant`. EILSEQ is for content that is not
 * understood. */
int result_file_load(const char *path, int variant, struct results *results);
/* Puts in the results of `variant`, each in place of the entry for its candidate and runtime
 * version. Nothing that could not be read is lost. */
int result_file_update(const char *path, int variant, const struct results *results);

/* In result_keys.c. What bears on every candidate. Unlike the fingerprint, it outlasts an upgrade
 * of the suite or the system; each result names its own device and driver. */
uint64_t result_key_machine(const struct accel_profile *profile);
/* The shapes, tokens and weight format that were asked for. */
uint64_t result_key_sizes(const struct accel_workload *workload);

/* Tells files with one graph apart by their names, sizes and times, so that no weight is read. */
void result_stamp_file(const struct accel_workload *workload, char stamp[17]);

/* These two name a file in results-1, which is only read. */
uint64_t result_key_machine_v1(const struct accel_profile *profile);
uint64_t result_key_workload_v1(const struct accel_workload *workload);

/* In installed.c. Empty where the Python environment does not have the runtime. */
void installed_version(const char *runtime, char *version, size_t size);
/* `file` is a provider's add_on. A library counts too where the dynamic linker finds it. */
bool installed_add_on(const char *file);
