/* What the calls by which PyTorch rebuilds its tensors say of them. */
#include "model/pytorch/collect.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_WRAPPERS = 8, INLINE_HEADER_BYTES = 512, TENSOR_EFFORT = 192, NONE = 99 };

#define MAX_STORAGE_ELEMENTS ((int64_t)1 << 56)

/* Newer types have no storage class, and their names are matched by how they begin. */
static const struct storage_type {
    const char *storage, *dtype, *name;
    int bits;
} types[] = {
    {"FloatStorage", "float32", "fp32", 32},
    {"HalfStorage", "float16", "fp16", 16},
    {"BFloat16Storage", "bfloat16", "bf16", 16},
    {"DoubleStorage", "float64", "fp64", 64},
    {"LongStorage", "int64", "int64", 64},
    {"IntStorage", "int32", "int32", 32},
    {"ShortStorage", "int16", "int16", 16},
    {"CharStorage", "int8", "int8", 8},
    {"ByteStorage", "uint8", "uint8", 8},
    {"UntypedStorage", "uint8", "uint8", 8},
    {"BoolStorage", "bool", "bool", 8},
    {"QInt8Storage", "qint8", "int8", 8},
    {"QUInt8Storage", "quint8", "uint8", 8},
    {"QInt32Storage", "qint32", "int32", 32},
    {"QUInt4x2Storage", "quint4x2", "uint4", 4},
    {"QUInt2x4Storage", "quint2x4", "uint2", 2},
    {"ComplexFloatStorage", "complex64", "complex64", 64},
    {"ComplexDoubleStorage", "complex128", "complex128", 128},
    {NULL, "complex32", "complex32", 32},
    {NULL, "float8", "fp8", 8},
    {NULL, "float4", "uint8", 8}, /* its shape counts pairs */
    {NULL, "uint16", "uint16", 16},
    {NULL, "uint32", "uint32", 32},
    {NULL, "uint64", "uint64", 64},
};

/* Where each has its arguments. A storage is followed by an offset, and a shape by strides. */
static const struct constructor {
    const char *name;
    size_t storage, shape, dtype;
} constructors[] = {
    {"_rebuild_tensor_v2", 0, 2, NONE},
    {"_rebuild_tensor_v3", 0, 2, 6},
    {"_rebuild_tensor", 0, 2, NONE},
    {"_rebuild_qtensor", 0, 2, NONE},
    {"_rebuild_meta_tensor_no_storage", NONE, 1, 0},
    {"_rebuild_wrapper_subclass", NONE, 2, 1},
};

/* These take a tensor first. */
static const char wrappers[] = "_rebuild_parameter,_rebuild_parameter_with_state,Parameter,"
                               "_rebuild_device_tensor_from_cpu_tensor";

static const struct storage_type *type_named(struct reading *reading, const struct pickled *name,
                                             uint64_t offset)
{
    if (!pickled_is(name, PICKLED_GLOBAL))
        reading_fail_damaged(reading, offset, "a tensor has no type");
    FOR_EACH(type, types, LENGTH(types))
        if (starts_with(name->text, type->dtype) ||
            (type->storage && strcmp(name->text, type->storage) == 0))
            return type;
    reading_fail_damaged(reading, name->offset, "'%.60s' is no known type of tensor", name->text);
}

static int64_t size_from(struct reading *reading, const struct pickled *value, int64_t limit,
                         uint64_t offset)
{
    if (!pickled_is(value, PICKLED_INTEGER) || value->number < 0 || value->number > limit)
        reading_fail_damaged(reading, offset, "a tensor has an impossible size");
    return value->number;
}

/* A storage's reference is ("storage", class, key, device, elements). */
const char *rebuild_storage(struct reading *reading, const struct pickled *persistent,
                            uint64_t *bytes)
{
    if (!pickled_is(persistent, PICKLED_PERSISTENT))
        return NULL;
    const struct pickled *id = persistent->arguments;
    if (!pickled_item(id, 4) || strcmp(pickled_item(id, 0)->text, "storage") != 0)
        return NULL;
    const int bits = type_named(reading, pickled_item(id, 1), id->offset)->bits;
    *bytes = (uint64_t)size_from(reading, pickled_item(id, 4), MAX_STORAGE_ELEMENTS, id->offset) *
             MAX(bits / 8, 1);
    return pickled_item(id, 2)->text;
}

