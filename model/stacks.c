#include "model/stacks.h"

#include "core/fields.h"
#include "model/graph/builder.h"
#include "model/graph/layers.h"

/* An image is batch x channels x height x width, and a sequence is batch x rows x channels. */
enum { MAX_STEPS = 4 };

struct stack_step {
    const char *op; /* by its name in ONNX */
    enum layer_kind kind;
    int channels, size, stride, groups; /* 0 keeps the channels, and is 1 for the others */
    bool relu;
    /* An operator with two inputs also reads the result of so many steps ago. */
    int other;
    bool transposes_other;
};

// clang-format off
#define CONV(...) {"Conv", LAYER_CONV, __VA_ARGS__}
#define CONVS(side, ...) {CONV(.size = (side), .relu = true, __VA_ARGS__)}
#define BOTTLENECK(narrow, wide) {CONV((wide), .relu = true), CONV((narrow), .relu = true)}
#define LINEAR {"MatMul", LAYER_MATMUL, .relu = true}
#define SOFTMAX {.op = "Softmax", .kind = LAYER_SOFTMAX}
#define SIGMOID {.op = "Sigmoid", .kind = LAYER_MATH}
/* Cheap convolutions put a layer into the memory layout that it has in a network. */
#define AFTER_CONV(...) {1, 32, 56, 56}, 4, {CONV(.size = 1), __VA_ARGS__}

static const struct stack_recipe {
    const char *name;
    double shape[4];
    int repeats; /* 0 if its result has another shape than its input */
    struct stack_step steps[MAX_STEPS];
} stacks[] = {
    {"tiny_linears", {1, 1, 32}, 24, {LINEAR}},
    {"row", {1, 1, 1536}, 4, {LINEAR}},
    {"few_rows", {1, 8, 768}, 4, {LINEAR}},
    {"linear_768", {1, 128, 768}, 4, {LINEAR}},
    {"linear_192", {1, 1024, 192}, 4, {LINEAR}},
    {"sigmoid", {4, 256, 128}, 4, {LINEAR, SIGMOID}},
    {"softmax", {4, 256, 128}, 4, {LINEAR, SOFTMAX}},
    {"attention", {8, 256, 64}, 2, {LINEAR,
        {"MatMul", LAYER_MATMUL, .other = 2, .transposes_other = true}, SOFTMAX,
        {"MatMul", LAYER_MATMUL, .other = 3}}},
    {"tiny_convs", {1, 16, 6, 6}, 16, CONVS(3, .groups = 1)},
    {"conv_24", {1, 24, 80, 80}, 4, CONVS(3, .groups = 1)},
    {"conv_64", {1, 64, 56, 56}, 4, CONVS(3, .groups = 1)},
    {"conv_384", {1, 384, 7, 7}, 4, CONVS(3, .groups = 1)},
    {"pointwise_wide", {1, 24, 56, 56}, 3, BOTTLENECK(24, 144)},
    {"pointwise_deep", {1, 160, 7, 7}, 3, BOTTLENECK(160, 960)},
    {"stem_3", {1, 3, 224, 224}, 0, CONVS(3, .channels = 32, .stride = 2)},
    {"stem_7", {1, 3, 224, 224}, 0, CONVS(7, .channels = 64, .stride = 2)},
    {"grouped_4", {1, 128, 28, 28}, 4, CONVS(3, .groups = 32)},
    {"grouped_16", {1, 256, 14, 14}, 4, CONVS(3, .groups = 16)},
    {"depthwise_3", {1, 96, 56, 56}, 4, CONVS(3, .groups = 96)},
    {"depthwise_5", {1, 480, 14, 14}, 4, CONVS(5, .groups = 480)},
    {"max_pool", AFTER_CONV({"MaxPool", LAYER_POOL, .size = 3})},
    {"average_pool", AFTER_CONV({"AveragePool", LAYER_POOL, .size = 3})},
    {"silu", AFTER_CONV(SIGMOID, {"Mul", LAYER_ELEMENTWISE, .other = 2})},
    {"hard_swish", AFTER_CONV({.op = "HardSwish", .kind = LAYER_ACTIVATION})},
    {"residual", AFTER_CONV(CONV(.size = 1), {"Add", LAYER_ELEMENTWISE, .other = 2, .relu = true})},
};
// clang-format on

const size_t stack_count = LENGTH(stacks);

bool stack_is_small(size_t index)
{
    return starts_with(stacks[index].name, "tiny_");
}

