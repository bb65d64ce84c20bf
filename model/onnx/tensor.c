#include "model/onnx/tensor.h"

#include <string.h>

/* In the order of TensorProto.DataType. */
static const struct type_facts types[] = {
    {"unknown", 32, false, false},   {"fp32", 32, true, true},     {"uint8", 8, false, false},
    {"int8", 8, false, true},        {"uint16", 16, false, false}, {"int16", 16, false, true},
    {"int32", 32, false, true},      {"int64", 64, false, true},   {"string", 64, false, false},
    {"bool", 8, false, false},       {"fp16", 16, true, true},     {"fp64", 64, true, true},
    {"uint32", 32, false, false},    {"uint64", 64, false, false}, {"complex64", 64, true, true},
    {"complex128", 128, true, true}, {"bf16", 16, true, true},     {"fp8", 8, true, true},
    {"fp8", 8, true, true},          {"fp8", 8, true, true},       {"fp8", 8, true, true},
    {"uint4", 4, false, false},      {"int4", 4, false, true},     {"fp4", 4, true, true},
    {"fp8", 8, true, false},         {"uint2", 2, false, false},   {"int2", 2, false, true},
    {"fp6", 6, true, true},          {"fp6", 6, true, true},
};

const struct type_facts *type_facts(int type)
{
    return &types[type >= 0 && (size_t)type < LENGTH(types) ? type : TYPE_NONE];
}

struct tensor *tensor_new(struct reading *reading)
{
    struct tensor *tensor = reading_alloc(reading, 1, sizeof *tensor);
    tensor->layer = UNKNOWN;
    return tensor;
}

double tensor_span(const struct tensor *tensor, int first, int end)
{
    double product = 1;
    for (int axis = MAX(first, 0); axis < MIN(end, tensor->rank); axis++)
        product *= (double)tensor->dims[axis];
    return product;
}

double tensor_elements(const struct tensor *tensor)
{
    return tensor->absent ? 0 : tensor_span(tensor, 0, tensor->rank);
}

double tensor_bytes(const struct tensor *tensor)
{
    return tensor_elements(tensor) * type_facts(tensor->type)->bits / 8;
}

bool tensor_same_shape(const struct tensor *a, const struct tensor *b)
{
    return a->rank == b->rank && memcmp(a->dims, b->dims, a->rank * sizeof *a->dims) == 0;
}

void tensor_copy_shape(struct tensor *to, const struct tensor *from)
{
    to->rank = from->rank;
    memmove(to->dims, from->dims, sizeof to->dims);
}

bool tensor_set_dim(struct tensor *tensor, int axis, double size)
{
    if (axis < 0 || axis >= tensor->rank || !(size >= 0 && size <= (double)MAX_DIM))
        return false;
    tensor->dims[axis] = (int64_t)size;
    return true;
}

bool tensor_push_dim(struct tensor *tensor, double size)
{
    if (tensor->rank == MAX_RANK)
        return false;
    tensor->dims[tensor->rank++] = 1;
    return tensor_set_dim(tensor, tensor->rank - 1, size);
}

bool tensor_set_shape(struct tensor *tensor, int rank, const double *sizes)
{
    bool fits = true;
    tensor->rank = 0;
    for (int axis = 0; axis < rank && fits; axis++)
        fits = tensor_push_dim(tensor, sizes[axis]);
    return fits;
}

size_t tensor_make_values(struct reading *reading, struct tensor *tensor)
{
    double count = tensor_elements(tensor);
    if (count > MAX_VALUES)
        return 0;
    tensor->values = reading_alloc(reading, (size_t)count, sizeof *tensor->values);
    return (size_t)count;
}
