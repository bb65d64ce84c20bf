/* Writes a request's "graph" as an ONNX file, in the form that ONNX Runtime's converters give it.
 */
#include "runners/runner.h"

#include "base/half.h"
#include "os/file.h"
#include "runners/onnxruntime_abi.h"
#include "runners/protobuf.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* These are the numbers of onnx.proto. */
// clang-format off
enum {
    MODEL_IR_VERSION = 1, MODEL_GRAPH = 7, MODEL_OPSET = 8, OPSET_VERSION = 2,
    GRAPH_NODE = 1, GRAPH_NAME = 2, GRAPH_INITIALIZER = 5, GRAPH_INPUT = 11, GRAPH_OUTPUT = 12,
    NODE_INPUT = 1, NODE_OUTPUT = 2, NODE_OP = 4, NODE_ATTRIBUTE = 5,
    ATTRIBUTE_NAME = 1, ATTRIBUTE_INT = 3, ATTRIBUTE_INTS = 8, ATTRIBUTE_TYPE = 20,
    TYPE_IS_INT = 2, TYPE_IS_INTS = 7,
    TENSOR_DIMS = 1, TENSOR_TYPE = 2, TENSOR_NAME = 8, TENSOR_DATA = 9,
    VALUE_NAME = 1, VALUE_TYPE = 2, TYPE_TENSOR = 1, TYPE_ELEMENT = 1, TYPE_SHAPE = 2,
    SHAPE_DIM = 1, DIM_VALUE = 1,
};
// clang-format on
#define X(name, onnx_name, number, kind, bytes) ONNX_##onnx_name = (number),
enum { ORT_TYPES(X) IR_VERSION = 8, OPSET = 17 };
#undef X

enum { MAX_STEPS = 8 };

/* A tensor's name is its number. */
typedef struct label tensor_name;

struct onnx_writer {
    struct message graph;
    int tensor_count;
    uint32_t random;
    bool is_half, is_static, is_dynamic;
    /* All quantized tensors share these. */
    tensor_name scale, middle, zero;
};

static tensor_name new_name(struct onnx_writer *writer)
{
    tensor_name name;
    SET_TEXT(name.text, "%d", writer->tensor_count++);
    return name;
}

static void put_attribute(struct message *node, const char *name, const int64_t *values, int count)
{
    struct message attribute = {0};
    message_put_string(&attribute, ATTRIBUTE_NAME, name);
    message_put_number(&attribute, ATTRIBUTE_TYPE, count > 1 ? TYPE_IS_INTS : TYPE_IS_INT);
    FOR_EACH(value, values, count)
        message_put_number(&attribute, count > 1 ? ATTRIBUTE_INTS : ATTRIBUTE_INT, *value);
    message_put(node, NODE_ATTRIBUTE, attribute);
}

#define ATTRIBUTE(node, name, ...)                                                                 \
    put_attribute(node, name, (int64_t[]){__VA_ARGS__}, LENGTH(((int64_t[]){__VA_ARGS__})))

/* `node` has the attributes, and any outputs before the one that is returned. */
static tensor_name add_node(struct onnx_writer *writer, struct message node, const char *op,
                            const char *const *inputs)
{
    const tensor_name output = new_name(writer);
    message_put_string(&node, NODE_OP, op);
    for (; *inputs; inputs++)
        message_put_string(&node, NODE_INPUT, *inputs);
    message_put_string(&node, NODE_OUTPUT, output.text);
    message_put(&writer->graph, GRAPH_NODE, node);
    return output;
}

#define NODE_WITH(writer, node, op, ...)                                                           \
    add_node(writer, node, op, (const char *[]){__VA_ARGS__, NULL})
#define NODE(writer, op, ...) NODE_WITH(writer, (struct message){0}, op, __VA_ARGS__)

static tensor_name add_tensor(struct onnx_writer *writer, struct message tensor, int type)
{
    const tensor_name name = new_name(writer);
    message_put_number(&tensor, TENSOR_TYPE, type);
    message_put_string(&tensor, TENSOR_NAME, name.text);
    message_put(&writer->graph, GRAPH_INITIALIZER, tensor);
    return name;
}

static tensor_name add_scalar(struct onnx_writer *writer, int type, const void *value, size_t bytes)
{
    struct message tensor = {0};
    message_put_bytes(&tensor, TENSOR_DATA, value, bytes);
    return add_tensor(writer, tensor, type);
}

