/* What went wrong, and what the user should know. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include "base/base.h"

struct reason {
    char code[32]; /* stable; empty when there is no reason */
    char message[352];
};

struct notes {
    size_t count;
    struct reason items[16];
};

/* Fills `error`, which may be NULL, and returns `status`. */
PRINTF(4)
int fail(struct accel_error *error, int status, const char *code, const char *format, ...);
int fail_memory(struct accel_error *error);
/* An unreadable input file, by errno. */
int fail_reading(struct accel_error *error, const char *path, int number);

PRINTF(3) void reason_set(struct reason *reason, const char *code, const char *format, ...);

/* Repeats are dropped. When the list is full, its last note says that there were more. */
PRINTF(3) void note(struct notes *notes, const char *code, const char *format, ...);
void notes_merge(struct notes *into, const struct notes *from);
bool notes_have(const struct notes *notes, const char *code);

#endif
