/* The stored form of a profile, which the cache, the worker and --profile share. */
#pragma once

#include "core/fields.h"
#include "core/profile.h"

/* Each of these fills the empty object `json`. The first also returns it. */
struct json *profile_to_json(struct json *json, const struct accel_profile *profile);
void host_to_json(struct json *json, const struct host *host);
void device_to_json(struct json *json, const struct device *device);
void score_to_json(struct json *json, const struct score *score);

int profile_from_json(const struct json *json, struct accel_profile **profile,
                      struct accel_error *error);
/* Appends the device to the profile. */
int device_from_json(const struct json *json, struct accel_profile *profile,
                     const struct fields_place *place);
int score_from_json(const struct json *json, struct score *score, const struct fields_place *place);

/* These write and read the member "calibrations" of `json`. */
void calibrations_to_json(struct json *json, const struct route *route);
int calibrations_from_json(const struct json *json, struct route *route,
                           const struct fields_place *place);