/* Their size keeps the results about as large as the inputs, so that none becomes subnormal. */
static tensor_name add_weights(struct onnx_writer *writer, const int64_t *dims, int rank,
                               int64_t depth)
{
    const bool is_quantized = writer->is_static || writer->is_dynamic;
    const size_t bytes = is_quantized ? 1 : writer->is_half ? 2 : 4;
    const float unit = sqrtf(6.0F / (float)depth) / 64;
    struct message tensor = {0};
    size_t count = 1;
    FOR_EACH(size, dims, rank) {
        message_put_number(&tensor, TENSOR_DIMS, *size);
        count *= (size_t)*size;
    }
    uint8_t *data = message_put_bytes(&tensor, TENSOR_DATA, NULL, count * bytes);
    for (size_t i = 0; data && i < count; i++) {
        writer->random = writer->random * 1664525 + 1013904223;
        const int8_t steps = (int8_t)((int)(writer->random >> 25) - 64);
        const float value = ((float)steps + 0.5F) * unit;
        const uint16_t half = float_to_fp16(value);
        if (is_quantized)
            data[i] = (uint8_t)steps;
        else if (writer->is_half)
            memcpy(data + i * sizeof half, &half, sizeof half);
        else
            memcpy(data + i * sizeof value, &value, sizeof value);
    }
    return add_tensor(writer, tensor,
                      is_quantized      ? ONNX_INT8
                      : writer->is_half ? ONNX_FLOAT16
                                        : ONNX_FLOAT);
}

static tensor_name cast_to(struct onnx_writer *writer, tensor_name x, int type)
{
    struct message node = {0};
    ATTRIBUTE(&node, "to", type);
    return NODE_WITH(writer, node, "Cast", x.text);
}

static tensor_name round_to_int8(struct onnx_writer *writer, tensor_name x)
{
    const char *scale = writer->scale.text, *middle = writer->middle.text;
    x = NODE(writer, "QuantizeLinear", x.text, scale, middle);
    return NODE(writer, "DequantizeLinear", x.text, scale, middle);
}

static tensor_name apply_weights(struct onnx_writer *writer, struct message node, const char *op,
                                 tensor_name x, tensor_name weights)
{
    if (writer->is_static)
        weights =
            NODE(writer, "DequantizeLinear", weights.text, writer->scale.text, writer->zero.text);
    if (!writer->is_dynamic)
        return NODE_WITH(writer, node, op, x.text, weights.text);
    const tensor_name quantized = new_name(writer), own_scale = new_name(writer);
    struct message quantize = {0};
    char integer_op[32];
    message_put_string(&quantize, NODE_OUTPUT, quantized.text);
    message_put_string(&quantize, NODE_OUTPUT, own_scale.text);
    const tensor_name zero = NODE_WITH(writer, quantize, "DynamicQuantizeLinear", x.text),
                      scale = NODE(writer, "Mul", own_scale.text, writer->scale.text);
    x = NODE_WITH(writer, node, SET_TEXT(integer_op, "%sInteger", op), quantized.text, weights.text,
                  zero.text, writer->zero.text);
    x = cast_to(writer, x, ONNX_FLOAT);
    return NODE(writer, "Mul", x.text, scale.text);
}

static tensor_name add_bias(struct onnx_writer *writer, tensor_name x, int64_t width)
{
    const int type = writer->is_static ? ONNX_UINT8 : writer->is_half ? ONNX_FLOAT16 : ONNX_FLOAT;
    const size_t bytes = writer->is_static ? 1 : writer->is_half ? 2 : 4;
    struct message tensor = {0};
    message_put_number(&tensor, TENSOR_DIMS, width);
    uint8_t *data = message_put_bytes(&tensor, TENSOR_DATA, NULL, (size_t)width * bytes);
    if (data) /* An optimizer would remove a bias of zeros. This is a small number in each type. */
        memset(data, 0x30, (size_t)width * bytes);
    tensor_name bias = add_tensor(writer, tensor, type);
    if (writer->is_static) {
        x = round_to_int8(writer, x);
        bias = NODE(writer, "DequantizeLinear", bias.text, writer->scale.text, writer->middle.text);
    }
    return NODE(writer, "Add", x.text, bias.text);
}

static int64_t number_of(const struct json *step, const char *key)
{
    return json_integer_or(json_get(step, key), 0);
}

static int64_t size_of(const struct json *owner, size_t axis)
{
    return json_integer_or(json_item(json_get(owner, "shape"), axis), 1);
}

