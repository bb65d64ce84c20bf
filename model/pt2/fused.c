/* Attention and recurrent layers, as the products that they consist of. */
#include "model/pt2/node.h"

#define ADD_PART(node, ...) node_add_part(node, (struct node_part){__VA_ARGS__})

static const struct tensor *named_input(const struct pt2_node *node, const char *name)
{
    const char *tensor = pt2_tensor_name(pt2_argument(node, name));
    if (!tensor)
        pt2_fail(node->frame->program, "it lacks its input %s", name);
    return pt2_find(node->frame, tensor);
}

static double rows_of(const struct tensor *tensor)
{
    return tensor_size(tensor) / fmax(tensor_dim(tensor, -1), 1);
}

/* The result has the queries' heads, however few the keys have. */
void aten_attention(struct pt2_node *node)
{
    const struct tensor *q = pt2_input(node, 0), *k = pt2_input(node, 1), *v = pt2_input(node, 2);
    const struct tensor *mask = node->in.count > 3 ? node->in.at[3] : NULL;
    const double queries = tensor_dim(q, -2), keys = tensor_dim(k, -2);
    const double groups = rows_of(pt2_output(node, 0)) / fmax(queries, 1);
    ADD_PART(node, LAYER_MATMUL, groups, queries, keys, tensor_dim(q, -1), .transient = true,
             .operands = {q, k});
    ADD_PART(node, LAYER_SOFTMAX, groups, queries, keys, .transient = true, .operands = {mask});
    ADD_PART(node, LAYER_MATMUL, groups, queries, tensor_dim(v, -1), keys, .operands = {NULL, v});
}

/* `x` is NULL where the part before feeds it. */
static void project(struct pt2_node *node, double rows, const struct tensor *x,
                    const struct tensor *weights)
{
    ADD_PART(node, LAYER_MATMUL, 1, rows, tensor_dim(weights, 0), tensor_dim(weights, 1),
             .operands = {x, weights});
}

/* The fast path of nn.MultiheadAttention, whose queries, keys and values have one shape. */
void aten_multi_head_attention(struct pt2_node *node)
{
    const struct tensor *x = pt2_input(node, 0);
    const double heads = pt2_number(node, "num_head", pt2_number(node, "num_heads", 1));
    if (!(heads >= 1 && heads <= tensor_dim(x, -1)))
        pt2_fail(node->frame->program, "it has %g heads", heads);
    const double groups = tensor_dim(x, -3) * heads, tokens = tensor_dim(x, -2),
                 width = tensor_dim(x, -1) / heads;
    project(node, rows_of(x), x, named_input(node, "qkv_weight"));
    ADD_PART(node, LAYER_MATMUL, groups, tokens, tokens, width, .transient = true);
    ADD_PART(node, LAYER_SOFTMAX, groups, tokens, tokens, .transient = true);
    ADD_PART(node, LAYER_MATMUL, groups, tokens, width, tokens, .transient = false);
    project(node, rows_of(x), NULL, named_input(node, "proj_weight"));
}

/* The fast path of nn.TransformerEncoderLayer. */
void aten_encoder_layer(struct pt2_node *node)
{
    const struct tensor *x = pt2_input(node, 0), *widening = named_input(node, "ffn_weight_1");
    const double rows = rows_of(x);
    aten_multi_head_attention(node);
    ADD_PART(node, LAYER_NORM, 1, rows, tensor_dim(x, -1), .operands = {x});
    project(node, rows, NULL, widening);
    ADD_PART(node, LAYER_MATH, 1, rows, tensor_dim(widening, 0), .transient = false);
    project(node, rows, NULL, named_input(node, "ffn_weight_2"));
    ADD_PART(node, LAYER_NORM, 1, rows, tensor_dim(x, -1), .transient = false);
}

/* One product over all the inputs, then one a step for each further matrix. */
static void add_direction(struct pt2_node *node, struct tensor *const *matrices, size_t count,
                          const struct tensor *state)
{
    const struct tensor *x = pt2_input(node, 0);
    const bool first = node->last_part == UNKNOWN;
    const double rows = rows_of(x), batch = fmax(tensor_dim(state, -2), 1);
    project(node, rows, first ? x : NULL, matrices[0]);
    for (size_t i = 1; i < count; i++)
        ADD_PART(node, LAYER_MATMUL, 1, batch, tensor_dim(matrices[i], 0),
                 tensor_dim(matrices[i], 1), rows / batch,
                 .operands = {first ? state : NULL, matrices[i]});
    ADD_PART(node, LAYER_MATH, 1, rows, tensor_dim(matrices[0], 0), .transient = false);
}

/* Each layer and direction has its state, and two matrices, or three with a projection. */
void aten_recurrent(struct pt2_node *node)
{
    struct tensors states = {0}, weights = {0};
    size_t matrices = 0;
    pt2_collect(node->frame, pt2_argument(node, "hx"), &states);
    pt2_collect(node->frame, pt2_argument(node, "params"), &weights);
    for (size_t i = 0; i < weights.count; i++)
        if (weights.at[i]->rank == 2)
            weights.at[matrices++] = weights.at[i];
    const size_t each =
        states.count ? (size_t)((double)matrices / fmax(tensor_dim(states.at[0], 0), 1)) : 0;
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
