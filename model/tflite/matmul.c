/* Builds the layers of convolutions, matrix multiplications, recurrent layers and pools. */
#include "model/tflite/rules.h"

/* Divides, where an empty tensor must not make a NAN. */
static double parts(double count, double size)
{
    return size == 0 ? 0 : count / size;
}

static double result_elements(const struct tflite_call *call)
{
    return tensor_elements(call->op.out.at[0]);
}

/* The second input holds the weights in all of these operators. */
static void add_gemm(struct tflite_call *call, struct layer layer)
{
    if (!input(call, 1)->absent && !isnan(layer_macs(&layer) + layer.window))
        tflite_set_precision(call, input(call, 1));
    else if (input(call, 0)->guessed || input(call, 1)->guessed)
        layer = layer_elementwise(LAYER_UNKNOWN, 0);
    else
        reading_fail_damaged(call->op.reading, call->table.at, "the tensors of %s do not fit it",
                             call->row->name);
    op_add_whole(&call->op, layer);
}

static void add_conv(struct tflite_call *call, double groups, double filters, double depth,
                     bool dilated)
{
    add_gemm(call, layer_conv((struct convolution){
                       .groups = fmax(floor(groups), 1),
                       .positions = parts(result_elements(call), filters),
                       .filters = filters,
                       .depth = depth,
                       .window = parts(tensor_elements(input(call, 1)), filters * depth),
                       .dilated = dilated,
                   }));
}

void tflite_conv(struct tflite_call *call)
{
    enum { DILATION = 4 };
    const struct tensor *x = input(call, 0), *w = input(call, 1);
    add_conv(call, parts(tensor_dim(x, -1), tensor_dim(w, 3)), tensor_dim(w, 0), tensor_dim(w, 3),
             option(call, DILATION, 1) > 1);
}

void tflite_conv_3d(struct tflite_call *call)
{
    add_conv(call, 1, tensor_dim(input(call, 1), 4), tensor_dim(input(call, 1), 3), false);
}

void tflite_depthwise(struct tflite_call *call)
{
    enum { DILATION = 5 };
    add_conv(call, tensor_dim(input(call, 0), -1), tensor_dim(input(call, 1), 3), 1,
             option(call, DILATION, 1) > 1);
}

void tflite_general_conv(struct tflite_call *call)
{
    enum { DEPTH_AXIS = 8, FILTER_AXIS = 9, GROUPS = 14 };
    const struct tensor *w = input(call, 1);
    add_conv(call, (double)flat_number(&call->options, GROUPS, 8, 1),
             tensor_dim(w, (double)flat_number(&call->options, FILTER_AXIS, 8, 0)),
             tensor_dim(w, (double)flat_number(&call->options, DEPTH_AXIS, 8, 0)), false);
}

static void add_transposed_conv(struct tflite_call *call, const struct tensor *x)
{
    const struct tensor *w = input(call, 1);
    add_gemm(call,
             layer_conv_transpose(1, tensor_dim(w, -1), tensor_elements(x), tensor_elements(w)));
}

void tflite_transposed_conv(struct tflite_call *call)
{
    add_transposed_conv(call, input(call, 2));
}

void tflite_custom_transposed_conv(struct tflite_call *call)
{
    add_transposed_conv(call, input(call, 0));
}

static void add_matmul(struct tflite_call *call, double groups, double k)
{
    const double n = parts(tensor_elements(input(call, 1)), groups * k);
    add_gemm(call, layer_matmul(groups, parts(result_elements(call), groups * n), n, k));
}

void tflite_dense(struct tflite_call *call)
{
    add_matmul(call, 1, tensor_dim(input(call, 1), -1));
}

void tflite_matmul(struct tflite_call *call)
{
    enum { TRANSPOSE_RIGHT = 1 };
    const struct tensor *b = input(call, 1);
    add_matmul(call, tensor_span(b, 0, b->shape.rank - 2),
               tensor_dim(b, flag(call, TRANSPOSE_RIGHT, false) ? -1 : -2));
}

