/* From a call's tensors to a layer's sizes and precision, and to the model's weights. */
#include "model/graph/builder.h"
#include "model/tflite/call.h"
#include "model/tflite/schema.h"

/* Indices, shapes and masks are not; but a quantized product's bias is an integer too. */
static bool is_weight(const struct tflite_call *call, const struct tensor *tensor)
{
    return tensor->type->family >= QUANTIZED ||
           (call->row->kind <= LAYER_MATMUL && tensor != input(call, 0));
}

/* Each buffer counts once, when something first uses it. A sparse one counts as the dense tensor
 * that a runtime makes of it. */
void tflite_count_stored(const struct tflite_call *call)
{
    struct accel_workload *workload = call->reading->workload;
    for (size_t i = 0; i < call->in.count; i++) {
        const struct tensor *tensor = call->in.at[i];
        if (!tensor->counted || *tensor->counted)
            continue;
        *tensor->counted = true;
        workload->weight_bytes += bytes_as(tensor, tensor->type);
        if (tensor->shape.rank && is_weight(call, tensor)) {
            workload->parameters += elements(tensor);
            call->frame->walk->parameters_by_type[tensor->type - tflite_types] += elements(tensor);
        }
    }
}

struct layer tflite_whole_layer(const struct tflite_call *call)
{
    struct layer layer = {.kind = call->row->kind, .groups = 1, .repeats = 1};
    for (size_t i = 0; i < call->in.count; i++) {
        const struct tensor *tensor = call->in.at[i];
        if (!tensor->constant) {
            layer.input_elements += elements(tensor);
        } else if (is_weight(call, tensor)) {
            layer.weight_elements += elements(tensor);
            layer.weight_bytes += bytes_as(tensor, tensor->stored_type);
        }
    }
    for (size_t i = 0; i < call->out.count; i++) {
        layer.output_elements += elements(call->out.at[i]);
        layer.output_bytes += bytes_as(call->out.at[i], call->out.at[i]->type);
    }
    return layer;
}

/* The result's, unless that is an index or a mask. */
static const struct type *working_type(const struct tflite_call *call)
{
    const struct type *type = call->out.count ? call->out.at[0]->type : input(call, 0)->type;
    for (size_t i = 0; i < call->in.count && type->precision == UNKNOWN; i++)
        if (!call->in.at[i]->absent)
            type = call->in.at[i]->type;
    return type;
}

static void set_precision(const struct tflite_call *call, struct layer *layer,
                          const struct tensor *weights)
{
    const struct type *type = working_type(call);
    layer->dynamic = weights && weights->type->precision == INT8 && type->family == FLOAT;
    layer->precision = layer->kind == LAYER_CONVERT ? UNKNOWN
                       : layer->dynamic             ? INT8
                                                    : type->precision;
    if (weights && type->family == QUANTIZED && type->precision != INT8)
        notes_add(&call->reading->workload->assumptions, REASON_INT16_AS_FP32,
                  "int16 arithmetic costs what fp32 does");
}

void tflite_add_layer(struct tflite_call *call, struct layer layer, const struct tensor *weights)
{
    layer.repeats *= call->frame->repeats;
    if (!layer.repeats)
        return;
    int *inputs = reading_alloc(call->reading, call->in.count + 1, sizeof *inputs);
    if (call->last_layer != UNKNOWN)
        inputs[layer.input_count++] = call->last_layer;
    for (size_t i = 0; i < call->in.count && call->last_layer == UNKNOWN; i++)
        if (call->in.at[i]->layer != UNKNOWN)
            inputs[layer.input_count++] = call->in.at[i]->layer;
    layer.inputs = inputs;
    layer.name = call->out.count ? flat_text(&call->out.at[0]->table, TENSOR_NAME) : "";
    layer.op = call->row->name;
    set_precision(call, &layer, weights);
    call->last_layer = builder_add_layer(call->reading, &layer);
}
