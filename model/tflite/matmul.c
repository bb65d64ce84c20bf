/* The sizes of convolutions, matrix products, recurrent layers and pools. */
#include "model/tflite/rules.h"

/* `count` in parts of `size`, where an empty tensor must not make a NAN. */
static double parts(double count, double size)
{
    return size == 0 ? 0 : count / size;
}

static const struct tensor *result(const struct tflite_call *call)
{
    return call->out.at[0];
}

struct product {
    double groups, m, n, k, window;
};

/* The second input holds the weights in every form. */
static void add_dilated_product(struct tflite_call *call, struct product product, bool dilated)
{
    struct layer layer = tflite_whole_layer(call);
    if (input(call, 1)->absent ||
        isnan(product.groups + product.m + product.n + product.k + product.window)) {
        if (!input(call, 0)->guessed && !input(call, 1)->guessed)
            reading_fail_damaged(call->reading, call->table.at, "the tensors of %s do not fit it",
                                 call->row->name);
        layer.kind = LAYER_UNKNOWN;
        tflite_add_layer(call, layer, NULL);
        return;
    }
    layer.groups = product.groups;
    layer.m = product.m;
    layer.n = product.n;
    layer.k = product.k;
    layer.window = product.window;
    layer.dilated = dilated;
    if (layer.kind != LAYER_MATMUL)
        layer.kind = layer.groups > 1 && layer.k == layer.window ? LAYER_DEPTHWISE : LAYER_CONV;
    tflite_add_layer(call, layer, input(call, 1));
}

static void add_product(struct tflite_call *call, struct product product)
{
    add_dilated_product(call, product, false);
}

/* Of `filters` in all, each of which sees `depth` channels. */
static void add_conv(struct tflite_call *call, double groups, double filters, double depth,
                     bool dilated)
{
    double k = parts(elements(input(call, 1)), filters);
    groups = fmax(floor(groups), 1);
    add_dilated_product(call,
                        (struct product){groups, parts(elements(result(call)), filters),
                                         filters / groups, k, parts(k, depth)},
                        dilated);
}

void tflite_conv(struct tflite_call *call)
{
    enum { DILATION = 4 };
    const struct tensor *x = input(call, 0), *w = input(call, 1);
    add_conv(call, parts(dim(x, -1), dim(w, 3)), dim(w, 0), dim(w, 3),
             option(call, DILATION, 1) > 1);
}

void tflite_conv_3d(struct tflite_call *call)
{
    add_conv(call, 1, dim(input(call, 1), 4), dim(input(call, 1), 3), false);
}

void tflite_depthwise(struct tflite_call *call)
{
    enum { DILATION = 5 };
    add_conv(call, dim(input(call, 0), -1), dim(input(call, 1), 3), 1,
             option(call, DILATION, 1) > 1);
}

void tflite_general_conv(struct tflite_call *call)
{
    enum { DEPTH_AXIS = 8, FILTER_AXIS = 9, GROUPS = 14 };
    const struct tensor *w = input(call, 1);
    add_conv(call, (double)flat_number(&call->options, GROUPS, 8, 1),
             dim(w, (double)flat_number(&call->options, FILTER_AXIS, 8, 0)),
             dim(w, (double)flat_number(&call->options, DEPTH_AXIS, 8, 0)), false);
}

/* A product over the input's pixels, whose results are then scattered. */
static void add_transposed_conv(struct tflite_call *call, const struct tensor *x)
{
    double k = dim(input(call, 1), -1);
    add_product(
        call, (struct product){1, parts(elements(x), k), parts(elements(input(call, 1)), k), k, 1});
}

void tflite_transposed_conv(struct tflite_call *call)
{
    add_transposed_conv(call, input(call, 2));
}

void tflite_custom_transposed_conv(struct tflite_call *call)
{
    add_transposed_conv(call, input(call, 0));
}

/* Batches that share one right-hand matrix are one tall product. */
static void add_matmul(struct tflite_call *call, double groups, double k)
{
    double n = parts(elements(input(call, 1)), groups * k);
    add_product(call, (struct product){groups, parts(elements(result(call)), groups * n), n, k, 0});
}

void tflite_dense(struct tflite_call *call)
{
    add_matmul(call, 1, dim(input(call, 1), -1));
}

void tflite_matmul(struct tflite_call *call)
{
    enum { TRANSPOSE_RIGHT = 1 };
    const struct tensor *b = input(call, 1);
    add_matmul(call, span(&b->shape, 0, b->shape.rank - 2),
               dim(b, flag(call, TRANSPOSE_RIGHT, false) ? -1 : -2));
}

