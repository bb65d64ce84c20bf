#include "model/names.h"

#include <string.h>

struct name_slot {
    const char *name;
    void *value;
};

static struct name_slot *slot_for(const struct names *names, const char *name)
{
    uint64_t hash = 0xcbf29ce484222325; /* FNV-1a */
    for (const char *at = name; *at; at++)
        hash = (hash ^ (unsigned char)*at) * 0x100000001b3;
    for (size_t i = hash ^ hash >> 32;; i++) {
        struct name_slot *slot = &names->slots[i & (names->capacity - 1)];
        if (!slot->name || strcmp(slot->name, name) == 0)
            return slot;
    }
}

void *names_get(const struct names *names, const char *name)
{
    return names->count ? slot_for(names, name)->value : NULL;
}

void names_put(struct reading *reading, struct names *names, const char *name, void *value)
{
    if (names->count * 2 >= names->capacity) {
        struct names old = *names;
        names->capacity = MAX(old.capacity * 4, 16);
        names->slots = reading_alloc(reading, names->capacity, sizeof *names->slots);
        for (size_t i = 0; i < old.capacity; i++)
            if (old.slots[i].name)
                *slot_for(names, old.slots[i].name) = old.slots[i];
    }
    struct name_slot *slot = slot_for(names, name);
    names->count += !slot->name;
    *slot = (struct name_slot){name, value};
}
