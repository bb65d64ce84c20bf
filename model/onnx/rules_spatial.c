/* Operators that slide over images and signals. */
#include "model/onnx/rules.h"

#include <string.h>

/* The first input as batch, channels and spatial axes, whichever way the file lays it out. */
struct image {
    const struct tensor *tensor;
    int axes, first_axis, channel_axis;
    double channels;
};

static bool view_image(struct onnx_call *call, struct image *image)
{
    const struct tensor *x = input(call, 0);
    bool last = onnx_attr_number(call, "channels_last", 0) || strstr(call->row->name, "Nhwc");
    *image = (struct image){.tensor = x,
                            .axes = x->shape.rank - 2,
                            .first_axis = last ? 1 : 2,
                            .channel_axis = last ? x->shape.rank - 1 : 1};
    image->channels = tensor_span(x, image->channel_axis, image->channel_axis + 1);
    output(call, 0)->shape = x->shape;
    return x->shape.rank >= 3;
}

static struct window window_along(const struct onnx_call *call, const struct image *image, int axis,
                                  double kernel)
{
    const bool is_padded = !onnx_attr_is(call, "auto_pad", "VALID");
    const struct onnx_numbers pads = onnx_numbers(call, is_padded ? "pads" : NULL, NO_INPUT);
    return (struct window){
        .size = image->tensor->shape.dims[image->first_axis + axis],
        .kernel = numbers_at(onnx_numbers(call, "kernel_shape", NO_INPUT), axis, kernel),
        .dilation = numbers_at(onnx_numbers(call, "dilations", NO_INPUT), axis, 1),
        .stride = numbers_at(onnx_numbers(call, "strides", NO_INPUT), axis, 1),
        .pad_before = numbers_at(pads, axis, 0),
        .pad_after = numbers_at(pads, axis + image->axes, 0),
        .is_same = onnx_attr_is(call, "auto_pad", "SAME_UPPER") ||
                   onnx_attr_is(call, "auto_pad", "SAME_LOWER"),
        .rounds_up = onnx_attr_number(call, "ceil_mode", 0),
    };
}

bool onnx_conv(struct onnx_call *call)
{
    const struct tensor *w = input(call, 1);
    struct tensor *y = output(call, 0);
    struct image image;
    if (!view_image(call, &image) || w->shape.rank != y->shape.rank)
        return false;
    /* Only the Nhwc variants reorder their weights too. */
    const int kernel_axis = strstr(call->row->name, "Nhwc") ? 1 : 2;
    bool fits = tensor_set_dim(y, image.channel_axis, tensor_dim(w, 0));
    for (int axis = 0; axis < image.axes && fits; axis++) {
        const double kernel = tensor_dim(w, kernel_axis + axis);
        fits = tensor_set_dim(y, image.first_axis + axis,
                              shape_after_window(window_along(call, &image, axis, kernel)));
    }
    const struct convolution conv = {
        .groups = onnx_attr_number(call, "group", 1),
        .positions = tensor_elements(y) / fmax(tensor_dim(w, 0), 1),
        .filters = tensor_dim(w, 0),
        .depth = tensor_dim(w, kernel_axis == 1 ? -1 : 1),
        .window = tensor_span(w, kernel_axis, kernel_axis + image.axes),
        .dilated = numbers_at(onnx_numbers(call, "dilations", NO_INPUT), 0, 1) > 1,
    };
    call->layer = layer_conv(conv);
    return fits && conv.groups >= 1 &&
           (image.channels == conv.depth * conv.groups || image.tensor->guessed ||
            strcmp(call->node->domain, BLOCKED_DOMAIN) == 0 || onnx_mismatch(call));
}

/* The state is the end of the input, along the axis of time. */
bool onnx_causal_conv(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0), *w = input(call, 1);
    const int time_axis = onnx_attr_number(call, "channels_last", 0) ? 1 : x->shape.rank - 1;
    const double taps = tensor_span(w, w->shape.rank - 1, w->shape.rank);
    const double channels = fmax(tensor_span(w, 0, 1), 1);
    call->layer = layer_conv((struct convolution){.groups = channels,
                                                  .positions = floor(tensor_elements(x) / channels),
                                                  .filters = channels,
                                                  .depth = 1,
                                                  .window = tensor_span(w, 2, MAX_RANK)});
    call->layer.kind = LAYER_DEPTHWISE;
    onnx_same(call);
    return call->op.out.count < 2 ||
           (tensor_set_dim(output(call, 1), time_axis,
                           (taps - 1) * onnx_attr_number(call, "dilation", 1)) &&
            onnx_window_states(call));
}

