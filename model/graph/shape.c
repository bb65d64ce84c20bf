#include "model/graph/shape.h"

bool shape_equal(const struct shape *a, const struct shape *b)
{
    bool equal = a->rank == b->rank;
    for (int axis = 0; axis < a->rank && equal; axis++)
        equal = a->dims[axis] == b->dims[axis];
    return equal;
}

void shape_to_integers(const struct shape *shape, int64_t dims[MAX_RANK])
{
    for (int axis = 0; axis < shape->rank; axis++)
        dims[axis] = (int64_t)shape->dims[axis];
}

void shape_push(struct shape *shape, double size)
{
    if (shape->rank == UNKNOWN || shape->rank == MAX_RANK)
        shape->rank = UNKNOWN;
    else
        shape->dims[shape->rank++] = size;
}

void shape_push_axes(struct shape *shape, const struct shape *from, int first, int end)
{
    for (int axis = MAX(first, 0); axis < MIN(end, from->rank); axis++)
        shape_push(shape, from->dims[axis]);
}

/* Puts the axes of `inserted` in the place of `removed` axes. */
static struct shape splice(const struct shape *x, double place, int removed, struct shape inserted)
{
    const int axis = shape_axis(place, x->rank + 1 - removed);
    struct shape y = {.rank = axis == UNKNOWN ? UNKNOWN : 0};
    shape_push_axes(&y, x, 0, axis);
    shape_push_axes(&y, &inserted, 0, MAX_RANK);
    shape_push_axes(&y, x, axis + removed, MAX_RANK);
    return y;
}

struct shape shape_insert(const struct shape *x, double axis, double size)
{
    return splice(x, axis, 0, SHAPE(size));
}

struct shape shape_replace(const struct shape *x, double axis, double size)
{
    return splice(x, axis, 1, SHAPE(size));
}

struct shape shape_remove(const struct shape *x, double axis)
{
    return splice(x, axis, 1, (struct shape){0});
}

struct shape shape_broadcast(const struct shape *a, const struct shape *b)
{
    if (a->rank == UNKNOWN || b->rank == UNKNOWN)
        return NO_SHAPE;
    struct shape y = {0};
    for (int back = MAX(a->rank, b->rank); back > 0; back--) {
        const double left = back <= a->rank ? a->dims[a->rank - back] : 1;
        const double right = back <= b->rank ? b->dims[b->rank - back] : 1;
        if (left != right && left != 1 && right != 1)
            return NO_SHAPE;
        shape_push(&y, left == 1 ? right : left);
    }
    return y;
}

struct shape shape_reduce(const struct shape *x, unsigned axes, bool keeps_axes)
{
    struct shape y = {0};
    for (int axis = 0; axis < x->rank; axis++)
        if (keeps_axes || !(axes & BIT(axis)))
            shape_push(&y, axes & BIT(axis) ? 1 : x->dims[axis]);
    return y;
}

struct shape shape_matmul(const struct shape *a, const struct shape *b)
{
    if (a->rank < 1 || b->rank < 1)
        return NO_SHAPE;
    struct shape left = *a, right = *b;
    left.rank = MAX(a->rank - 2, 0);
    right.rank = MAX(b->rank - 2, 0);
    struct shape y = shape_broadcast(&left, &right);
    shape_push_axes(&y, a, a->rank - 2, a->rank - 1);
    shape_push_axes(&y, b, MAX(b->rank - 1, 1), b->rank);
    return y;
}

struct shape shape_transpose_matrices(const struct shape *x)
{
    struct shape y = *x;
    for (int back = 1; back <= 2 && x->rank >= 2; back++)
        y.dims[x->rank - back] = x->dims[x->rank - 3 + back];
    return y;
}

struct shape shape_gather(const struct shape *x, const struct shape *indices, double axis,
                          int batch_axes)
{
    struct shape picks = {0};
    shape_push_axes(&picks, indices, batch_axes, MAX_RANK);
    return batch_axes < 0 ? NO_SHAPE : splice(x, axis, 1, picks);
}

struct shape shape_gather_nd(const struct shape *x, const struct shape *indices, double batch_axes)
{
    const double indexed = batch_axes + shape_span(indices, indices->rank - 1, indices->rank);
    if (!(indexed >= 0 && indexed <= x->rank))
        return NO_SHAPE;
    struct shape y = {0};
    shape_push_axes(&y, indices, 0, indices->rank - 1);
    shape_push_axes(&y, x, (int)indexed, MAX_RANK);
    return y;
}

static double clamp_index(double size, double index, bool backwards)
{
    const double place = index < 0 ? index + size : index;
    return isnan(place) ? NAN : fmin(fmax(place, -backwards), size - backwards);
}

struct slice shape_slice(double size, double start, double end, double step)
{
    const double first = clamp_index(size, start, step < 0);
    const double count = ceil((clamp_index(size, end, step < 0) - first) / step);
    return (struct slice){.first = first, .step = step, .count = count < 0 ? 0 : count};
}

/* How much shorter the result is than the input, at a stride of 1, plus one. */
static double net_reach(struct window window)
{
    return (window.kernel - 1) * window.dilation + 1 - window.pad_before - window.pad_after;
}

double shape_after_window(struct window window)
{
    if (window.is_same)
        return ceil(window.size / window.stride);
    const double steps = (window.size - net_reach(window)) / window.stride;
    if (!window.rounds_up)
        return floor(steps) + 1;
    /* No window starts in the padding at the end. */
    return ceil(steps) + (ceil(steps) * window.stride < window.size + window.pad_before);
}

double shape_before_window(struct window window)
{
    return window.is_same ? window.size * window.stride
                          : (window.size - 1) * window.stride + net_reach(window);
}
