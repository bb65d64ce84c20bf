/* What the rows of the operator table point to. */
#pragma once

#include "model/tflite/call.h"

/* shapes_math.c */
tflite_shape_fn tflite_same, tflite_broadcast, tflite_by_data, tflite_batched, tflite_rows,
    tflite_reduced, tflite_arg_reduced, tflite_top_k, tflite_dense_shape, tflite_matmul_shape,
    tflite_conv_shape, tflite_depthwise_shape, tflite_pool_shape, tflite_resized, tflite_to_depth,
    tflite_from_depth, tflite_to_batch, tflite_from_batch;

/* shapes_layout.c */
tflite_shape_fn tflite_sizes, tflite_given_first, tflite_given_second, tflite_reshaped,
    tflite_squeezed, tflite_expanded, tflite_transposed, tflite_joined, tflite_packed,
    tflite_unpacked, tflite_split, tflite_split_sizes, tflite_padded, tflite_tiled, tflite_sliced,
    tflite_strided, tflite_gathered, tflite_gathered_nd, tflite_looked_up, tflite_one_hot,
    tflite_range;

/* What a STRIDED_SLICE takes from one axis of its input. */
struct slice tflite_stride_of_axis(const struct tflite_call *call, int axis);

/* matmul.c */
tflite_run_fn tflite_conv, tflite_conv_3d, tflite_depthwise, tflite_transposed_conv,
    tflite_custom_transposed_conv, tflite_general_conv, tflite_dense, tflite_matmul, tflite_dot,
    tflite_pool, tflite_rnn, tflite_two_way_rnn, tflite_lstm, tflite_two_way_lstm;

/* control.c */
tflite_run_fn tflite_if, tflite_case, tflite_while, tflite_call_once, tflite_inline,
    tflite_composite;
