/* Errors, which end a call, and reasons and notes, which explain its result. Each has a stable code
 * and a message for people. A message that is too long is truncated. */
#pragma once

#include "base/base.h"
#include "base/reason_code.h"

struct reason {
    enum reason_code code; /* REASON_NONE when there is no reason */
    char message[352];
    char unrecognized[REASON_CODE_BYTES]; /* the text of REASON_UNRECOGNIZED, to write it back */
};

/* A list of warnings or of assumptions. */
struct notes {
    size_t count;
    struct reason items[16];
};

/* These fill `error`, which may be NULL, and return its status. */
PRINTF(4)
int error_set(struct accel_error *error, int status, enum reason_code code, const char *format,
              ...);
int error_no_memory(struct accel_error *error);
/* Reports an input file that could not be read. `number` is the errno. */
int error_unreadable(struct accel_error *error, const char *path, int number);

PRINTF(3) void reason_set(struct reason *reason, enum reason_code code, const char *format, ...);
/* Sets a reason whose code is given as text. A code that this build does not know is kept. */
void reason_from_text(struct reason *reason, const char *code, const char *message);
/* Returns the text of the reason's code, whether or not this build knows it. */
const char *reason_text(const struct reason *reason);

/* Adds a note, unless the list has its message already. When the list is full, its last note says
 * that there were more. */
PRINTF(3) void notes_add(struct notes *notes, enum reason_code code, const char *format, ...);
/* The same with the code of `cause`, which may be an unrecognized one. */
PRINTF(3)
void notes_add_from(struct notes *notes, const struct reason *cause, const char *format, ...);
void notes_merge(struct notes *into, const struct notes *from);
bool notes_have(const struct notes *notes, enum reason_code code);
