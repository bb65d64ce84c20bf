#include "model/gguf/parse.h"

#include "core/quantization.h"
#include "model/files.h"

#include <inttypes.h>
#include <math.h>

enum { TYPE_FLOAT = 6, TYPE_STRING = 8, TYPE_ARRAY = 9, TYPE_DOUBLE = 12 };
enum {
    MAX_NAME_BYTES = 1024,
    MAX_KEPT_ITEMS = 1024,
    MAX_KEYS = 65536,
    MAX_STRINGS = 1 << 24,
    MAX_NESTING = 4,
    MAX_AXES = 4
};

static const int type_bytes[] = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};

struct value {
    const char *text;
    double *numbers;
    size_t count;
    bool is_array;
};

struct cursor {
    struct reading *reading;
    uint64_t at, strings;
};

static uint64_t take(struct cursor *cursor, size_t bytes)
{
    cursor->at += bytes;
    return reading_number(cursor->reading, cursor->at - bytes, bytes);
}

static void skip(struct cursor *cursor, uint64_t count, uint64_t each)
{
    reading_require(cursor->reading, cursor->at,
                    count > UINT64_MAX / each ? UINT64_MAX : count * each);
    cursor->at += count * each;
}

/* NULL for a long one, such as a chat template. */
static const char *take_text(struct cursor *cursor)
{
    const uint64_t bytes = take(cursor, 8);
    skip(cursor, bytes, 1);
    return bytes <= MAX_NAME_BYTES ? reading_text(cursor->reading, cursor->at - bytes, bytes)
                                   : NULL;
}

static const char *take_name(struct cursor *cursor)
{
    const uint64_t start = cursor->at;
    const char *name = take_text(cursor);
    if (!name || !name[0])
        reading_fail_damaged(cursor->reading, start, "a name is empty, or longer than %d bytes",
                             MAX_NAME_BYTES);
    return name;
}

static uint64_t take_type(struct cursor *cursor)
{
    const uint64_t type = take(cursor, 4);
    if (type >= LENGTH(type_bytes))
        reading_fail_damaged(cursor->reading, cursor->at - 4, "no value has the type %" PRIu64,
                             type);
    return type;
}

/* Only whole numbers matter to us, and none is negative. */
static double take_number(struct cursor *cursor, uint64_t type)
{
    const uint64_t bits = take(cursor, type_bytes[type]);
    return type == TYPE_FLOAT || type == TYPE_DOUBLE || bits > INT32_MAX ? NAN : (double)bits;
}

static void skip_items(struct cursor *cursor, uint64_t type, uint64_t count, int depth)
{
    if (type_bytes[type]) {
        skip(cursor, count, type_bytes[type]);
        return;
    }
    if (count > MAX_STRINGS || (cursor->strings += count) > MAX_STRINGS)
        reading_fail_limit(cursor->reading, "strings", MAX_STRINGS);
    if (depth > MAX_NESTING)
        reading_fail_limit(cursor->reading, "arrays inside each other", MAX_NESTING);
    const uint64_t start = cursor->at;
    if ((cursor->at += reading_known_span(cursor->reading, start, count)) > start)
        return;
    for (uint64_t i = 0; i < count; i++) {
        const uint64_t inner = type == TYPE_STRING ? 0 : take_type(cursor);
        skip_items(cursor, inner, take(cursor, 8), depth + 1);
    }
    reading_note_span(cursor->reading, start, cursor->at - start, count);
}

static struct value *take_value(struct cursor *cursor)
{
    struct value *value = reading_alloc(cursor->reading, 1, sizeof *value);
    uint64_t type = take_type(cursor), count = 1;
    if (type == TYPE_STRING) {
        value->text = take_text(cursor);
        return value;
    }
    if ((value->is_array = type == TYPE_ARRAY)) {
        type = take_type(cursor);
        count = take(cursor, 8);
    }
    if (!type_bytes[type] || count > MAX_KEPT_ITEMS) {
        skip_items(cursor, type, count, 0);
        return value;
    }
    value->numbers = reading_alloc(cursor->reading, count, sizeof(double));
    for (; value->count < count; value->count++)
        value->numbers[value->count] = take_number(cursor, type);
    return value;
}

