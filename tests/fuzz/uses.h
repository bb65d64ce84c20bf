/* What a caller goes on to do with what was parsed, where odd numbers and names do their harm. */
#pragma once

#include "core/profile.h"
#include "core/workload.h"

struct accel_options options_for(uint8_t mode);

/* Each of these uses the value in the way that `mode` picks, and frees it. */
void use_workload(struct accel_workload *workload, uint8_t mode);
void use_profile(struct accel_profile *profile, uint8_t mode);

void use_together(const struct accel_profile *profile, struct accel_workload *workload,
                  const struct accel_options *options, uint8_t mode);
/* A refusal has a code, and a message that is safe to print. */
void check_refusal(int status, const struct accel_error *error);
/* What is written of it must be read again. */
void check_saved_profile(const struct accel_profile *profile);

/* These two last as long as the program. */
struct accel_profile *sample_profile(uint8_t mode);
struct accel_workload *sample_workload(uint8_t mode);
