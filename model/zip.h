/* The index of a zip archive. PyTorch stores its records as they are, so nothing is inflated. */
#pragma once

#include "model/reading.h"

struct zip_entry {
    const char *name;
    uint64_t header_offset, bytes;
    uint32_t checksum;
    bool compressed;
};

struct zip {
    struct zip_entry *entries;
    size_t count;
};

void zip_open(struct reading *reading, struct zip *zip);
/* The first whose name matches a shell pattern in which * does not cross a slash, or NULL. */
const struct zip_entry *zip_find(const struct zip *zip, const char *pattern);
/* Where its bytes start, all of which lie within the file. Fails if it is compressed. */
uint64_t zip_locate(struct reading *reading, const struct zip_entry *entry);
/* Whether these, all of its bytes, have its checksum. A writer may leave that 0. */
bool zip_is_intact(const struct zip_entry *entry, const char *bytes);
