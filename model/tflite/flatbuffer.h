/* FlatBuffers, with every offset checked. A table or a vector that is left out reads as an empty
 * one. */
#pragma once

#include "model/reading.h"

enum { FLAT_FIELDS = 16, FLAT_TEXT_BYTES = 255 };

struct flat_table {
    struct reading *reading;
    uint64_t at;                  /* 0 if it is left out */
    uint16_t fields[FLAT_FIELDS]; /* where each lies, from `at`; 0 if it is left out */
};

struct flat_vector {
    struct reading *reading;
    uint64_t at; /* of the first item */
    size_t count, item_bytes;
};

struct flat_table flat_root(struct reading *reading);

/* Signed, of 1, 4 or 8 bytes. */
int64_t flat_number(const struct flat_table *table, int field, size_t bytes, int64_t otherwise);
struct flat_table flat_table(const struct flat_table *table, int field);
struct flat_vector flat_vector(const struct flat_table *table, int field, size_t item_bytes);
/* Cut to FLAT_TEXT_BYTES. */
const char *flat_text(const struct flat_table *table, int field);

/* The index must be below the count. */
int64_t flat_number_at(struct flat_vector vector, size_t index);
struct flat_table flat_table_at(struct flat_vector vector, size_t index);

/* Returns `index`, which the table `from` gave, or fails if the vector has no such `what`. */
size_t flat_index(struct flat_vector vector, int64_t index, const struct flat_table *from,
                  const char *what);
