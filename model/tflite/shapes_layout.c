/* The shapes of what operators that only move data give. */
#include "model/tflite/rules.h"

static void push_axes(struct shape *y, const struct tensor *x, int first, int end)
{
    for (int axis = first; axis < MIN(end, x->shape.rank); axis++)
        push(y, dim(x, axis));
}

/* The tensor's shape with `removed` axes at `place` giving way to one of `size`. */
static struct shape spliced(const struct tensor *x, double place, int removed, double size)
{
    int axis = axis_in(place, x->shape.rank + 1 - removed);
    struct shape y = axis == UNKNOWN ? NO_SHAPE : (struct shape){0};
    push_axes(&y, x, 0, axis);
    push(&y, size);
    push_axes(&y, x, axis + removed, MAX_RANK);
    return y;
}

static struct shape listed_in(const struct tensor *sizes)
{
    struct shape y = {0};
    for (int i = 0; i < elements(sizes) && y.rank != UNKNOWN; i++)
        push(&y, value(sizes, i));
    return y;
}

struct shape tflite_sizes(const struct tflite_call *call)
{
    return (struct shape){1, {input(call, 0)->shape.rank}};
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
        push(&y, (double)flat_number_at(sizes, i));
    double count = elements(input(call, 0)), stated = fabs(span(&y, 0, MAX_RANK));
    for (int axis = 0; axis < y.rank; axis++)
        if (y.dims[axis] == -1)
            y.dims[axis] = floor(count / stated);
    return isnan(stated) || span(&y, 0, MAX_RANK) == count ? y : NO_SHAPE;
}

struct shape tflite_squeezed(const struct tflite_call *call)
{
    const struct tensor *x = input(call, 0);
    struct flat_vector axes = flat_vector(&call->options, 0, 4);
    struct shape y = {0};
    for (int axis = 0; axis < x->shape.rank; axis++) {
        bool listed = !axes.count;
        for (size_t i = 0; i < MIN(axes.count, MAX_RANK); i++)
            listed |= axis_in((double)flat_number_at(axes, i), x->shape.rank) == axis;
        if (!listed || dim(x, axis) != 1)
            push(&y, dim(x, axis));
    }
    return y;
}

struct shape tflite_expanded(const struct tflite_call *call)
{
    return spliced(input(call, 0), value(input(call, 1), 0), 0, 1);
}

struct shape tflite_transposed(const struct tflite_call *call)
{
    struct shape y = input(call, 0)->shape;
    for (int axis = 0; axis < y.rank; axis++)
        y.dims[axis] = dim(input(call, 0), value(input(call, 1), axis));
    return y;
}

struct shape tflite_joined(const struct tflite_call *call)
{
    if (call->out.count != 1)
        return NO_SHAPE;
    double axis = option(call, 0, 0), size = 0, count = 0;
    for (size_t i = 0; i < call->in.count; i++) {
        size += dim(call->in.at[i], axis);
        count += elements(call->in.at[i]);
    }
    struct shape y = spliced(input(call, 0), axis, 1, size);
    return span(&y, 0, MAX_RANK) == count ? y : NO_SHAPE;
}

struct shape tflite_packed(const struct tflite_call *call)
{
    return spliced(input(call, 0), option(call, 1, 0), 0, (double)call->in.count);
}

struct shape tflite_unpacked(const struct tflite_call *call)
{
    const struct tensor *x = input(call, 0);
    int axis = axis_in(option(call, 1, 0), x->shape.rank);
    struct shape y = axis == UNKNOWN ? NO_SHAPE : (struct shape){0};
    push_axes(&y, x, 0, axis);
    push_axes(&y, x, axis + 1, MAX_RANK);
    return y;
}

struct shape tflite_split(const struct tflite_call *call)
{
    double axis = value(input(call, 0), 0);
    return spliced(input(call, 1), axis, 1, dim(input(call, 1), axis) / (double)call->out.count);
}

/* A size of -1 takes what the others leave. */
struct shape tflite_split_sizes(const struct tflite_call *call)
{
    const struct tensor *x = input(call, 0), *sizes = input(call, 1);
    double axis = value(input(call, 2), 0), size = value(sizes, (double)call->result);
    double rest = dim(x, axis);
    for (int i = 0; size == -1 && i < elements(sizes); i++)
        rest -= fmax(value(sizes, i), 0);
    return spliced(x, axis, 1, size == -1 ? rest : size);
}

struct shape tflite_padded(const struct tflite_call *call)
{
    struct shape y = input(call, 0)->shape;
    for (int axis = 0; axis < y.rank; axis++)
        y.dims[axis] += value(input(call, 1), 2 * axis) + value(input(call, 1), 2 * axis + 1);
    return y;
}

struct shape tflite_tiled(const struct tflite_call *call)
{
    struct shape y = input(call, 0)->shape;
    for (int axis = 0; axis < y.rank; axis++)
        y.dims[axis] *= value(input(call, 1), axis);
    return y;
}