static struct layer convolve(const struct stack_step *step, struct shape *shape)
{
    const double inputs = shape->dims[1], groups = MAX(step->groups, 1);
    shape->dims[1] = step->channels ? step->channels : inputs;
    shape->dims[2] = shape->dims[3] = shape->dims[2] / MAX(step->stride, 1);
    struct layer layer =
        layer_conv((struct convolution){.groups = groups,
                                        .positions = shape_elements(shape) / shape->dims[1],
                                        .filters = shape->dims[1],
                                        .depth = inputs / groups,
                                        .window = MAX(step->size * step->size, 1)});
    layer.weight_elements = shape->dims[1] * layer.k;
    return layer;
}

static struct layer multiply(const struct stack_step *step, const struct tensor *other,
                             struct shape *shape)
{
    const double width = shape->dims[2];
    const struct shape right = !other                   ? SHAPE(width, width)
                               : step->transposes_other ? shape_transpose_matrices(&other->shape)
                                                        : other->shape;
    struct layer layer = layer_batched_matmul(shape, &right);
    layer.weight_elements = other ? 0 : width * width;
    *shape = shape_matmul(shape, &right);
    return layer;
}

static struct tensor apply(struct reading *reading, const char *op, struct layer layer,
                           const struct tensor *x, const struct tensor *other, struct shape shape)
{
    layer.name = layer.op = op;
    layer.weight_bytes = layer.weight_elements * sizeof(float);
    reading->workload->parameters += layer.weight_elements;
    reading->workload->weight_bytes += layer.weight_bytes;
    return builder_apply(reading, layer, x, other, shape);
}

/* Sets *result, which follows those of the earlier steps. */
static void add_step(struct reading *reading, const struct stack_step *step,
                     struct stack_options options, struct tensor *result)
{
    const struct tensor *x = result - 1, *other = step->other ? result - step->other : NULL;
    struct shape shape = x->shape;
    const struct layer layer = step->kind == LAYER_CONV     ? convolve(step, &shape)
                               : step->kind == LAYER_MATMUL ? multiply(step, other, &shape)
                               : step->kind == LAYER_POOL   ? layer_pool(step->size * step->size)
                                                            : layer_elementwise(step->kind, 0);
    *result = apply(reading, step->op, layer, x, other, shape);
    if (options.adds_bias_apart && step->kind == LAYER_MATMUL && !other)
        *result =
            apply(reading, "Add", layer_elementwise(LAYER_ELEMENTWISE, 0), result, NULL, shape);
    if (step->relu)
        *result = apply(reading, "Relu", layer_elementwise(LAYER_CLAMP, 0), result, NULL, shape);
}

static void describe(struct json *json, const struct stack_step *step, const struct tensor *result)
{
    const struct port port = builder_port("", result);
    json_put_string(json, "op", step->op);
    fields_put_dims(json, "shape", port.dims, port.rank);
    json_put_integer(json, "size", MAX(step->size, 1));
    json_put_integer(json, "stride", MAX(step->stride, 1));
    json_put_integer(json, "groups", MAX(step->groups, 1));
    json_put_integer(json, "other", step->other);
    json_put_bool(json, "transposes_other", step->transposes_other);
    json_put_bool(json, "relu", step->relu);
}

void stack_build(struct reading *reading, size_t index, struct stack_options options,
                 struct json *graph)
{
    const struct stack_recipe *stack = &stacks[index];
    struct accel_workload *workload = reading->workload;
    struct tensor results[MAX_STEPS + 1] = {{.type = DTYPE_FP32, .layer = UNKNOWN}};
    struct json *steps = json_put_array(graph, "steps");
    workload->name = stack->name;
    workload->path = "";
    workload->format = "builtin";
    workload->runtime = "any";
    workload->weight_format = "fp32";
    workload->convertible = true;
    for (size_t axis = 0; axis < LENGTH(stack->shape) && stack->shape[axis]; axis++)
        shape_push(&results->shape, stack->shape[axis] * (axis ? 1 : options.batch));
    builder_add_input(reading, builder_port("x", results));
    json_put_integer(graph, "repeats", MAX(stack->repeats * options.depth, 1));
    for (int repeat = 0; repeat < MAX(stack->repeats * options.depth, 1); repeat++) {
        int count = 0;
        for (; count < MAX_STEPS && stack->steps[count].op; count++) {
            add_step(reading, &stack->steps[count], options, &results[count + 1]);
            if (!repeat)
                describe(json_put_object(steps, NULL), &stack->steps[count], &results[count + 1]);
        }
        results[0] = results[count];
    }
    builder_add_output(reading, builder_port("y", results));
}
