/* Operators that rearrange elements. They carry small tensors' values along. */
#include "model/onnx/rules.h"

#include <math.h>
#include <string.h>

static bool keep_values(struct onnx_call *call)
{
    if (tensor_elements(output(call, 0)) != tensor_elements(input(call, 0)))
        return false;
    output(call, 0)->values = input(call, 0)->values;
    return true;
}

bool onnx_reshape(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0);
    struct tensor *y = output(call, 0);
    struct onnx_numbers sizes = onnx_numbers(call, "shape", 1);
    bool zero_copies = !onnx_attr_number(call, "allowzero", 0);
    int free_axis = UNKNOWN;
    for (int axis = 0; axis < (int)sizes.count; axis++) {
        double size = numbers_at(sizes, axis, 0);
        if (size == 0 && zero_copies)
            size = axis < x->rank ? (double)x->dims[axis] : -2;
        if (size == -1 || isnan(size))
            free_axis = axis;
        if (!tensor_push_dim(y, free_axis == axis ? 1 : size))
            return false;
    }
    if (free_axis != UNKNOWN)
        tensor_set_dim(y, free_axis, floor(tensor_elements(x) / fmax(tensor_elements(y), 1)));
    if (!sizes.known)
        onnx_guess(call);
    /* After a guess the new shape says more than the old. */
    return keep_values(call) || x->guessed || input(call, 1)->guessed || !sizes.known;
}

bool onnx_flatten(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0);
    int axis =
        onnx_attr_number(call, "axis", 1) == x->rank ? x->rank : onnx_attr_axis(call, 1, x->rank);
    return axis != UNKNOWN && tensor_push_dim(output(call, 0), tensor_span(x, 0, axis)) &&
           tensor_push_dim(output(call, 0), tensor_span(x, axis, x->rank)) && keep_values(call);
}

/* The set of BIT(axis); false if one is out of range. */
static bool axes_in(struct onnx_numbers list, int rank, unsigned *axes)
{
    *axes = 0;
    for (size_t i = 0; i < list.count; i++) {
        int axis = axis_in(numbers_at(list, i, NAN), rank);
        if (axis == UNKNOWN)
            return false;
        *axes |= BIT(axis);
    }
    return true;
}

bool onnx_squeeze(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0);
    struct onnx_numbers list = onnx_numbers(call, "axes", 1);
    unsigned axes;
    if (!axes_in(list, x->rank, &axes))
        return false;
    for (int axis = 0; axis < x->rank; axis++)
        if (list.count ? !(axes & BIT(axis)) : x->dims[axis] != 1)
            tensor_push_dim(output(call, 0), (double)x->dims[axis]);
    return keep_values(call) || x->guessed;
}

bool onnx_unsqueeze(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0);
    struct onnx_numbers list = onnx_numbers(call, "axes", 1);
    int rank = x->rank + (int)list.count;
    unsigned axes;
    if (rank > MAX_RANK || !axes_in(list, rank, &axes) ||
        __builtin_popcount(axes) != (int)list.count)
        return false;
    for (int axis = 0, from = 0; axis < rank; axis++)
        tensor_push_dim(output(call, 0), axes & BIT(axis) ? 1 : (double)x->dims[from++]);
    return keep_values(call);
}

bool onnx_transpose(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0);
    struct tensor *y = output(call, 0);
    struct onnx_numbers order = onnx_numbers(call, "perm", NO_INPUT);
    int64_t own[MAX_RANK], strides[MAX_RANK];
    strides_of(x, own);
    for (int axis = 0; axis < x->rank; axis++) {
        int from = axis_in(numbers_at(order, axis, x->rank - 1 - axis), x->rank);
        if (from == UNKNOWN)
            return false;
        tensor_push_dim(y, (double)x->dims[from]);
        strides[axis] = own[from];
        if (axis == x->rank - 1 && from == axis) /* whole rows stay together */
            call->layer.kind = LAYER_COPY;
    }
    pick_values(call, y, x, 0, strides);
    return !order.count || (int)order.count == x->rank;
}