struct shape tflite_sliced(const struct tflite_call *call)
{
    struct shape y = input(call, 0)->shape;
    for (int axis = 0; axis < y.rank; axis++) {
        double size = value(input(call, 2), axis);
        y.dims[axis] = size == -1 ? y.dims[axis] - value(input(call, 1), axis) : size;
    }
    return y;
}

enum { FROM_START, TO_END, ELLIPSIS, NEW_AXIS, DROPPED, END_IS_LENGTH };

static bool masked(const struct tflite_call *call, int mask, int entry)
{
    return (uint64_t)flat_number(&call->options, mask, 4, 0) >> entry & 1;
}

static double place_in(double size, double index, bool backwards)
{
    double place = index < 0 ? index + size : index;
    return isnan(place) ? NAN : fmin(fmax(place, -backwards), size - backwards);
}

static struct stride stride_of(const struct tflite_call *call, int entry, double size)
{
    double begin = value(input(call, 1), entry), step = value(input(call, 3), entry);
    double end = value(input(call, 2), entry) + (flag(call, END_IS_LENGTH, false) ? begin : 0);
    double beyond = step < 0 ? -INFINITY : INFINITY;
    double first = place_in(size, masked(call, FROM_START, entry) ? -beyond : begin, step < 0);
    double last = place_in(size, masked(call, TO_END, entry) ? beyond : end, step < 0);
    double count = ceil((last - first) / step);
    return (struct stride){first, step, count < 0 ? 0 : count};
}

/* Unknown where an ellipsis or a new axis puts the entries out of step with the axes. */
struct stride tflite_stride_of_axis(const struct tflite_call *call, int axis)
{
    double size = dim(input(call, 0), axis);
    if (option(call, ELLIPSIS, 0) != 0 || option(call, NEW_AXIS, 0) != 0)
        return (struct stride){NAN, NAN, NAN};
    if (axis >= elements(input(call, 1)))
        return (struct stride){0, 1, size};
    struct stride stride = stride_of(call, axis, size);
    stride.count = masked(call, DROPPED, axis) ? 1 : stride.count;
    return stride;
}

struct shape tflite_strided(const struct tflite_call *call)
{
    const struct tensor *x = input(call, 0);
    const int entries = (int)fmin(elements(input(call, 1)), MAX_VALUES);
    struct shape y = {0};
    int axis = 0, skipped = x->shape.rank;
    for (int entry = 0; entry < entries; entry++)
        skipped -= !masked(call, NEW_AXIS, entry) && !masked(call, ELLIPSIS, entry);
    for (int entry = 0; entry < entries; entry++) {
        if (masked(call, ELLIPSIS, entry)) {
            push_axes(&y, x, axis, axis + skipped);
            axis += MAX(skipped, 0);
        } else if (masked(call, NEW_AXIS, entry)) {
            push(&y, 1);
        } else if (masked(call, DROPPED, entry)) {
            axis++;
        } else {
            push(&y, stride_of(call, entry, dim(x, axis++)).count);
        }
    }
    push_axes(&y, x, axis, MAX_RANK);
    return y;
}

struct shape tflite_gathered(const struct tflite_call *call)
{
    const struct tensor *x = input(call, 0), *indices = input(call, 1);
    int axis = axis_in(option(call, 0, 0), x->shape.rank);
    double batch_axes = option(call, 1, 0);
    int first = batch_axes < 0 ? axis_in(batch_axes, indices->shape.rank) : (int)batch_axes;
    struct shape y = axis == UNKNOWN || first == UNKNOWN ? NO_SHAPE : (struct shape){0};
    push_axes(&y, x, 0, axis);
    push_axes(&y, indices, first, MAX_RANK);
    push_axes(&y, x, axis + 1, MAX_RANK);
    return y;
}

struct shape tflite_gathered_nd(const struct tflite_call *call)
{
    const struct tensor *indices = input(call, 1);
    struct shape y = {0};
    push_axes(&y, indices, 0, indices->shape.rank - 1);
    push_axes(&y, input(call, 0), (int)fmin(dim(indices, -1), MAX_RANK), MAX_RANK);
    return y;
}

struct shape tflite_looked_up(const struct tflite_call *call)
{
    struct shape y = input(call, 0)->shape;
    push_axes(&y, input(call, 1), 1, MAX_RANK);
    return y;
}

struct shape tflite_one_hot(const struct tflite_call *call)
{
    return spliced(input(call, 0), option(call, 0, 0), 0, value(input(call, 1), 0));
}

struct shape tflite_range(const struct tflite_call *call)
{
    double length = value(input(call, 1), 0) - value(input(call, 0), 0);
    return (struct shape){1, {ceil(length / value(input(call, 2), 0))}};
}
