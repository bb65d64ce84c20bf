/* Follows the arithmetic with which a graph computes its own shapes and counts its trips. */
#include "model/tflite/rules.h"

/* Only a scalar is broadcast. */
static double operand(const struct tensor *x, const struct tensor *y, int index)
{
    return tensor_elements(x) == 1                    ? tflite_value(x, 0)
           : tensor_elements(x) == tensor_elements(y) ? tflite_value(x, index)
                                                      : NAN;
}

/* Along the first axis, the inputs lie end to end. */
static double joined(const struct tflite_call *call, const struct tensor *y, double index)
{
    double axis = option(call, call->row->shape == tflite_packed, 0);
    for (size_t i = 0; i < call->op.in.count && shape_axis(axis, y->shape.rank) == 0; i++) {
        if (index < tensor_elements(call->op.in.at[i]))
            return tflite_value(call->op.in.at[i], index);
        index -= tensor_elements(call->op.in.at[i]);
    }
    return NAN;
}

/* Of all the elements, or of those that `segments` puts in the one given. */
static double reduce_prod(const struct tensor *x, const struct tensor *segments, int segment)
{
    double result = x->values && (!segments || segments->values) ? 1 : NAN;
    for (int i = 0; x->values && i < tensor_elements(x); i++)
        if (!segments || tflite_value(segments, i) == segment)
            result *= x->values[i];
    return result;
}

static double strided(const struct tflite_call *call, double index)
{
    const struct tensor *x = input(call, 0);
    double place = 0;
    for (int axis = x->shape.rank - 1; axis >= 0; axis--) {
        struct slice stride = tflite_stride_of_axis(call, axis);
        place += (stride.first + fmod(index, stride.count) * stride.step) *
                 tensor_span(x, axis + 1, MAX_RANK);
        index = floor(index / stride.count);
    }
    return tflite_value(x, place);
}

static double element(const struct tflite_call *call, size_t result, int index)
{
    const struct tensor *x = input(call, 0), *y = call->op.out.at[result];
    switch (call->row->fold) {
    case FOLD_SHAPE:
        return tensor_dim(x, index);
    case FOLD_RANK:
        return x->shape.rank;
    case FOLD_COPY:
        return tflite_value(x, index);
    case FOLD_FILL:
        return tflite_value(input(call, 1), 0);
    case FOLD_JOIN:
        return joined(call, y, index);
    case FOLD_GATHER:
        return x->shape.rank == 1 ? tflite_value(x, tflite_value(input(call, 1), index)) : NAN;
    case FOLD_SLICE:
        return x->shape.rank == 1 ? tflite_value(x, tflite_value(input(call, 1), 0) + index) : NAN;
    case FOLD_STRIDED_SLICE:
        return strided(call, index);
    case FOLD_UNPACK:
        return x->shape.rank == 1 ? tflite_value(x, (double)result) : NAN;
    case FOLD_REDUCE_PROD:
        return tensor_elements(y) == 1 ? reduce_prod(x, NULL, 0) : NAN;
    case FOLD_SEGMENT_PROD:
        return x->shape.rank == 1 ? reduce_prod(x, input(call, 1), index) : NAN;
    default:
        return fold_scalar(call->row->fold, operand(x, y, index),
                           operand(input(call, 1), y, index));
    }
}

void tflite_fold(const struct tflite_call *call)
{
    for (size_t result = 0; call->row->fold && result < MIN(call->op.out.count, MAX_FOLDED);
         result++) {
        struct tensor *y = call->op.out.at[result];
        if (tensor_elements(y) > MAX_FOLDED || dtype_info(y->type)->use == DTYPE_QUANTIZED)
            continue;
        double *values =
            reading_alloc(call->op.reading, (size_t)tensor_elements(y), sizeof *values);
        for (int i = 0; i < tensor_elements(y); i++) {
            double exact = element(call, result, i);
            values[i] = dtype_info(y->type)->use == DTYPE_FLOAT ? exact : trunc(exact);
        }
        y->values = values;
    }
}
