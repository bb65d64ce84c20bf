/* Operators that rearrange elements. They carry small tensors' values along. */
#include "model/onnx/rules.h"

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
    int inferred_axis = UNKNOWN;
    for (int axis = 0; axis < (int)sizes.count; axis++) {
        double size = numbers_at(sizes, axis, 0);
        if (size == 0 && zero_copies)
            size = axis < x->shape.rank ? x->shape.dims[axis] : -2;
        if (size == -1 || isnan(size))
            inferred_axis = axis;
        if (!tensor_push_dim(y, inferred_axis == axis ? 1 : size))
            return false;
    }
    if (inferred_axis != UNKNOWN)
        tensor_set_dim(y, inferred_axis, floor(tensor_elements(x) / fmax(tensor_elements(y), 1)));
    if (!sizes.known)
        onnx_guess(call);
    /* After a guess the new shape says more than the old. */
    return keep_values(call) || x->guessed || input(call, 1)->guessed || !sizes.known;
}

bool onnx_flatten(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0);
    int axis = onnx_attr_number(call, "axis", 1) == x->shape.rank
                   ? x->shape.rank
                   : onnx_attr_axis(call, 1, x->shape.rank);
    return axis != UNKNOWN && tensor_push_dim(output(call, 0), tensor_span(x, 0, axis)) &&
           tensor_push_dim(output(call, 0), tensor_span(x, axis, x->shape.rank)) &&
           keep_values(call);
}

bool onnx_squeeze(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0);
    struct onnx_numbers list = onnx_numbers(call, "axes", 1);
    unsigned axes = 0;
    if (!numbers_as_axes(list, x->shape.rank, &axes))
        return false;
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (list.count ? !(axes & BIT(axis)) : x->shape.dims[axis] != 1)
            tensor_push_dim(output(call, 0), x->shape.dims[axis]);
    return keep_values(call) || x->guessed;
}

bool onnx_unsqueeze(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0);
    struct onnx_numbers list = onnx_numbers(call, "axes", 1);
    int rank = x->shape.rank + (int)list.count;
    unsigned axes = 0;
    if (rank > MAX_RANK || !numbers_as_axes(list, rank, &axes) ||
        __builtin_popcount(axes) != (int)list.count)
        return false;
    for (int axis = 0, from = 0; axis < rank; axis++)
        tensor_push_dim(output(call, 0), axes & BIT(axis) ? 1 : x->shape.dims[from++]);
    return keep_values(call);
}

bool onnx_transpose(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0);
    struct tensor *y = output(call, 0);
    struct onnx_numbers order = onnx_numbers(call, "perm", NO_INPUT);
    int64_t own[MAX_RANK], strides[MAX_RANK];
    fold_strides(x, own);
    for (int axis = 0; axis < x->shape.rank; axis++) {
        int from = shape_axis(numbers_at(order, axis, x->shape.rank - 1 - axis), x->shape.rank);
        if (from == UNKNOWN)
            return false;
        tensor_push_dim(y, x->shape.dims[from]);
        strides[axis] = own[from];
        if (axis == x->shape.rank - 1 && from == axis) /* whole rows stay together */
            call->layer.kind = LAYER_COPY;
    }
    fold_pick(call->op.reading, y, x, 0, strides);
    return !order.count || (int)order.count == x->shape.rank;
}

bool onnx_concatenate(struct onnx_call *call, int axis)
{
    struct tensor *y = output(call, 0);
    const size_t count = call->op.in.count;
    double length = 0;
    bool fits = true, any_values = false;
    y->shape.rank = 0;
    for (size_t i = 0; i < count; i++) {
        struct tensor part = *input(call, i);
        if (part.shape.rank == 1 && part.shape.dims[0] == 0 && axis != 0)
            continue; /* PyTorch lets an empty vector join anything */
        if (axis == UNKNOWN || axis >= part.shape.rank)
            return false;
        length += part.shape.dims[axis];
        any_values |= part.values != NULL;
        part.shape.dims[axis] = 0;
        if (!y->shape.rank)
            y->shape = part.shape;
        fits &= shape_equal(&y->shape, &part.shape) || part.guessed;
    }
    if (!tensor_set_dim(y, axis, length))
        return false;

    if (fits && any_values && !y->guessed && fold_make_values(call->op.reading, y)) {
        size_t at = 0, total = (size_t)tensor_elements(y), outer = (size_t)tensor_span(y, 0, axis);
        for (size_t slab = 0; slab < outer; slab++) {
            for (size_t i = 0; i < count; i++) {
                size_t run = (size_t)fmin(tensor_elements(input(call, i)), MAX_VALUES) / outer;
                for (size_t j = 0; j < run && at < total; j++)
                    y->values[at++] =
                        input(call, i)->values ? input(call, i)->values[slab * run + j] : NAN;
            }
        }
    }
    return fits;
}

bool onnx_concat(struct onnx_call *call)
{
    int rank = 0;
    for (size_t i = 0; i < call->op.in.count; i++)
        rank = MAX(rank, call->op.in.at[i]->shape.rank);
    return onnx_concatenate(call, onnx_attr_axis(call, 1, rank));
}

bool onnx_cut(struct onnx_call *call, struct tensor *piece, int axis, double start, double length)
{
    const struct tensor *x = input(call, 0);
    int64_t strides[MAX_RANK];
    piece->shape = x->shape;
    if (!tensor_set_dim(piece, axis, length) || start + length > x->shape.dims[axis])
        return false;
    fold_strides(x, strides);
    fold_pick(call->op.reading, piece, x, (int64_t)start * strides[axis], strides);
    return true;
}

