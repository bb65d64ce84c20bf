/* Convolutions and matrix multiplications. */
#include "model/pt2/node.h"

/* The size of a tensor without one of its axes. */
static double size_without(const struct tensor *tensor, int axis)
{
    return tensor_elements(tensor) / fmax(pt2_dim(tensor, axis), 1);
}

static double groups_of(const struct pt2_node *node)
{
    const double groups = pt2_number(node, "groups", 1);
    if (!(groups >= 1 && groups <= (double)MAX_DIM))
        pt2_fail(node->frame->program, "it has %g groups", groups);
    return groups;
}

void aten_conv_transpose(struct pt2_node *node)
{
    const struct tensor *weights = pt2_input(node, 1);
    node->layer =
        layer_conv_transpose(groups_of(node), pt2_dim(weights, 0),
                             tensor_elements(pt2_input(node, 0)), tensor_elements(weights));
}

void aten_conv(struct pt2_node *node)
{
    if (pt2_number(node, "transposed", 0)) {
        aten_conv_transpose(node);
        return;
    }
    const struct tensor *weights = pt2_input(node, 1), *x = pt2_input(node, 0);
    const double filters = pt2_dim(weights, 0), depth = fmax(pt2_dim(weights, 1), 1);
    node->layer = layer_conv((struct convolution){
        .groups = fmax(pt2_dim(x, 1 - weights->shape.rank) / depth, 1),
        .positions = tensor_elements(pt2_output(node, 0)) / fmax(filters, 1),
        .filters = filters,
        .depth = depth,
        .window = size_without(weights, 0) / depth,
        .dilated =
            json_number_or(json_item(pt2_get(pt2_argument(node, "dilation"), "as_ints"), 0), 0) > 1,
    });
}

/* The weights may be packed, or be those of several experts, so the sizes come from the data. */
void aten_linear(struct pt2_node *node)
{
    const struct tensor *x = pt2_input(node, 0);
    const double rows = size_without(x, -1);
    node->layer =
        layer_matmul(1, rows, tensor_elements(pt2_output(node, 0)) / fmax(rows, 1), pt2_dim(x, -1));
}

void aten_matmul(struct pt2_node *node)
{
    node->layer = layer_batched_matmul(&pt2_input(node, node->first_factor)->shape,
                                       &pt2_input(node, node->first_factor + 1)->shape);
}

void aten_add_matmul(struct pt2_node *node)
{
    node->first_factor = 1;
    aten_matmul(node);
}

/* The factors have m x k and k x n elements, and the result m x n. */
void aten_tensordot(struct pt2_node *node)
{
    const double a = tensor_elements(pt2_input(node, 0)), b = tensor_elements(pt2_input(node, 1));
    const double k = fmax(round(sqrt(a * b / fmax(tensor_elements(pt2_output(node, 0)), 1))), 1);
    node->layer = layer_matmul(1, a / k, b / k, k);
}

/* The first input times the weights, and then the second times that. */
void aten_bilinear(struct pt2_node *node)
{
    const bool decomposed = pt2_argument(node, "i1");
    const struct tensor *a = pt2_input(node, 0), *b = pt2_input(node, decomposed ? 2 : 1),
                        *weights = pt2_input(node, decomposed ? 1 : 2);
    const double rows = size_without(a, -1), outputs = pt2_dim(weights, 0), depth = pt2_dim(b, -1);
    op_add_part(&node->op, layer_matmul(1, rows, outputs * depth, pt2_dim(a, -1)),
                (struct part_inputs){.left = a, .right = weights});
    op_add_part(&node->op, layer_matmul(rows, outputs, 1, depth), (struct part_inputs){.right = b});
}

void aten_einsum(struct pt2_node *node)
{
    struct einsum einsum;
    if (!einsum_parse(&node->op, pt2_text(pt2_argument(node, "equation"), "as_string"), &einsum))
        pt2_fail(node->frame->program, "its equation does not fit its operands");
    node->layer = einsum_contract(&node->op, &einsum);
}