/* Into or out of blocks of channels. The padding shows in the next convolution's weights. */
bool onnx_reorder(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0);
    const bool last = onnx_attr_number(call, "channels_last", 0), out = onnx_attr(call, "channels");
    double n = tensor_span(x, 0, 1), a = tensor_span(x, 1, 2), b = tensor_span(x, 2, 3),
           c = tensor_span(x, 3, 4);
    double channels = onnx_attr_number(call, "channels", last ? c : a);
    return x->shape.rank == 4 &&
           tensor_set_shape(output(call, 0), !last ? SHAPE(n, channels, b, c)
                                             : out ? SHAPE(n, b, c, channels)
                                                   : SHAPE(n, channels, a, b));
}

static double spread_size(const struct onnx_call *call, struct window window, int axis)
{
    const double extra = numbers_at(onnx_numbers(call, "output_padding", NO_INPUT), axis, 0);
    return shape_before_window(window) + (window.is_same ? 0 : extra);
}

bool onnx_conv_transpose(struct onnx_call *call)
{
    const struct tensor *w = input(call, 1);
    struct tensor *y = output(call, 0);
    struct onnx_numbers wanted = onnx_numbers(call, "output_shape", NO_INPUT);
    struct image image;
    const double groups = onnx_attr_number(call, "group", 1);
    if (!view_image(call, &image) || w->shape.rank != y->shape.rank || !(groups >= 1))
        return false;
    bool fits = tensor_set_dim(y, image.channel_axis, w->shape.dims[1] * groups);
    for (int axis = 0; axis < image.axes && fits; axis++) {
        double size =
            spread_size(call, window_along(call, &image, axis, w->shape.dims[2 + axis]), axis);
        if ((int)wanted.count >= image.axes)
            size = wanted.at[wanted.count - image.axes + axis];
        fits = tensor_set_dim(y, image.first_axis + axis, size);
    }
    call->layer = layer_conv_transpose(groups, tensor_dim(w, 0), tensor_elements(image.tensor),
                                       tensor_elements(w));
    return fits;
}

bool onnx_pool(struct onnx_call *call)
{
    struct tensor *y = output(call, 0);
    struct image image;
    bool fits = view_image(call, &image), global = strstr(call->row->name, "Global");
    double area = 1;
    for (int axis = 0; axis < image.axes && fits; axis++) {
        const struct window window = window_along(call, &image, axis, NAN);
        area *= global ? window.size : fmax(window.kernel, 1);
        fits = tensor_set_dim(y, image.first_axis + axis, global ? 1 : shape_after_window(window));
    }
    call->layer = layer_pool(area);
    output(call, 1)->shape = y->shape;
    output(call, 1)->type = DTYPE_INT64;
    return fits;
}

bool onnx_unpool(struct onnx_call *call)
{
    struct image image;
    if (!input(call, 2)->absent)
        return onnx_set_shape(call, onnx_numbers(call, NULL, 2), output(call, 0));
    bool fits = view_image(call, &image);
    for (int axis = 0; axis < image.axes && fits; axis++)
        fits = tensor_set_dim(output(call, 0), image.first_axis + axis,
                              spread_size(call, window_along(call, &image, axis, NAN), axis));
    return fits;
}

static double common_scale(const struct onnx_call *call, struct onnx_numbers sizes,
                           struct onnx_numbers axes)
{
    const struct tensor *x = input(call, 0);
    bool not_larger = onnx_attr_is(call, "keep_aspect_ratio_policy", "not_larger");
    double scale = NAN;
    if (!not_larger && !onnx_attr_is(call, "keep_aspect_ratio_policy", "not_smaller"))
        return scale;
    for (size_t i = 0; i < sizes.count; i++) {
        int axis = shape_axis(numbers_at(axes, i, (double)i), x->shape.rank);
        scale = (not_larger ? fmin : fmax)(scale, sizes.at[i] / tensor_span(x, axis, axis + 1));
    }
    return scale;
}

