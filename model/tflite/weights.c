/* Decides which of an operator's inputs are weights, and in which precision it runs. */
#include "model/tflite/call.h"

/* Indices, shapes and masks are not weights, but a quantized layer's bias is an integer too. */
static bool is_weight(const struct tflite_call *call, const struct tensor *tensor)
{
    return dtype_info(tensor->type)->use >= DTYPE_QUANTIZED ||
           (call->row->kind <= LAYER_MATMUL && tensor != input(call, 0));
}

/* Each buffer counts once, when something first uses it. A sparse one counts as the dense tensor
 * that a runtime makes of it. */
void tflite_count_stored(const struct tflite_call *call)
{
    struct accel_workload *workload = call->op.reading->workload;
    for (size_t i = 0; i < call->op.in.count; i++) {
        const struct tensor *tensor = input(call, i);
        if (!tensor->tflite.counted || *tensor->tflite.counted)
            continue;
        *tensor->tflite.counted = true;
        workload->weight_bytes += ceil(tensor_bytes(tensor));
        if (tensor->shape.rank && is_weight(call, tensor)) {
            workload->parameters += tensor_elements(tensor);
            call->frame->walk->parameters_by_type[tensor->type] += tensor_elements(tensor);
        }
    }
}

struct weight_size tflite_weigh(const struct op *op, const struct tensor *constant)
{
    const struct tflite_call *call = (const struct tflite_call *)op; /* It is the first member. */
    const double elements = is_weight(call, constant) ? tensor_elements(constant) : 0;
    return (struct weight_size){.elements = elements,
                                .bytes =
                                    ceil(elements * dtype_info(constant->stored_type)->bits / 8)};
}

/* No device is benchmarked in int16, so it is costed as fp32. */
static enum precision precision_of(enum dtype type)
{
    if (dtype_info(type)->use != DTYPE_QUANTIZED)
        return dtype_precision(type);
    return dtype_info(type)->bits <= 8 ? INT8 : FP32;
}

/* The operator works in its result's type, unless that is an index or a mask. */
void tflite_set_precision(struct tflite_call *call, const struct tensor *weights)
{
    struct op *op = &call->op;
    enum dtype type = tensors_at(op->out, 0)->type;
    for (size_t i = 0; i < op->in.count && precision_of(type) == NO_PRECISION; i++)
        type = input(call, i)->type;
    op->dynamic = weights && precision_of(weights->type) == INT8 && dtype_is_float(type);
    op->precision = op->dynamic ? INT8 : precision_of(type);
    if (weights && op->repeats && dtype_info(type)->use == DTYPE_QUANTIZED && op->precision != INT8)
        notes_add(&op->reading->workload->assumptions, REASON_INT16_AS_FP32,
                  "int16 arithmetic costs what fp32 does");
}
