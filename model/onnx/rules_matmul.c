/* Matrix multiplications, alone and inside attention and recurrent layers. */
#include "model/onnx/rules.h"

static struct shape as_matrices(const struct tensor *tensor, bool transposed, bool batch_second)
{
    struct shape shape = tensor->shape;
    if (batch_second && shape.rank > 2) {
        shape = shape_remove(&shape, 0);
        shape = shape_insert(&shape, -2, tensor_dim(tensor, 0));
    }
    return transposed ? shape_transpose_matrices(&shape) : shape;
}

/* Gemm is the case of two axes. */
bool onnx_matmul(struct onnx_call *call)
{
    const struct shape a = as_matrices(input(call, 0), onnx_attr_number(call, "transA", 0),
                                       onnx_attr_number(call, "transBatchA", 0));
    const struct shape b = as_matrices(input(call, 1), onnx_attr_number(call, "transB", 0),
                                       onnx_attr_number(call, "transBatchB", 0));
    if (!a.rank || !b.rank)
        return false;
    call->layer = layer_batched_matmul(&a, &b);
    if (call->layer.k != a.dims[a.rank - 1])
        onnx_mismatch(call);
    return tensor_set_shape(output(call, 0), shape_matmul(&a, &b));
}

/* Its result is float unless it is given a scale for it. */
bool onnx_quantized_gemm(struct onnx_call *call)
{
    const struct onnx_names *inputs = &call->node->inputs;
    output(call, 0)->type = inputs->count > 7 && inputs->names[7][0] ? DTYPE_UINT8 : DTYPE_FP32;
    return onnx_matmul(call);
}

/* The weights are packed into bytes, so the rule presents them as the matrix that they are. */
bool onnx_matmul_bits(struct onnx_call *call)
{
    struct tensor *y = output(call, 0), *weights = tensor_new(call->op.reading);
    double k = onnx_attr_number(call, "K", NAN), n = onnx_attr_number(call, "N", NAN);
    if (call->op.in.count < 2 || !tensor_set_shape(weights, SHAPE(k, n)))
        return false;
    weights->stored_type = weights->type =
        onnx_attr_number(call, "bits", 4) > 4 ? DTYPE_INT8 : DTYPE_INT4;
    weights->constant = true;
    weights->onnx.stored = call->op.in.at[1]->onnx.stored;
    call->op.in.at[1]->onnx.stored = false;
    call->op.in.at[1] = weights;
    y->type = input(call, 0)->type;
    const bool fits = onnx_matmul(call);
    call->layer.encoding =
        onnx_attr_number(call, "accuracy_level", 0) == 4 ? ENCODING_PACKED_INT8 : ENCODING_PACKED;
    return fits;
}

/* Each token goes through a few of the experts' matrices. */
bool onnx_grouped_matmul(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0), *choices = input(call, 2);
    const double n = tensor_dim(input(call, 1), onnx_attr_number(call, "transB", 0) ? 1 : 2);
    call->layer = layer_matmul(1, tensor_elements(choices), n, tensor_dim(x, 1));
    return x->shape.rank == 2 &&
           tensor_set_shape(output(call, 0), SHAPE(tensor_dim(x, 0), tensor_dim(choices, 1), n));
}

bool onnx_einsum(struct onnx_call *call)
{
    const struct onnx_attribute *equation = onnx_attr(call, "equation");
    struct einsum einsum;
    if (!einsum_parse(&call->op, equation && equation->text ? equation->text : "", &einsum) ||
        !tensor_set_shape(output(call, 0), einsum.shape))
        return false;
    /* A label that only one operand has is summed before the multiplication. Results-1 multiplied
     * all labels at once. */
    uint64_t all = 0;
    FOR_EACH(term, einsum.terms, call->op.in.count)
        all |= *term;
    const uint64_t lone = (einsum.terms[0] ^ einsum.terms[1]) & ~einsum.result;
    if ((call->op.in.count > 2 || (call->op.in.count == 2 && lone)) &&
        reading_counts_as_results1(call->op.reading))
        call->layer = all & ~einsum.result ? layer_matmul(1, 1, 1, einsum_size(&einsum, all))
                                           : layer_elementwise(LAYER_ELEMENTWISE, 0);
    else
        call->layer = einsum_contract(&call->op, &einsum);
    return true;
}

