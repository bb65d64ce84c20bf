/* A stored file has each range's start, end and bytes, and then a hash of all that. */
#include "hub/ranges.h"

#include "base/hash.h"
#include "hub/http.h"
#include "os/file.h"

#include <stdlib.h>
#include <string.h>

/* The position of the first that does not end before `offset`. */
static size_t position_of(const struct ranges *ranges, uint64_t offset)
{
    size_t low = 0;
    for (size_t high = ranges->count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (ranges->items[middle].end < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct byte_range *ranges_find(const struct ranges *ranges, uint64_t offset)
{
    const size_t at = position_of(ranges, offset);
    return at < ranges->count && ranges->items[at].start <= offset ? &ranges->items[at] : NULL;
}

// NOLINTBEGIN(clang-analyzer-unix.Malloc): it misses that a merge replaces what it has freed
bool ranges_add(struct ranges *ranges, uint64_t offset, const void *bytes, size_t count)
{
    struct byte_range merged = {.start = offset, .end = offset + count};
    const size_t first = position_of(ranges, offset), before = ranges->count;
    size_t past = first;
    for (; past < before && ranges->items[past].start <= offset + count; past++) {
        merged.start = MIN(merged.start, ranges->items[past].start);
        merged.end = MAX(merged.end, ranges->items[past].end);
    }
    /* Most often a range grows at its end, which needs no copy. */
    const size_t kept = past > first && ranges->items[first].start == merged.start;
    merged.bytes = realloc(kept ? ranges->items[first].bytes : NULL, merged.end - merged.start);
    if (!merged.bytes || (past == first && !APPEND(ranges->items, ranges->count))) {
        free(merged.bytes);
        return false;
    }
    for (const struct byte_range *old = ranges->items + first + kept; old < ranges->items + past;
         old++) {
        memcpy(merged.bytes + (old->start - merged.start), old->bytes, old->end - old->start);
        free(old->bytes);
    }
    memcpy(merged.bytes + (offset - merged.start), bytes, count);
    memmove(ranges->items + first + 1, ranges->items + past, (before - past) * sizeof merged);
    ranges->items[first] = merged;
    ranges->count = first + 1 + before - past;
    return true;
}
// NOLINTEND(clang-analyzer-unix.Malloc)

void ranges_free(struct ranges *ranges)
{
    FOR_EACH(range, ranges->items, ranges->count)
        free(range->bytes);
    free(ranges->items);
    *ranges = (struct ranges){0};
}

static uint64_t hash_of(const char *bytes, size_t count)
{
    uint64_t hash = HASH_START;
    hash_mix(&hash, bytes, count);
    return hash;
}

void ranges_load(struct ranges *ranges, const char *path, uint64_t file_bytes)
{
    char *bytes = NULL;
    size_t length = 0;
    uint64_t hash = 0, bounds[2];
    if (!os_read_file(path, MOST_FETCHED_BYTES, &bytes, &length) && length > sizeof hash)
        memcpy(&hash, bytes + (length -= sizeof hash), sizeof hash);
    length = hash == hash_of(bytes, length) ? length : 0;
    for (size_t at = 0; length - at > sizeof bounds; at += bounds[1] - bounds[0]) {
        memcpy(bounds, bytes + at, sizeof bounds);
        at += sizeof bounds;
        if (bounds[0] >= bounds[1] || bounds[1] > file_bytes ||
            bounds[1] - bounds[0] > length - at ||
            !ranges_add(ranges, bounds[0], bytes + at, bounds[1] - bounds[0]))
            break;
    }
    free(bytes);
}

void ranges_store(const struct ranges *ranges, const char *path)
{
    size_t length = 0, at = 0;
    FOR_EACH(range, ranges->items, ranges->count)
        length += 2 * sizeof range->start + (range->end - range->start);
    char *bytes = malloc(length + sizeof(uint64_t));
    if (!bytes)
        return;
    FOR_EACH(range, ranges->items, ranges->count) {
        const uint64_t bounds[] = {range->start, range->end};
        memcpy(bytes + at, bounds, sizeof bounds);
        memcpy(bytes + at + sizeof bounds, range->bytes, range->end - range->start);
        at += sizeof bounds + (range->end - range->start);
    }
    const uint64_t hash = hash_of(bytes, at);
    memcpy(bytes + at, &hash, sizeof hash);
    os_replace_file(path, bytes, at + sizeof hash, REPLACE_CACHE);
    free(bytes);
}
