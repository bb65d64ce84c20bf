/* The shapes of what arithmetic, and operators on images, give. Images are NHWC. */
#include "model/tflite/rules.h"

struct shape tflite_same(const struct tflite_call *call)
{
    return input(call, 0)->shape;
}

static struct shape widened(struct shape a, struct shape b)
{
    if (a.rank == UNKNOWN || b.rank == UNKNOWN)
        return NO_SHAPE;
    struct shape y = {0};
    for (int back = MAX(a.rank, b.rank); back > 0; back--) {
        double left = back <= a.rank ? a.dims[a.rank - back] : 1;
        double right = back <= b.rank ? b.dims[b.rank - back] : 1;
        if (left != right && left != 1 && right != 1)
            return NO_SHAPE;
        push(&y, left == 1 ? right : left);
    }
    return y;
}

struct shape tflite_broadcast(const struct tflite_call *call)
{
    if (call->out.count != 1)
        return NO_SHAPE;
    struct shape y = {0};
    for (size_t i = 0; i < call->in.count; i++)
        y = widened(y, call->in.at[i]->shape);
    return y;
}

/* Only the axes that the file fixes are known. */
struct shape tflite_by_data(const struct tflite_call *call)
{
    const struct tensor *declared = call->out.at[call->result];
    struct shape y = declared->ranked ? declared->shape : NO_SHAPE;
    for (int axis = 0; axis < y.rank; axis++)
        y.dims[axis] = NAN;
    return y;
}

/* The same, and the batch. */
struct shape tflite_batched(const struct tflite_call *call)
{
    struct shape y = tflite_by_data(call);
    y.dims[0] = dim(input(call, 0), 0);
    return y;
}

/* Each of the input's rows gives one, of the length that the file says. */
struct shape tflite_rows(const struct tflite_call *call)
{
    struct shape y = input(call, 0)->shape;
    y.dims[MAX(y.rank - 1, 0)] = NAN;
    return y;
}

static struct shape reduce(const struct tflite_call *call, bool keeps_axes)
{
    const struct tensor *x = input(call, 0), *axes = input(call, 1);
    unsigned reduced = 0;
    for (int i = 0; i < elements(axes) && x->shape.rank; i++) {
        int axis = axis_in(value(axes, i), x->shape.rank);
        if (axis == UNKNOWN)
            return tflite_by_data(call);
        reduced |= BIT(axis);
    }
    struct shape y = {0};
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (keeps_axes || !(reduced & BIT(axis)))
            push(&y, reduced & BIT(axis) ? 1 : dim(x, axis));
    return y;
}

struct shape tflite_reduced(const struct tflite_call *call)
{
    return reduce(call, flag(call, 0, false));
}

struct shape tflite_arg_reduced(const struct tflite_call *call)
{
    return reduce(call, false);
}

struct shape tflite_top_k(const struct tflite_call *call)
{
    struct shape y = input(call, 0)->shape;
    y.dims[MAX(y.rank - 1, 0)] = value(input(call, 1), 0);
    return y;
}

struct shape tflite_dense_shape(const struct tflite_call *call)
{
    enum { KEEPS_AXES = 2 };
    const struct tensor *x = input(call, 0), *w = input(call, 1);
    struct shape y = {2, {elements(x) / dim(w, -1)}};
    if (y.dims[0] != floor(y.dims[0]) || !x->shape.rank)
        return NO_SHAPE;
    if (flag(call, KEEPS_AXES, false))
        y = x->shape;
    y.dims[y.rank - 1] = dim(w, 0);
    return y;
}

struct shape tflite_matmul_shape(const struct tflite_call *call)
{
    const struct tensor *a = input(call, 0), *b = input(call, 1);
    const int a_transposed = flag(call, 0, false), b_transposed = flag(call, 1, false);
    struct shape left = a->shape, right = b->shape;
    if (left.rank < 2 || right.rank < 2 || dim(a, -1 - a_transposed) != dim(b, b_transposed - 2))
        return NO_SHAPE;
    left.rank -= 2;
    right.rank -= 2;
    struct shape y = widened(left, right);
    push(&y, dim(a, a_transposed - 2));
    push(&y, dim(b, -1 - b_transposed));
    return y;
}

