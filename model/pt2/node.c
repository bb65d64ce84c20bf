/* From a node to its layers. */
#include "model/pt2/node.h"

#include <string.h>

const struct tensor *pt2_input(const struct pt2_node *node, size_t index)
{
    if (index >= node->op.in.count)
        pt2_fail(node->frame->program, "it has too few inputs");
    return node->op.in.at[index];
}

const struct tensor *pt2_output(const struct pt2_node *node, size_t index)
{
    if (index >= node->op.out.count)
        pt2_fail(node->frame->program, "it has too few outputs");
    return node->op.out.at[index];
}

const struct json *pt2_argument(const struct pt2_node *node, const char *name)
{
    JSON_FOR_ITEMS(input, pt2_get(node->json, "inputs"))
        if (strcmp(pt2_text(input, "name"), name) == 0)
            return pt2_get(input, "arg");
    return NULL;
}

double pt2_number(const struct pt2_node *node, const char *name, double otherwise)
{
    const struct json *argument = pt2_argument(node, name), *truth = pt2_get(argument, "as_bool");
    const struct json *number =
        pt2_get(argument, pt2_get(argument, "as_int") ? "as_int" : "as_float");
    return truth ? json_is(truth, JSON_TYPE_TRUE) : number ? json_number_or(number, 0) : otherwise;
}

/* Quantized graphs leave a ReLU between a layer and the quantization of its result. */
static bool ends_int8_layer(const struct pt2_node *node)
{
    const int feeder = node->op.in.count ? node->op.in.at[0]->layer : UNKNOWN;
    const struct layer *layers = node->op.reading->workload->layers;
    return node->layer.kind == LAYER_CLAMP && feeder != UNKNOWN &&
           layers[feeder].precision == INT8 && !layers[feeder].dynamic;
}

/* An operator runs in int8 when all its data comes straight from 8-bit codes. */
void pt2_set_precision(struct pt2_node *node)
{
    const bool is_gemm = layer_is_gemm(&node->layer);
    bool any_quantized = false, any_plain = false, any_dynamic = false;
    /* Under autocast, only its result shows a matmul's type. */
    enum precision precision = is_gemm ? dtype_precision(pt2_output(node, 0)->type) : NO_PRECISION;
    for (size_t i = 0; i < node->op.in.count; i++) {
        const struct tensor *tensor = node->op.in.at[i];
        const enum precision own = dtype_precision(tensor->type);
        const bool is_factor = is_gemm && i - node->first_factor < 2;
        const bool is_code = is_factor && (dtype_is_int8(tensor->type));
        any_quantized |= tensor->quantized || is_code;
        any_dynamic |= tensor->pt2.dynamic || is_code;
        any_plain |= own != NO_PRECISION && (is_factor || !tensor->constant) && !tensor->quantized;
        precision = precision == NO_PRECISION ? own : precision;
    }
    const bool int8 =
        (any_quantized && !any_plain && (is_gemm || !any_dynamic)) || ends_int8_layer(node);
    node->op.precision = int8 ? INT8 : precision;
    node->op.dynamic = int8 && any_dynamic;
}

struct weight_size pt2_weigh(const struct op *op, const struct tensor *constant)
{
    /* A weight that is expanded along the batch is still stored once. */
    const struct tensor *source = constant->pt2.weight ? constant->pt2.weight->tensor : constant;
    const double elements = constant->type == DTYPE_INT64
                                ? 0
                                : fmin(tensor_elements(constant), tensor_elements(source));
    return (struct weight_size){.elements = elements,
                                .bytes = elements * dtype_info(source->type)->bits / 8,
                                .frozen = op->reading->options->train && !constant->pt2.trained};
}

static void inherit(const struct pt2_node *node, const struct tensor *from, struct tensor *to)
{
    const enum layer_kind kind = node->layer.kind;
    if (kind == LAYER_VIEW || node->in_place)
        to->pt2.last_write = from->pt2.last_write;
    if (node->in_place && !to->constant)
        *to->pt2.last_write = to->layer;
    if (to->constant && node->op.in.count == 1 && (layer_only_moves(kind) || kind == LAYER_CONVERT))
        to->pt2.weight = from->pt2.weight;
    to->quantized = from->quantized && layer_only_moves(kind);
    to->pt2.dynamic = from->pt2.dynamic && layer_only_moves(kind);
}

void pt2_finish_node(struct pt2_node *node)
{
    bool constant = !node->varies && node->layer.kind != LAYER_UNKNOWN, trained = false;
    FOR_EACH(tensor, node->op.in.at, node->op.in.count) {
        constant &= (*tensor)->constant;
        trained |= (*tensor)->pt2.trained;
    }
    /* Runtimes work constants out once, at start-up. Matmuls count all the same, as they do in
     * other tools' totals. */
    pt2_set_precision(node);
    if (node->op.last_layer == UNKNOWN && (!constant || layer_is_gemm(&node->layer)))
        op_add_whole(&node->op, node->layer);
    FOR_EACH(tensor, node->op.out.at, node->op.out.count) {
        (*tensor)->constant = constant;
        (*tensor)->pt2.trained = trained;
        (*tensor)->layer = constant ? UNKNOWN : node->op.last_layer;
        if (node->op.in.count)
            inherit(node, node->op.in.at[0], *tensor);
    }
}