bool onnx_resize(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0);
    struct onnx_numbers scales = onnx_numbers(call, "scales", call->scope->opset < 11 ? 1 : 2);
    struct onnx_numbers sizes = onnx_numbers(call, NULL, 3),
                        axes = onnx_numbers(call, "axes", NO_INPUT);
    struct onnx_numbers given = sizes.count ? sizes : scales;
    bool fits = onnx_same(call) && given.known &&
                given.count == (axes.count ? axes.count : (size_t)x->shape.rank);
    double common = fits ? common_scale(call, sizes, axes) : NAN;
    for (size_t i = 0; i < given.count && fits; i++) {
        int axis = shape_axis(numbers_at(axes, i, (double)i), x->shape.rank);
        double old = tensor_span(x, axis, axis + 1);
        double size = !sizes.count    ? floor(fold_typed(FOLD_MUL, old, scales.at[i], DTYPE_FP32))
                      : isnan(common) ? sizes.at[i]
                                      : round(old * common);
        fits = tensor_set_dim(output(call, 0), axis, size);
    }
    return fits;
}

bool onnx_roi(struct onnx_call *call)
{
    struct onnx_numbers pooled = onnx_numbers(call, "pooled_shape", NO_INPUT);
    call->layer = layer_pool(4);
    return tensor_set_shape(
        output(call, 0), SHAPE(tensor_span(input(call, 1), 0, 1), tensor_span(input(call, 0), 1, 2),
                               numbers_at(pooled, 0, onnx_attr_number(call, "output_height", 1)),
                               numbers_at(pooled, 1, onnx_attr_number(call, "output_width", 1))));
}

bool onnx_grid_sample(struct onnx_call *call)
{
    const struct tensor *grid = input(call, 1);
    bool fits = onnx_same(call) && grid->shape.rank == input(call, 0)->shape.rank;
    call->layer = layer_pool(4);
    for (int axis = 2; axis < grid->shape.rank && fits; axis++)
        fits = tensor_set_dim(output(call, 0), axis, grid->shape.dims[axis - 1]);
    return fits;
}

bool onnx_affine_grid(struct onnx_call *call)
{
    struct onnx_numbers size = onnx_numbers(call, NULL, 1);
    bool fits = size.count >= 3;
    for (size_t i = 0; i < size.count && fits; i++)
        fits = i == 1 || tensor_push_dim(output(call, 0), numbers_at(size, i, 0));
    return fits && tensor_push_dim(output(call, 0), (double)size.count - 2);
}

bool onnx_columns_to_image(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0);
    struct onnx_numbers image = onnx_numbers(call, NULL, 1), block = onnx_numbers(call, NULL, 2);
    double channels = tensor_span(x, 1, 2);
    for (size_t i = 0; i < block.count; i++)
        channels /= numbers_at(block, i, 1);
    bool fits = tensor_set_shape(output(call, 0), SHAPE(tensor_span(x, 0, 1), channels));
    for (size_t i = 0; i < image.count && fits; i++)
        fits = tensor_push_dim(output(call, 0), numbers_at(image, i, 0));
    return fits;
}

static double frequency_bins(double length, bool one_sided)
{
    return one_sided ? floor(length / 2) + 1 : length;
}

bool onnx_dft(struct onnx_call *call)
{
    struct tensor *y = output(call, 0);
    onnx_same(call);
    int axis =
        shape_axis(numbers_at(onnx_numbers(call, "axis", 2), 0, call->scope->opset < 20 ? 1 : -2),
                   y->shape.rank);
    bool one_sided = onnx_attr_number(call, "onesided", 0);
    bool to_real = one_sided && onnx_attr_number(call, "inverse", 0);
    double size = tensor_span(y, axis, axis + 1);
    double length = numbers_at(onnx_numbers(call, NULL, 1), 0, to_real ? 2 * (size - 1) : size);
    return tensor_set_dim(y, axis, frequency_bins(length, one_sided && !to_real)) &&
           tensor_set_dim(y, y->shape.rank - 1, to_real ? 1 : 2);
}

bool onnx_stft(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0);
    double length = numbers_at(onnx_numbers(call, NULL, 3), 0, tensor_elements(input(call, 2)));
    double frames =
        floor((tensor_span(x, 1, 2) - length) / numbers_at(onnx_numbers(call, NULL, 1), 0, NAN)) +
        1;
    return tensor_set_shape(
        output(call, 0), SHAPE(tensor_span(x, 0, 1), frames,
                               frequency_bins(length, onnx_attr_number(call, "onesided", 1)), 2));
}
