#include "model/graph/op.h"

static void add_weights(const struct op *op, const struct tensor *tensor, struct layer *layer)
{
    if (!tensor || !tensor->constant)
        return;
    const struct weight_size size = op->weigh(op, tensor);
    layer->weight_elements += size.elements;
    layer->weight_bytes += size.bytes;
    layer->frozen_elements += size.frozen ? size.elements : 0;
}

static void add_layer(struct op *op, struct layer layer, const struct part_inputs *operands)
{
    if (!(layer.repeats *= op->repeats))
        return;
    int feeds[3] = {op->last_layer, UNKNOWN, UNKNOWN};
    if (operands && (operands->left || op->last_layer != UNKNOWN)) {
        feeds[1] = operands->left ? operands->left->layer : UNKNOWN;
        feeds[2] = operands->right ? operands->right->layer : UNKNOWN;
        layer.inputs = feeds;
        layer.input_count = LENGTH(feeds);
    } else {
        int *inputs = reading_alloc(op->reading, op->in.count, sizeof *inputs);
        for (size_t i = 0; i < op->in.count; i++)
            inputs[layer.input_count++] = op->in.at[i]->layer;
        layer.inputs = inputs;
    }
    layer.name = op->name;
    layer.op = op->type;
    if (op->is_qdq && layer.precision == INT8 && !layer.dynamic)
        layer.output_bytes = layer.output_elements;
    op->last_layer = builder_add_layer(op->reading, &layer);
}

void op_add_whole(struct op *op, struct layer layer)
{
    layer.input_elements = layer.output_elements = 0;
    FOR_EACH(tensor, op->in.at, op->in.count) {
        layer.input_elements += (*tensor)->constant ? 0 : tensor_elements(*tensor);
        add_weights(op, *tensor, &layer);
    }
    FOR_EACH(tensor, op->out.at, op->out.count) {
        layer.output_elements += tensor_elements(*tensor);
        layer.output_bytes += tensor_bytes(*tensor);
    }
    layer.precision = layer.kind == LAYER_CONVERT ? NO_PRECISION : op->precision;
    layer.dynamic = op->dynamic && layer.precision == INT8;
    add_layer(op, layer, NULL);
}

void op_add_part(struct op *op, struct layer layer, struct part_inputs operands)
{
    const bool has_weights = layer_is_gemm(&layer) && operands.right && operands.right->constant;
    if (layer_is_gemm(&layer) && !has_weights)
        layer.input_elements += layer.groups * layer.k * layer.n;
    layer.output_bytes = layer.output_elements * dtype_info(tensors_at(op->out, 0)->type)->bits / 8;
    add_weights(op, operands.left, &layer);
    add_weights(op, operands.right, &layer);
    /* Dynamic quantization covers only the multiplications by weights. */
    layer.dynamic = op->dynamic && has_weights;
    layer.precision = op->dynamic && !has_weights ? FP32 : op->precision;
    add_layer(op, layer, &operands);
}

void op_add_attention(struct op *op, struct attention attention,
                      const struct tensor *const inputs[4])
{
    const struct attention_layers layers = layer_attention(attention);
    op_add_part(op, layers.scores, (struct part_inputs){.left = inputs[0], .right = inputs[1]});
    op_add_part(op, layers.softmax, (struct part_inputs){.left = inputs[3]});
    op_add_part(op, layers.context, (struct part_inputs){.right = inputs[2]});
}

/* Returns the number of outputs of the matrix, or 0 if it is NULL. */
static double add_gates(struct op *op, const struct recurrence *rnn, struct part_inputs operands,
                        double rows, double repeats)
{
    if (!operands.right)
        return 0;
    struct layer layer =
        layer_matmul(rnn->directions, rows, tensor_dim(operands.right, rnn->is_transposed - 2),
                     tensor_dim(operands.right, -1 - rnn->is_transposed));
    layer.repeats = repeats;
    op_add_part(op, layer, operands);
    return layer.n;
}

void op_add_recurrence(struct op *op, const struct recurrence *rnn)
{
    const double rows = rnn->steps * rnn->batch;
    double gates = 0;
    for (int i = 0; i < 2; i++) {
        const struct part_inputs operands = {.left = rnn->input, .right = rnn->input_weights[i]};
        gates = fmax(gates, add_gates(op, rnn, operands, rows, 1));
    }
    for (int i = 0; i < 2; i++) {
        const struct part_inputs operands = {.left = rnn->state, .right = rnn->step_weights[i]};
        gates = fmax(gates, add_gates(op, rnn, operands, rnn->batch, rnn->steps));
    }
    op_add_part(op, layer_elementwise(LAYER_MATH, rnn->directions * rows * gates),
                (struct part_inputs){0});
}

bool op_has_guessed_input(const struct op *op)
{
    FOR_EACH(tensor, op->in.at, op->in.count)
        if ((*tensor)->guessed)
            return true;
    return false;
}

void op_guess(struct op *op, enum reason_code code, const char *problem)
{
    struct accel_workload *workload = op->reading->workload;
    if (!op_has_guessed_input(op) && !notes_have(&workload->warnings, code))
        notes_add(&workload->warnings, code, "%.60s '%.80s': %s", op->type, op->name, problem);
    workload->guessed = true;
    FOR_EACH(tensor, op->out.at, op->out.count)
        (*tensor)->guessed = true;
}