bool onnx_concatenate(struct onnx_call *call, struct tensor *const *parts, size_t count, int axis)
{
    struct tensor *y = output(call, 0);
    double length = 0;
    bool fits = true, any_values = false;
    y->rank = 0;
    for (size_t i = 0; i < count; i++) {
        struct tensor part = *parts[i];
        if (part.rank == 1 && part.dims[0] == 0 && axis != 0)
            continue; /* PyTorch lets an empty vector join anything */
        if (axis == UNKNOWN || axis >= part.rank)
            return false;
        length += (double)part.dims[axis];
        any_values |= part.values != NULL;
        part.dims[axis] = 0;
        if (!y->rank)
            tensor_copy_shape(y, &part);
        fits &= tensor_same_shape(y, &part) || part.guessed;
    }
    if (!tensor_set_dim(y, axis, length))
        return false;

    if (fits && any_values && !y->guessed && tensor_make_values(call->reading, y)) {
        size_t at = 0, total = (size_t)tensor_elements(y), outer = (size_t)tensor_span(y, 0, axis);
        for (size_t slab = 0; slab < outer; slab++) {
            for (size_t i = 0; i < count; i++) {
                size_t run = (size_t)fmin(tensor_elements(parts[i]), MAX_VALUES) / outer;
                for (size_t j = 0; j < run && at < total; j++)
                    y->values[at++] = parts[i]->values ? parts[i]->values[slab * run + j] : NAN;
            }
        }
    }
    return fits;
}

bool onnx_concat(struct onnx_call *call)
{
    int rank = 0;
    for (size_t i = 0; i < call->in_count; i++)
        rank = MAX(rank, call->in[i]->rank);
    return onnx_concatenate(call, call->in, call->in_count, onnx_attr_axis(call, 1, rank));
}

bool onnx_cut(struct onnx_call *call, struct tensor *piece, int axis, double start, double length)
{
    const struct tensor *x = input(call, 0);
    int64_t strides[MAX_RANK];
    tensor_copy_shape(piece, x);
    if (!tensor_set_dim(piece, axis, length) || start + length > (double)x->dims[axis])
        return false;
    strides_of(x, strides);
    pick_values(call, piece, x, (int64_t)start * strides[axis], strides);
    return true;
}

bool onnx_split(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0);
    struct onnx_numbers sizes = onnx_numbers(call, "split", 1);
    int axis = onnx_attr_axis(call, 0, x->rank);
    if (axis == UNKNOWN || (sizes.count && sizes.count != call->out_count))
        return false;
    double whole = (double)x->dims[axis], start = 0;
    for (size_t i = 0; i < call->out_count; i++) {
        double even = fmin(ceil(whole / (double)call->out_count), whole - start);
        double length = numbers_at(sizes, i, even);
        if (!onnx_cut(call, call->out[i], axis, start, length))
            return false;
        start += length;
    }
    return true;
}

bool onnx_slice(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0);
    struct tensor *y = output(call, 0);
    struct onnx_numbers starts = onnx_numbers(call, "starts", 1),
                        ends = onnx_numbers(call, "ends", 2);
    struct onnx_numbers axes = onnx_numbers(call, "axes", 3), steps = onnx_numbers(call, NULL, 4);
    int64_t own[MAX_RANK], strides[MAX_RANK], first = 0;
    tensor_copy_shape(y, x);
    strides_of(x, own);
    strides_of(x, strides);
    for (size_t i = 0; i < starts.count; i++) {
        int axis = axis_in(numbers_at(axes, i, (double)i), x->rank);
        double start = numbers_at(starts, i, NAN), end = numbers_at(ends, i, NAN);
        double step = trunc(numbers_at(steps, i, 1));
        if (axis == UNKNOWN || step == 0 || isnan(start + end + step))
            return false;
        double size = (double)x->dims[axis], backwards = step < 0;
        start = fmin(fmax(start < 0 ? start + size : start, 0), size - backwards);
        end = fmin(fmax(end < 0 ? end + size : end, -backwards), size - backwards);
        tensor_set_dim(y, axis, fmax(ceil((end - start) / step), 0));
        first += (int64_t)start * own[axis];
        strides[axis] = own[axis] * (int64_t)fmin(fmax(step, -MAX_VALUES), MAX_VALUES);
    }
    pick_values(call, y, x, first, strides);
    return true;
}

static bool push_dims(struct tensor *to, const struct tensor *from, int first, int end)
{
    bool fits = first >= 0;
    for (int axis = first; axis < end && fits; axis++)
        fits = tensor_push_dim(to, (double)from->dims[axis]);
    return fits;
}

static bool gather_along(struct onnx_call *call, int axis)
{
    const struct tensor *x = input(call, 0), *indices = input(call, 1);
    struct tensor *y = output(call, 0);
    if (axis == UNKNOWN || !push_dims(y, x, 0, axis) || !push_dims(y, indices, 0, indices->rank) ||
        !push_dims(y, x, axis + 1, x->rank))
        return false;
    size_t count = x->values && indices->values ? tensor_make_values(call->reading, y) : 0;
    for (size_t i = 0; i < count; i++) {
        size_t inner = (size_t)tensor_span(x, axis + 1, x->rank);
        size_t picks = (size_t)tensor_elements(indices), size = (size_t)x->dims[axis];
        int index = axis_in(indices->values[i / inner % picks], (int)size);
        y->values[i] = index == UNKNOWN
                           ? NAN
                           : x->values[(i / inner / picks * size + index) * inner + i % inner];
    }
    return true;
}

