/* JSON as people save it: with a byte order mark, in UTF-16 or a Windows code page, with comments
 * and trailing commas. */
#ifndef CORE_JSON_FILE_H
#define CORE_JSON_FILE_H

#include "base/json.h"

struct json_file {
    const struct tree *tree;
    struct arena arena;
};

/* Release the file whatever this returns. */
int json_file_read(struct json_file *file, const char *path, size_t limit,
                   struct accel_error *error);
void json_file_release(struct json_file *file);

/* For text from malloc() that has a NUL after it, which this frees. Python's NaN, Infinity
 * and -Infinity are read as null. */
int json_read_text(char *text, size_t length, const char *name, json_t **json,
                   struct accel_error *error);

#endif
