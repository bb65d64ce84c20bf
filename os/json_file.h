/* JSON as people save it, which may have comments and trailing commas. It is UTF-8, with or without
 * a byte-order mark, or else UTF-16 with one. No other encoding is guessed at.
 *
 * On success, *json lasts as long as the arena. The caller frees the arena in any case. */
#pragma once

#include "base/json.h"

/* Reads a file of at most `limit` bytes. An error's message begins with the path. */
int json_file_read(const char *path, size_t limit, struct arena *arena, const struct json **json,
                   struct accel_error *error);

/* Parses the content of a model's file, which has a NUL after it. Python may have written that, so
 * NaN, Infinity and -Infinity are read as null. The result has been through json_index. */
int json_file_parse(const char *text, size_t length, struct arena *arena, const struct json **json,
                    struct accel_error *error);
