/* Two ways to allocate: an arena that is freed at once, and an array that grows by one. */
#pragma once

#include "base/base.h"

struct arena {
    struct arena_block *blocks;
    size_t total_bytes;
    bool exhausted; /* a request has failed */
};

/* Zeroed memory, or NULL. */
void *arena_alloc(struct arena *arena, size_t bytes);
void *arena_copy(struct arena *arena, const void *data, size_t bytes);
void arena_free(struct arena *arena);

/* Appends a zeroed item to a malloc'd array and returns it, or NULL with the array unchanged. */
#define APPEND(items, count) array_append((void *)&(items), &(count), sizeof *(items))
void *array_append(void *items_address, size_t *count, size_t item_size);