bool onnx_split(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0);
    struct onnx_numbers sizes = onnx_numbers(call, "split", 1);
    int axis = onnx_attr_axis(call, 0, x->shape.rank);
    if (axis == UNKNOWN || (sizes.count && sizes.count != call->op.out.count))
        return false;
    double whole = x->shape.dims[axis], start = 0;
    for (size_t i = 0; i < call->op.out.count; i++) {
        double even = fmin(ceil(whole / (double)call->op.out.count), whole - start);
        double length = numbers_at(sizes, i, even);
        if (!onnx_cut(call, call->op.out.at[i], axis, start, length))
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
    y->shape = x->shape;
    fold_strides(x, own);
    fold_strides(x, strides);
    for (size_t i = 0; i < starts.count; i++) {
        int axis = shape_axis(numbers_at(axes, i, (double)i), x->shape.rank);
        double start = numbers_at(starts, i, NAN), end = numbers_at(ends, i, NAN);
        double step = trunc(numbers_at(steps, i, 1));
        if (axis == UNKNOWN || step == 0 || isnan(start + end + step))
            return false;
        const struct slice slice = shape_slice(x->shape.dims[axis], start, end, step);
        tensor_set_dim(y, axis, slice.count);
        first += (int64_t)slice.first * own[axis];
        strides[axis] = own[axis] * (int64_t)fmin(fmax(step, -MAX_VALUES), MAX_VALUES);
    }
    fold_pick(call->op.reading, y, x, first, strides);
    return true;
}

static bool gather_along(struct onnx_call *call, int axis)
{
    const struct tensor *x = input(call, 0), *indices = input(call, 1);
    struct tensor *y = output(call, 0);
    if (axis == UNKNOWN || !tensor_set_shape(y, shape_gather(&x->shape, &indices->shape, axis, 0)))
        return false;
    size_t count = x->values && indices->values ? fold_make_values(call->op.reading, y) : 0;
    for (size_t i = 0; i < count; i++) {
        size_t inner = (size_t)tensor_span(x, axis + 1, x->shape.rank);
        size_t picks = (size_t)tensor_elements(indices), size = (size_t)x->shape.dims[axis];
        int index = shape_axis(indices->values[i / inner % picks], (int)size);
        y->values[i] = index == UNKNOWN
                           ? NAN
                           : x->values[(i / inner / picks * size + index) * inner + i % inner];
    }
    return true;
}

bool onnx_gather(struct onnx_call *call)
{
    return gather_along(call, onnx_attr_axis(call, 0, input(call, 0)->shape.rank));
}

bool onnx_gather_quantized(struct onnx_call *call)
{
    struct tensor *y = output(call, 0);
    double packed = input(call, 0)->type == DTYPE_UINT8 ? 8 / onnx_attr_number(call, "bits", 4) : 1;
    y->type = input(call, 2)->type;
    bool fits = gather_along(
        call, shape_axis(onnx_attr_number(call, "gather_axis", 0), input(call, 0)->shape.rank));
    y->values = NULL;
    return fits && tensor_set_dim(y, y->shape.rank - 1,
                                  tensor_span(y, y->shape.rank - 1, y->shape.rank) * packed);
}

bool onnx_gather_elements(struct onnx_call *call)
{
    output(call, 0)->shape = input(call, 1)->shape;
    return true;
}

bool onnx_gather_nd(struct onnx_call *call)
{
    return tensor_set_shape(output(call, 0),
                            shape_gather_nd(&input(call, 0)->shape, &input(call, 1)->shape,
                                            onnx_attr_number(call, "batch_dims", 0)));
}

bool onnx_expand(struct onnx_call *call)
{
    struct tensor *y = output(call, 0);
    if (!onnx_set_shape(call, onnx_numbers(call, NULL, 1), y) ||
        !tensor_set_shape(y, shape_broadcast(&y->shape, &input(call, 0)->shape)))
        return false;
    y->values = fold_broadcast(call->op.reading, input(call, 0), &y->shape);
    return true;
}

bool onnx_tile(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0);
    struct tensor *y = output(call, 0);
    struct onnx_numbers repeats = onnx_numbers(call, NULL, 1);
    bool fits = (int)repeats.count == x->shape.rank;
    for (int axis = 0; axis < x->shape.rank && fits; axis++)
        fits = tensor_push_dim(y, x->shape.dims[axis] * numbers_at(repeats, axis, 1));
    size_t count =
        fits && x->values && x->shape.rank == 1 ? fold_make_values(call->op.reading, y) : 0;
    for (size_t i = 0; i < count; i++)
        y->values[i] = x->values[i % (size_t)x->shape.dims[0]];
    return fits;
}

bool onnx_pad(struct onnx_call *call)
{
    struct tensor *y = output(call, 0);
    struct onnx_numbers pads = onnx_numbers(call, "pads", 1), axes = onnx_numbers(call, NULL, 3);
    size_t count = pads.count / 2;
    onnx_same(call);
    bool fits = count == (axes.given ? axes.count : (size_t)y->shape.rank);
    for (size_t i = 0; i < count && fits; i++) {
        int axis = shape_axis(numbers_at(axes, i, (double)i), y->shape.rank);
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
        fits = tensor_set_dim(
            output(call, 0), shape_axis(numbers_at(axes, i, (double)i), input(call, 0)->shape.rank),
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
    return y->shape.rank == 4 && tensor_set_dim(y, 1, round(y->shape.dims[1] / grow / grow)) &&
           tensor_set_dim(y, 2, round(y->shape.dims[2] * grow)) &&
           tensor_set_dim(y, 3, round(y->shape.dims[3] * grow));
}
