#include "model/pt2/schema.h"

#include "core/words.h"

#include <string.h>

/* By the numbers of the schema's ScalarType. */
const struct scalar_type scalar_types[SCALAR_TYPE_COUNT] = {
    {"unknown", 4, UNKNOWN}, {"uint8", 1, UNKNOWN},  {"int8", 1, UNKNOWN},
    {"int16", 2, UNKNOWN},   {"int32", 4, UNKNOWN},  {"int64", 8, UNKNOWN},
    {"fp16", 2, FP16},       {"fp32", 4, FP32},      {"fp64", 8, FP32},
    {"complex32", 4, FP16},  {"complex64", 8, FP32}, {"complex128", 16, FP32},
    {"bool", 1, UNKNOWN},    {"bf16", 2, BF16},      [28] = {"uint16", 2, UNKNOWN},
    {"fp8", 1, FP32},        {"fp8", 1, FP32},       {"fp8", 1, FP32},
    {"fp8", 1, FP32},        {"fp8", 1, FP32},       {"uint32", 4, UNKNOWN},
    {"uint64", 8, UNKNOWN},
};

int scalar_type_of(const struct json *meta)
{
    int64_t number = json_integer_or(pt2_get(meta, "dtype"), 0);
    return number > 0 && number < SCALAR_TYPE_COUNT && scalar_types[number].name ? (int)number : 0;
}

/* torch 2.1 writes every case of a union, the unused ones as null; 2.2 writes $type and $value. */
const struct json *pt2_get(const struct json *json, const char *name)
{
    const char *tag = json_text(json_get(json, "$type"));
    const struct json *value = json_get(json, tag && strcmp(tag, name) == 0 ? "$value" : name);
    return json_is(value, JSON_TYPE_NULL) ? NULL : value;
}

const char *pt2_text(const struct json *json, const char *name)
{
    const char *text = json_text(pt2_get(json, name));
    return text ? text : "";
}

const char *pt2_tensor_name(const struct json *argument)
{
    const struct json *optional = pt2_get(argument, "as_optional_tensor");
    const struct json *tensor = pt2_get(optional ? optional : argument, "as_tensor");
    tensor = tensor ? tensor : argument;
    return json_text(json_is(tensor, JSON_TYPE_STRING) ? tensor : pt2_get(tensor, "name"));
}

const struct json *pt2_tensor_list(const struct json *argument)
{
    const struct json *list = pt2_get(argument, "as_tensors");
    return list ? list : pt2_get(argument, "as_optional_tensors");
}

int64_t pt2_example_size(const struct json *expression)
{
    const struct json *hint = pt2_get(expression, "hint");
    return json_integer_or(json_is(hint, JSON_TYPE_INTEGER) ? hint : pt2_get(hint, "as_int"), 0);
}

bool pt2_name_among(const char *name, const char *names)
{
    const size_t length = strlen(name);
    for (const char *at = names; length && (at = strstr(at, name)); at++)
        if ((at == names || at[-1] == ' ') && (!at[length] || at[length] == ' '))
            return true;
    return false;
}
