#include "model/reading.h"

#include "base/text.h"
#include "model/remote.h"
#include "os/file.h"
#include "os/json_file.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { GLANCE_BYTES = 1024, PAGES = 16, PAGE_BYTES = 2048 };

struct page {
    uint64_t start, end;
    uint8_t bytes[PAGE_BYTES + sizeof(uint64_t)]; /* a number may begin at its last byte */
};

void reading_fail(struct reading *reading, int status, enum reason_code code, const char *format,
                  ...)
{
    char problem[400];
    SET_TEXT_FROM_ARGUMENTS(problem, format);
    /* The end of a long path, so that there is room for the cause. */
    const char *name = reading->workload->name;
    size_t length = strlen(name), shown = MIN(length, 200);
    error_set(reading->error, status, code, "%s%s%s%.100s: %s", shown < length ? "..." : "",
              name + length - shown, reading->part ? ", " : "", reading->part ? reading->part : "",
              problem);
    longjmp(reading->escape, 1);
}

void reading_fail_damaged(struct reading *reading, uint64_t offset, const char *format, ...)
{
    char problem[300];
    SET_TEXT_FROM_ARGUMENTS(problem, format);
    reading_fail(reading, ACCEL_ERROR_INPUT, REASON_DAMAGED_FILE, "damaged at byte %" PRIu64 ": %s",
                 offset, problem);
}

void reading_fail_memory(struct reading *reading)
{
    error_no_memory(reading->error);
    longjmp(reading->escape, 1);
}

void reading_fail_word(struct reading *reading, const char *what, const char *text,
                       const char *const *words)
{
    struct accel_error unknown;
    fail_word(&unknown, ACCEL_ERROR_USAGE, what, text, words);
    reading_fail(reading, unknown.status, reason_code_find(unknown.code), "%s", unknown.message);
}

void reading_fail_limit(struct reading *reading, const char *what, long limit)
{
    reading_fail(reading, ACCEL_ERROR_INPUT, REASON_TOO_LARGE, "more than the limit of %ld %s",
                 limit, what);
}

static bool finishes(struct reading *reading, void (*step)(struct reading *, void *), void *context)
{
    if (setjmp(reading->escape))
        return false;
    step(reading, context);
    return true;
}

bool reading_try(struct reading *reading, void (*step)(struct reading *reading, void *context),
                 void *context, struct accel_error *problem)
{
    struct accel_error *error = reading->error;
    jmp_buf escape;
    memcpy(escape, reading->escape, sizeof escape);
    reading->error = problem;
    const bool finished = finishes(reading, step, context);
    reading->error = error;
    memcpy(reading->escape, escape, sizeof escape);
    if (!finished && problem->status != ACCEL_ERROR_INPUT) {
        error_set(error, problem->status, reason_code_find(problem->code), "%s", problem->message);
        longjmp(reading->escape, 1);
    }
    return finished;
}

/* Returns how many it read: all that are wanted, except that of a file on a server it fetches only
 * those that are needed. */
static size_t read_bytes(struct reading *reading, uint64_t offset, size_t needed, size_t wanted,
                         void *into)
{
    if (reading->remote && needed) {
        size_t held;
        const uint8_t *bytes = remote_attached(reading->options)
                                   ->read(reading->remote, offset, needed, &held, reading->error);
        if (!bytes)
            longjmp(reading->escape, 1);
        memcpy(into, bytes, MIN(held, wanted));
        return MIN(held, wanted);
    }
    if (reading->remote)
        return 0;
    const ptrdiff_t got = os_read_at(reading->fd, offset, into, wanted);
    if (got < 0)
        reading_fail(reading, ACCEL_ERROR_INPUT, REASON_UNREADABLE_FILE, "cannot be read: %s",
                     strerror(errno));
    if ((size_t)got < wanted)
        reading_fail(reading, ACCEL_ERROR_INPUT, REASON_TRUNCATED_FILE,
                     "truncated while it was being read");
    return wanted;
}

void reading_move_window(struct reading *reading, uint64_t offset, size_t count)
{
    /* After a jump over weights, a short header and another jump are likely. */
    const bool jumps =
        offset < reading->window_start || offset > reading->window_end + WINDOW_BYTES;
    size_t wanted = MIN(reading->size - offset, jumps ? MAX(count, GLANCE_BYTES) : WINDOW_BYTES);
    wanted = read_bytes(reading, offset, MIN(count, wanted), wanted, reading->buffer);
    reading->window_start = offset;
    reading->window_end = offset + wanted;
}

void reading_require(struct reading *reading, uint64_t offset, uint64_t bytes)
{
    if (offset > reading->size || bytes > reading->size - offset)
        reading_fail(reading, ACCEL_ERROR_INPUT, REASON_TRUNCATED_FILE,
                     "truncated or damaged: it has %" PRIu64 " bytes, and %" PRIu64
                     " are needed at byte %" PRIu64,
                     reading->size, bytes, offset);
}

static uint64_t little_endian(const uint8_t *at, size_t bytes)
{
    uint64_t number = 0;
    while (bytes--)
        number = number << 8 | at[bytes];
    return number;
}

