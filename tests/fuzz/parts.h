/* Several files in one input, as `head` prints them: each follows a line "==> PATH". */
#pragma once

#include "tests/fuzz/targets.h"

struct part {
    char name[128];
    const char *bytes;
    size_t size;
};

/* Takes the next one off `rest`. */
bool part_next(struct input *rest, struct part *part);

/* Makes them all that one folder holds, and returns it. NULL if the input has a "..", with which a
 * path could leave the folder. */
const char *parts_unpack(struct input input);

/* The same for one file of the input's bytes. Returns its path. */
const char *input_write(struct input input, const char *name);
