/* From a node to its layers. */
#include "model/pt2/node.h"

#include "model/graph/builder.h"

#include <string.h>

const struct tensor *pt2_input(const struct pt2_node *node, size_t index)
{
    if (index >= node->in.count)
        pt2_fail(node->frame->program, "it has too few inputs");
    return node->in.at[index];
}

const struct tensor *pt2_output(const struct pt2_node *node, size_t index)
{
    if (index >= node->out.count)
        pt2_fail(node->frame->program, "it has too few outputs");
    return node->out.at[index];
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

static bool only_moves(int kind)
{
    return kind >= LAYER_COPY && kind <= LAYER_VIEW && kind != LAYER_CONVERT;
}

/* Quantized graphs leave a ReLU between a layer and the quantization of its result. */
static bool ends_int8_layer(const struct pt2_node *node)
{
    const int feeder = node->in.count ? node->in.at[0]->origin.layer : UNKNOWN;
    const struct layer *layers = node->frame->program->reading->workload->layers;
    return node->layer.kind == LAYER_CLAMP && feeder != UNKNOWN &&
           layers[feeder].precision == INT8 && !layers[feeder].dynamic;
}

/* An operator runs in int8 when all its data comes straight from 8-bit codes. */
static void choose_precision(const struct pt2_node *node, struct layer *layer)
{
    const bool product = layer_is_gemm(&node->layer);
    bool any_quantized = false, any_plain = false, any_dynamic = false;
    /* Under autocast, only its result shows a product's type. */
    int precision = product ? scalar_types[pt2_output(node, 0)->type].precision : UNKNOWN;
    for (size_t i = 0; i < node->in.count; i++) {
        const struct tensor *tensor = node->in.at[i];
        const int own = scalar_types[tensor->type].precision;
        const bool is_factor = product && i - node->first_factor < 2;
        const bool is_code =
            is_factor && (tensor->type == SCALAR_INT8 || tensor->type == SCALAR_UINT8);
        any_quantized |= tensor->origin.quantized || is_code;
        any_dynamic |= tensor->origin.dynamic || is_code;
        any_plain |=
            own != UNKNOWN && (is_factor || !tensor->origin.constant) && !tensor->origin.quantized;
        precision = precision == UNKNOWN ? own : precision;
    }
    const bool int8 =
        (any_quantized && !any_plain && (product || !any_dynamic)) || ends_int8_layer(node);
    layer->precision = layer->kind == LAYER_CONVERT ? UNKNOWN : int8 ? INT8 : precision;
    layer->dynamic = layer->precision == INT8 && any_dynamic;
}

static void add_weights(struct layer *layer, const struct tensor *tensor)
{
    const struct pt2_weight *stored = tensor->origin.stored;
    if (!tensor->origin.constant || tensor->type == SCALAR_INT64)
        return;
    /* A weight that is expanded along the batch is still stored once. */
    const struct tensor *source = stored ? stored->tensor : tensor;
    const double elements = fmin(tensor_size(tensor), tensor_size(source));
    layer->weight_elements += elements;
    layer->weight_bytes += elements * scalar_types[source->type].bytes;
}

static void add_layer(struct pt2_node *node, struct layer layer,
                      const struct tensor *const *operands, size_t count)
{
    struct reading *reading = node->frame->program->reading;
    int *inputs = reading_alloc(reading, count + 1, sizeof *inputs);
    if (node->last_part != UNKNOWN)
        inputs[layer.input_count++] = node->last_part;
    for (size_t i = 0; i < count; i++) {
        if (!operands[i])
            continue;
        add_weights(&layer, operands[i]);
        if (operands[i]->origin.layer != UNKNOWN)
            inputs[layer.input_count++] = operands[i]->origin.layer;
    }
    layer.inputs = inputs;
    layer.name = node->name;
    layer.op = node->layer.op;
    layer.repeats *= node->frame->repeats;
    if (layer.precision == INT8 && !layer.dynamic)
        layer.output_bytes = layer.output_elements;
    node->last_part = builder_add_layer(reading, &layer);
}

void node_add_part(struct pt2_node *node, struct node_part part)
{
    if (node->last_part == UNKNOWN)
        choose_precision(node, &node->layer);
    struct layer layer = {.kind = part.kind,
                          .precision = node->layer.precision,
                          .dynamic = node->layer.dynamic,
                          .transient = part.transient,
                          .groups = 1,
                          .repeats = part.repeats ? part.repeats : 1};
    layer.input_elements = layer.output_elements = part.groups * part.m * part.n;
    layer.output_bytes = layer.output_elements * scalar_types[pt2_output(node, 0)->type].bytes;
    if (layer_is_gemm(&layer)) {
        const bool weighted = part.operands[1] && part.operands[1]->origin.constant;
        layer.groups = part.groups;
        layer.m = part.m;
        layer.n = part.n;
        layer.k = part.k;
        layer.input_elements = part.groups * part.k * (part.m + (weighted ? 0 : part.n));
    }
    add_layer(node, layer, part.operands, LENGTH(part.operands));
}

static void add_whole(struct pt2_node *node)
{
    struct layer layer = node->layer;
    choose_precision(node, &layer);
    FOR_EACH(tensor, node->in.at, node->in.count)
        layer.input_elements += (*tensor)->origin.constant ? 0 : tensor_size(*tensor);
    FOR_EACH(tensor, node->out.at, node->out.count) {
        layer.output_elements += tensor_size(*tensor);
        layer.output_bytes += tensor_size_bytes(*tensor);
    }
    add_layer(node, layer, (const struct tensor *const *)node->in.at, node->in.count);
}

static void inherit(const struct pt2_node *node, const struct origin *from, struct origin *origin)
{
    const int kind = node->layer.kind;
    if (kind == LAYER_VIEW || node->in_place)
        origin->last_write = from->last_write;
    if (node->in_place && !origin->constant)
        *origin->last_write = origin->layer;
    if (origin->constant && node->in.count == 1 && (only_moves(kind) || kind == LAYER_CONVERT))
        origin->stored = from->stored;
    origin->quantized = from->quantized && only_moves(kind);
    origin->dynamic = from->dynamic && only_moves(kind);
}

void pt2_finish_node(struct pt2_node *node)
{
    bool constant = !node->varies && node->layer.kind != LAYER_UNKNOWN;
    FOR_EACH(tensor, node->in.at, node->in.count)
        constant &= (*tensor)->origin.constant;
    /* Runtimes work constants out once, at start-up. Products count all the same, as they do in
     * other tools' totals. */
    if (node->last_part == UNKNOWN && (!constant || layer_is_gemm(&node->layer)))
        add_whole(node);
    FOR_EACH(tensor, node->out.at, node->out.count) {
        (*tensor)->origin.constant = constant;
        (*tensor)->origin.layer = constant ? UNKNOWN : node->last_part;
        if (node->in.count)
            inherit(node, &node->in.at[0]->origin, &(*tensor)->origin);
    }
}
