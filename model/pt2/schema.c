#include "model/pt2/schema.h"

#include <string.h>

enum dtype pt2_dtype(const struct json *meta)
{
    /* These are in the order of the schema's ScalarType. */
    static const enum dtype types[] = {
        DTYPE_NONE,      DTYPE_UINT8,      DTYPE_INT8, DTYPE_INT16, DTYPE_INT32,
        DTYPE_INT64,     DTYPE_FP16,       DTYPE_FP32, DTYPE_FP64,  DTYPE_COMPLEX32,
        DTYPE_COMPLEX64, DTYPE_COMPLEX128, DTYPE_BOOL, DTYPE_BF16,  [28] = DTYPE_UINT16,
        DTYPE_FP8,       DTYPE_FP8,        DTYPE_FP8,  DTYPE_FP8,   DTYPE_FP8,
        DTYPE_UINT32,    DTYPE_UINT64};
    const uint64_t number = (uint64_t)json_integer_or(pt2_get(meta, "dtype"), 0);
    return number < LENGTH(types) ? types[number] : DTYPE_NONE;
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
