/* An operator is a name in a table, which gives its kind of layer and perhaps a rule. */
#ifndef MODEL_PT2_NODE_H
#define MODEL_PT2_NODE_H

#include "model/pt2/program.h"

struct node {
    struct frame *frame;
    const struct json *json;
    const char *name;
    bool in_place;
    struct tensors in, out;
    struct layer layer;  /* what it amounts to, unless a rule adds parts */
    size_t first_factor; /* a product multiplies this input by the next */
    int last_part;       /* the latest layer added for it, or UNKNOWN */
    bool varies;         /* its result differs from run to run, even on constants */
    bool finished;       /* the rule has given the outputs their origins */
};

typedef void node_rule(struct node *node);

struct operator_family {
    int kind; /* enum layer_kind */
    node_rule *rule;
    const char *names;
};

/* `op` is such as "aten.conv2d". NULL if it is unknown. */
const struct operator_family *operator_family_of(const char *op);

/* In node.c. These fail if there is no such tensor. */
const struct tensor *node_input(const struct node *node, size_t index);
const struct tensor *node_output(const struct node *node, size_t index);
/* NULL where the operator's default applies. */
const struct json *node_argument(const struct node *node, const char *name);
/* Of an integer, a float or a boolean. */
double node_number(const struct node *node, const char *name, double otherwise);

/* One layer of a fused operator, fed by the part before. A product is groups x m x n x k; any other
 * part has groups x m x n elements. */
struct node_part {
    int kind;
    double groups, m, n, k;
    double repeats; /* 0 for once */
    bool transient;
    const struct tensor
        *operands[3]; /* those of the node's inputs that it reads; a product's factors first */
};
void node_add_part(struct node *node, struct node_part part);
/* Adds the node's layer, if it needs one, and gives the outputs their origins. */
void node_finish(struct node *node);

/* In products.c. */
node_rule aten_conv, aten_conv_transpose, aten_linear, aten_matmul, aten_add_matmul, aten_tensordot,
    aten_bilinear, aten_einsum;
/* In fused.c. */
node_rule aten_attention, aten_multi_head_attention, aten_encoder_layer, aten_recurrent,
    aten_recurrent_cell;
/* In rules.c. */
node_rule aten_shape_like, aten_reshape, aten_clone, aten_cast, aten_dropout, aten_inner_tensor,
    aten_pool, aten_create, aten_random, aten_find_scale, aten_quantize, aten_dequantize;
/* In control.c. */
node_rule aten_wrap, aten_cond, aten_map, aten_scan, aten_while;

#endif
