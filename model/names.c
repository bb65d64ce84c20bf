#include "model/names.h"

#include <string.h>

struct name_slot {
    const char *name;
    void *value;
};

/* After one round alone, the next word could undo a change of the top bit. */
static uint64_t stir(uint64_t bits)
{
    for (int round = 0; round < 2; round++) {
        bits *= 0x9E3779B97F4A7C15;
        bits ^= bits >> 32;
    }
    return bits;
}

/* Eight bytes at a time: exporters write long names, and every warm start looks them all up. */
static uint64_t hash_of(const char *name, uint64_t seed)
{
    uint64_t hash = seed, word;
    size_t left = strlen(name);
    for (; left > sizeof word; left -= sizeof word, name += sizeof word) {
        memcpy(&word, name, sizeof word);
        hash = stir(hash ^ word);
    }
    for (word = 0; left; left--)
        word = word << 8 | (unsigned char)name[left - 1];
    return stir(hash ^ word);
}

/* A file cannot know the table's address, so it cannot hold names that were chosen to collide. */
static struct name_slot *slot_for(const struct names *names, const char *name)
{
    for (size_t i = hash_of(name, (uintptr_t)names->slots);; i++) {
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
    *slot = (struct name_slot){.name = name, .value = value};
}
