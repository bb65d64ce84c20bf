#include "core/text.h"
#include "model/formats.h"

#include <string.h>

enum { LENGTH_BYTES = 8 };

bool safetensors_recognises(const uint8_t *head, size_t length)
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
    reading_fail(reading, ACCEL_ERROR_INPUT, "damaged_file", "damaged in its header, at %.150s: %s",
                 name, problem);
}

/* Returns where its data ends. */
static uint64_t read_tensor(struct reading *reading, json_t *facts, struct stored_tensor *tensor)
{
    const char *type;
    json_t *shape;
    json_int_t begin, end;
    if (json_unpack(facts, "{sssos[II]}", "dtype", &type, "shape", &shape, "data_offsets", &begin,
                    &end) ||
        !json_is_array(shape) || begin < 0 || end < begin)
        fail_at_tensor(reading, tensor->name, "expected dtype, shape and data_offsets");
    if (json_array_size(shape) > MAX_RANK)
        reading_fail_limit(reading, "axes in a tensor", MAX_RANK);
    tensor->type = type_word(type);
    tensor->bytes = (double)(end - begin);
    for (tensor->elements = 1; (size_t)tensor->rank < json_array_size(shape); tensor->rank++) {
        const json_t *size = json_array_get(shape, tensor->rank);
        if (!json_is_integer(size) || json_integer_value(size) < 0 ||
            json_integer_value(size) > MAX_DIM)
            fail_at_tensor(reading, tensor->name, "its shape is no list of sizes");
        tensor->elements *= (double)(tensor->dims[tensor->rank] = json_integer_value(size));
    }
    if (tensor->elements > tensor->bytes * 2 || tensor->elements * 16 < tensor->bytes)
        fail_at_tensor(reading, tensor->name, "its shape and its data differ in size");
    return (uint64_t)end;
}

/* Without parsing, which takes a kilobyte for each. */
static size_t count_tensors(const char *header)
{
    size_t count = 0;
    for (const char *at = header; (at = strstr(at, "\"data_offsets\"")); at++)
        count++;
    return count;
}

void safetensors_list_tensors(struct reading *reading, struct stored_tensors *tensors)
{
    const uint64_t header_bytes = reading_number(reading, 0, LENGTH_BYTES);
    const char *text = reading_json_text(reading, LENGTH_BYTES, header_bytes), *name;
    weights_require_room(reading, tensors, count_tensors(text));
    json_t *header = reading_parse_json(reading, text, header_bytes), *facts;
    uint64_t data_bytes = 0;
    json_object_foreach(header, name, facts) {
        if (strcmp(name, "__metadata__") == 0)
            continue;
        struct stored_tensor *tensor = weights_add(reading, tensors);
        tensor->name = memcpy(reading_alloc(reading, strlen(name) + 1, 1), name, strlen(name) + 1);
        const uint64_t end = read_tensor(reading, facts, tensor);
        data_bytes = MAX(data_bytes, end);
    }
    reading_drop_json(reading); /* a model may have hundreds of shards */
    reading_require(reading, LENGTH_BYTES + header_bytes, data_bytes);
}
