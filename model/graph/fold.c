#include "model/graph/fold.h"

double fold_scalar(enum fold fold, double a, double b)
{
    if (fold == FOLD_AND && (a == 0 || b == 0))
        return 0;
    if (isnan(a) || isnan(b) || fold >= FOLD_SHAPE)
        return NAN;
    const double results[FOLD_SHAPE] = {
        [FOLD_NONE] = NAN,
        [FOLD_ADD] = a + b,
        [FOLD_SUB] = a - b,
        [FOLD_MUL] = a * b,
        [FOLD_DIV] = a / b,
        [FOLD_FLOOR_DIV] = floor(a / b),
        [FOLD_MOD] = a - floor(a / b) * b,
        [FOLD_POW] = fold == FOLD_POW ? pow(a, b) : NAN,
        [FOLD_MIN] = MIN(a, b),
        [FOLD_MAX] = MAX(a, b),
        [FOLD_EQUAL] = a == b,
        [FOLD_NOT_EQUAL] = a != b,
        [FOLD_LESS] = (a < b),
        [FOLD_LESS_EQUAL] = a <= b,
        [FOLD_GREATER] = (a > b),
        [FOLD_GREATER_EQUAL] = a >= b,
        [FOLD_AND] = 1,
        [FOLD_COPY] = a,
        [FOLD_NOT] = a == 0,
        [FOLD_NEG] = -a,
        [FOLD_ABS] = fabs(a),
        [FOLD_FLOOR] = floor(a),
        [FOLD_CEIL] = ceil(a),
        [FOLD_ROUND] = fold == FOLD_ROUND ? nearbyint(a) : NAN,
        [FOLD_SQRT] = fold == FOLD_SQRT ? sqrt(a) : NAN,
        [FOLD_RECIPROCAL] = 1 / a,
    };
    return results[fold];
}

double fold_typed(enum fold fold, double a, double b, enum dtype type)
{
    const double value = fold_scalar(fold, a, b);
    if (type == DTYPE_BOOL && !isnan(value))
        return value != 0;
    /* A later Floor must see what the runtime sees. */
    if (type == DTYPE_FP32 && fabs(value) < 1e38)
        return (float)value;
    return dtype_is_float(type) ? value : trunc(value);
}

size_t fold_make_values(struct reading *reading, struct tensor *tensor)
{
    const double count = tensor_elements(tensor);
    if (count > MAX_VALUES)
        return 0;
    tensor->values = reading_alloc(reading, (size_t)count, sizeof *tensor->values);
    return (size_t)count;
}

void fold_strides(const struct tensor *tensor, int64_t strides[MAX_RANK])
{
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        strides[axis] = (int64_t)fmin(tensor_span(tensor, axis + 1, MAX_RANK), MAX_VALUES);
}

void fold_pick(struct reading *reading, struct tensor *to, const struct tensor *from, int64_t start,
               const int64_t *strides)
{
    const size_t count = from->values ? fold_make_values(reading, to) : 0;
    for (size_t i = 0; i < count; i++) {
        int64_t at = start, rest = (int64_t)i;
        for (int axis = to->shape.rank - 1; axis >= 0; axis--) {
            at += rest % (int64_t)to->shape.dims[axis] * strides[axis];
            rest /= (int64_t)to->shape.dims[axis];
        }
        to->values[i] = at >= 0 && (double)at < tensor_elements(from) ? from->values[at] : NAN;
    }
}

double *fold_broadcast(struct reading *reading, const struct tensor *from,
                       const struct shape *shape)
{
    int64_t own[MAX_RANK], strides[MAX_RANK] = {0};
    const int added = shape->rank - from->shape.rank;
    if (!from->values || added < 0)
        return NULL;
    fold_strides(from, own);
    for (int axis = 0; axis < from->shape.rank; axis++)
        strides[added + axis] = from->shape.dims[axis] == 1 ? 0 : own[axis];
    struct tensor spread = {.shape = *shape};
    fold_pick(reading, &spread, from, 0, strides);
    return spread.values;
}
