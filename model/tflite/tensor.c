/* Reads a tensor's record. */
#include "model/tflite/call.h"
#include "model/tflite/schema.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_STORED_FLOATS = 4 };

/* These are in the order of TensorType. */
static const enum dtype types[] = {
    DTYPE_FP32,   DTYPE_FP16,     DTYPE_INT32,     DTYPE_UINT8,  DTYPE_INT64,  DTYPE_STRING,
    DTYPE_BOOL,   DTYPE_INT16,    DTYPE_COMPLEX64, DTYPE_INT8,   DTYPE_FP64,   DTYPE_COMPLEX128,
    DTYPE_UINT64, DTYPE_RESOURCE, DTYPE_VARIANT,   DTYPE_UINT32, DTYPE_UINT16, DTYPE_INT4,
    DTYPE_BF16,   DTYPE_INT2,     DTYPE_UINT4,     DTYPE_FP8,    DTYPE_FP8,
};

const char *tflite_name(const struct tensor *tensor)
{
    return tensor->tflite.record ? flat_text(tensor->tflite.record, TENSOR_NAME) : "";
}

double tflite_value(const struct tensor *tensor, double index)
{
    return tensor->values && index >= 0 && index < tensor_elements(tensor)
               ? tensor->values[(int)index]
               : NAN;
}

void tflite_make_varying(struct tensor *tensor)
{
    tensor->constant = false;
    tensor->values = NULL;
    tensor->tflite.counted = NULL;
}

static void read_shape(struct tensor *tensor)
{
    const struct flat_table *table = tensor->tflite.record;
    struct flat_vector sizes = flat_vector(table, TENSOR_SHAPE, 4);
    struct flat_vector signature = flat_vector(table, TENSOR_SIGNATURE, 4);
    if (sizes.count > MAX_RANK)
        reading_fail_limit(table->reading, "axes in a tensor", MAX_RANK);
    for (size_t axis = 0; axis < sizes.count; axis++) {
        int64_t size = flat_number_at(sizes, axis);
        if (size < -1)
            reading_fail_damaged(table->reading, sizes.at, "an axis of size %" PRId64, size);
        if (size == -1 || (signature.count == sizes.count && flat_number_at(signature, axis) < 0))
            tensor->tflite.dynamic_axes |= BIT(axis);
        shape_push(&tensor->shape, size == -1 ? 1 : (double)size);
    }
    tensor->tflite.ranked = sizes.count || flat_number(table, TENSOR_HAS_RANK, 1, 0);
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
    return (struct flat_vector){
        .reading = buffer.reading, .at = offset, .count = size, .item_bytes = 1};
}

static void read_values(struct tensor *tensor, struct flat_vector data)
{
    const bool is_fp32 = tensor->type == DTYPE_FP32;
    if (tensor_elements(tensor) > (is_fp32 ? MAX_STORED_FLOATS : MAX_FOLDED) ||
        (!is_fp32 && dtype_info(tensor->type)->use != DTYPE_INDEX))
        return;
    size_t count = (size_t)tensor_elements(tensor);
    data.item_bytes = dtype_info(tensor->type)->bits / 8;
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
    const struct flat_table *table = tensor->tflite.record;
    if (table->fields[TENSOR_SPARSITY] || dtype_info(tensor->type)->use == DTYPE_OPAQUE)
        return;
    if ((double)data.count < ceil(tensor_bytes(tensor)))
        reading_fail_damaged(table->reading, table->at,
                             "the tensor '%.80s' needs %.0f bytes, and its buffer has %zu",
                             flat_text(table, TENSOR_NAME), ceil(tensor_bytes(tensor)), data.count);
    read_values(tensor, data);
}

struct tensor *tflite_read_tensor(struct flat_table table, struct flat_vector buffers,
                                  bool *counted)
{
    struct tensor *tensor = tensor_new(table.reading);
    struct flat_table *record = reading_alloc(table.reading, 1, sizeof *record);
    int64_t type = flat_number(&table, TENSOR_TYPE, 1, 0);
    int64_t buffer = flat_number(&table, TENSOR_BUFFER, 4, 0);
    if ((uint64_t)type >= LENGTH(types))
        reading_fail_damaged(table.reading, table.at,
                             "a tensor of type %" PRId64 ", which is invalid or too new", type);
    *record = table;
    tensor->tflite.record = record;
    tensor->stored_type = tensor->type = types[type];
    read_shape(tensor);

    struct flat_vector data = {0};
    if (buffer)
        data = data_of(flat_table_at(buffers, flat_index(buffers, buffer, &table, "buffer")));
    if (data.count) {
        read_data(tensor, data);
        tensor->tflite.counted = &counted[buffer];
    } else if (flat_number(&table, TENSOR_EXTERNAL_BUFFER, 4, 0)) {
        tensor->tflite.counted = reading_alloc(table.reading, 1, sizeof *tensor->tflite.counted);
    }
    bool variable = flat_number(&table, TENSOR_IS_VARIABLE, 1, 0);
    tensor->constant = !variable && (tensor->tflite.counted || !tensor_elements(tensor));
    tensor->tflite.ready = variable || tensor->constant;
    return tensor;
}
