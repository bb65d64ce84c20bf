/* Shapes, and the shape inference that operators of several formats share. Sizes are doubles, so
 * that a damaged file cannot overflow them, and an unknown size is NAN. A function that returns a
 * shape returns NO_SHAPE when its arguments do not fit each other. */
#pragma once

#include "core/workload.h"

#include <math.h>

struct shape {
    int rank; /* UNKNOWN for no shape at all */
    double dims[MAX_RANK];
};

#define NO_SHAPE ((struct shape){.rank = UNKNOWN})
#define SHAPE(...)                                                                                 \
    ((struct shape){.rank = LENGTH(((double[]){__VA_ARGS__})), .dims = {__VA_ARGS__}})

/* Maps an axis from -rank..rank-1 to 0..rank-1. Any other number gives UNKNOWN. */
static inline int shape_axis(double axis, int rank)
{
    return axis >= -rank && axis < rank ? (int)floor(axis) + (axis < 0 ? rank : 0) : UNKNOWN;
}

/* Multiplies the sizes of those axes from `first` up to `end` that the shape has. */
static inline double shape_span(const struct shape *shape, int first, int end)
{
    double size = 1;
    for (int axis = MAX(first, 0); axis < MIN(end, shape->rank); axis++)
        size *= shape->dims[axis];
    return size;
}

static inline double shape_elements(const struct shape *shape)
{
    return shape_span(shape, 0, MAX_RANK);
}

bool shape_equal(const struct shape *a, const struct shape *b);
/* Ports and digests hold integers. Every size must be known. */
void shape_to_integers(const struct shape *shape, int64_t dims[MAX_RANK]);

/* These append axes. An axis too many leaves NO_SHAPE. */
void shape_push(struct shape *shape, double size);
void shape_push_axes(struct shape *shape, const struct shape *from, int first, int end);

/* A negative axis counts from the end. */
struct shape shape_insert(const struct shape *x, double axis, double size);
struct shape shape_replace(const struct shape *x, double axis, double size);
struct shape shape_remove(const struct shape *x, double axis);

/* These follow NumPy's rules. `axes` is a set of BIT(axis). */
struct shape shape_broadcast(const struct shape *a, const struct shape *b);
struct shape shape_reduce(const struct shape *x, unsigned axes, bool keeps_axes);
/* Does not compare the contracted axes. */
struct shape shape_matmul(const struct shape *a, const struct shape *b);
struct shape shape_transpose_matrices(const struct shape *x);
struct shape shape_gather(const struct shape *x, const struct shape *indices, double axis,
                          int batch_axes);
struct shape shape_gather_nd(const struct shape *x, const struct shape *indices, double batch_axes);

/* The elements that a slice takes from one axis. */
struct slice {
    double first, step, count;
};

/* Clamps the bounds to the axis, as Python does. */
struct slice shape_slice(double size, double start, double end, double step);

/* How a convolution's or a pool's window moves along one axis. */
struct window {
    double size, kernel, dilation, stride, pad_before, pad_after;
    bool is_same; /* "SAME" padding: whatever makes the result size / stride long */
    bool rounds_up;
};

double shape_after_window(struct window window);
/* The size of a transposed convolution's result. */
double shape_before_window(struct window window);
