#include "model/remote.h"

#include "base/hash.h"
#include "model/reading.h"

enum { SAMPLE_BYTES = 256, LEAST_SPAN_BYTES = 32768 };

static int forward_progress(void *context, double fraction, const char *activity)
{
    const struct accel_options *callers = &((struct remote_files *)context)->callers;
    return callers->progress && callers->progress(callers->progress_context, fraction, activity);
}

void remote_attach(struct remote_files *files, struct accel_options *options)
{
    files->callers = *options;
    options->progress = forward_progress;
    options->progress_context = files;
}

struct remote_files *remote_attached(const struct accel_options *options)
{
    return options && options->progress == forward_progress ? options->progress_context : NULL;
}

static uint64_t sample(struct reading *reading, uint64_t offset)
{
    uint64_t hash = HASH_START;
    hash_mix(&hash, reading_bytes(reading, offset, SAMPLE_BYTES), SAMPLE_BYTES);
    return hash;
}

uint64_t reading_known_span(struct reading *reading, uint64_t offset, uint64_t items)
{
    const struct remote_files *files = remote_attached(reading->options);
    for (size_t i = 0; reading->remote && i < files->span_count; i++) {
        const struct remote_span *span = &files->spans[i];
        if (span->items == items && span->bytes <= reading->size - offset &&
            span->head_hash == sample(reading, offset) &&
            span->tail_hash == sample(reading, offset + span->bytes - SAMPLE_BYTES))
            return span->bytes;
    }
    return 0;
}

void reading_note_span(struct reading *reading, uint64_t offset, uint64_t bytes, uint64_t items)
{
    struct remote_files *files = remote_attached(reading->options);
    if (!reading->remote || bytes < LEAST_SPAN_BYTES || files->span_count == LENGTH(files->spans))
        return;
    const struct remote_span span = {.items = items,
                                     .bytes = bytes,
                                     .head_hash = sample(reading, offset),
                                     .tail_hash = sample(reading, offset + bytes - SAMPLE_BYTES)};
    files->spans[files->span_count++] = span;
}
