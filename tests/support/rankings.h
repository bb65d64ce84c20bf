/* Rankings on replayed machines, as JSON. */
#pragma once

#include "tests/support/support.h"

#define LAPTOP "tests/data/laptop.json"
#define MEASURED "tests/data/zen5.json"
#define ON(profile, ...)                                                                           \
    (struct accel_options)                                                                         \
    {                                                                                              \
        .size = sizeof(struct accel_options), .profile_paths = PATHS(profile), __VA_ARGS__         \
    }

json_t *select_among(const struct accel_model *models, size_t count, struct accel_options options);
/* `text` is a built-in workload's name, or a model for onnx_model. */
json_t *select_for(const char *text, struct accel_options options);

/* "gpu1 cuda fp32", which is also how one is found in the list "ranking" or "rejected". */
const char *candidate_shown(json_t *candidate);
json_t *find_candidate(json_t *json, const char *list, const char *which);

#define assert_choice(json, expected)                                                              \
    assert_string_equal(candidate_shown(json_at(json, "choice")), expected)
#define assert_rejected(json, which, code)                                                         \
    assert_json(find_candidate(json, "rejected", which), "reason.code", code)

/* A copy, changed by a sed script. */
const char *edited_profile(const char *profile, const char *script);
