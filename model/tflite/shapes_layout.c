/* The shapes of what operators that only move data give. */
#include "model/tflite/rules.h"

static struct shape listed_in(const struct tensor *sizes)
{
    struct shape y = {0};
    for (int i = 0; i < tensor_elements(sizes) && y.rank != UNKNOWN; i++)
        shape_push(&y, tflite_value(sizes, i));
    return y;
}

struct shape tflite_sizes(const struct tflite_call *call)
{
    return SHAPE(input(call, 0)->shape.rank);
}

struct shape tflite_given_first(const struct tflite_call *call)
{
    return listed_in(input(call, 0));
}

struct shape tflite_given_second(const struct tflite_call *call)
{
    return listed_in(input(call, 1));
}

/* Old files have the new shape among the options. */
struct shape tflite_reshaped(const struct tflite_call *call)
{
    struct flat_vector sizes = flat_vector(&call->options, 0, 4);
    const bool as_input = input(call, 1)->shape.rank == 1;
    struct shape y = as_input ? listed_in(input(call, 1)) : (struct shape){0};
    for (size_t i = 0; !as_input && i < sizes.count && y.rank != UNKNOWN; i++)
        shape_push(&y, (double)flat_number_at(sizes, i));
    double count = tensor_elements(input(call, 0)), stated = fabs(shape_elements(&y));
    for (int axis = 0; axis < y.rank; axis++)
        if (y.dims[axis] == -1)
            y.dims[axis] = floor(count / stated);
    return isnan(stated) || shape_elements(&y) == count ? y : NO_SHAPE;
}

struct shape tflite_squeezed(const struct tflite_call *call)
{
    const struct tensor *x = input(call, 0);
    struct flat_vector axes = flat_vector(&call->options, 0, 4);
    struct shape y = {0};
    for (int axis = 0; axis < x->shape.rank; axis++) {
        bool listed = !axes.count;
        for (size_t i = 0; i < MIN(axes.count, MAX_RANK); i++)
            listed |= shape_axis((double)flat_number_at(axes, i), x->shape.rank) == axis;
        if (!listed || tensor_dim(x, axis) != 1)
            shape_push(&y, tensor_dim(x, axis));
    }
    return y;
}

struct shape tflite_expanded(const struct tflite_call *call)
{
    return shape_insert(&input(call, 0)->shape, tflite_value(input(call, 1), 0), 1);
}

struct shape tflite_transposed(const struct tflite_call *call)
{
    struct shape y = input(call, 0)->shape;
    for (int axis = 0; axis < y.rank; axis++)
        y.dims[axis] = tensor_dim(input(call, 0), tflite_value(input(call, 1), axis));
    return y;
}

struct shape tflite_joined(const struct tflite_call *call)
{
    if (call->op.out.count != 1)
        return NO_SHAPE;
    double axis = option(call, 0, 0), size = 0, count = 0;
    for (size_t i = 0; i < call->op.in.count; i++) {
        size += tensor_dim(call->op.in.at[i], axis);
        count += tensor_elements(call->op.in.at[i]);
    }
    struct shape y = shape_replace(&input(call, 0)->shape, axis, size);
    return shape_elements(&y) == count ? y : NO_SHAPE;
}

struct shape tflite_packed(const struct tflite_call *call)
{
    return shape_insert(&input(call, 0)->shape, option(call, 1, 0), (double)call->op.in.count);
}

struct shape tflite_unpacked(const struct tflite_call *call)
{
    return shape_remove(&input(call, 0)->shape, option(call, 1, 0));
}

struct shape tflite_split(const struct tflite_call *call)
{
    double axis = tflite_value(input(call, 0), 0);
    return shape_replace(&input(call, 1)->shape, axis,
                         tensor_dim(input(call, 1), axis) / (double)call->op.out.count);
}

/* A size of -1 takes what the others leave. */
struct shape tflite_split_sizes(const struct tflite_call *call)
{
    const struct tensor *x = input(call, 0), *sizes = input(call, 1);
    double axis = tflite_value(input(call, 2), 0), size = tflite_value(sizes, (double)call->result);
    double rest = tensor_dim(x, axis);
    for (int i = 0; size == -1 && i < tensor_elements(sizes); i++)
        rest -= fmax(tflite_value(sizes, i), 0);
    return shape_replace(&x->shape, axis, size == -1 ? rest : size);
}

