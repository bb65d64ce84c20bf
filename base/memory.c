#include "base/memory.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#ifdef __SANITIZE_ADDRESS__ /* ASan sees an overrun only where each request is a block */
enum { BLOCK_BYTES = 0, ALIGNMENT = 1 };
#else
enum { BLOCK_BYTES = 32 * 1024, ALIGNMENT = 8 };
#endif

struct arena_block {
    struct arena_block *next;
    size_t used, capacity;
    alignas(ALIGNMENT) char data[];
};

void *arena_alloc(struct arena *arena, size_t bytes)
{
    if (bytes > SIZE_MAX / 2)
        return NULL;
    bytes = (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    struct arena_block *block = arena->blocks;
    if (!block || block->capacity - block->used < bytes) {
        /* A large request gets a block of its own, behind the one being filled. */
        bool large = block && bytes > BLOCK_BYTES / 4;
        struct arena_block **link = large ? &block->next : &arena->blocks;
        size_t capacity = large ? bytes : MAX(bytes, BLOCK_BYTES);
        block = calloc(1, sizeof *block + capacity);
        arena->exhausted |= !block;
        if (!block)
            return NULL;
        block->capacity = capacity;
        block->next = *link;
        *link = block;
        arena->total_bytes += capacity;
    }
    block->used += bytes;
    return block->data + block->used - bytes;
}

void *arena_copy(struct arena *arena, const void *data, size_t bytes)
{
    void *copy = arena_alloc(arena, bytes);
    return copy && bytes ? memcpy(copy, data, bytes) : copy;
}

void arena_free(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *next = arena->blocks->next;
        free(arena->blocks);
        arena->blocks = next;
    }
    arena->total_bytes = 0;
}

void *array_append(void *items_address, size_t *count, size_t item_size)
{
    char *items;
    memcpy(&items, items_address, sizeof items);
    /* The capacity is the next power of two, so it need not be stored. */
    if ((*count & (*count - 1)) == 0) {
        items = realloc(items, MAX(*count * 2, 1) * item_size);
        if (!items)
            return NULL;
        memcpy(items_address, &items, sizeof items);
    }
    return memset(items + (*count)++ * item_size, 0, item_size);
}
