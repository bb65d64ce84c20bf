/* Operators whose kind of layer depends on their arguments, and those that need no layer. */
#include "base/text.h"
#include "model/pt2/node.h"

#include <string.h>

/* Of its second input, it takes only the shape. */
void aten_shape_like(struct pt2_node *node)
{
    node->op.in.count = MIN(node->op.in.count, 1);
}

/* It is a view unless it has to bring the elements into order. */
void aten_reshape(struct pt2_node *node)
{
    const enum pt2_strides before = pt2_input(node, 0)->pt2.strides;
    aten_shape_like(node);
    if (before != STRIDES_CONTIGUOUS && pt2_output(node, 0)->pt2.strides == STRIDES_CONTIGUOUS)
        node->layer.kind = before == STRIDES_SCATTERED ? LAYER_TRANSPOSE : LAYER_COPY;
}

void aten_clone(struct pt2_node *node)
{
    aten_reshape(node);
    /* Decomposition turns a dropout that is off into a clone. */
    if (starts_with(pt2_text(pt2_get(node->json, "metadata"), "torch_fn"), "dropout")) {
        node->layer.kind = LAYER_VIEW;
        node->op.type = "aten.clone (dropout)";
    }
}

void aten_cast(struct pt2_node *node)
{
    if (pt2_input(node, 0)->type == pt2_output(node, 0)->type)
        node->layer.kind = LAYER_VIEW;
    aten_shape_like(node);
}

/* torchao's quantized weight passes for a float tensor, and holds its codes and scales inside. */
void aten_inner_tensor(struct pt2_node *node)
{
    struct pt2_weight *stored = pt2_input(node, 0)->pt2.weight;
    if (stored && tensor_elements(pt2_output(node, 0)) == tensor_elements(stored->tensor) &&
        tensor_bytes(pt2_output(node, 0)) < tensor_bytes(stored->tensor))
        stored->tensor = pt2_output(node, 0);
}

void aten_dropout(struct pt2_node *node)
{
    node->varies = pt2_number(node, "train", 1) && pt2_number(node, "p", 1) > 0;
    if (node->varies)
        node->layer.kind = LAYER_MATH;
}

void aten_pool(struct pt2_node *node)
{
    const char *op = node->op.type;
    const struct json *kernel = pt2_get(pt2_argument(node, "kernel_size"), "as_ints");
    const double shrinkage =
        tensor_elements(pt2_input(node, 0)) / fmax(tensor_elements(pt2_output(node, 0)), 1);
    double window = kernel ? 1 : ceil(shrinkage);
    for (size_t i = 0; i < MIN(json_length(kernel), MAX_RANK); i++)
        window *= (double)json_integer_or(json_item(kernel, i), 0);
    if (json_length(kernel) == 1) /* it stands for each side */
        window = pow(window, strstr(op, "3d") ? 3 : strstr(op, "2d") ? 2 : 1);
    node->layer = layer_pool(fmax(window, 1));
}

/* Of a tensor that it is given, it takes only the shape or the type. */
void aten_create(struct pt2_node *node)
{
    node->op.in.count = 0;
}

void aten_random(struct pt2_node *node)
{
    node->varies = true;
}

/* Quantizing adds no layer: the cost model charges for it where the precision changes. */
void aten_find_scale(struct pt2_node *node)
{
    FOR_EACH(tensor, node->op.out.at, node->op.out.count)
        pt2_pass_origin(*tensor, pt2_input(node, 0));
    node->finished = true;
}

static void pass_codes(struct pt2_node *node, const struct tensor *codes)
{
    struct tensor *y = node->op.out.at[0];
    aten_find_scale(node);
    y->quantized = dtype_is_int8(codes->type);
    y->pt2.dynamic = node->op.in.count > 1 && !node->op.in.at[1]->constant;
}

void aten_quantize(struct pt2_node *node)
{
    pass_codes(node, pt2_output(node, 0));
}

void aten_dequantize(struct pt2_node *node)
{
    const struct tensor *codes = pt2_input(node, 0);
    pass_codes(node, codes);
    if (codes->pt2.weight)
        codes->pt2.weight->dequantized = true;
}
