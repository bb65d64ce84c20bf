/* The stored form of a profile, which the cache, the worker and --profile share. */
#ifndef CORE_PROFILE_JSON_H
#define CORE_PROFILE_JSON_H

#include "core/fields.h"
#include "core/profile.h"

json_t *profile_to_json(const struct accel_profile *profile);
json_t *host_to_json(const struct host *host);
json_t *device_to_json(const struct device *device);
json_t *score_to_json(const struct score *score);

int profile_from_json(const struct tree *json, struct accel_profile **profile,
                      struct accel_error *error);
/* Appends the device to the profile. */
int device_from_json(const struct tree *json, struct accel_profile *profile,
                     const struct json_place *place);
int score_from_json(const struct tree *json, struct score *score, const struct json_place *place);

int profile_read_file(const char *path, struct accel_profile **profile, struct accel_error *error);

#endif