uint64_t reading_number(struct reading *reading, uint64_t offset, size_t bytes)
{
    reading_require(reading, offset, bytes);
    return little_endian(reading_bytes(reading, offset, bytes), bytes);
}

uint64_t reading_scattered_number(struct reading *reading, uint64_t offset, size_t bytes)
{
    if (reading->fd < 0)
        return reading_number(reading, offset, bytes);
    reading_require(reading, offset, bytes);
    if (!reading->pages)
        reading->pages = reading_alloc(reading, PAGES, sizeof *reading->pages);
    struct page *page = &reading->pages[offset / PAGE_BYTES % PAGES];
    if (offset < page->start || offset + bytes > page->end) {
        page->start = offset / PAGE_BYTES * PAGE_BYTES;
        const size_t wanted = MIN(sizeof page->bytes, reading->size - page->start);
        page->end = page->start + read_bytes(reading, page->start, wanted, wanted, page->bytes);
    }
    return little_endian(page->bytes + (offset - page->start), bytes);
}

static char *copy_out(struct reading *reading, uint64_t offset, uint64_t bytes, char *text)
{
    /* A long text on a server takes one request. */
    const bool is_whole = reading->remote && read_bytes(reading, offset, bytes, bytes, text);
    for (size_t done = 0, piece; !is_whole && done < bytes; done += piece) {
        piece = MIN(bytes - done, WINDOW_BYTES);
        memcpy(text + done, reading_bytes(reading, offset + done, piece), piece);
    }
    return text;
}

char *reading_text(struct reading *reading, uint64_t offset, uint64_t bytes)
{
    reading_require(reading, offset, bytes);
    return copy_out(reading, offset, bytes, reading_alloc(reading, bytes + 1, 1));
}

/* Roughly: a list or an object that is empty counts twice. */
static size_t count_values(const char *text, size_t bytes)
{
    size_t values = 0;
    bool quoted = false;
    for (size_t i = 0; i < bytes; i++) {
        quoted ^= text[i] == '"';
        if (quoted)
            i += text[i] == '\\';
        else
            values += text[i] == ',' || text[i] == '{' || text[i] == '[';
    }
    return values;
}

char *reading_json_text(struct reading *reading, uint64_t offset, uint64_t bytes)
{
    reading_require(reading, offset, bytes);
    if (bytes > MAX_JSON_BYTES)
        reading_fail_limit(reading, "MiB of JSON", MAX_JSON_BYTES >> 20);
    free(reading->json_text);
    if (!(reading->json_text = calloc(bytes + 1, 1)))
        reading_fail_memory(reading);
    copy_out(reading, offset, bytes, reading->json_text);
    if (bytes > MAX_JSON_VALUES && count_values(reading->json_text, bytes) > MAX_JSON_VALUES)
        reading_fail_limit(reading, "JSON values", MAX_JSON_VALUES);
    return reading->json_text;
}

const struct json *reading_json(struct reading *reading, uint64_t offset, uint64_t bytes)
{
    return reading_parse_json(reading, reading_json_text(reading, offset, bytes), bytes);
}

const struct json *reading_parse_json(struct reading *reading, const char *text, size_t bytes)
{
    const struct json *json;
    struct accel_error problem;
    const int status = json_file_parse(text, bytes, &reading->documents, &json, &problem);
    if (status == ACCEL_ERROR_SYSTEM)
        reading_fail_memory(reading);
    if (status)
        reading_fail(reading, problem.status, reason_code_find(problem.code), "%s",
                     problem.message);
    return json;
}

const struct json *reading_strict_json(struct reading *reading, const char *text, size_t bytes)
{
    arena_free(&reading->strict_document);
    const struct json *json = json_parse(text, bytes, &reading->strict_document, NULL);
    if (!json)
        arena_free(&reading->strict_document);
    return json;
}

void *reading_alloc(struct reading *reading, size_t count, size_t item_size)
{
    size_t used = reading->scratch.total_bytes + reading->workload->arena.total_bytes;
    size_t bytes;
    if (__builtin_mul_overflow(count, item_size, &bytes) || bytes > MAX_READING_BYTES ||
        used + bytes > MAX_READING_BYTES)
        reading_fail_limit(reading, "MiB to hold its graph", MAX_READING_BYTES >> 20);
    reading->asked_bytes += bytes;
    void *memory = arena_alloc(&reading->scratch, bytes);
    if (!memory)
        reading_fail_memory(reading);
    return memory;
}

void *reading_append(struct reading *reading, void *items_address, size_t *count, size_t item_size)
{
    char *items;
    memcpy(&items, items_address, sizeof items);
    if ((*count & (*count - 1)) == 0) {
        char *grown = reading_alloc(reading, MAX(*count * 2, 1), item_size);
        if (*count)
            memcpy(grown, items, *count * item_size);
        items = grown;
        memcpy(items_address, &items, sizeof items);
    }
    return items + (*count)++ * item_size;
}

const char *reading_keep(struct reading *reading, const char *text)
{
    char *copy = arena_copy(&reading->workload->arena, text, strlen(text) + 1);
    if (!copy)
        reading_fail_memory(reading);
    return text_clean(copy);
}
