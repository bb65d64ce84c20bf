/* Convolutions and matrix products. */
#include "model/pt2/node.h"

#include <string.h>

static void set_product(struct pt2_node *node, double groups, double m, double n, double k)
{
    node->layer.groups = groups;
    node->layer.m = m;
    node->layer.n = n;
    node->layer.k = k;
}

/* The size of a tensor without one of its axes. */
static double size_without(const struct tensor *tensor, int axis)
{
    return tensor_size(tensor) / fmax(tensor_dim(tensor, axis), 1);
}

static double groups_of(const struct pt2_node *node)
{
    const double groups = pt2_number(node, "groups", 1);
    if (!(groups >= 1 && groups <= (double)MAX_DIM))
        pt2_fail(node->frame->program, "it has %g groups", groups);
    return groups;
}

/* A product over the input's pixels, whose results are then scattered. */
void aten_conv_transpose(struct pt2_node *node)
{
    const struct tensor *weights = pt2_input(node, 1);
    const double groups = groups_of(node), channels = tensor_dim(weights, 0);
    set_product(node, groups, tensor_size(pt2_input(node, 0)) / fmax(channels, 1),
                size_without(weights, 0), channels / groups);
    node->layer.window = 1;
}

void aten_conv(struct pt2_node *node)
{
    if (pt2_number(node, "transposed", 0)) {
        aten_conv_transpose(node);
        return;
    }
    const struct tensor *weights = pt2_input(node, 1), *x = pt2_input(node, 0);
    const double filters = tensor_dim(weights, 0), depth = fmax(tensor_dim(weights, 1), 1);
    const double groups = fmax(tensor_dim(x, 1 - weights->rank) / depth, 1);
    set_product(node, groups, tensor_size(pt2_output(node, 0)) / fmax(filters, 1), filters / groups,
                size_without(weights, 0));
    node->layer.window = node->layer.k / depth;
    node->layer.dilated =
        json_number_or(json_item(pt2_get(pt2_argument(node, "dilation"), "as_ints"), 0), 0) > 1;
    if (groups > 1 && depth == 1)
        node->layer.kind = LAYER_DEPTHWISE;
}

/* The weights may be packed, or be those of several experts, so the sizes come from the data. */
void aten_linear(struct pt2_node *node)
{
    const struct tensor *x = pt2_input(node, 0);
    const double rows = size_without(x, -1);
    set_product(node, 1, rows, tensor_size(pt2_output(node, 0)) / fmax(rows, 1), tensor_dim(x, -1));
}

void aten_matmul(struct pt2_node *node)
{
    const struct tensor *a = pt2_input(node, node->first_factor),
                        *b = pt2_input(node, node->first_factor + 1);
    double groups = 1, rows = tensor_dim(a, -2);
    /* Batches that share one right-hand matrix are one tall product. */
    for (int axis = -3; axis >= -MAX_RANK; axis--) {
        groups *= tensor_dim(b, axis);
        rows *= tensor_dim(b, axis) == 1 ? tensor_dim(a, axis) : 1;
    }
    set_product(node, groups, rows, b->rank > 1 ? tensor_dim(b, -1) : 1, tensor_dim(a, -1));
}

void aten_add_matmul(struct pt2_node *node)
{
    node->first_factor = 1;
    aten_matmul(node);
}

/* The factors have m x k and k x n elements, and the result m x n. */
void aten_tensordot(struct pt2_node *node)
{
    const double a = tensor_size(pt2_input(node, 0)), b = tensor_size(pt2_input(node, 1));
    const double k = fmax(round(sqrt(a * b / fmax(tensor_size(pt2_output(node, 0)), 1))), 1);
    set_product(node, 1, a / k, b / k, k);
}

/* The first input times the weights, and then the second times that. */
void aten_bilinear(struct pt2_node *node)
{
    const bool decomposed = pt2_argument(node, "i1");
    const struct tensor *a = pt2_input(node, 0), *b = pt2_input(node, decomposed ? 2 : 1),
                        *weights = pt2_input(node, decomposed ? 1 : 2);
    const double rows = size_without(a, -1), outputs = tensor_dim(weights, 0),
                 depth = tensor_dim(b, -1);
    node_add_part(node, (struct node_part){LAYER_MATMUL, 1, rows, outputs * depth,
                                           tensor_dim(a, -1), .operands = {a, weights}});
    node_add_part(node,
                  (struct node_part){LAYER_MATMUL, rows, outputs, 1, depth, .operands = {NULL, b}});
}

/* A set of an equation's labels has a bit for each letter, and then for each axis of "...". */
static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
enum { LETTERS = sizeof letters - 1, LABELS = LETTERS + MAX_RANK, MAX_OPERANDS = 32 };

/* Reads up to ',' or '-'. Axes of size 1 are left out, since they are broadcast. */
static uint64_t read_term(const char **text, const struct tensor *tensor, double sizes[LABELS])
{
    const char *end = *text + strcspn(*text, ",-");
    int dots = tensor->rank, axis = 0;
    uint64_t set = 0;
    for (const char *at = *text; at < end; at++)
        dots -= strchr(letters, *at) != NULL;
    for (; *text < end; ++*text) {
        const char *letter = strchr(letters, **text);
        for (int left = letter ? 1 : **text == '.' ? dots : 0; left > 0; left--, axis++) {
            const int label = letter ? (int)(letter - letters) : LETTERS + --dots;
            if (tensor_dim(tensor, axis) != 1) {
                sizes[label] = tensor_dim(tensor, axis);
                set |= (uint64_t)1 << label;
            }
        }
    }
    *text += **text == ',';
    return set;
}

static double size_of_set(uint64_t set, const double sizes[LABELS])
{
    double product = 1;
    for (int label = 0; label < LABELS; label++)
        product *= set >> label & 1 ? sizes[label] : 1;
    return product;
}

/* From left to right, a pair at a time. */
void aten_einsum(struct pt2_node *node)
{
    const char *text = pt2_text(pt2_argument(node, "equation"), "as_string");
    uint64_t terms[MAX_OPERANDS] = {0}, seen = 0, repeated = 0;
    double sizes[LABELS] = {0};
    if (node->in.count > MAX_OPERANDS)
        reading_fail_limit(node->frame->program->reading, "operands of an einsum", MAX_OPERANDS);
    for (size_t i = 0; i < node->in.count; i++) {
        terms[i] = read_term(&text, node->in.at[i], sizes);
        repeated |= seen & terms[i];
        seen |= terms[i];
    }
    uint64_t result = ~repeated | ~(uint64_t)0 << LETTERS, left = terms[0];
    if (*text++ == '-')
        result = read_term(&text, pt2_output(node, 0), sizes);
    if (node->in.count < 2)
        node->layer.kind = LAYER_REDUCE;

    for (size_t i = 1; i < node->in.count; i++) {
        uint64_t kept = result, right = terms[i];
        for (size_t later = i + 1; later < node->in.count; later++)
            kept |= terms[later];
        const uint64_t summed = left & right & ~kept;
        node_add_part(
            node,
            (struct node_part){summed ? LAYER_MATMUL : LAYER_ELEMENTWISE,
                               size_of_set(left & right & kept, sizes),
                               size_of_set(left & ~right & kept, sizes),
                               size_of_set(~left & right & kept, sizes), size_of_set(summed, sizes),
                               .operands = {i == 1 ? node->in.at[0] : NULL, node->in.at[i]}});
        left = (left | right) & kept;
    }
}
