#include "runners/npy.h"

#include "base/text.h"
#include "os/library.h"

#include <stdlib.h>
#include <string.h>

#define NPY_MAGIC "\x93NUMPY"
#define ZIP_ENTRY "PK\3\4"
#define TRUNCATED "it is truncated or damaged"

enum { LONGEST_HEADER = 1024, ENTRY_BYTES = 30, LONGEST_TRAILER = 24, DEFLATED = 8 };

struct byte_span {
    const uint8_t *at;
    size_t left;
};

static const uint8_t *take(struct byte_span *span, size_t bytes)
{
    if (bytes > span->left)
        return NULL;
    span->left -= bytes;
    span->at += bytes;
    return span->at - bytes;
}

static size_t number_at(const uint8_t *at, int bytes)
{
    return (size_t)element_read((struct element_type){'u', bytes}, at, 0);
}

static bool begins(struct byte_span span, const char *magic)
{
    return span.left >= strlen(magic) && memcmp(span.at, magic, strlen(magic)) == 0;
}

/* The header is a Python dict, such as {'descr': '<f4', 'fortran_order': False, 'shape': (3,)}. */
static const char *value_of(const char *header, const char *key)
{
    const char *at = strstr(header, key);
    return at ? at + strlen(key) + strspn(at + strlen(key), "'\": ") : "";
}

static const char *parse_header(const char *header, struct npy_array *array)
{
    const char *type = value_of(header, "descr"), *shape = value_of(header, "shape");
    if (!type[0] || !type[1] || *shape++ != '(')
        return TRUNCATED;
    const long bytes = strtol(type + 2, NULL, 10);
    if (!strchr("fiub", type[1]) || (bytes != 1 && bytes != 2 && bytes != 4 && bytes != 8) ||
        (type[1] == 'f' && bytes == 1))
        return "it has an array that is not of plain numbers";
    array->type = (struct element_type){.kind = type[1], .bytes = (int)bytes};
    array->is_big_endian = type[0] == '>';
    array->is_column_major = starts_with(value_of(header, "fortran_order"), "True");
    double count = 1;
    for (char *end; *(shape += strspn(shape, ", L")) != ')'; shape = end) {
        const int64_t size = strtoll(shape, &end, 10);
        if (end == shape || size < 0 || size > MAX_NPY_BYTES || array->rank == MAX_RANK)
            return TRUNCATED;
        count *= (double)(array->dims[array->rank++] = size);
    }
    array->count = (size_t)MIN(count, MAX_NPY_BYTES + 1);
    return NULL;
}

static const char *parse_array(struct byte_span *span, struct npy_array *array)
{
    char header[LONGEST_HEADER];
    if (!begins(*span, NPY_MAGIC))
        return "it is no .npy or .npz file of NumPy's";
    const uint8_t *start = take(span, strlen(NPY_MAGIC) + 2);
    const int width = start && start[strlen(NPY_MAGIC)] > 1 ? 4 : 2;
    const uint8_t *length = start ? take(span, (size_t)width) : NULL;
    const uint8_t *text = length ? take(span, number_at(length, width)) : NULL;
    if (!text)
        return TRUNCATED;
    const int used = (int)MIN(number_at(length, width), sizeof header - 1);
    const char *problem = parse_header(SET_TEXT(header, "%.*s", used, (const char *)text), array);
    if (problem)
        return problem;
    array->data = take(span, array->count * (size_t)array->type.bytes);
    return array->data ? NULL : TRUNCATED;
}

/* This is zlib's z_stream. The library is loaded here alone, so that the worker does not need it.
 */
struct zlib_stream {
    const uint8_t *next_in;
    unsigned avail_in;
    unsigned long total_in;
    uint8_t *next_out;
    unsigned avail_out;
    unsigned long total_out;
    void *private_pointers[5];
    int data_type;
    unsigned long adler, reserved;
};

