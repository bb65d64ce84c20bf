/* The parts of a file that have been fetched. */
#pragma once

#include "base/base.h"

/* They are in order, and no two touch. */
struct ranges {
    struct byte_range {
        uint64_t start, end;
        uint8_t *bytes;
    } * items;
    size_t count;
};

/* The one that holds the byte at `offset` or ends just before it; or NULL. */
const struct byte_range *ranges_find(const struct ranges *ranges, uint64_t offset);
/* Returns false if memory is short. */
bool ranges_add(struct ranges *ranges, uint64_t offset, const void *bytes, size_t count);
void ranges_free(struct ranges *ranges);

/* A stored file that is missing or damaged gives none. */
void ranges_load(struct ranges *ranges, const char *path, uint64_t file_bytes);
/* Of two processes that store at once, one loses its ranges and fetches them again. */
void ranges_store(const struct ranges *ranges, const char *path);
