/* The operators that the reader knows. One that is missing costs a warning, but not its shape.
 * Names have no underscores at their ends, so that "relu" is also relu_, and "softmax" _softmax.
 * "fft_*" stands for every other name with that first word. */
#include "base/text.h"
#include "model/pt2/node.h"

#include <string.h>

static const char namespaces[] = "aten prims higher_order quantized_decomposed torchao quant "
                                 "pt2e_quant export torchvision transformers";

static const struct pt2_operators families[] = {
    {LAYER_CONV, aten_conv,
     "conv1d conv2d conv3d convolution convolution_mode cudnn_convolution mkldnn_convolution "
     "miopen_convolution miopen_depthwise_convolution conv_depthwise3d thnn_conv2d slow_conv3d "
     "slow_conv_dilated2d slow_conv_dilated3d deform_conv2d"},
    {LAYER_CONV, aten_conv_transpose,
     "conv_transpose1d conv_transpose2d conv_transpose3d cudnn_convolution_transpose "
     "miopen_convolution_transpose slow_conv_transpose2d slow_conv_transpose3d"},
    {LAYER_MATMUL, aten_linear,
     "linear mkldnn_linear grouped_mm grouped_mm_fallback weight_int8pack_mm weight_int4pack_mm "
     "weight_int4pack_mm_for_cpu"},
    {LAYER_MATMUL, aten_matmul, "matmul linalg_matmul mm bmm mv dot vdot int_mm scaled_mm"},
    {LAYER_MATMUL, aten_add_matmul, "addmm addmm_activation addmv addbmm baddbmm"},
    {LAYER_MATMUL, aten_tensordot, "tensordot inner"},
    {LAYER_MATMUL, aten_bilinear, "bilinear trilinear"},
    {LAYER_MATMUL, aten_einsum, "einsum"},
    {LAYER_MATMUL, aten_attention,
     "scaled_dot_product_attention scaled_dot_product_attention_math "
     "scaled_dot_product_flash_attention scaled_dot_product_flash_attention_for_cpu "
     "scaled_dot_product_efficient_attention scaled_dot_product_cudnn_attention "
     "scaled_dot_product_fused_attention_overrideable flex_attention"},
    {LAYER_MATMUL, aten_multi_head_attention, "native_multi_head_attention"},
    {LAYER_MATMUL, aten_encoder_layer, "transformer_encoder_layer_fwd"},
    {LAYER_MATMUL, aten_recurrent, "lstm gru rnn_tanh rnn_relu"},
    {LAYER_MATMUL, aten_recurrent_cell,
     "lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell mkldnn_rnn_layer"},

    {LAYER_CLAMP, NULL, "relu relu6 hardtanh clamp clamp_min clamp_max clip"},
    {LAYER_ACTIVATION, NULL,
     "abs absolute neg negative sign sgn signbit ceil floor round trunc fix frac square leaky_relu "
     "prelu prelu_kernel rrelu rrelu_with_noise rrelu_with_noise_functional hardsigmoid hardswish "
     "hardshrink softshrink threshold nan_to_num isnan isinf isfinite isposinf isneginf isreal "
     "logical_not bitwise_not invert deg2rad rad2deg conj_physical fake_quantize_per_tensor_affine "
     "fake_quantize_per_channel_affine fake_quantize_per_tensor_affine_cachemask "
     "fake_quantize_per_channel_affine_cachemask fake_quant_per_channel "
     "fused_moving_avg_obs_fake_quant"},
    {LAYER_MATH, NULL,
     "sigmoid log_sigmoid log_sigmoid_forward logit silu gelu glu mish elu selu celu softplus exp "
     "exp2 expm1 log log2 log10 log1p sqrt rsqrt reciprocal erf erfc erfinv sin cos tan sinh cosh "
     "tanh asin acos atan asinh acosh atanh arcsin arccos arctan arcsinh arccosh arctanh atan2 "
     "arctan2 sinc lgamma digamma polygamma mvlgamma igamma igammac i0 angle polar hypot logaddexp "
     "logaddexp2 xlogy special_*"},
    {LAYER_MATH, aten_random,
     "rand rand_like randn randn_like randint randint_like randperm normal normal_functional "
     "uniform bernoulli multinomial poisson exponential geometric cauchy log_normal random"},
    {LAYER_ELEMENTWISE, NULL,
     "add sub subtract rsub mul multiply div divide true_divide floor_divide remainder fmod pow "
     "float_power addcmul addcdiv addr lerp maximum minimum fmax fmin copysign ldexp frexp "
     "nextafter heaviside gcd lcm eq ne lt le gt ge not_equal less less_equal greater "
     "greater_equal isclose isin and or xor iand ior ixor lshift rshift ilshift irshift logical_* "
     "bitwise_* where masked_fill tril triu outer ger kron cross linalg_cross complex bucketize "
     "searchsorted foreach_*"},

    {LAYER_BATCH_NORM, NULL,
     "batch_norm native_batch_norm native_batch_norm_legit native_batch_norm_legit_no_training "
     "native_batch_norm_legit_functional batch_norm_no_update batch_norm_with_update "
     "batch_norm_with_update_functional batch_norm_impl_index cudnn_batch_norm miopen_batch_norm"},
    {LAYER_NORM, NULL,
     "layer_norm native_layer_norm group_norm native_group_norm instance_norm rms_norm "
     "fused_rms_norm weight_norm weight_norm_interface renorm embedding_renorm"},
    {LAYER_SOFTMAX, NULL,
     "softmax safe_softmax masked_softmax log_softmax special_softmax special_log_softmax "
     "logsumexp logcumsumexp cross_entropy_loss binary_cross_entropy "
     "binary_cross_entropy_with_logits kl_div ctc_loss fft_* stft istft"},
    {LAYER_POOL, aten_pool,
     "max_pool1d max_pool2d max_pool3d max_pool1d_with_indices max_pool2d_with_indices "
     "max_pool3d_with_indices avg_* adaptive_* fractional_*"},
    {LAYER_POOL, aten_pool,
     "grid_sampler grid_sampler_2d grid_sampler_3d roi_align roi_pool ps_roi_align ps_roi_pool"},
    {LAYER_REDUCE, NULL,
     "sum nansum mean nanmean prod max min amax amin aminmax argmax argmin all any var std "
     "var_mean std_mean median nanmedian mode kthvalue quantile norm frobenius_norm "
     "norm_except_dim linalg_norm linalg_vector_norm linalg_matrix_norm linalg_vecdot dist cdist "
     "cdist_forward pdist pdist_forward pairwise_distance cosine_similarity cumsum cumprod cummax "
     "cummin diff trace trapezoid topk sort argsort msort count_nonzero nonzero nonzero_numpy "
     "nonzero_static argwhere masked_select unique unique2 unique_dim unique_consecutive "
     "segment_reduce bincount histc is_all_true is_any_true sum_to_size nms nll_loss nll_loss_nd "
     "nll_loss_forward nll_loss2d nll_loss2d_forward mse_loss l1_loss smooth_l1_loss huber_loss "
     "soft_margin_loss margin_ranking_loss cosine_embedding_loss hinge_embedding_loss "
     "triplet_margin_loss poisson_nll_loss multi_margin_loss multilabel_margin_loss"},

    {LAYER_COPY, NULL,
     "cat concat concatenate stack hstack vstack dstack column_stack row_stack pad constant_pad_nd "
     "reflection_* replication_* repeat repeat_interleave tile roll flip fliplr flipud copy fill "
     "zero fill_diagonal one_hot diag diag_embed diagflat block_diag cartesian_prod scatter "
     "scatter_* slice_scatter select_scatter diagonal_scatter as_strided_scatter masked_scatter "
     "index_put unsafe_index_put index_put_impl index_add index_copy index_fill index_reduce put "
     "affine_grid_generator pad_sequence pack_padded_sequence pad_packed_sequence view_copy "
     "view_as_real_copy view_as_complex_copy expand_copy squeeze_copy unsqueeze_copy alias_copy "
     "detach_copy as_strided_copy split_copy split_with_sizes_copy unbind_copy resize"},
    {LAYER_COPY, aten_clone, "clone lift_fresh_copy"},
    {LAYER_COPY, aten_create,
     "empty empty_like empty_strided empty_permuted zeros zeros_like ones ones_like full full_like "
     "new_* scalar_tensor arange range iota linspace logspace eye tril_indices triu_indices "
     "hann_window hamming_window blackman_window bartlett_window kaiser_window fft_fftfreq "
     "fft_rfftfreq"},
    {LAYER_GATHER, NULL,
     "embedding embedding_bag embedding_bag_forward_only embedding_byte index unsafe_index "
     "unsafe_masked_index index_select gather take take_along_dim slice_copy select_copy "
     "narrow_copy diagonal_copy"},
    {LAYER_TRANSPOSE, NULL,
     "upsample_* pixel_shuffle pixel_unshuffle channel_shuffle native_channel_shuffle im2col "
     "col2im max_unpool2d max_unpool3d rot90 permute_copy transpose_copy t_copy unfold_copy"},

    {LAYER_CONVERT, aten_cast,
     "to to_copy type_as cpu cuda convert_element_type autocast_to_reduced_precision "
     "autocast_to_full_precision"},
    {LAYER_CONVERT, aten_find_scale, "choose_*"},
    {LAYER_CONVERT, aten_quantize, "quantize_*"},
    {LAYER_CONVERT, aten_dequantize, "dequantize dequantize_*"},

    {LAYER_VIEW, NULL,
     "view unsafe_view view_as_real view_as_complex view_of unflatten squeeze unsqueeze permute "
     "transpose t numpy_T mT mH adjoint swapaxes swapdims movedim moveaxis expand broadcast_to "
     "broadcast_in_dim broadcast_tensors meshgrid atleast_* slice select narrow split "
     "split_with_sizes unsafe_split unsafe_split_with_sizes tensor_split hsplit vsplit dsplit "
     "chunk unsafe_chunk unbind unfold diagonal as_strided alias detach lift_fresh real imag conj "
     "resolve_conj resolve_neg positive data requires_grad"},
    {LAYER_VIEW, aten_inner_tensor, "access_subclass_inner_tensor"},
    {LAYER_VIEW, aten_shape_like, "view_as expand_as"},
    {LAYER_VIEW, aten_reshape, "reshape reshape_as reshape_alias flatten ravel contiguous"},
    {LAYER_VIEW, aten_dropout,
     "dropout native_dropout feature_dropout alpha_dropout feature_alpha_dropout"},

    {LAYER_UNKNOWN, aten_wrap,
     "wrap wrap_with_set_grad_enabled wrap_with_autocast wrap_activation_checkpoint "
     "tag_activation_checkpoint invoke_subgraph invoke_quant hints_wrapper strict_mode"},
    {LAYER_UNKNOWN, aten_cond, "cond"},
    {LAYER_UNKNOWN, aten_map, "map_impl"},
    {LAYER_UNKNOWN, aten_scan, "scan"},
    {LAYER_UNKNOWN, aten_while, "while_loop"},
};

static const struct pt2_operators *find_name(const char *name)
{
    FOR_EACH(family, families, LENGTH(families))
        if (pt2_name_among(name, family->names))
            return family;
    return NULL;
}

const struct pt2_operators *pt2_find_operator(const char *op)
{
    char name[128];
    const size_t dot = strcspn(op, ".");
    if (!op[dot] || !pt2_name_among(SET_TEXT(name, "%.*s", (int)dot, op), namespaces))
        return NULL;
    const char *word = op + dot + 1 + strspn(op + dot + 1, "_");
    size_t length = strlen(word);
    while (length && word[length - 1] == '_')
        length--;
    const struct pt2_operators *family = find_name(SET_TEXT(name, "%.*s", (int)length, word));
    if (family || !memchr(word, '_', length))
        return family;
    return find_name(SET_TEXT(name, "%.*s_*", (int)strcspn(word, "_"), word));
}
