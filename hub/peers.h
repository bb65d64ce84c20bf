/* Which other files of a repository a reader will soon need, and where. Round trips cost more than
 * bytes, so those are fetched along with the file that it reads now. */
#pragma once

#include "hub/ranges.h"

/* Whether they are shards of one model, whose headers are likely to share this range. */
bool peers_are_shards(const char *path, const char *other, uint64_t offset);
/* Whether `other` is another GGUF or ONNX file of the same model, in another precision. */
bool peers_are_variants(const char *path, const char *other);

/* An ONNX file has its weights between the parts of its graph, and each part says where the next
 * is. This moves *cursor, which starts at 0, to the first part that `ranges` lack. */
void peers_skim_onnx(const struct ranges *ranges, uint64_t file_bytes, uint64_t *cursor);