static double span_of_listed(const struct tflite_call *call, int field)
{
    struct flat_vector axes = flat_vector(&call->options, field, 8);
    double size = 1;
    for (size_t i = 0; i < MIN(axes.count, MAX_RANK); i++)
        size *= tensor_dim(input(call, 1), (double)flat_number_at(axes, i));
    return size;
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
    const double window =
        call->options.at ? option(call, WIDTH, 1) * option(call, HEIGHT, 1)
                         : round(parts(tensor_elements(input(call, 0)), result_elements(call)));
    op_add_whole(&call->op, layer_pool(fmax(window, 1)));
}

/* Sets of a recurrent operator's inputs: the matrices that its input, a second input, its state
 * and its projection go through. */
struct rnn_cell {
    uint64_t input, second_input, state, projection;
};

#define ONE(index) ((uint64_t)1 << (index))
#define GATES(first) ((uint64_t)0xF << (first))

/* Returns the matrices of a set as one, or NULL if there are none. */
static const struct tensor *stack_matrices(struct tflite_call *call, uint64_t set)
{
    struct tensor *stacked = NULL;
    double rows = 0, elements = 0;
    for (size_t i = 0; set; i++, set >>= 1) {
        if (!(set & 1) || !tensor_elements(input(call, i)))
            continue;
        rows += tensor_span(input(call, i), 0, 1);
        elements += tensor_elements(input(call, i));
        stacked = stacked ? stacked : tensor_new(call->op.reading);
        *stacked = *input(call, i);
        stacked->shape = SHAPE(rows, elements / rows);
        tflite_set_precision(call, stacked);
    }
    return stacked;
}

static void add_recurrence(struct tflite_call *call, struct rnn_cell cell, bool time_major)
{
    const struct tensor *x = input(call, 0);
    struct recurrence rnn = {.directions = 1,
                             .steps = x->shape.rank == 3 ? tensor_dim(x, !time_major) : 1};
    rnn.batch = parts(tensor_span(x, 0, x->shape.rank - 1), rnn.steps);
    rnn.input_weights[0] = stack_matrices(call, cell.input);
    rnn.input_weights[1] = stack_matrices(call, cell.second_input);
    rnn.step_weights[0] = stack_matrices(call, cell.state);
    rnn.step_weights[1] = stack_matrices(call, cell.projection);
    op_add_recurrence(&call->op, &rnn);
}

/* SVDF too, whose second matrix filters its memory. */
void tflite_rnn(struct tflite_call *call)
{
    add_recurrence(call, (struct rnn_cell){.input = ONE(1), .state = ONE(2)}, flag(call, 0, false));
}

void tflite_two_way_rnn(struct tflite_call *call)
{
    add_recurrence(call,
                   (struct rnn_cell){.input = ONE(1) | ONE(4),
                                     .second_input = ONE(10) | ONE(11),
                                     .state = ONE(2) | ONE(5)},
                   flag(call, 0, false));
}

/* The basic kernel has five inputs, and one matrix for both the input and the state. */
void tflite_lstm(struct tflite_call *call)
{
    enum { TIME_MAJOR = 3 };
    struct rnn_cell full = {.input = GATES(1), .state = GATES(5), .projection = ONE(16)},
                    basic = {.state = ONE(2)};
    add_recurrence(call, call->op.in.count == 5 ? basic : full, flag(call, TIME_MAJOR, false));
}

void tflite_two_way_lstm(struct tflite_call *call)
{
    enum { TIME_MAJOR = 4 };
    add_recurrence(call,
                   (struct rnn_cell){.input = GATES(1) | GATES(18),
                                     .second_input = GATES(40) | GATES(44),
                                     .state = GATES(5) | GATES(22),
                                     .projection = ONE(16) | ONE(33)},
                   flag(call, TIME_MAJOR, true));
}
