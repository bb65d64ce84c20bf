/* Operators that slide over images and signals. */
#include "model/onnx/rules.h"

#include <math.h>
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
    *image = (struct image){x, x->rank - 2, last ? 1 : 2, last ? x->rank - 1 : 1, 0};
    image->channels = tensor_span(x, image->channel_axis, image->channel_axis + 1);
    tensor_copy_shape(output(call, 0), x);
    return x->rank >= 3;
}

/* A window's settings along one spatial axis. */
struct window_axis {
    double size, kernel, reach, stride, pad_before, pads;
    bool same;
};

static struct window_axis slide_along(const struct onnx_call *call, const struct image *image,
                                      int axis, double kernel)
{
    struct onnx_numbers pads = onnx_numbers(call, "pads", NO_INPUT);
    struct window_axis slide = {
        .size = (double)image->tensor->dims[image->first_axis + axis],
        .kernel = numbers_at(onnx_numbers(call, "kernel_shape", NO_INPUT), axis, kernel),
        .stride = numbers_at(onnx_numbers(call, "strides", NO_INPUT), axis, 1),
        .same = onnx_attr_is(call, "auto_pad", "SAME_UPPER") ||
                onnx_attr_is(call, "auto_pad", "SAME_LOWER"),
    };
    slide.reach =
        (slide.kernel - 1) * numbers_at(onnx_numbers(call, "dilations", NO_INPUT), axis, 1) + 1;
    if (!onnx_attr_is(call, "auto_pad", "VALID")) {
        slide.pad_before = numbers_at(pads, axis, 0);
        slide.pads = slide.pad_before + numbers_at(pads, axis + image->axes, 0);
    }
    return slide;
}

static double places_of(struct window_axis slide, bool round_up)
{
    if (slide.same)
        return ceil(slide.size / slide.stride);
    double steps = (slide.size + slide.pads - slide.reach) / slide.stride;
    if (!round_up)
        return floor(steps) + 1;
    /* No window starts in the padding at the end. */
    return ceil(steps) + (ceil(steps) * slide.stride < slide.size + slide.pad_before);
}

bool onnx_conv(struct onnx_call *call)
{
    const struct tensor *w = input(call, 1);
    struct tensor *y = output(call, 0);
    struct layer *layer = &call->layer;
    struct image image;
    if (!view_image(call, &image) || w->rank != y->rank)
        return false;
    /* Only the Nhwc forms reorder their weights too. */
    int first_kernel_axis = strstr(call->row->name, "Nhwc") ? 1 : 2;
    layer->window = tensor_span(w, first_kernel_axis, first_kernel_axis + image.axes);
    bool fits = tensor_set_dim(y, image.channel_axis, (double)w->dims[0]);
    for (int axis = 0; axis < image.axes && fits; axis++) {
        double kernel = (double)w->dims[first_kernel_axis + axis];
        fits = tensor_set_dim(y, image.first_axis + axis,
                              places_of(slide_along(call, &image, axis, kernel), false));
    }
    layer->dilated = numbers_at(onnx_numbers(call, "dilations", NO_INPUT), 0, 1) > 1;
    layer->groups = onnx_attr_number(call, "group", 1);
    layer->m = tensor_elements(y) / fmax((double)w->dims[0], 1);
    layer->n = (double)w->dims[0] / layer->groups;
    layer->k = tensor_span(w, 1, w->rank);
    if (layer->groups > 1 && layer->k == layer->window)
        layer->kind = LAYER_DEPTHWISE;
    return fits && layer->groups >= 1 &&
           (image.channels * layer->window == layer->k * layer->groups || image.tensor->guessed ||
            strcmp(call->node->domain, BLOCKED_DOMAIN) == 0 || onnx_mismatch(call));
}

/* The state is the end of the input, along the axis of time. */
bool onnx_causal_conv(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0), *w = input(call, 1);
    const int time_axis = onnx_attr_number(call, "channels_last", 0) ? 1 : x->rank - 1;
    const double taps = tensor_span(w, w->rank - 1, w->rank);
    struct layer *layer = &call->layer;
    layer->groups = fmax(tensor_span(w, 0, 1), 1);
    layer->m = floor(tensor_elements(x) / layer->groups);
    layer->n = 1;
    layer->k = layer->window = tensor_span(w, 2, w->rank);
    onnx_same(call);
    return call->out_count < 2 ||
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
    return x->rank == 4 && tensor_set_shape(output(call, 0), 4,
                                            !last ? (double[]){n, channels, b, c}
                                            : out ? (double[]){n, b, c, channels}
                                                  : (double[]){n, channels, a, b});
}

static double spread_size(const struct onnx_call *call, struct window_axis slide, int axis)
{
    if (slide.same)
        return slide.size * slide.stride;
    return (slide.size - 1) * slide.stride + slide.reach - slide.pads +
           numbers_at(onnx_numbers(call, "output_padding", NO_INPUT), axis, 0);
}

