/* Reads a Python pickle into inert values. A call is recorded, never made. */
#pragma once

#include "model/reading.h"

enum { MAX_PICKLE_STEPS = 20000000, MAX_PICKLE_TEXT = 1023 };

enum pickled_kind {
    PICKLED_OTHER, /* None, a float, a long integer */
    PICKLED_INTEGER,
    PICKLED_TEXT,
    PICKLED_BYTES, /* also a text of more than MAX_PICKLE_TEXT bytes; left in the file */
    PICKLED_GLOBAL,
    PICKLED_LIST, /* also a tuple or a set */
    PICKLED_DICT,
    PICKLED_OBJECT,
    PICKLED_PERSISTENT, /* a reference to something outside the pickle */
};

/* Values may share parts, and may contain themselves. */
struct pickled {
    enum pickled_kind kind;
    unsigned visit;  /* for whoever walks the values */
    uint64_t offset; /* of its opcode; for bytes, of the first of them */
    int64_t number;  /* an integer, or the count of bytes */
    const char
        *text; /* for a global, and for an object its constructor, without the module; or "" */
    struct pickled *arguments, *state;
    struct pickled **items; /* of a dict or an object, keys and values in turn */
    size_t count;
};

struct pickle {
    struct pickled *root;
    struct pickled **persistent;
    size_t persistent_count;
    uint64_t end;
};

/* The pickle that starts at `start` and stops by `limit`. */
struct pickle pickle_read(struct reading *reading, uint64_t start, uint64_t limit);

/* These take any value, or NULL, and return NULL where there is no such part. */
struct pickled *pickled_item(const struct pickled *list, size_t index);
struct pickled *pickled_entry(const struct pickled *dict, const char *key);

static inline bool pickled_is(const struct pickled *value, enum pickled_kind kind)
{
    return value && value->kind == kind;
}