/* Inflates into `out`, or only counts if that is NULL. Returns whether the stream was whole. */
static bool inflate_into(void *zlib, struct byte_span in, uint8_t *out, struct zlib_stream *stream)
{
    enum { RAW_DEFLATE = -15, GOES_ON = 0, STREAM_END = 1 };
    int (*start)(struct zlib_stream *, int, const char *, int) =
        os_library_symbol(zlib, "inflateInit2_");
    int (*inflate)(struct zlib_stream *, int) = os_library_symbol(zlib, "inflate");
    int (*end)(struct zlib_stream *) = os_library_symbol(zlib, "inflateEnd");
    const unsigned size = (unsigned)stream->total_out;
    uint8_t discarded[1 << 14];
    *stream = (struct zlib_stream){.next_in = in.at, .avail_in = (unsigned)in.left};
    if (!start || !inflate || !end || start(stream, RAW_DEFLATE, "1", sizeof *stream))
        return false;
    int status;
    do {
        stream->next_out = out ? out + stream->total_out : discarded;
        stream->avail_out = out ? size - (unsigned)stream->total_out : sizeof discarded;
        status = inflate(stream, 0);
    } while (status == GOES_ON && stream->total_out <= MAX_NPY_BYTES);
    end(stream);
    return status == STREAM_END;
}

/* An entry's header need not have its size, so a first pass finds that. */
static const char *parse_deflated(struct byte_span *span, struct arena *arena,
                                  struct npy_array *array)
{
    void *zlib = os_library_load(ZLIB_LIBRARY, BIND_NOW);
    struct zlib_stream stream = {0};
    if (!zlib)
        return "it is compressed, and zlib is not installed; save it with numpy.savez";
    const bool is_whole = inflate_into(zlib, *span, NULL, &stream);
    if (stream.total_out + arena->total_bytes > MAX_NPY_BYTES)
        return "it holds more than the limit of 1 GiB";
    uint8_t *out = is_whole ? arena_alloc(arena, stream.total_out + 1) : NULL;
    if (!out || !inflate_into(zlib, *span, out, &stream))
        return arena->exhausted ? "there is no memory for it" : TRUNCATED;
    take(span, stream.total_in);
    return parse_array(&(struct byte_span){out, stream.total_out}, array);
}

/* Entries are read in the order of the file, since each array knows its own length. */
static const char *parse_entry(struct byte_span *span, struct arena *arena, struct npy_array *array)
{
    const uint8_t *entry = take(span, ENTRY_BYTES);
    const uint8_t *name = entry ? take(span, number_at(entry + 26, 2)) : NULL;
    if (!name || !take(span, number_at(entry + 28, 2)))
        return TRUNCATED;
    SET_TEXT(array->name, "%.*s", (int)number_at(entry + 26, 2), (const char *)name);
    if (ends_with(array->name, ".npy"))
        array->name[strlen(array->name) - strlen(".npy")] = '\0';
    const char *problem = number_at(entry + 8, 2) == DEFLATED ? parse_deflated(span, arena, array)
                                                              : parse_array(span, array);
    /* An archive that was written to a stream has the entry's sizes after it. */
    if (!problem && begins(*span, "PK\7\10"))
        for (int i = 0; i < LONGEST_TRAILER && !begins(*span, ZIP_ENTRY); i++)
            take(span, 1);
    return problem;
}

const char *npy_parse(const uint8_t *bytes, size_t size, struct npy_file *file)
{
    struct byte_span span = {.at = bytes, .left = size};
    const char *problem = NULL;
    if (!(file->arrays = arena_alloc(&file->arena, MAX_ARRAYS * sizeof *file->arrays)))
        return "there is no memory for it";
    if (!begins(span, ZIP_ENTRY)) {
        file->count = 1;
        SET_TEXT(file->arrays->name, "arr_0");
        return parse_array(&span, file->arrays);
    }
    while (!problem && begins(span, ZIP_ENTRY))
        problem = file->count == MAX_ARRAYS
                      ? "it has more than the limit of 1024 arrays"
                      : parse_entry(&span, &file->arena, &file->arrays[file->count++]);
    return problem;
}

double npy_value(const struct npy_array *array, size_t index)
{
    const size_t bytes = (size_t)array->type.bytes;
    size_t place = array->is_column_major ? 0 : index;
    for (int axis = array->rank - 1; array->is_column_major && axis >= 0; axis--) {
        place = place * (size_t)array->dims[axis] + index % (size_t)array->dims[axis];
        index /= (size_t)array->dims[axis];
    }
    uint8_t element[sizeof(double)];
    for (size_t i = 0; i < bytes; i++)
        element[i] = array->data[place * bytes + (array->is_big_endian ? bytes - 1 - i : i)];
    return element_read(array->type, element, 0);
}