/* This is RNN, GRU and LSTM. */
bool onnx_recurrent(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0), *w = input(call, 1), *r = input(call, 2);
    const bool batch_first = onnx_attr_number(call, "layout", 0);
    const struct recurrence rnn = {.directions = tensor_dim(w, 0),
                                   .steps = tensor_dim(x, batch_first),
                                   .batch = tensor_dim(x, !batch_first),
                                   .input_weights = {w},
                                   .step_weights = {r},
                                   .is_transposed = call->row->arithmetic != AS_INPUTS};
    const double hidden = tensor_dim(r, -1 - rnn.is_transposed);
    const struct shape state = batch_first ? SHAPE(rnn.batch, rnn.directions, hidden)
                                           : SHAPE(rnn.directions, rnn.batch, hidden);
    bool fits = w->shape.rank == 3 && r->shape.rank == 3 &&
                tensor_set_shape(output(call, 0), shape_insert(&state, batch_first, rnn.steps));
    for (size_t i = 1; i < call->op.out.count && fits; i++)
        fits = tensor_set_shape(output(call, i), state);
    if (fits && rnn.steps)
        op_add_recurrence(&call->op, &rnn);
    return fits;
}

/* Adds the layers, and shapes the result as batch, queries and all the heads' values. */
static bool attend(struct onnx_call *call, struct attention a)
{
    if (!(a.heads >= 1 && a.keys >= 0 && a.key_size >= 0 && isfinite(a.keys + a.key_size)) ||
        !tensor_set_shape(output(call, 0),
                          SHAPE(a.batch, a.queries, round(a.heads * a.value_size))))
        return false;
    op_add_attention(&call->op, a, (const struct tensor *[4]){0});
    return true;
}

/* The further outputs of most variants: the cache of keys, that of values, and the scores. */
static bool shape_caches(struct onnx_call *call, struct attention a, double kv_heads)
{
    return tensor_set_shape(output(call, 1), SHAPE(a.batch, kv_heads, a.keys, a.key_size)) &&
           tensor_set_shape(output(call, 2), SHAPE(a.batch, kv_heads, a.keys, a.value_size)) &&
           tensor_set_shape(output(call, 3), SHAPE(a.batch, a.heads, a.queries, a.keys));
}

static double past_length(const struct tensor *past)
{
    return past->absent ? 0 : tensor_dim(past, -2);
}

/* The standard operator, with its heads either apart or side by side. */
bool onnx_attention(struct onnx_call *call)
{
    const struct tensor *q = input(call, 0), *k = input(call, 1), *v = input(call, 2);
    const bool apart = q->shape.rank == 4;
    const double kv_heads = apart ? tensor_dim(k, 1) : onnx_attr_number(call, "kv_num_heads", NAN);
    struct attention a = {
        .batch = tensor_dim(q, 0),
        .heads = apart ? tensor_dim(q, 1) : onnx_attr_number(call, "q_num_heads", NAN),
        .queries = tensor_dim(q, -2),
        .keys = tensor_dim(k, -2) + past_length(input(call, 4)),
    };
    a.key_size = tensor_dim(q, -1) / (apart ? 1 : a.heads);
    a.value_size = tensor_dim(v, -1) / (apart ? 1 : kv_heads);
    return shape_caches(call, a, kv_heads) && attend(call, a) &&
           (!apart ||
            tensor_set_shape(output(call, 0), SHAPE(a.batch, a.heads, a.queries, a.value_size)));
}

/* ONNX Runtime's Attention and QAttention, which project their input themselves. */
bool onnx_projected_attention(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0), *w = input(call, 1), *past = input(call, 4);
    struct onnx_numbers sizes = onnx_numbers(call, "qkv_hidden_sizes", NO_INPUT);
    double heads = onnx_attr_number(call, "num_heads", NAN), third = tensor_dim(w, 1) / 3;
    const struct attention a = {.batch = tensor_dim(x, 0),
                                .heads = heads,
                                .queries = tensor_dim(x, 1),
                                .keys = tensor_dim(x, 1) + past_length(past),
                                .key_size = numbers_at(sizes, 0, third) / heads,
                                .value_size = numbers_at(sizes, 2, third) / heads};
    if (x->shape.rank != 3 ||
        !tensor_set_shape(output(call, 1), SHAPE(2, a.batch, heads, a.keys, a.key_size)))
        return false;
    op_add_part(&call->op, layer_matmul(1, a.batch * a.queries, tensor_dim(w, 1), tensor_dim(w, 0)),
                (struct part_inputs){.right = w});
    return attend(call, a);
}

