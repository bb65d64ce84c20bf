/* Follows the arithmetic with which a graph computes its own shapes and counts its trips. */
#include "model/tflite/rules.h"

static double combine(enum fold fold, double a, double b)
{
    if (fold == FOLD_AND && (a == 0 || b == 0))
        return 0;
    if (isnan(a) || isnan(b))
        return NAN;
    const double results[] = {
        [FOLD_ADD] = a + b,
        [FOLD_SUB] = a - b,
        [FOLD_MUL] = a * b,
        [FOLD_DIV] = a / b,
        [FOLD_FLOOR_DIV] = floor(a / b),
        [FOLD_FLOOR_MOD] = a - floor(a / b) * b,
        [FOLD_MIN] = fmin(a, b),
        [FOLD_MAX] = fmax(a, b),
        [FOLD_EQUAL] = a == b,
        [FOLD_NOT_EQUAL] = a != b,
        [FOLD_LESS] = (a < b),
        [FOLD_LESS_EQUAL] = a <= b,
        [FOLD_GREATER] = (a > b),
        [FOLD_GREATER_EQUAL] = a >= b,
        [FOLD_AND] = 1,
    };
    return results[fold];
}

/* Only a scalar is broadcast. */
static double operand(const struct tensor *x, const struct tensor *y, int index)
{
    return elements(x) == 1 ? value(x, 0) : elements(x) == elements(y) ? value(x, index) : NAN;
}

/* Along the first axis, the inputs lie end to end. */
static double joined(const struct tflite_call *call, const struct tensor *y, double index)
{
    double axis = option(call, call->row->shape == tflite_packed, 0);
    for (size_t i = 0; i < call->in.count && axis_in(axis, y->shape.rank) == 0; i++) {
        if (index < elements(call->in.at[i]))
            return value(call->in.at[i], index);
        index -= elements(call->in.at[i]);
    }
    return NAN;
}

/* Of all the elements, or of those that `segments` puts in the one given. */
static double product_of(const struct tensor *x, const struct tensor *segments, int segment)
{
    double product = x->values && (!segments || segments->values) ? 1 : NAN;
    for (int i = 0; x->values && i < elements(x); i++)
        if (!segments || value(segments, i) == segment)
            product *= x->values[i];
    return product;
}

static double strided(const struct tflite_call *call, double index)
{
    const struct tensor *x = input(call, 0);
    double place = 0;
    for (int axis = x->shape.rank - 1; axis >= 0; axis--) {
        struct stride stride = tflite_stride_of_axis(call, axis);
        place += (stride.first + fmod(index, stride.count) * stride.step) *
                 span(&x->shape, axis + 1, MAX_RANK);
        index = floor(index / stride.count);
    }
    return value(x, place);
}

static double element(const struct tflite_call *call, size_t result, int index)
{
    const struct tensor *x = input(call, 0), *y = call->out.at[result];
    switch (call->row->fold) {
    case FOLD_SHAPE:
        return dim(x, index);
    case FOLD_RANK:
        return x->shape.rank;
    case FOLD_COPY:
        return value(x, index);
    case FOLD_FILL:
        return value(input(call, 1), 0);
    case FOLD_JOIN:
        return joined(call, y, index);
    case FOLD_GATHER:
        return x->shape.rank == 1 ? value(x, value(input(call, 1), index)) : NAN;
    case FOLD_SLICE:
        return x->shape.rank == 1 ? value(x, value(input(call, 1), 0) + index) : NAN;
    case FOLD_STRIDED_SLICE:
        return strided(call, index);
    case FOLD_UNPACK:
        return x->shape.rank == 1 ? value(x, (double)result) : NAN;
    case FOLD_PRODUCT:
        return elements(y) == 1 ? product_of(x, NULL, 0) : NAN;
    case FOLD_SEGMENT_PRODUCT:
        return x->shape.rank == 1 ? product_of(x, input(call, 1), index) : NAN;
    default:
        return combine(call->row->fold, operand(x, y, index), operand(input(call, 1), y, index));
    }
}

void tflite_fold(const struct tflite_call *call)
{
    for (size_t result = 0; call->row->fold && result < MIN(call->out.count, MAX_VALUES);
         result++) {
        struct tensor *y = call->out.at[result];
        if (elements(y) > MAX_VALUES || y->type->family == QUANTIZED)
            continue;
        double *values = reading_alloc(call->reading, (size_t)elements(y), sizeof *values);
        for (int i = 0; i < elements(y); i++) {
            double exact = element(call, result, i);
            values[i] = y->type->family == FLOAT ? exact : trunc(exact);
        }
        y->values = values;
    }
}
