#include "model/tflite/tensor.h"

#include "model/tflite/schema.h"

#include <inttypes.h>
#include <string.h>

/* In the order of TensorType. No device is measured in int16, so it is costed as fp32. */
const struct type tflite_types[TYPE_COUNT] = {
    {"fp32", 32, FLOAT, FP32},       {"fp16", 16, FLOAT, FP16},
    {"int32", 32, INDEX, UNKNOWN},   {"uint8", 8, QUANTIZED, INT8},
    {"int64", 64, INDEX, UNKNOWN},   {"string", 64, OTHER, UNKNOWN},
    {"bool", 8, INDEX, UNKNOWN},     {"int16", 16, QUANTIZED, FP32},
    {"complex64", 64, FLOAT, FP32},  {"int8", 8, QUANTIZED, INT8},
    {"fp64", 64, FLOAT, FP32},       {"complex128", 128, FLOAT, FP32},
    {"uint64", 64, INDEX, UNKNOWN},  {"resource", 32, OTHER, UNKNOWN},
    {"variant", 32, OTHER, UNKNOWN}, {"uint32", 32, INDEX, UNKNOWN},
    {"uint16", 16, QUANTIZED, FP32}, {"int4", 4, QUANTIZED, INT8},
    {"bf16", 16, FLOAT, BF16},       {"int2", 2, QUANTIZED, INT8},
    {"uint4", 4, QUANTIZED, INT8},   {"fp8", 8, FLOAT, FP32},
    {"fp8", 8, FLOAT, FP32},
};

static void read_shape(struct tensor *tensor)
{
    const struct flat_table *table = &tensor->table;
    struct flat_vector sizes = flat_vector(table, TENSOR_SHAPE, 4);
    struct flat_vector signature = flat_vector(table, TENSOR_SIGNATURE, 4);
    if (sizes.count > MAX_RANK)
        reading_fail_limit(table->reading, "axes in a tensor", MAX_RANK);
    for (size_t axis = 0; axis < sizes.count; axis++) {
        int64_t size = flat_number_at(sizes, axis);
        if (size < -1)
            reading_fail_damaged(table->reading, sizes.at, "an axis of size %" PRId64, size);
        if (size == -1 || (signature.count == sizes.count && flat_number_at(signature, axis) < 0))
            tensor->dynamic_axes |= BIT(axis);
        push(&tensor->shape, size == -1 ? 1 : (double)size);
    }
    tensor->ranked = sizes.count || flat_number(table, TENSOR_HAS_RANK, 1, 0);
}

/* Offsets have 31 bits, so a larger model keeps its data after the flatbuffer. An offset of 1 is
 * the writer's placeholder. */
static struct flat_vector data_of(struct flat_table buffer)
{
    uint64_t offset = flat_number(&buffer, BUFFER_OFFSET, 8, 0);
    uint64_t size = flat_number(&buffer, BUFFER_SIZE, 8, 0);
    if (offset <= 1)
        return flat_vector(&buffer, BUFFER_DATA, 1);
    reading_require(buffer.reading, offset, size);
    return (struct flat_vector){buffer.reading, offset, size, 1};
}

static void read_values(struct tensor *tensor, struct flat_vector data)
{
    const bool is_fp32 = tensor->type == &tflite_types[0];
    if (elements(tensor) > (is_fp32 ? MAX_STORED_FLOATS : MAX_VALUES) ||
        (!is_fp32 && tensor->type->family != INDEX))
        return;
    size_t count = (size_t)elements(tensor);
    data.item_bytes = tensor->type->bits / 8;
    tensor->values = reading_alloc(data.reading, count, sizeof *tensor->values);
    for (size_t i = 0; i < count; i++) {
        int64_t number = flat_number_at(data, i);
        float real;
        memcpy(&real, &(uint32_t){(uint32_t)number}, sizeof real);
        tensor->values[i] = is_fp32 ? real : (double)number;
    }
}

static void read_data(struct tensor *tensor, struct flat_vector data)
{
    const struct flat_table *table = &tensor->table;
    if (table->fields[TENSOR_SPARSITY] || tensor->type->family == OTHER)
        return;
    if ((double)data.count < bytes_as(tensor, tensor->type))
        reading_fail_damaged(table->reading, table->at,
                             "the tensor '%.80s' needs %.0f bytes, and its buffer has %zu",
                             flat_text(table, TENSOR_NAME), bytes_as(tensor, tensor->type),
                             data.count);
    read_values(tensor, data);
}

struct tensor *tflite_read_tensor(struct flat_table table, struct flat_vector buffers,
                                  bool *counted)
{
    struct tensor *tensor = reading_alloc(table.reading, 1, sizeof *tensor);
    int64_t type = flat_number(&table, TENSOR_TYPE, 1, 0);
    int64_t buffer = flat_number(&table, TENSOR_BUFFER, 4, 0);
    if (type < 0 || type >= TYPE_COUNT)
        reading_fail_damaged(table.reading, table.at,
                             "a tensor of type %" PRId64 ", which is invalid or too new", type);
    *tensor = (struct tensor){.table = table, .type = &tflite_types[type], .layer = UNKNOWN};
    tensor->stored_type = tensor->type;
    read_shape(tensor);

    struct flat_vector data = {0};
    if (buffer)
        data = data_of(flat_table_at(buffers, flat_index(buffers, buffer, &table, "buffer")));
    if (data.count) {
        read_data(tensor, data);
        tensor->counted = &counted[buffer];
    } else if (flat_number(&table, TENSOR_EXTERNAL_BUFFER, 4, 0)) {
        tensor->counted = reading_alloc(table.reading, 1, sizeof *tensor->counted);
    }
    bool variable = flat_number(&table, TENSOR_IS_VARIABLE, 1, 0);
    tensor->constant = !variable && (tensor->counted || !elements(tensor));
    tensor->ready = variable || tensor->constant;
    return tensor;
}