bool onnx_multi_head_attention(struct onnx_call *call)
{
    const struct tensor *q = input(call, 0), *k = input(call, 1), *v = input(call, 2);
    double heads = onnx_attr_number(call, "num_heads", NAN);
    struct attention a = {.batch = tensor_dim(q, 0), .heads = heads, .queries = tensor_dim(q, 1)};
    a.keys = past_length(input(call, 6)) +
             (k->absent ? a.queries : tensor_dim(k, k->shape.rank == 4 ? 2 : 1));
    a.key_size = q->shape.rank == 3 ? tensor_dim(q, 2) / heads : tensor_dim(q, -1);
    a.value_size = v->absent ? a.key_size : tensor_dim(v, -1) / (v->shape.rank == 3 ? heads : 1);
    return shape_caches(call, a, heads) && attend(call, a);
}

bool onnx_group_query_attention(struct onnx_call *call)
{
    const struct tensor *q = input(call, 0);
    const double kv_heads = onnx_attr_number(call, "kv_num_heads", NAN);
    struct attention a = {.batch = tensor_dim(q, 0),
                          .heads = onnx_attr_number(call, "num_heads", NAN),
                          .queries = tensor_dim(q, 1)};
    a.keys = past_length(input(call, 3)) + a.queries;
    a.value_size = a.key_size =
        tensor_dim(q, 2) / (a.heads + (input(call, 1)->absent ? 2 * kv_heads : 0));
    return shape_caches(call, a, kv_heads) && attend(call, a);
}

/* Each token updates a state of keys by values, and reads it. */
bool onnx_linear_attention(struct onnx_call *call)
{
    const struct tensor *q = input(call, 0);
    double batch = tensor_dim(q, 0), tokens = tensor_dim(q, 1),
           heads = onnx_attr_number(call, "q_num_heads", NAN);
    double own_heads = onnx_attr_number(call, "v_num_heads", 0);
    double states = own_heads > 0 ? own_heads : onnx_attr_number(call, "kv_num_heads", NAN);
    double keys = tensor_dim(q, 2) / heads, values = tensor_dim(input(call, 2), 2) / states;
    double readers = fmax(heads, states);
    if (!tensor_set_shape(output(call, 0), SHAPE(batch, tokens, readers * values)) ||
        !tensor_set_shape(output(call, 1), SHAPE(batch, states, keys, values)) ||
        !onnx_window_states(call) ||
        !tensor_set_shape(output(call, 2), SHAPE(batch, tokens, states, keys, values)))
        return false;
    op_add_part(&call->op, layer_matmul(batch * states, keys, values, tokens),
                (struct part_inputs){0});
    op_add_part(&call->op, layer_matmul(batch * readers, tokens, values, keys),
                (struct part_inputs){0});
    return true;
}

bool onnx_embed_layer_norm(struct onnx_call *call)
{
    const struct tensor *ids = input(call, 0), *words = input(call, 2);
    double tokens = tensor_elements(ids), hidden = tensor_dim(words, 1);
    struct tensor *y = output(call, 0);
    y->type = dtype_is_float(words->type) ? words->type : DTYPE_FP32;
    if (!tensor_set_shape(y, SHAPE(tensor_dim(ids, 0), tensor_dim(ids, 1), hidden)))
        return false;
    *output(call, 2) = *y;
    tensor_push_dim(output(call, 1), tensor_dim(ids, 0));
    op_add_part(&call->op, layer_elementwise(LAYER_GATHER, tokens * hidden),
                (struct part_inputs){.right = words});
    op_add_part(&call->op, layer_elementwise(LAYER_NORM, tokens * hidden), (struct part_inputs){0});
    return true;
}
