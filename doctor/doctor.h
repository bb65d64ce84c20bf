/* A diagnosis is a pure function of a profile and the options. */
#pragma once

#include "core/diagnosis.h"
#include "core/workload.h"

/* Fails on a name that is neither a runtime's nor that of one of PyTorch's compilers. */
int diagnosis_check_runtime(const char *name, struct accel_error *error);

/* Of the options, `runtime` and `devices` count. `training_step` is the workload by which
 * precisions are compared. On failure *diagnosis is NULL. */
int doctor_diagnose(const struct accel_profile *profile, struct accel_workload *training_step,
                    const struct accel_options *options, struct accel_diagnosis **diagnosis,
                    struct accel_error *error);
