/* Attention and recurrent layers, as the matmuls that they consist of. */
#include "model/pt2/node.h"

static const struct tensor *named_input(const struct pt2_node *node, const char *name)
{
    const char *tensor = pt2_tensor_name(pt2_argument(node, name));
    if (!tensor)
        pt2_fail(node->frame->program, "it lacks its input %s", name);
    return pt2_find(node->frame, tensor);
}

static double rows_of(const struct tensor *tensor)
{
    return tensor_elements(tensor) / fmax(pt2_dim(tensor, -1), 1);
}

/* The result has the queries' heads, however few the keys have. */
void aten_attention(struct pt2_node *node)
{
    const struct tensor *q = pt2_input(node, 0), *k = pt2_input(node, 1), *v = pt2_input(node, 2);
    const struct attention attention = {.batch = 1,
                                        .heads =
                                            rows_of(pt2_output(node, 0)) / fmax(pt2_dim(q, -2), 1),
                                        .queries = pt2_dim(q, -2),
                                        .keys = pt2_dim(k, -2),
                                        .key_size = pt2_dim(q, -1),
                                        .value_size = pt2_dim(v, -1),
                                        .is_fused = true};
    op_add_attention(
        &node->op, attention,
        (const struct tensor *[]){q, k, v, node->op.in.count > 3 ? pt2_input(node, 3) : NULL});
}

/* `x` is NULL where the part before feeds it. */
static void project(struct pt2_node *node, double rows, const struct tensor *x,
                    const struct tensor *weights)
{
    op_add_part(&node->op, layer_matmul(1, rows, pt2_dim(weights, 0), pt2_dim(weights, 1)),
                (struct part_inputs){.left = x, .right = weights});
}

/* The fast path of nn.MultiheadAttention, whose queries, keys and values have one shape. */
void aten_multi_head_attention(struct pt2_node *node)
{
    const struct tensor *x = pt2_input(node, 0);
    const double heads = pt2_number(node, "num_head", pt2_number(node, "num_heads", 1));
    if (!(heads >= 1 && heads <= pt2_dim(x, -1)))
        pt2_fail(node->frame->program, "it has %g heads", heads);
    const double tokens = pt2_dim(x, -2), width = pt2_dim(x, -1) / heads;
    const struct attention attention = {.batch = pt2_dim(x, -3),
                                        .heads = heads,
                                        .queries = tokens,
                                        .keys = tokens,
                                        .key_size = width,
                                        .value_size = width,
                                        .is_fused = true};
    project(node, rows_of(x), x, named_input(node, "qkv_weight"));
    op_add_attention(&node->op, attention, (const struct tensor *[4]){0});
    project(node, rows_of(x), NULL, named_input(node, "proj_weight"));
}

/* The fast path of nn.TransformerEncoderLayer. */
void aten_encoder_layer(struct pt2_node *node)
{
    const struct tensor *x = pt2_input(node, 0), *widening = named_input(node, "ffn_weight_1");
    const double rows = rows_of(x);
    aten_multi_head_attention(node);
    op_add_part(&node->op, layer_elementwise(LAYER_NORM, rows * pt2_dim(x, -1)),
                (struct part_inputs){.left = x});
    project(node, rows, NULL, widening);
    op_add_part(&node->op, layer_elementwise(LAYER_MATH, rows * pt2_dim(widening, 0)),
                (struct part_inputs){0});
    project(node, rows, NULL, named_input(node, "ffn_weight_2"));
    op_add_part(&node->op, layer_elementwise(LAYER_NORM, rows * pt2_dim(x, -1)),
                (struct part_inputs){0});
}

static void add_direction(struct pt2_node *node, struct tensor *const *matrices, size_t count,
                          const struct tensor *state)
{
    const struct tensor *x = pt2_input(node, 0);
    const bool first = node->op.last_layer == UNKNOWN;
    const double batch = fmax(pt2_dim(state, -2), 1);
    for (size_t i = 0; i < count; i++)
        if (matrices[i]->shape.rank != 2)
            pt2_fail(node->frame->program, "its weights are no matrices");
    op_add_recurrence(
        &node->op,
        &(struct recurrence){.directions = 1,
                             .steps = rows_of(x) / batch,
                             .batch = batch,
                             .input = first ? x : NULL,
                             .state = first ? state : NULL,
                             .input_weights = {matrices[0]},
                             .step_weights = {matrices[1], count > 2 ? matrices[2] : NULL}});
}

/* Each layer and direction has its state, and two matrices, or three with a projection. */
void aten_recurrent(struct pt2_node *node)
{
    struct tensors states = {0}, weights = {0};
    size_t matrices = 0;
    pt2_collect(node->frame, pt2_argument(node, "hx"), &states);
    pt2_collect(node->frame, pt2_argument(node, "params"), &weights);
    for (size_t i = 0; i < weights.count; i++)
        if (weights.at[i]->shape.rank == 2)
            weights.at[matrices++] = weights.at[i];
    const size_t each =
        states.count ? (size_t)((double)matrices / fmax(pt2_dim(states.at[0], 0), 1)) : 0;
    if (each < 2)
        pt2_fail(node->frame->program, "its weights do not fit its state");
    for (size_t i = 0; i + each <= matrices; i += each)
        add_direction(node, weights.at + i, each, states.at[0]);
}

/* One step, or one direction of one layer as oneDNN runs it. */
void aten_recurrent_cell(struct pt2_node *node)
{
    const bool whole = pt2_argument(node, "weight0");
    const struct tensor *matrices[] = {named_input(node, whole ? "weight0" : "w_ih"),
                                       named_input(node, whole ? "weight1" : "w_hh")};
    add_direction(node, (struct tensor *const *)matrices, LENGTH(matrices),
                  whole ? named_input(node, "hx_") : pt2_input(node, 1));
}
