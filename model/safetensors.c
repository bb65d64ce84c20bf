#include "base/text.h"
#include "model/formats.h"
#include "model/names.h"

#include <string.h>

enum { LENGTH_BYTES = 8 };

bool safetensors_recognizes(const uint8_t *head, size_t length)
{
    return length > LENGTH_BYTES && memcmp(head + 4, "\0\0\0\0{", 5) == 0;
}

static const char *type_word(const char *type)
{
    static const char *const words[][2] = {
        {"F32", "fp32"},  {"F16", "fp16"},  {"BF16", "bf16"}, {"F64", "fp64"}, {"F8", "fp8"},
        {"F6", "fp6"},    {"F4", "fp4"},    {"I8", "int8"},   {"U8", "uint8"}, {"I16", "int16"},
        {"I32", "int32"}, {"I64", "int64"}, {"BOOL", "bool"},
    };
    FOR_EACH(pair, words, LENGTH(words))
        if (starts_with(type, (*pair)[0]))
            return (*pair)[1];
    return "other";
}

static noreturn void fail_at_tensor(struct reading *reading, const char *name, const char *problem)
{
    reading_fail(reading, ACCEL_ERROR_INPUT, REASON_DAMAGED_FILE,
                 "damaged in its header, at %.150s: %s", name, problem);
}

/* UNKNOWN unless it is a whole number from 0 to `most`. */
static int64_t whole(const struct json *value, double most)
{
    const double number = json_number(value);
    return json_is(value, JSON_TYPE_INTEGER) && number >= 0 && number <= most ? value->integer
                                                                              : UNKNOWN;
}

/* Returns where its data ends. */
static uint64_t read_tensor(struct reading *reading, const struct json *facts,
                            struct stored_tensor *tensor)
{
    const char *type = json_text(json_get(facts, "dtype"));
    const struct json *shape = json_get(facts, "shape"),
                      *offset = json_first_item(json_get(facts, "data_offsets"));
    const int64_t begin = whole(offset, 0x1p62), end = whole(offset ? offset->next : NULL, 0x1p62);
    if (!type || !json_is(shape, JSON_TYPE_ARRAY) || begin < 0 || end < begin)
        fail_at_tensor(reading, tensor->name, "expected dtype, shape and data_offsets");
    if (json_length(shape) > MAX_RANK)
        reading_fail_limit(reading, "axes in a tensor", MAX_RANK);
    tensor->type = type_word(type);
    tensor->bytes = (double)(end - begin);
    tensor->elements = 1;
    JSON_FOR_ITEMS(axis, shape) {
        const int64_t size = whole(axis, MAX_DIM);
        if (size == UNKNOWN)
            fail_at_tensor(reading, tensor->name, "its shape is no list of sizes");
        tensor->elements *= tensor->shape.dims[tensor->shape.rank++] = (double)size;
    }
    if (tensor->elements > tensor->bytes * 2 || tensor->elements * 16 < tensor->bytes)
        fail_at_tensor(reading, tensor->name, "its shape and its data differ in size");
    return (uint64_t)end;
}

void safetensors_list_tensors(struct reading *reading, struct stored_tensors *tensors)
{
    const uint64_t header_bytes = reading_number(reading, 0, LENGTH_BYTES);
    const char *text = reading_json_text(reading, LENGTH_BYTES, header_bytes);
    const struct json *header = reading_strict_json(reading, text, header_bytes);
    if (!header)
        header = reading_parse_json(reading, text, header_bytes);
    struct names seen = {0};
    uint64_t data_bytes = 0;
    JSON_FOR_MEMBERS(facts, header) {
        if (strcmp(facts->key, "__metadata__") == 0)
            continue;
        if (names_get(&seen, facts->key))
            fail_at_tensor(reading, facts->key, "it is listed twice");
        names_put(reading, &seen, facts->key, (void *)facts);
        struct stored_tensor *tensor = weights_add(reading, tensors);
        const size_t size = strlen(facts->key) + 1;
        tensor->name = memcpy(reading_alloc(reading, size, 1), facts->key, size);
        const uint64_t end = read_tensor(reading, facts, tensor);
        data_bytes = MAX(data_bytes, end);
    }
    reading_require(reading, LENGTH_BYTES + header_bytes, data_bytes);
}
