/* An operator is a name in a table, which gives its kind of layer and perhaps a rule. */
#pragma once

#include "model/pt2/program.h"

struct pt2_node {
    struct op op;
    struct pt2_frame *frame;
    const struct json *json;
    struct layer layer;  /* what it amounts to, unless a rule adds parts */
    size_t first_factor; /* A matmul multiplies this input by the next. */
    bool in_place;
    bool varies;   /* Its result differs from run to run, even on constants. */
    bool finished; /* The rule has given the outputs their origins. */
};

typedef void pt2_rule_fn(struct pt2_node *node);

struct pt2_operators {
    enum layer_kind kind;
    pt2_rule_fn *rule;
    const char *names;
};

/* `op` is such as "aten.conv2d". NULL if it is unknown. */
const struct pt2_operators *pt2_find_operator(const char *op);

/* In node.c. These fail if there is no such tensor. */
const struct tensor *pt2_input(const struct pt2_node *node, size_t index);
const struct tensor *pt2_output(const struct pt2_node *node, size_t index);
/* NULL where the operator's default applies. */
const struct json *pt2_argument(const struct pt2_node *node, const char *name);
/* Of an integer, a float or a boolean. */
double pt2_number(const struct pt2_node *node, const char *name, double otherwise);

/* Sets the operator's precision from its tensors. */
void pt2_set_precision(struct pt2_node *node);
struct weight_size pt2_weigh(const struct op *op, const struct tensor *constant);
/* Adds the node's layer, if it needs one, and gives the outputs their origins. */
void pt2_finish_node(struct pt2_node *node);

/* In matmul.c. */
pt2_rule_fn aten_conv, aten_conv_transpose, aten_linear, aten_matmul, aten_add_matmul,
    aten_tensordot, aten_bilinear, aten_einsum;
/* In fused.c. */
pt2_rule_fn aten_attention, aten_multi_head_attention, aten_encoder_layer, aten_recurrent,
    aten_recurrent_cell;
/* In rules.c. */
pt2_rule_fn aten_shape_like, aten_reshape, aten_clone, aten_cast, aten_dropout, aten_inner_tensor,
    aten_pool, aten_create, aten_random, aten_find_scale, aten_quantize, aten_dequantize;
/* In control.c. */
pt2_rule_fn aten_wrap, aten_cond, aten_map, aten_scan, aten_while;