/* The options of convolutions and pools begin alike, and give widths before heights. */
static struct shape slide(const struct tflite_call *call, double height, double width,
                          double channels)
{
    enum { VALID_ONLY, STRIDE_ACROSS, STRIDE_DOWN };
    const struct tensor *x = input(call, 0);
    const bool valid = flag(call, VALID_ONLY, false);
    double down = ceil((dim(x, 1) - (valid ? height - 1 : 0)) / option(call, STRIDE_DOWN, 0));
    double across = ceil((dim(x, 2) - (valid ? width - 1 : 0)) / option(call, STRIDE_ACROSS, 0));
    return down >= 1 && across >= 1 ? (struct shape){4, {dim(x, 0), down, across, channels}}
                                    : NO_SHAPE;
}

static struct shape convolve(const struct tflite_call *call, int dilation_field, int filter_axis)
{
    const struct tensor *w = input(call, 1);
    return slide(call, (dim(w, 1) - 1) * option(call, dilation_field + 1, 1) + 1,
                 (dim(w, 2) - 1) * option(call, dilation_field, 1) + 1, dim(w, filter_axis));
}

struct shape tflite_conv_shape(const struct tflite_call *call)
{
    enum { DILATION = 4 };
    bool fits = fmod(dim(input(call, 0), 3), dim(input(call, 1), 3)) == 0;
    return fits ? convolve(call, DILATION, 0) : NO_SHAPE;
}

struct shape tflite_depthwise_shape(const struct tflite_call *call)
{
    enum { DILATION = 5 };
    bool fits = fmod(dim(input(call, 1), 3), dim(input(call, 0), 3)) == 0;
    return fits ? convolve(call, DILATION, 3) : NO_SHAPE;
}

struct shape tflite_pool_shape(const struct tflite_call *call)
{
    enum { WIDTH = 3, HEIGHT = 4 };
    return slide(call, option(call, HEIGHT, 0), option(call, WIDTH, 0), dim(input(call, 0), 3));
}

struct shape tflite_resized(const struct tflite_call *call)
{
    const struct tensor *x = input(call, 0), *size = input(call, 1);
    return (struct shape){4, {dim(x, 0), value(size, 0), value(size, 1), dim(x, 3)}};
}

static struct shape regrouped(const struct tensor *x, double up, double down)
{
    return (struct shape){4,
                          {dim(x, 0), dim(x, 1) * up / down, dim(x, 2) * up / down,
                           dim(x, 3) * down * down / (up * up)}};
}

struct shape tflite_to_depth(const struct tflite_call *call)
{
    return regrouped(input(call, 0), 1, option(call, 0, 0));
}

struct shape tflite_from_depth(const struct tflite_call *call)
{
    return regrouped(input(call, 0), option(call, 0, 0), 1);
}

static struct shape rebatched(const struct tflite_call *call, bool to_batch)
{
    const struct tensor *blocks = input(call, 1), *margins = input(call, 2);
    struct shape y = input(call, 0)->shape;
    for (int i = 0; i + 1 < y.rank && i < elements(blocks); i++) {
        double block = value(blocks, i), margin = value(margins, 2 * i) + value(margins, 2 * i + 1);
        y.dims[0] = to_batch ? y.dims[0] * block : y.dims[0] / block;
        y.dims[i + 1] =
            to_batch ? (y.dims[i + 1] + margin) / block : y.dims[i + 1] * block - margin;
    }
    return y;
}

struct shape tflite_to_batch(const struct tflite_call *call)
{
    return rebatched(call, true);
}

struct shape tflite_from_batch(const struct tflite_call *call)
{
    return rebatched(call, false);
}