bool onnx_gather(struct onnx_call *call)
{
    return gather_along(call, onnx_attr_axis(call, 0, input(call, 0)->rank));
}

bool onnx_gather_quantized(struct onnx_call *call)
{
    struct tensor *y = output(call, 0);
    double packed = input(call, 0)->type == TYPE_UINT8 ? 8 / onnx_attr_number(call, "bits", 4) : 1;
    y->type = input(call, 2)->type;
    bool fits =
        gather_along(call, axis_in(onnx_attr_number(call, "gather_axis", 0), input(call, 0)->rank));
    y->values = NULL;
    return fits && tensor_set_dim(y, y->rank - 1, tensor_span(y, y->rank - 1, y->rank) * packed);
}

bool onnx_gather_elements(struct onnx_call *call)
{
    tensor_copy_shape(output(call, 0), input(call, 1));
    return true;
}

bool onnx_gather_nd(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0), *indices = input(call, 1);
    double used = onnx_attr_number(call, "batch_dims", 0) +
                  tensor_span(indices, indices->rank - 1, indices->rank);
    return used >= 0 && used <= x->rank &&
           push_dims(output(call, 0), indices, 0, indices->rank - 1) &&
           push_dims(output(call, 0), x, (int)used, x->rank);
}

bool onnx_expand(struct onnx_call *call)
{
    struct tensor *y = output(call, 0);
    if (!onnx_set_shape(call, onnx_numbers(call, NULL, 1), y) || !broadcast_into(y, input(call, 0)))
        return false;
    y->values = (double *)broadcast_values(call, input(call, 0), y);
    return true;
}

bool onnx_tile(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0);
    struct tensor *y = output(call, 0);
    struct onnx_numbers repeats = onnx_numbers(call, NULL, 1);
    bool fits = (int)repeats.count == x->rank;
    for (int axis = 0; axis < x->rank && fits; axis++)
        fits = tensor_push_dim(y, (double)x->dims[axis] * numbers_at(repeats, axis, 1));
    size_t count = fits && x->values && x->rank == 1 ? tensor_make_values(call->reading, y) : 0;
    for (size_t i = 0; i < count; i++)
        y->values[i] = x->values[i % x->dims[0]];
    return fits;
}

bool onnx_pad(struct onnx_call *call)
{
    struct tensor *y = output(call, 0);
    struct onnx_numbers pads = onnx_numbers(call, "pads", 1), axes = onnx_numbers(call, NULL, 3);
    size_t count = pads.count / 2;
    onnx_same(call);
    bool fits = count == (axes.given ? axes.count : (size_t)y->rank);
    for (size_t i = 0; i < count && fits; i++) {
        int axis = axis_in(numbers_at(axes, i, (double)i), y->rank);
        fits = tensor_set_dim(y, axis,
                              tensor_span(y, axis, axis + 1) + numbers_at(pads, i, 0) +
                                  numbers_at(pads, i + count, 0));
    }
    return fits;
}

bool onnx_crop_or_pad(struct onnx_call *call)
{
    struct onnx_numbers sizes = onnx_numbers(call, NULL, 1),
                        axes = onnx_numbers(call, "axes", NO_INPUT);
    bool fits = onnx_same(call);
    for (size_t i = 0; i < sizes.count && fits; i++)
        fits = tensor_set_dim(output(call, 0),
                              axis_in(numbers_at(axes, i, (double)i), input(call, 0)->rank),
                              numbers_at(sizes, i, 0));
    return fits;
}

/* DepthToSpace and SpaceToDepth. */
bool onnx_blocks(struct onnx_call *call)
{
    struct tensor *y = output(call, 0);
    double block = onnx_attr_number(call, "blocksize", 1);
    double grow = strcmp(call->row->name, "DepthToSpace") == 0 ? block : 1 / block;
    onnx_same(call);
    return y->rank == 4 && tensor_set_dim(y, 1, round((double)y->dims[1] / grow / grow)) &&
           tensor_set_dim(y, 2, round((double)y->dims[2] * grow)) &&
           tensor_set_dim(y, 3, round((double)y->dims[3] * grow));
}
