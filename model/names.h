/* A map from names to pointers. */
#pragma once

#include "model/reading.h"

struct names {
    struct name_slot *slots;
    size_t count, capacity;
};

void *names_get(const struct names *names, const char *name);
/* `name` is not copied. */
void names_put(struct reading *reading, struct names *names, const char *name, void *value);
