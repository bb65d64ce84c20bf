/* The shapes of what arithmetic, and operators on images, give. Images are NHWC. */
#include "model/tflite/rules.h"

struct shape tflite_same(const struct tflite_call *call)
{
    return input(call, 0)->shape;
}

struct shape tflite_broadcast(const struct tflite_call *call)
{
    if (call->op.out.count != 1)
        return NO_SHAPE;
    struct shape y = {0};
    for (size_t i = 0; i < call->op.in.count; i++)
        y = shape_broadcast(&y, &input(call, i)->shape);
    return y;
}

/* Only the axes that the file fixes are known. */
struct shape tflite_by_data(const struct tflite_call *call)
{
    const struct tensor *declared = call->op.out.at[call->result];
    struct shape y = declared->tflite.ranked ? declared->shape : NO_SHAPE;
    for (int axis = 0; axis < y.rank; axis++)
        y.dims[axis] = NAN;
    return y;
}

/* The same, and the batch. */
struct shape tflite_batched(const struct tflite_call *call)
{
    struct shape y = tflite_by_data(call);
    y.dims[0] = tensor_dim(input(call, 0), 0);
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
    for (int i = 0; i < tensor_elements(axes) && x->shape.rank; i++) {
        int axis = shape_axis(tflite_value(axes, i), x->shape.rank);
        if (axis == UNKNOWN)
            return tflite_by_data(call);
        reduced |= BIT(axis);
    }
    return shape_reduce(&x->shape, reduced, keeps_axes);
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
    y.dims[MAX(y.rank - 1, 0)] = tflite_value(input(call, 1), 0);
    return y;
}

struct shape tflite_dense_shape(const struct tflite_call *call)
{
    enum { KEEPS_AXES = 2 };
    const struct tensor *x = input(call, 0), *w = input(call, 1);
    struct shape y = SHAPE(tensor_elements(x) / tensor_dim(w, -1), 0);
    if (y.dims[0] != floor(y.dims[0]) || !x->shape.rank)
        return NO_SHAPE;
    if (flag(call, KEEPS_AXES, false))
        y = x->shape;
    y.dims[y.rank - 1] = tensor_dim(w, 0);
    return y;
}

struct shape tflite_matmul_shape(const struct tflite_call *call)
{
    struct shape sides[2];
    for (int i = 0; i < 2; i++)
        sides[i] = flag(call, i, false) ? shape_transpose_matrices(&input(call, i)->shape)
                                        : input(call, i)->shape;
    const struct shape *a = &sides[0], *b = &sides[1];
    return a->rank < 2 || b->rank < 2 || a->dims[a->rank - 1] != b->dims[b->rank - 2]
               ? NO_SHAPE
               : shape_matmul(a, b);
}

/* The options of convolutions and pools begin alike, and give widths before heights. */
static struct shape slide(const struct tflite_call *call, double height, double width,
                          double channels)
{
    enum { VALID_ONLY, STRIDE_ACROSS, STRIDE_DOWN };
    struct shape y = SHAPE(tensor_dim(input(call, 0), 0), 0, 0, channels);
    for (int axis = 1; axis <= 2; axis++)
        y.dims[axis] = shape_after_window((struct window){
            .size = tensor_dim(input(call, 0), axis),
            .kernel = axis == 1 ? height : width,
            .dilation = 1,
            .stride = option(call, axis == 1 ? STRIDE_DOWN : STRIDE_ACROSS, 0),
            .is_same = !flag(call, VALID_ONLY, false),
        });
    return y.dims[1] >= 1 && y.dims[2] >= 1 ? y : NO_SHAPE;
}

static struct shape convolve(const struct tflite_call *call, int dilation_field, int filter_axis)
{
    const struct tensor *w = input(call, 1);
    return slide(call, (tensor_dim(w, 1) - 1) * option(call, dilation_field + 1, 1) + 1,
                 (tensor_dim(w, 2) - 1) * option(call, dilation_field, 1) + 1,
                 tensor_dim(w, filter_axis));
}

struct shape tflite_conv_shape(const struct tflite_call *call)
{
    enum { DILATION = 4 };
    bool fits = fmod(tensor_dim(input(call, 0), 3), tensor_dim(input(call, 1), 3)) == 0;
    return fits ? convolve(call, DILATION, 0) : NO_SHAPE;
}

struct shape tflite_depthwise_shape(const struct tflite_call *call)
{
    enum { DILATION = 5 };
    bool fits = fmod(tensor_dim(input(call, 1), 3), tensor_dim(input(call, 0), 3)) == 0;
    return fits ? convolve(call, DILATION, 3) : NO_SHAPE;
}

struct shape tflite_pool_shape(const struct tflite_call *call)
{
    enum { WIDTH = 3, HEIGHT = 4 };
    return slide(call, option(call, HEIGHT, 0), option(call, WIDTH, 0),
                 tensor_dim(input(call, 0), 3));
}

struct shape tflite_resized(const struct tflite_call *call)
{
    const struct tensor *x = input(call, 0), *size = input(call, 1);
    return SHAPE(tensor_dim(x, 0), tflite_value(size, 0), tflite_value(size, 1), tensor_dim(x, 3));
}

static struct shape regrouped(const struct tensor *x, double up, double down)
{
    return SHAPE(tensor_dim(x, 0), tensor_dim(x, 1) * up / down, tensor_dim(x, 2) * up / down,
                 tensor_dim(x, 3) * down * down / (up * up));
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
    for (int i = 0; i + 1 < y.rank && i < tensor_elements(blocks); i++) {
        double block = tflite_value(blocks, i),
               margin = tflite_value(margins, 2 * i) + tflite_value(margins, 2 * i + 1);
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