/* Returns where its data ends. */
static double take_tensor(struct cursor *cursor, struct stored_tensor *tensor)
{
    struct reading *reading = cursor->reading;
    const uint64_t start = cursor->at;
    tensor->name = take_name(cursor);
    const uint64_t rank = take(cursor, 4);
    if (rank > MAX_AXES)
        reading_fail_damaged(reading, start, "%.100s has %" PRIu64 " axes", tensor->name, rank);
    tensor->shape.rank = (int)rank;
    tensor->elements = 1;
    for (int axis = tensor->shape.rank; axis--;) {
        const uint64_t size = take(cursor, 8);
        if (size > MAX_DIM)
            reading_fail_damaged(reading, start, "an axis of %.100s is too long", tensor->name);
        tensor->elements *= tensor->shape.dims[axis] = (double)size;
    }
    const uint64_t number = take(cursor, 4);
    const struct weight_type *type = weight_type_numbered(number);
    if (!type)
        reading_fail(reading, ACCEL_ERROR_INPUT, REASON_UNSUPPORTED_FORMAT,
                     "%.100s, at byte %" PRIu64 ", has the type %" PRIu64
                     ": the file is damaged, or newer than accel-probe",
                     tensor->name, start, number);
    tensor->type = type->name;
    tensor->bytes = ceil(tensor->elements / type->block_elements) * type->block_bytes;
    return (double)take(cursor, 8) + tensor->bytes;
}

static void check_version(struct cursor *cursor)
{
    if (take(cursor, 4) != 0x46554747)
        reading_fail_damaged(cursor->reading, 0, "it does not begin with GGUF");
    const uint64_t version = take(cursor, 4);
    if (version != 2 && version != 3)
        reading_fail(cursor->reading, ACCEL_ERROR_INPUT, REASON_UNSUPPORTED_FORMAT,
                     "%s; convert the model again",
                     version & 0xFFFF ? "a GGUF file of another version than 2 or 3"
                                      : "a big-endian GGUF file");
}

static void parse_part(struct reading *reading, struct gguf *gguf)
{
    struct cursor cursor = {.reading = reading};
    check_version(&cursor);
    const uint64_t tensors = take(&cursor, 8), keys = take(&cursor, 8);
    if (keys > reading->size || tensors > reading->size)
        reading_fail_damaged(reading, 8, "it counts %" PRIu64 " tensors and %" PRIu64 " keys",
                             tensors, keys);
    if (keys > MAX_KEYS)
        reading_fail_limit(reading, "keys", MAX_KEYS);
    weights_require_room(reading, &gguf->tensors, tensors);
    for (uint64_t i = 0; i < keys; i++) {
        const char *key = take_name(&cursor);
        struct value *value = take_value(&cursor);
        if (!names_get(&gguf->values, key))
            names_put(reading, &gguf->values, key, value);
    }
    double end = 0;
    for (uint64_t i = 0; i < tensors; i++)
        end = fmax(end, take_tensor(&cursor, weights_add(reading, &gguf->tensors)));
    const uint64_t alignment = (uint64_t)fmax(gguf_number(gguf, "general.alignment", 0, 32), 1);
    if (tensors)
        reading_require(reading, (cursor.at + alignment - 1) / alignment * alignment,
                        (uint64_t)fmin(end, 0x1p63));
}

void gguf_parse(struct reading *reading, struct gguf *gguf)
{
    const int shards = files_count_shards(reading);
    *gguf = (struct gguf){.tensors.in_model_order = true};
    if (!shards)
        parse_part(reading, gguf);
    for (int nth = 1; nth <= shards; nth++) {
        files_switch(reading, files_name_shard(reading, nth));
        parse_part(reading, gguf);
    }
    reading->part = NULL;
    const double parts = gguf_number(gguf, "split.count", 0, 0);
    if (parts > MAX(shards, 1))
        reading_fail(reading, ACCEL_ERROR_INPUT, REASON_MISSING_FILE,
                     "one of %.0f parts; the others are found by a name that ends like "
                     "-00001-of-%05.0f.gguf",
                     parts, parts);
}

const char *gguf_text(const struct gguf *gguf, const char *key)
{
    const struct value *value = names_get(&gguf->values, key);
    return value && value->text ? value->text : "";
}

double gguf_number(const struct gguf *gguf, const char *key, size_t nth, double otherwise)
{
    const struct value *value = names_get(&gguf->values, key);
    nth = value && value->is_array ? nth : 0;
    return value && nth < value->count && !isnan(value->numbers[nth]) ? value->numbers[nth]
                                                                      : otherwise;
}
