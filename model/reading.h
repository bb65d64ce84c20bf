/* What the reader of every format works with. Everything that a reader allocates belongs to the
 * reading, so on any fault it just calls reading_fail, which does not return. */
#pragma once

#include "base/json.h"
#include "base/option_names.h"
#include "core/workload.h"

#include <setjmp.h>
#include <stdnoreturn.h>

enum {
    WINDOW_BYTES = 8192,
    MAX_READING_BYTES = 160 << 20,
    MAX_LAYERS = 200000,
    MAX_PORTS = 65536,
    MAX_JSON_BYTES = 64 << 20,
    MAX_JSON_VALUES = 2000000, /* each takes up to 80 bytes when parsed */
    MAX_EFFORT = 256 << 20,
};

/* The options give a data-dependent length as a dynamic dimension of this name. */
#define DATA_LENGTH "data_length"

#define MAX_DIM ((int64_t)1 << 40)

struct reading {
    const struct accel_options *options;
    struct accel_workload *workload;
    bool is_transformer; /* which checks the options for language models itself */
    double batch_factor; /* --batch over the file's fixed batch; otherwise 1 */
    double usual_length; /* the default for DATA_LENGTH, once a layer has needed it */
    bool has_data_length, synthesizes_speech;
    uint64_t digest;
    bool as_results1, differs_from_results1; /* See reading_counts_as_results1. */

    /* A file is read, not mapped: a mapped one that shrank would kill the caller. */
    int fd;
    uint64_t size;
    const uint8_t *window; /* all of a model in memory, or `buffer` */
    uint64_t window_start, window_end;
    uint8_t buffer[WINDOW_BYTES];
    struct page *pages;
    struct remote_file *remote; /* that the open file stands for; or NULL */

    const char *path; /* of its first file; NULL in memory */
    const char *part; /* the file being read, where the model has several; or NULL */

    struct arena scratch;
    size_t asked_bytes, effort;
    char *json_text;
    struct arena documents, strict_document; /* These hold parsed JSON. */
    struct accel_error *error;
    jmp_buf escape;
};

/* The message is prefixed with the model's name. */
PRINTF(4)
noreturn void reading_fail(struct reading *reading, int status, enum reason_code code,
                           const char *format, ...);
/* With the place of the damage. */
PRINTF(3)
noreturn void reading_fail_damaged(struct reading *reading, uint64_t offset, const char *format,
                                   ...);
noreturn void reading_fail_memory(struct reading *reading);
noreturn void reading_fail_word(struct reading *reading, const char *what, const char *text,
                                const char *const *words);
noreturn void reading_fail_limit(struct reading *reading, const char *what, long limit);

/* A small file can use one part of itself any number of times. Whatever then costs time but no
 * memory is counted here, in bytes looked at or their worth. */
static inline void reading_spend(struct reading *reading, size_t effort)
{
    if ((reading->effort += effort) > MAX_EFFORT)
        reading_fail_limit(reading, "MiB, with each use of a shared part counted",
                           MAX_EFFORT >> 20);
}

/* Race results in the results-1 format are named by a model's layers as we counted them then. A
 * rule that has been corrected since calls this where the correction matters, and counts the old
 * way if it returns true. The model is then read a second time, only to find those results. */
static inline bool reading_counts_as_results1(struct reading *reading)
{
    reading->differs_from_results1 = true;
    return reading->as_results1;
}

/* Calls `step`. False if that found a fault in the input, which is then only in `problem`. */
bool reading_try(struct reading *reading, void (*step)(struct reading *reading, void *context),
                 void *context, struct accel_error *problem);

void reading_move_window(struct reading *reading, uint64_t offset, size_t count);

/* Up to WINDOW_BYTES that lie within the model; valid until the next call. */
static inline const uint8_t *reading_bytes(struct reading *reading, uint64_t offset, size_t count)
{
    if (offset < reading->window_start || offset + count > reading->window_end)
        reading_move_window(reading, offset, count);
    return reading->window + (offset - reading->window_start);
}

/* The quantizations of a model repeat its vocabulary: megabytes that must be read only to find
 * their end. For a file on a server, this gives the length of a list that begins and ends like one
 * that was noted, and otherwise 0. */
uint64_t reading_known_span(struct reading *reading, uint64_t offset, uint64_t items);
void reading_note_span(struct reading *reading, uint64_t offset, uint64_t bytes, uint64_t items);

/* These fail, saying that the file is truncated, if the bytes are not all within it. */
void reading_require(struct reading *reading, uint64_t offset, uint64_t bytes);
/* Unsigned and little-endian, of up to 8 bytes. */
uint64_t reading_number(struct reading *reading, uint64_t offset, size_t bytes);
/* The same for a model of one file that is read here and there, as a flatbuffer is. */
uint64_t reading_scattered_number(struct reading *reading, uint64_t offset, size_t bytes);
/* A copy with a NUL after it, not cleaned, that lasts as long as the reading. */
char *reading_text(struct reading *reading, uint64_t offset, uint64_t bytes);
/* JSON as people save it. It lasts as long as the reading. */
const struct json *reading_json(struct reading *reading, uint64_t offset, uint64_t bytes);
/* The same in two steps, for a caller that looks at the text or has its own. The first text lasts
 * until the next is read, and the second has a NUL after it. */
char *reading_json_text(struct reading *reading, uint64_t offset, uint64_t bytes);
const struct json *reading_parse_json(struct reading *reading, const char *text, size_t bytes);
/* Parses what a program wrote, for a caller that walks it once and needs no index. Returns NULL if
 * it is not strict JSON. The result lasts until the next call. */
const struct json *reading_strict_json(struct reading *reading, const char *text, size_t bytes);

/* Zeroed memory that lasts as long as the reading. */
void *reading_alloc(struct reading *reading, size_t count, size_t item_size);
/* Appends a zeroed item to such an array, and returns it. */
#define READING_APPEND(reading, items, count)                                                      \
    reading_append(reading, (void *)&(items), &(count), sizeof *(items))
void *reading_append(struct reading *reading, void *items_address, size_t *count, size_t item_size);

/* A cleaned copy that lasts as long as the workload. */
const char *reading_keep(struct reading *reading, const char *text);

/* Returns a length that the model's data decides: the one in the options, or else `guess`. */
static inline double reading_data_length(struct reading *reading, double guess)
{
    reading->has_data_length = true;
    return reading->workload->data_length > 0 ? reading->workload->data_length : guess;
}
