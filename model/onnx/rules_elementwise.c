/* Operators whose result is shaped like their input, or reduced from it. */
#include "model/onnx/rules.h"

#include <math.h>

bool onnx_same(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0);
    struct tensor *y = output(call, 0);
    for (size_t i = 0; i < MAX(call->out_count, 1); i++)
        tensor_copy_shape(call->out[i], x);
    size_t count = x->values && call->row->fold ? tensor_make_values(call->reading, y) : 0;
    for (size_t i = 0; i < count; i++)
        y->values[i] = fold_values(call->row->fold, x->values[i], 0, y->type);
    return true;
}

/* Passes its input on untouched, so it is no layer. */
bool onnx_identity(struct onnx_call *call)
{
    for (size_t i = 0; i < MAX(call->out_count, 1); i++) {
        *call->out[i] = *input(call, 0);
        call->out[i]->stored = false;
    }
    output(call, 1)->type = TYPE_BOOL; /* Dropout's mask */
    output(call, 1)->values = NULL;
    return call->finished = true;
}

bool onnx_cast(struct onnx_call *call)
{
    int type = onnx_attr_type(call, "to", input(call, 1)->type);
    if (type == input(call, 0)->type)
        return onnx_identity(call);
    output(call, 0)->type = type;
    return onnx_same(call);
}

bool onnx_reinterpret(struct onnx_call *call)
{
    output(call, 0)->type = onnx_attr_type(call, "to", TYPE_NONE);
    return onnx_same(call);
}

bool onnx_pack(struct onnx_call *call)
{
    struct tensor *y = output(call, 0);
    int axis = onnx_attr_axis(call, -1, input(call, 0)->rank);
    double group = onnx_attr_number(call, "group_size", 1);
    double group_bits =
        onnx_attr_number(call, "bits", ceil(group * log2(onnx_attr_number(call, "radix", 2))));
    y->type = onnx_attr_type(call, "output_type", TYPE_UINT8);
    onnx_same(call);
    return tensor_set_dim(y, axis,
                          ceil(ceil(tensor_span(y, axis, axis + 1) / group) * group_bits /
                               type_facts(y->type)->bits));
}

bool onnx_unpack(struct onnx_call *call)
{
    return onnx_same(call) &&
           tensor_set_dim(output(call, 0), onnx_attr_axis(call, -1, input(call, 0)->rank),
                          numbers_at(onnx_numbers(call, NULL, 1), 0, NAN));
}

bool onnx_dequantize_packed(struct onnx_call *call)
{
    output(call, 0)->type = onnx_attr_type(call, "output_dtype", TYPE_FP32);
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
            fold_values(FOLD_MIN, fold_values(FOLD_MAX, y->values[i], low, y->type), high, y->type);
    return true;
}

/* The cost model puts conversions wherever the precision changes, so these two are no layers. */
/* Zero points too many to be read are those of weights, by channel, which are nearly always 0. */
static void note_zero_points(struct onnx_call *call, int type)
{
    const struct tensor *points = input(call, 2);
    bool asymmetric = type == TYPE_UINT8;
    for (size_t i = 0; points->values && i < (size_t)tensor_elements(points); i++)
        asymmetric |= fabs(points->values[i]) > 0;
    call->scope->walk->reading->workload->asymmetric |= asymmetric;
}

bool onnx_quantize(struct onnx_call *call)
{
    onnx_identity(call);
    struct tensor *y = output(call, 0);
    y->type = onnx_attr_type(call, "output_dtype",
                             input(call, 2)->absent ? TYPE_UINT8 : input(call, 2)->type);
    y->quantized = y->type == TYPE_UINT8 || y->type == TYPE_INT8;
    note_zero_points(call, y->type);
    y->values = NULL;
    for (size_t i = 1; i < call->out_count; i++) /* the scale and zero point, when dynamic */
        *call->out[i] = (struct tensor){
            .type = i == 1 ? TYPE_FP32 : TYPE_UINT8, .constant = true, .layer = UNKNOWN};
    return true;
}

bool onnx_dequantize(struct onnx_call *call)
{
    onnx_identity(call);
    struct tensor *y = output(call, 0);
    y->quantized = y->type == TYPE_UINT8 || y->type == TYPE_INT8;
    note_zero_points(call, y->type);
    y->type = onnx_attr_type(call, "output_dtype", input(call, 1)->type);
    y->values = NULL;
    return true;
}

static bool broadcast_inputs(struct onnx_call *call)
{
    /* Before opset 7, the second input was fitted to the first. */
    size_t count = onnx_attr_number(call, "broadcast", 0) ? 1 : call->in_count;
    bool fits = true;
    for (size_t i = 0; i < count; i++)
        fits &= broadcast_into(output(call, 0), input(call, i));
    return fits;
}

