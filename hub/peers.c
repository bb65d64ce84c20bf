#include "hub/peers.h"

#include "core/hub_name.h"
#include "model/folder.h"

#include <string.h>

#define FIRST_SHARD "-00001"

/* Of GGUF's shards only the first has the metadata, so the others end where it begins. */
bool peers_are_shards(const char *path, const char *other, uint64_t offset)
{
    const size_t stem = hub_shard_stem(path), rest = stem + strlen(FIRST_SHARD);
    return stem && stem == hub_shard_stem(other) && strncmp(path, other, stem) == 0 &&
           strcmp(path + rest, other + rest) == 0 && (!offset || ends_with(path, ".safetensors"));
}

static bool is_quantization(const char *path)
{
    const size_t stem = hub_shard_stem(path);
    return ends_with(path, ".gguf") && !strstr(path, "mmproj") &&
           (!stem || starts_with(path + stem, FIRST_SHARD));
}

bool peers_are_variants(const char *path, const char *other)
{
    return ends_with(path, ".onnx") ? folder_names_differ_in_precision(path, other)
                                    : is_quantization(path) && is_quantization(other);
}

static bool take_varint(const struct byte_range *range, uint64_t *at, uint64_t *value)
{
    *value = 0;
    for (int shift = 0; shift < 64 && *at < range->end; shift += 7) {
        const uint8_t byte = range->bytes[(*at)++ - range->start];
        *value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

/* A model's field 7 is its graph, which has no such field itself. Any other is passed over. */
void peers_skim_onnx(const struct ranges *ranges, uint64_t file_bytes, uint64_t *cursor)
{
    enum { TYPE_MASK = 7, VARINT = 0, BYTES = 2, GRAPH = 7 << 3 | BYTES };
    for (const struct byte_range *range; (range = ranges_find(ranges, *cursor));) {
        uint64_t at = *cursor, tag, value;
        if (!take_varint(range, &at, &tag) || !take_varint(range, &at, &value))
            return;
        const uint64_t length = (tag & TYPE_MASK) == VARINT || tag == GRAPH ? 0
                                : (tag & TYPE_MASK) == BYTES                ? value
                                                                            : file_bytes;
        *cursor = at + MIN(length, file_bytes - at);
    }
}