/* pickle.dump stores a storage as bytes that are a whole file, near whose start is its class. */
static const struct storage_type *inline_type(struct reading *reading,
                                              const struct pickled *storage)
{
    const struct pickled *data = pickled_item(storage->arguments, 0);
    if (pickled_is(data, PICKLED_OBJECT)) /* protocol 2 encodes a text */
        data = pickled_item(data->arguments, 0);
    if (!data)
        return NULL;
    const size_t length = MIN(reading->size - data->offset, INLINE_HEADER_BYTES);
    const uint8_t *head = reading_bytes(reading, data->offset, length);
    FOR_EACH(type, types, LENGTH(types)) {
        char line[32];
        SET_TEXT(line, " %s", type->storage ? type->storage : type->dtype);
        line[0] = '\n';
        reading_spend(reading, length);
        if (memmem(head, length, line, strlen(line)))
            return type;
    }
    return NULL;
}

static const struct storage_type *type_of(struct reading *reading,
                                          const struct constructor *constructor,
                                          const struct pickled *arguments, uint64_t offset)
{
    const struct pickled *storage = pickled_item(arguments, constructor->storage);
    if (!storage || constructor->dtype != NONE)
        return type_named(reading, pickled_item(arguments, constructor->dtype), offset);
    const struct storage_type *type =
        strcmp(storage->text, "_load_from_bytes") == 0 ? inline_type(reading, storage) : NULL;
    return type ? type : type_named(reading, pickled_item(storage->arguments, 1), offset);
}

static void describe(struct reading *reading, const struct constructor *constructor,
                     const struct pickled *arguments, uint64_t offset, struct stored_tensor *tensor,
                     struct label *identity)
{
    const struct storage_type *type = type_of(reading, constructor, arguments, offset);
    const struct pickled *shape = pickled_item(arguments, constructor->shape);
    if (pickled_is(shape, PICKLED_OBJECT)) /* torch.Size */
        shape = pickled_item(shape->arguments, 0);
    if (!pickled_is(shape, PICKLED_LIST))
        reading_fail_damaged(reading, offset, "a tensor has no shape");
    if (shape->count > MAX_RANK)
        reading_fail_limit(reading, "axes in a tensor", MAX_RANK);

    *tensor =
        (struct stored_tensor){.type = type->name, .shape.rank = (int)shape->count, .elements = 1};
    for (int axis = 0; axis < tensor->shape.rank; axis++) {
        tensor->shape.dims[axis] = (double)size_from(reading, shape->items[axis], MAX_DIM, offset);
        tensor->elements *= tensor->shape.dims[axis];
    }
    tensor->bytes = tensor->elements * type->bits / 8;

    uint64_t stored_bytes;
    const char *key =
        rebuild_storage(reading, pickled_item(arguments, constructor->storage), &stored_bytes);
    if (!key) {
        SET_TEXT(identity->text, "at %" PRIu64, offset);
        return;
    }
    const int64_t first =
        size_from(reading, pickled_item(arguments, constructor->storage + 1), INT64_MAX, offset);
    const struct pickled *strides = pickled_item(arguments, constructor->shape + 1);
    double last = (double)first;
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        last += (tensor->shape.dims[axis] - 1) *
                (double)size_from(reading, pickled_item(strides, axis), INT64_MAX, offset);
    if (tensor->elements && last * type->bits / 8 >= (double)stored_bytes)
        reading_fail_damaged(reading, offset, "a tensor is larger than its data");
    SET_TEXT(identity->text, "%.0f from %" PRId64 " of %s", tensor->elements, first, key);
}

bool rebuild_tensor(struct reading *reading, const struct pickled *value,
                    struct stored_tensor *tensor, struct label *identity)
{
    for (int depth = 0; depth < MAX_WRAPPERS && pickled_is(value, PICKLED_OBJECT); depth++) {
        const char *name = value->text;
        const struct pickled *arguments = value->arguments;
        reading_spend(reading, TENSOR_EFFORT);
        /* A subclass, or a tensor with attributes: (constructor, class, arguments, state). */
        if (starts_with(name, "_rebuild_from_type") && pickled_item(arguments, 2)) {
            name = pickled_item(arguments, 0)->text;
            arguments = pickled_item(arguments, 2);
        }
        FOR_EACH(constructor, constructors, LENGTH(constructors)) {
            if (strcmp(name, constructor->name) == 0) {
                describe(reading, constructor, arguments, value->offset, tensor, identity);
                return true;
            }
        }
        if (list_has(wrappers, name)) {
            value = pickled_item(arguments, 0);
            continue;
        }
        if (starts_with(name, "_rebuild_"))
            notes_add(&reading->workload->warnings, REASON_UNREAD_TENSOR,
                      "tensors that are made by %.60s are left out", name);
        break;
    }
    return false;
}
