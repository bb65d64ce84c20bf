/* The rules of the operator table, by the file that holds them. */
#ifndef MODEL_ONNX_RULES_H
#define MODEL_ONNX_RULES_H

#include "model/onnx/call.h"

/* For operator_row.operands: inputs 2, 5, 8 and so on. */
#define EVERY_THIRD "*"

/* Of the operators that ONNX Runtime saves with their channels padded into blocks. */
#define BLOCKED_DOMAIN "com.microsoft.nchwc"

/* rules_create.c */
rule_fn rule_constant, rule_shape, rule_size, rule_constant_of_shape, rule_range, rule_random,
    rule_window, rule_mel_weights, rule_one_hot, rule_non_zero, rule_filter,
    rule_non_max_suppression, rule_tf_idf, rule_optimizer;

/* rules_elementwise.c */
rule_fn rule_reinterpret, rule_pack, rule_unpack, rule_dequantize_packed, rule_same, rule_identity,
    rule_cast, rule_clip, rule_quantize, rule_dequantize, rule_broadcast, rule_where, rule_reduce,
    rule_arg_reduce, rule_top_k, rule_batch_norm, rule_layer_norm, rule_loss, rule_determinant,
    rule_gated;

/* rules_layout.c */
rule_fn rule_reshape, rule_flatten, rule_squeeze, rule_unsqueeze, rule_transpose, rule_concat,
    rule_split, rule_slice, rule_gather, rule_gather_quantized, rule_gather_elements,
    rule_gather_nd, rule_expand, rule_tile, rule_pad, rule_crop_or_pad, rule_blocks;

/* rules_product.c */
rule_fn rule_grouped_matmul, rule_linear_attention, rule_matmul, rule_quantized_gemm,
    rule_matmul_bits, rule_einsum, rule_recurrent, rule_attention, rule_projected_attention,
    rule_multi_head_attention, rule_group_query_attention, rule_embed_layer_norm;

/* rules_sequence.c */
rule_fn rule_sequence_construct, rule_sequence_edit, rule_sequence_at, rule_sequence_length,
    rule_has_element, rule_split_to_sequence, rule_concat_from_sequence;

/* rules_spatial.c */
rule_fn rule_causal_conv, rule_reorder, rule_conv, rule_conv_transpose, rule_pool, rule_unpool,
    rule_resize, rule_roi, rule_grid_sample, rule_affine_grid, rule_columns_to_image, rule_dft,
    rule_stft;

/* control.c */
rule_fn rule_if, rule_loop, rule_scan;

/* A size that is unknown makes the result a guess. */
bool shape_from_numbers(struct call *call, struct numbers sizes, struct tensor *tensor);
/* Joins the parts into the first output. */
bool concatenate(struct call *call, struct tensor *const *parts, size_t count, int axis);
/* Makes `piece` a range of the first input. */
bool cut(struct call *call, struct tensor *piece, int axis, double start, double length);

#endif
