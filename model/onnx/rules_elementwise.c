/* Operators whose result is shaped like their input, or reduced from it. */
#include "model/onnx/rules.h"

bool onnx_same(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0);
    struct tensor *y = output(call, 0);
    for (size_t i = 0; i < MAX(call->op.out.count, 1); i++)
        call->op.out.at[i]->shape = x->shape;
    size_t count = x->values && call->row->fold ? fold_make_values(call->op.reading, y) : 0;
    for (size_t i = 0; i < count; i++)
        y->values[i] = fold_typed(call->row->fold, x->values[i], 0, y->type);
    return true;
}

/* Passes its input on untouched, so it is no layer. */
bool onnx_identity(struct onnx_call *call)
{
    for (size_t i = 0; i < MAX(call->op.out.count, 1); i++) {
        *call->op.out.at[i] = *input(call, 0);
        call->op.out.at[i]->onnx.stored = false;
    }
    output(call, 1)->type = DTYPE_BOOL; /* Dropout's mask */
    output(call, 1)->values = NULL;
    return call->finished = true;
}

bool onnx_cast(struct onnx_call *call)
{
    enum dtype type = onnx_attr_type(call, "to", input(call, 1)->type);
    if (type == input(call, 0)->type)
        return onnx_identity(call);
    output(call, 0)->type = type;
    return onnx_same(call);
}

bool onnx_reinterpret(struct onnx_call *call)
{
    output(call, 0)->type = onnx_attr_type(call, "to", DTYPE_NONE);
    return onnx_same(call);
}

bool onnx_pack(struct onnx_call *call)
{
    struct tensor *y = output(call, 0);
    int axis = onnx_attr_axis(call, -1, input(call, 0)->shape.rank);
    double group = onnx_attr_number(call, "group_size", 1);
    double group_bits =
        onnx_attr_number(call, "bits", ceil(group * log2(onnx_attr_number(call, "radix", 2))));
    y->type = onnx_attr_type(call, "output_type", DTYPE_UINT8);
    onnx_same(call);
    return tensor_set_dim(y, axis,
                          ceil(ceil(tensor_span(y, axis, axis + 1) / group) * group_bits /
                               dtype_info(y->type)->bits));
}

bool onnx_unpack(struct onnx_call *call)
{
    return onnx_same(call) &&
           tensor_set_dim(output(call, 0), onnx_attr_axis(call, -1, input(call, 0)->shape.rank),
                          numbers_at(onnx_numbers(call, NULL, 1), 0, NAN));
}

bool onnx_dequantize_packed(struct onnx_call *call)
{
    output(call, 0)->type = onnx_attr_type(call, "output_dtype", DTYPE_FP32);
    return onnx_set_shape(call, onnx_numbers(call, "shape", NO_INPUT), output(call, 0));
}

bool onnx_clip(struct onnx_call *call)
{
    onnx_same(call);
    struct tensor *y = output(call, 0);
    double low = numbers_at(onnx_numbers(call, "min", 1), 0, -INFINITY);
    double high = numbers_at(onnx_numbers(call, "max", 2), 0, INFINITY);
    for (size_t i = 0; y->values && i < (size_t)tensor_elements(y); i++)
        y->values[i] =
            fold_typed(FOLD_MIN, fold_typed(FOLD_MAX, y->values[i], low, y->type), high, y->type);
    return true;
}

/* Zero points too many to be read are those of weights, by channel, which are nearly always 0. */
static void note_zero_points(struct onnx_call *call, enum dtype type)
{
    const struct tensor *points = input(call, 2);
    bool asymmetric = type == DTYPE_UINT8;
    for (size_t i = 0; points->values && i < (size_t)tensor_elements(points); i++)
        asymmetric |= fabs(points->values[i]) > 0;
    call->scope->walk->reading->workload->asymmetric |= asymmetric;
}

/* The cost model puts conversions wherever the precision changes, so these two are no layers. */
bool onnx_quantize(struct onnx_call *call)
{
    onnx_identity(call);
    struct tensor *y = output(call, 0);
    y->type = onnx_attr_type(call, "output_dtype",
                             input(call, 2)->absent ? DTYPE_UINT8 : input(call, 2)->type);
    y->quantized = dtype_is_int8(y->type);
    note_zero_points(call, y->type);
    y->values = NULL;
    for (size_t i = 1; i < call->op.out.count; i++) /* the scale and zero point, when dynamic */
        *call->op.out.at[i] = (struct tensor){
            .type = i == 1 ? DTYPE_FP32 : DTYPE_UINT8, .constant = true, .layer = UNKNOWN};
    return true;
}

bool onnx_dequantize(struct onnx_call *call)
{
    onnx_identity(call);
    struct tensor *y = output(call, 0);
    y->quantized = dtype_is_int8(y->type);
    note_zero_points(call, y->type);
    y->type = onnx_attr_type(call, "output_dtype", input(call, 1)->type);
    y->values = NULL;
    return true;
}

