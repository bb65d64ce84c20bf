/* Operators whose kind of layer depends on their arguments, and those that need no layer. */
#include "base/text.h"
#include "model/pt2/node.h"

#include <string.h>

/* Of its second input, it takes only the shape. */
void aten_shape_like(struct node *node)
{
    node->in.count = MIN(node->in.count, 1);
}

/* It is a view unless it has to bring the elements into order. */
void aten_reshape(struct node *node)
{
    const enum packing before = node_input(node, 0)->packing;
    aten_shape_like(node);
    if (before != PACKED && node_output(node, 0)->packing == PACKED)
        node->layer.kind = before == SCATTERED ? LAYER_TRANSPOSE : LAYER_COPY;
}

void aten_clone(struct node *node)
{
    aten_reshape(node);
    /* Decomposition turns a dropout that is off into a clone. */
    if (starts_with(member_text(member(node->json, "metadata"), "torch_fn"), "dropout")) {
        node->layer.kind = LAYER_VIEW;
        node->layer.op = "aten.clone (dropout)";
    }
}

void aten_cast(struct node *node)
{
    if (node_input(node, 0)->type == node_output(node, 0)->type)
        node->layer.kind = LAYER_VIEW;
    aten_shape_like(node);
}

/* torchao's quantized weight passes for a float tensor, and holds its codes and scales inside. */
void aten_inner_tensor(struct node *node)
{
    struct stored *stored = node_input(node, 0)->origin.stored;
    if (stored && tensor_size(node_output(node, 0)) == tensor_size(stored->tensor) &&
        tensor_size_bytes(node_output(node, 0)) < tensor_size_bytes(stored->tensor))
        stored->tensor = node_output(node, 0);
}

void aten_dropout(struct node *node)
{
    node->varies = node_number(node, "train", 1) && node_number(node, "p", 1) > 0;
    if (node->varies)
        node->layer.kind = LAYER_MATH;
}

void aten_pool(struct node *node)
{
    const char *op = node->layer.op;
    const struct json *kernel = member(node_argument(node, "kernel_size"), "as_ints");
    const double shrinkage =
        tensor_size(node_input(node, 0)) / fmax(tensor_size(node_output(node, 0)), 1);
    double window = kernel ? 1 : ceil(shrinkage);
    for (size_t i = 0; i < MIN(json_length(kernel), MAX_RANK); i++)
        window *= (double)json_integer_or(json_item(kernel, i), 0);
    if (json_length(kernel) == 1) /* it stands for each side */
        window = pow(window, strstr(op, "3d") ? 3 : strstr(op, "2d") ? 2 : 1);
    node->layer.k = fmax(window, 1);
}

/* Of a tensor that it is given, it takes only the shape or the type. */
void aten_create(struct node *node)
{
    node->in.count = 0;
}

void aten_random(struct node *node)
{
    node->varies = true;
}

/* Quantizing adds no layer: the cost model charges for it where the precision changes. */
void aten_find_scale(struct node *node)
{
    FOR_EACH(tensor, node->out.at, node->out.count)
        (*tensor)->origin = node_input(node, 0)->origin;
    node->finished = true;
}

static void pass_codes(struct node *node, const struct tensor *codes)
{
    struct origin *origin = &node->out.at[0]->origin;
    aten_find_scale(node);
    origin->quantized = codes->type == SCALAR_INT8 || codes->type == SCALAR_UINT8;
    origin->dynamic = node->in.count > 1 && !node->in.at[1]->origin.constant;
}

void aten_quantize(struct node *node)
{
    pass_codes(node, node_output(node, 0));
}

void aten_dequantize(struct node *node)
{
    const struct tensor *codes = node_input(node, 0);
    pass_codes(node, codes);
    if (codes->origin.stored)
        codes->origin.stored->dequantized = true;
}
