/* Files that are on a server. Each has a placeholder on disk, so that folders are listed as usual,
 * and a reading gets its bytes through these functions, which hub/ provides. */
#pragma once

#include "base/base.h"

struct remote_file;

struct remote_files {
    struct accel_options callers;
    /* Returns false for an ordinary path. Otherwise *file is NULL if the server has no such file.
     */
    bool (*find)(struct remote_files *files, const char *path, struct remote_file **file,
                 uint64_t *size);
    /* Gives *held bytes, at least `count`, which last until the next call; or NULL and an error. */
    const uint8_t *(*read)(struct remote_file *file, uint64_t offset, size_t count, size_t *held,
                           struct accel_error *error);
    /* See reading_known_span. */
    struct remote_span {
        uint64_t items, bytes, head_hash, tail_hash;
    } spans[16];
    size_t span_count;
};

/* Makes readings with these options use `files`. They travel as the options' progress context,
 * since a reader may read a model's parts with a copy of the options. */
void remote_attach(struct remote_files *files, struct accel_options *options);
/* NULL unless some are attached. */
struct remote_files *remote_attached(const struct accel_options *options);