static bool broadcast_inputs(struct onnx_call *call)
{
    /* Before opset 7, the second input was fitted to the first. */
    const size_t count = onnx_attr_number(call, "broadcast", 0) ? 1 : call->op.in.count;
    struct shape shape = {0};
    for (size_t i = 0; i < count; i++)
        shape = shape_broadcast(&shape, &input(call, i)->shape);
    return tensor_set_shape(output(call, 0), shape);
}

bool onnx_broadcast(struct onnx_call *call)
{
    struct tensor *y = output(call, 0);
    if (!broadcast_inputs(call))
        return false;
    enum fold fold = onnx_attr_number(call, "fmod", 0) ? FOLD_NONE : call->row->fold;
    y->values = fold ? fold_broadcast(call->op.reading, input(call, 0), &y->shape) : NULL;
    for (size_t i = 1; i < call->op.in.count && y->values; i++) {
        const double *other = fold_broadcast(call->op.reading, input(call, i), &y->shape);
        for (size_t at = 0; at < (size_t)tensor_elements(y); at++)
            y->values[at] = fold_typed(fold, y->values[at], other ? other[at] : NAN, y->type);
    }
    return true;
}

bool onnx_where(struct onnx_call *call)
{
    struct tensor *y = output(call, 0);
    y->type = input(call, 1)->type;
    if (!broadcast_inputs(call))
        return false;
    const double *condition = fold_broadcast(call->op.reading, input(call, 0), &y->shape);
    const double *sides[] = {fold_broadcast(call->op.reading, input(call, 2), &y->shape),
                             fold_broadcast(call->op.reading, input(call, 1), &y->shape)};
    size_t count = condition ? fold_make_values(call->op.reading, y) : 0;
    for (size_t i = 0; i < count; i++) {
        const double *side = isnan(condition[i]) ? NULL : sides[condition[i] != 0];
        y->values[i] = side ? side[i] : NAN;
    }
    return true;
}

bool onnx_reduce(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0);
    struct tensor *y = output(call, 0);
    struct onnx_numbers list = onnx_numbers(call, "axes", 1);
    unsigned axes = list.count || onnx_attr_number(call, "noop_with_empty_axes", 0) ? 0 : ~0U;
    if (!numbers_as_axes(list, x->shape.rank, &axes))
        return false;
    y->shape = shape_reduce(&x->shape, axes, onnx_attr_number(call, "keepdims", 1));
    if (x->values && call->row->fold && tensor_elements(y) == 1 && tensor_elements(x) >= 1 &&
        fold_make_values(call->op.reading, y)) {
        y->values[0] = x->values[0];
        for (size_t i = 1; i < (size_t)tensor_elements(x); i++)
            y->values[0] = fold_typed(call->row->fold, y->values[0], x->values[i], y->type);
    }
    return true;
}

bool onnx_arg_reduce(struct onnx_call *call)
{
    const struct shape *x = &input(call, 0)->shape;
    const int axis = onnx_attr_axis(call, 0, x->rank);
    return axis != UNKNOWN &&
           tensor_set_shape(output(call, 0),
                            shape_reduce(x, BIT(axis), onnx_attr_number(call, "keepdims", 1)));
}

bool onnx_top_k(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0);
    int axis = onnx_attr_axis(call, -1, x->shape.rank);
    double k = numbers_at(onnx_numbers(call, "k", 1), 0, NAN);
    onnx_same(call);
    output(call, 1)->type = DTYPE_INT64;
    return tensor_set_dim(output(call, 0), axis, k) &&
           (call->op.out.count < 2 || tensor_set_dim(output(call, 1), axis, k));
}

/* The further outputs are statistics, one a channel. */
bool onnx_batch_norm(struct onnx_call *call)
{
    onnx_same(call);
    for (size_t i = 1; i < call->op.out.count; i++)
        call->op.out.at[i]->shape = input(call, 1)->shape;
    return true;
}

/* Then come a mean and a deviation for each row, and in the Skip variants the sum that was
 * normalized.
 */
bool onnx_layer_norm(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0);
    int axis = onnx_attr_axis(call, -1, x->shape.rank);
    onnx_same(call);
    for (size_t i = 1; i < MIN(call->op.out.count, 3) && axis != UNKNOWN; i++)
        output(call, i)->shape = shape_reduce(&x->shape, ~0U << axis, true);
    return axis != UNKNOWN;
}

bool onnx_loss(struct onnx_call *call)
{
    if (onnx_attr_is(call, "reduction", "none"))
        output(call, 0)->shape = input(call, 1)->shape;
    output(call, 1)->shape = input(call, 0)->shape;
    return true;
}

bool onnx_determinant(struct onnx_call *call)
{
    onnx_same(call);
    output(call, 0)->shape.rank = MAX(input(call, 0)->shape.rank - 2, 0);
    return input(call, 0)->shape.rank >= 2;
}

/* The last axis holds values and their gates. */
bool onnx_gated(struct onnx_call *call)
{
    struct tensor *y = output(call, 0);
    onnx_same(call);
    return tensor_set_dim(y, y->shape.rank - 1,
                          floor(tensor_span(y, y->shape.rank - 1, y->shape.rank) / 2));
}