bool onnx_broadcast(struct onnx_call *call)
{
    struct tensor *y = output(call, 0);
    if (!broadcast_inputs(call))
        return false;
    enum fold fold = onnx_attr_number(call, "fmod", 0) ? FOLD_NONE : call->row->fold;
    y->values = fold ? (double *)broadcast_values(call, input(call, 0), y) : NULL;
    for (size_t i = 1; i < call->in_count && y->values; i++) {
        const double *other = broadcast_values(call, input(call, i), y);
        for (size_t at = 0; at < (size_t)tensor_elements(y); at++)
            y->values[at] = fold_values(fold, y->values[at], other ? other[at] : NAN, y->type);
    }
    return true;
}

bool onnx_where(struct onnx_call *call)
{
    struct tensor *y = output(call, 0);
    y->type = input(call, 1)->type;
    if (!broadcast_inputs(call))
        return false;
    const double *condition = broadcast_values(call, input(call, 0), y);
    const double *sides[] = {broadcast_values(call, input(call, 2), y),
                             broadcast_values(call, input(call, 1), y)};
    size_t count = condition ? tensor_make_values(call->reading, y) : 0;
    for (size_t i = 0; i < count; i++) {
        const double *side = isnan(condition[i]) ? NULL : sides[condition[i] != 0];
        y->values[i] = side ? side[i] : NAN;
    }
    return true;
}

static void reduce_axes(const struct tensor *x, unsigned axes, bool keep, struct tensor *y)
{
    y->rank = 0;
    for (int axis = 0; axis < x->rank; axis++)
        if (keep || !(axes & BIT(axis)))
            tensor_push_dim(y, axes & BIT(axis) ? 1 : (double)x->dims[axis]);
}

bool onnx_reduce(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0);
    struct tensor *y = output(call, 0);
    struct onnx_numbers list = onnx_numbers(call, "axes", 1);
    unsigned axes = list.count || onnx_attr_number(call, "noop_with_empty_axes", 0) ? 0 : ~0U;
    for (size_t i = 0; i < list.count; i++) {
        int axis = axis_in(numbers_at(list, i, NAN), x->rank);
        if (axis == UNKNOWN)
            return false;
        axes |= BIT(axis);
    }
    reduce_axes(x, axes, onnx_attr_number(call, "keepdims", 1), y);
    if (x->values && call->row->fold && tensor_elements(y) == 1 && tensor_elements(x) >= 1 &&
        tensor_make_values(call->reading, y)) {
        y->values[0] = x->values[0];
        for (size_t i = 1; i < (size_t)tensor_elements(x); i++)
            y->values[0] = fold_values(call->row->fold, y->values[0], x->values[i], y->type);
    }
    return true;
}

bool onnx_arg_reduce(struct onnx_call *call)
{
    int axis = onnx_attr_axis(call, 0, input(call, 0)->rank);
    if (axis != UNKNOWN)
        reduce_axes(input(call, 0), BIT(axis), onnx_attr_number(call, "keepdims", 1),
                    output(call, 0));
    return axis != UNKNOWN;
}

bool onnx_top_k(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0);
    int axis = onnx_attr_axis(call, -1, x->rank);
    double k = numbers_at(onnx_numbers(call, "k", 1), 0, NAN);
    onnx_same(call);
    output(call, 1)->type = TYPE_INT64;
    return tensor_set_dim(output(call, 0), axis, k) &&
           (call->out_count < 2 || tensor_set_dim(output(call, 1), axis, k));
}

/* The further outputs are statistics, one a channel. */
bool onnx_batch_norm(struct onnx_call *call)
{
    onnx_same(call);
    for (size_t i = 1; i < call->out_count; i++)
        tensor_copy_shape(call->out[i], input(call, 1));
    return true;
}

/* Then come a mean and a deviation for each row, and in the Skip forms the sum that was normalized.
 */
bool onnx_layer_norm(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0);
    int axis = onnx_attr_axis(call, -1, x->rank);
    onnx_same(call);
    for (size_t i = 1; i < MIN(call->out_count, 3) && axis != UNKNOWN; i++)
        reduce_axes(x, ~0U << axis, true, call->out[i]);
    return axis != UNKNOWN;
}

bool onnx_loss(struct onnx_call *call)
{
    if (onnx_attr_is(call, "reduction", "none"))
        tensor_copy_shape(output(call, 0), input(call, 1));
    tensor_copy_shape(output(call, 1), input(call, 0));
    return true;
}

bool onnx_determinant(struct onnx_call *call)
{
    onnx_same(call);
    output(call, 0)->rank = MAX(input(call, 0)->rank - 2, 0);
    return input(call, 0)->rank >= 2;
}

/* The last axis holds values and their gates. */
bool onnx_gated(struct onnx_call *call)
{
    struct tensor *y = output(call, 0);
    onnx_same(call);
    return tensor_set_dim(y, y->rank - 1, floor(tensor_span(y, y->rank - 1, y->rank) / 2));
}