/* `before` has the shape of its input. `result` is where its name will go, after the others'. */
static tensor_name add_step(struct onnx_writer *writer, const struct json *step,
                            const struct json *before, const tensor_name *result)
{
    const char *op = runner_text(step, "op");
    const int64_t size = number_of(step, "size"), stride = number_of(step, "stride"),
                  groups = MAX(number_of(step, "groups"), 1), pad = size / 2;
    const tensor_name x = result[-1];
    struct message node = {0};
    if (number_of(step, "other")) {
        tensor_name other = result[-number_of(step, "other")];
        if (json_is(json_get(step, "transposes_other"), JSON_TYPE_TRUE)) {
            ATTRIBUTE(&node, "perm", 0, 2, 1);
            other = NODE_WITH(writer, node, "Transpose", other.text);
            other = writer->is_static ? round_to_int8(writer, other) : other;
        }
        return NODE(writer, op, x.text, other.text);
    }
    if (strcmp(op, "MatMul") == 0) {
        const int64_t dims[] = {size_of(before, 2), size_of(step, 2)};
        return add_bias(writer,
                        apply_weights(writer, node, op, x, add_weights(writer, dims, 2, dims[0])),
                        dims[1]);
    }
    if (strcmp(op, "Conv") == 0 || ends_with(op, "Pool")) {
        ATTRIBUTE(&node, "kernel_shape", size, size);
        ATTRIBUTE(&node, "strides", stride, stride);
        ATTRIBUTE(&node, "pads", pad, pad, pad, pad);
    }
    if (strcmp(op, "Conv") != 0)
        return NODE_WITH(writer, node, op, x.text);
    const int64_t dims[] = {size_of(step, 1), size_of(before, 1) / groups, size, size};
    ATTRIBUTE(&node, "group", groups);
    return apply_weights(writer, node, op, x, add_weights(writer, dims, 4, dims[1] * size * size));
}

static void add_port(struct onnx_writer *writer, int field, const char *name,
                     const struct json *owner)
{
    struct message value = {0}, type = {0}, tensor = {0}, shape = {0};
    JSON_FOR_ITEMS(size, json_get(owner, "shape")) {
        struct message dim = {0};
        message_put_number(&dim, DIM_VALUE, json_integer_or(size, 1));
        message_put(&shape, SHAPE_DIM, dim);
    }
    message_put_number(&tensor, TYPE_ELEMENT, ONNX_FLOAT);
    message_put(&tensor, TYPE_SHAPE, shape);
    message_put(&type, TYPE_TENSOR, tensor);
    message_put_string(&value, VALUE_NAME, name);
    message_put(&value, VALUE_TYPE, type);
    message_put(&writer->graph, field, value);
}

static void add_stack(struct onnx_writer *writer, const struct json *graph,
                      const struct json *input)
{
    const struct json *steps = json_get(graph, "steps"), *before = input;
    const size_t count = MIN(json_length(steps), MAX_STEPS);
    tensor_name results[MAX_STEPS + 1], x = {""};
    SET_TEXT(x.text, "%s", runner_text(input, "name"));
    add_port(writer, GRAPH_INPUT, x.text, input);
    x = writer->is_half     ? cast_to(writer, x, ONNX_FLOAT16)
        : writer->is_static ? round_to_int8(writer, x)
                            : x;
    for (int64_t repeat = 0; repeat < number_of(graph, "repeats"); repeat++) {
        results[0] = x;
        for (size_t i = 0; i < count; i++) {
            const struct json *step = json_item(steps, i);
            x = add_step(writer, step, before, &results[i + 1]);
            /* The static quantizer leaves a ReLU to the range of the result. */
            if (writer->is_static)
                x = round_to_int8(writer, x);
            else if (json_is(json_get(step, "relu"), JSON_TYPE_TRUE))
                x = NODE(writer, "Relu", x.text);
            results[i + 1] = x;
            before = step;
        }
    }
    x = writer->is_half ? cast_to(writer, x, ONNX_FLOAT) : x;
    add_port(writer, GRAPH_OUTPUT, x.text, before);
}

void onnx_stack_write(struct runner_job *job, const char *path)
{
    const struct json *graph = json_get(job->request, "graph");
    const char *conversion = runner_text(graph, "conversion");
    struct onnx_writer writer = {.is_half = strcmp(conversion, "fp16") == 0,
                                 .is_static = strcmp(conversion, "int8_static") == 0,
                                 .is_dynamic = strcmp(conversion, "int8_dynamic") == 0};
    struct message model = {0}, opset = {0};
    writer.scale = add_scalar(&writer, ONNX_FLOAT, &(float){1.0F / 256}, sizeof(float));
    writer.middle = add_scalar(&writer, ONNX_UINT8, &(uint8_t){128}, 1);
    writer.zero = add_scalar(&writer, ONNX_INT8, &(int8_t){0}, 1);
    message_put_string(&writer.graph, GRAPH_NAME, "stack");
    add_stack(&writer, graph, json_first_item(json_get(job->request, "inputs")));
    message_put_number(&opset, OPSET_VERSION, OPSET);
    message_put_number(&model, MODEL_IR_VERSION, IR_VERSION);
    message_put(&model, MODEL_OPSET, opset);
    message_put(&model, MODEL_GRAPH, writer.graph);
    const int problem = model.lacks_memory ? ENOMEM
                                           : os_replace_file(path, (const char *)model.data,
                                                             model.size, REPLACE_CACHE);
    free(model.data);
    if (problem)
        runner_lacks(job, "cannot write a temporary file: %s", strerror(problem));
}
