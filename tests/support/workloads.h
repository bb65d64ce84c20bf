/* Models through accel_inspect. */
#pragma once

#include "tests/support/support.h"

#define OPTIONS(...)                                                                               \
    (struct accel_options)                                                                         \
    {                                                                                              \
        .size = sizeof(struct accel_options), __VA_ARGS__                                          \
    }
#define DEFAULTS OPTIONS(.batch = 0)
#define AT_PATH(name) ((struct accel_model){.path = (name)})

json_t *inspect_model(struct accel_model model, struct accel_options options);
/* `part` is some of the message. */
void assert_refused(struct accel_model model, struct accel_options options, const char *code,
                    const char *part);
/* Changes a few of the first `bytes` at a time. Each result must read, or be refused as input. */
void assert_survives_damage(struct accel_model model, size_t bytes, int rounds);