static double span_of_listed(const struct tflite_call *call, int field)
{
    struct flat_vector axes = flat_vector(&call->options, field, 8);
    double product = 1;
    for (size_t i = 0; i < MIN(axes.count, MAX_RANK); i++)
        product *= dim(input(call, 1), (double)flat_number_at(axes, i));
    return product;
}

void tflite_dot(struct tflite_call *call)
{
    enum { RIGHT_BATCH_AXES = 1, RIGHT_SUMMED_AXES = 3 };
    add_matmul(call, span_of_listed(call, RIGHT_BATCH_AXES),
               span_of_listed(call, RIGHT_SUMMED_AXES));
}

/* Custom pools keep their options elsewhere; their windows are taken not to overlap. */
void tflite_pool(struct tflite_call *call)
{
    enum { WIDTH = 3, HEIGHT = 4 };
    struct layer layer = tflite_whole_layer(call);
    layer.k =
        fmax(call->options.at ? option(call, WIDTH, 1) * option(call, HEIGHT, 1)
                              : round(parts(elements(input(call, 0)), elements(result(call)))),
             1);
    tflite_add_layer(call, layer, NULL);
}

/* Sets of a recurrent operator's inputs: the matrices that its input, a second input, its state
 * and its projection go through. */
struct rnn_cell {
    uint64_t input, second_input, state, projection;
};

#define ONE(index) ((uint64_t)1 << (index))
#define GATES(first) ((uint64_t)0xF << (first))

/* The matrices side by side, as one product. Returns its width. */
static double add_matrices(struct tflite_call *call, uint64_t set, double rows, double repeats)
{
    struct layer layer = {.kind = LAYER_MATMUL, .groups = 1, .m = rows, .repeats = repeats};
    const struct tensor *weights = NULL;
    double all = 0;
    for (size_t i = 0; set; i++, set >>= 1) {
        if (!(set & 1) || !elements(input(call, i)))
            continue;
        weights = input(call, i);
        layer.n += span(&weights->shape, 0, 1);
        all += elements(weights);
        layer.weight_elements += weights->constant ? elements(weights) : 0;
        layer.weight_bytes += weights->constant ? bytes_as(weights, weights->stored_type) : 0;
    }
    layer.k = parts(all, layer.n);
    layer.input_elements = rows * layer.k;
    layer.output_elements = rows * layer.n;
    layer.output_bytes = ceil(layer.output_elements * result(call)->type->bits / 8);
    if (weights)
        tflite_add_layer(call, layer, weights);
    return layer.n;
}

/* One product over all the inputs, then one a step over the state. */
static void add_recurrence(struct tflite_call *call, struct rnn_cell cell, bool time_major)
{
    const struct tensor *x = input(call, 0);
    double rows = span(&x->shape, 0, x->shape.rank - 1);
    double steps = x->shape.rank == 3 ? dim(x, !time_major) : 1;
    double gates = add_matrices(call, cell.input, rows, 1);
    add_matrices(call, cell.second_input, rows, 1);
    gates = fmax(gates, add_matrices(call, cell.state, parts(rows, steps), steps));
    add_matrices(call, cell.projection, parts(rows, steps), steps);

    struct layer layer = {.kind = LAYER_MATH, .groups = 1, .repeats = 1};
    layer.input_elements = layer.output_elements = rows * gates;
    layer.output_bytes = ceil(layer.output_elements * result(call)->type->bits / 8);
    tflite_add_layer(call, layer, NULL);
}

/* SVDF too, whose second matrix filters its memory. */
void tflite_rnn(struct tflite_call *call)
{
    add_recurrence(call, (struct rnn_cell){.input = ONE(1), .state = ONE(2)}, flag(call, 0, false));
}

void tflite_two_way_rnn(struct tflite_call *call)
{
    add_recurrence(call, (struct rnn_cell){ONE(1) | ONE(4), ONE(10) | ONE(11), ONE(2) | ONE(5), 0},
                   flag(call, 0, false));
}

/* The basic kernel has five inputs, and one matrix for both the input and the state. */
void tflite_lstm(struct tflite_call *call)
{
    enum { TIME_MAJOR = 3 };
    struct rnn_cell full = {GATES(1), 0, GATES(5), ONE(16)}, basic = {.state = ONE(2)};
    add_recurrence(call, call->in.count == 5 ? basic : full, flag(call, TIME_MAJOR, false));
}

void tflite_two_way_lstm(struct tflite_call *call)
{
    enum { TIME_MAJOR = 4 };
    add_recurrence(call,
                   (struct rnn_cell){GATES(1) | GATES(18), GATES(40) | GATES(44),
                                     GATES(5) | GATES(22), ONE(16) | ONE(33)},
                   flag(call, TIME_MAJOR, true));
}