struct shape tflite_padded(const struct tflite_call *call)
{
    struct shape y = input(call, 0)->shape;
    for (int axis = 0; axis < y.rank; axis++)
        y.dims[axis] +=
            tflite_value(input(call, 1), 2 * axis) + tflite_value(input(call, 1), 2 * axis + 1);
    return y;
}

struct shape tflite_tiled(const struct tflite_call *call)
{
    struct shape y = input(call, 0)->shape;
    for (int axis = 0; axis < y.rank; axis++)
        y.dims[axis] *= tflite_value(input(call, 1), axis);
    return y;
}

struct shape tflite_sliced(const struct tflite_call *call)
{
    struct shape y = input(call, 0)->shape;
    for (int axis = 0; axis < y.rank; axis++) {
        double size = tflite_value(input(call, 2), axis);
        y.dims[axis] = size == -1 ? y.dims[axis] - tflite_value(input(call, 1), axis) : size;
    }
    return y;
}

enum { FROM_START, TO_END, ELLIPSIS, NEW_AXIS, DROPPED, END_IS_LENGTH };

static bool masked(const struct tflite_call *call, int mask, int entry)
{
    return (uint64_t)flat_number(&call->options, mask, 4, 0) >> entry & 1;
}

static struct slice stride_of(const struct tflite_call *call, int entry, double size)
{
    double begin = tflite_value(input(call, 1), entry), step = tflite_value(input(call, 3), entry);
    double end =
        tflite_value(input(call, 2), entry) + (flag(call, END_IS_LENGTH, false) ? begin : 0);
    double beyond = step < 0 ? -INFINITY : INFINITY;
    return shape_slice(size, masked(call, FROM_START, entry) ? -beyond : begin,
                       masked(call, TO_END, entry) ? beyond : end, step);
}

/* Unknown where an ellipsis or a new axis puts the entries out of step with the axes. */
struct slice tflite_stride_of_axis(const struct tflite_call *call, int axis)
{
    double size = tensor_dim(input(call, 0), axis);
    if (option(call, ELLIPSIS, 0) != 0 || option(call, NEW_AXIS, 0) != 0)
        return (struct slice){.first = NAN, .step = NAN, .count = NAN};
    if (axis >= tensor_elements(input(call, 1)))
        return (struct slice){.step = 1, .count = size};
    struct slice stride = stride_of(call, axis, size);
    stride.count = masked(call, DROPPED, axis) ? 1 : stride.count;
    return stride;
}

struct shape tflite_strided(const struct tflite_call *call)
{
    const struct tensor *x = input(call, 0);
    const int entries = (int)fmin(tensor_elements(input(call, 1)), MAX_FOLDED);
    struct shape y = {0};
    int axis = 0, skipped = x->shape.rank;
    for (int entry = 0; entry < entries; entry++)
        skipped -= !masked(call, NEW_AXIS, entry) && !masked(call, ELLIPSIS, entry);
    for (int entry = 0; entry < entries; entry++) {
        if (masked(call, ELLIPSIS, entry)) {
            shape_push_axes(&y, &x->shape, axis, axis + skipped);
            axis += MAX(skipped, 0);
        } else if (masked(call, NEW_AXIS, entry)) {
            shape_push(&y, 1);
        } else if (masked(call, DROPPED, entry)) {
            axis++;
        } else {
            shape_push(&y, stride_of(call, entry, tensor_dim(x, axis++)).count);
        }
    }
    shape_push_axes(&y, &x->shape, axis, MAX_RANK);
    return y;
}

struct shape tflite_gathered(const struct tflite_call *call)
{
    const struct shape *indices = &input(call, 1)->shape;
    const double batch_axes = option(call, 1, 0);
    return shape_gather(&input(call, 0)->shape, indices, option(call, 0, 0),
                        batch_axes < 0 ? shape_axis(batch_axes, indices->rank) : (int)batch_axes);
}

struct shape tflite_gathered_nd(const struct tflite_call *call)
{
    return shape_gather_nd(&input(call, 0)->shape, &input(call, 1)->shape, 0);
}

struct shape tflite_looked_up(const struct tflite_call *call)
{
    return shape_gather(&input(call, 1)->shape, &input(call, 0)->shape, 0, 0);
}

struct shape tflite_one_hot(const struct tflite_call *call)
{
    return shape_insert(&input(call, 0)->shape, option(call, 0, 0),
                        tflite_value(input(call, 1), 0));
}

struct shape tflite_range(const struct tflite_call *call)
{
    double length = tflite_value(input(call, 1), 0) - tflite_value(input(call, 0), 0);
    return SHAPE(ceil(length / tflite_value(input(call, 2), 0)));
}