/* A product over the input's pixels, whose results are then scattered. */
bool onnx_conv_transpose(struct onnx_call *call)
{
    const struct tensor *w = input(call, 1);
    struct tensor *y = output(call, 0);
    struct layer *layer = &call->layer;
    struct onnx_numbers wanted = onnx_numbers(call, "output_shape", NO_INPUT);
    struct image image;
    layer->groups = onnx_attr_number(call, "group", 1);
    if (!view_image(call, &image) || w->rank != y->rank || !(layer->groups >= 1))
        return false;
    bool fits = tensor_set_dim(y, image.channel_axis, (double)w->dims[1] * layer->groups);
    for (int axis = 0; axis < image.axes && fits; axis++) {
        double size =
            spread_size(call, slide_along(call, &image, axis, (double)w->dims[2 + axis]), axis);
        if ((int)wanted.count >= image.axes)
            size = wanted.at[wanted.count - image.axes + axis];
        fits = tensor_set_dim(y, image.first_axis + axis, size);
    }
    layer->window = 1;
    layer->m = tensor_elements(image.tensor) / fmax(image.channels, 1);
    layer->n = tensor_span(w, 1, w->rank);
    layer->k = (double)w->dims[0] / layer->groups;
    return fits;
}

bool onnx_pool(struct onnx_call *call)
{
    struct tensor *y = output(call, 0);
    struct image image;
    bool fits = view_image(call, &image), global = strstr(call->row->name, "Global");
    call->layer.k = 1;
    for (int axis = 0; axis < image.axes && fits; axis++) {
        struct window_axis slide = slide_along(call, &image, axis, NAN);
        call->layer.k *= global ? slide.size : fmax(slide.kernel, 1);
        fits =
            tensor_set_dim(y, image.first_axis + axis,
                           global ? 1 : places_of(slide, onnx_attr_number(call, "ceil_mode", 0)));
    }
    tensor_copy_shape(output(call, 1), y);
    output(call, 1)->type = TYPE_INT64;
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
                              spread_size(call, slide_along(call, &image, axis, NAN), axis));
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
        int axis = axis_in(numbers_at(axes, i, (double)i), x->rank);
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
                given.count == (axes.count ? axes.count : (size_t)x->rank);
    double common = fits ? common_scale(call, sizes, axes) : NAN;
    for (size_t i = 0; i < given.count && fits; i++) {
        int axis = axis_in(numbers_at(axes, i, (double)i), x->rank);
        double old = tensor_span(x, axis, axis + 1);
        double size = !sizes.count    ? floor(fold_values(FOLD_MUL, old, scales.at[i], TYPE_FP32))
                      : isnan(common) ? sizes.at[i]
                                      : round(old * common);
        fits = tensor_set_dim(output(call, 0), axis, size);
    }
    return fits;
}

bool onnx_roi(struct onnx_call *call)
{
    struct onnx_numbers pooled = onnx_numbers(call, "pooled_shape", NO_INPUT);
    call->layer.k = 4;
    return tensor_set_shape(
        output(call, 0), 4,
        (double[]){tensor_span(input(call, 1), 0, 1), tensor_span(input(call, 0), 1, 2),
                   numbers_at(pooled, 0, onnx_attr_number(call, "output_height", 1)),
                   numbers_at(pooled, 1, onnx_attr_number(call, "output_width", 1))});
}

bool onnx_grid_sample(struct onnx_call *call)
{
    const struct tensor *grid = input(call, 1);
    bool fits = onnx_same(call) && grid->rank == input(call, 0)->rank;
    call->layer.k = 4;
    for (int axis = 2; axis < grid->rank && fits; axis++)
        fits = tensor_set_dim(output(call, 0), axis, (double)grid->dims[axis - 1]);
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
    bool fits = tensor_set_shape(output(call, 0), 2, (double[]){tensor_span(x, 0, 1), channels});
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
    int axis = axis_in(
        numbers_at(onnx_numbers(call, "axis", 2), 0, call->scope->opset < 20 ? 1 : -2), y->rank);
    bool one_sided = onnx_attr_number(call, "onesided", 0);
    bool to_real = one_sided && onnx_attr_number(call, "inverse", 0);
    double size = tensor_span(y, axis, axis + 1);
    double length = numbers_at(onnx_numbers(call, NULL, 1), 0, to_real ? 2 * (size - 1) : size);
    return tensor_set_dim(y, axis, frequency_bins(length, one_sided && !to_real)) &&
           tensor_set_dim(y, y->rank - 1, to_real ? 1 : 2);
}

bool onnx_stft(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0);
    double length = numbers_at(onnx_numbers(call, NULL, 3), 0, tensor_elements(input(call, 2)));
    double frames =
        floor((tensor_span(x, 1, 2) - length) / numbers_at(onnx_numbers(call, NULL, 1), 0, NAN)) +
        1;
    return tensor_set_shape(
        output(call, 0), 4,
        (double[]){tensor_span(x, 0, 1), frames,
                   frequency_bins(length, onnx_attr_number(call, "onesided", 1)), 2});
}
