/* Arithmetic on the small tensors from which graphs compute their own shapes. */
#include "model/onnx/call.h"

#include <math.h>

static double fold_exactly(enum fold fold, double a, double b)
{
    switch (fold) {
    case FOLD_ADD:
        return a + b;
    case FOLD_SUB:
        return a - b;
    case FOLD_MUL:
        return a * b;
    case FOLD_DIV:
        return a / b;
    case FOLD_MOD:
        return a - b * floor(a / b);
    case FOLD_POW:
        return pow(a, b);
    case FOLD_MIN:
        return fmin(a, b);
    case FOLD_MAX:
        return fmax(a, b);
    case FOLD_EQUAL:
        return a == b;
    case FOLD_LESS:
        return a < b;
    case FOLD_LESS_OR_EQUAL:
        return a <= b;
    case FOLD_GREATER:
        return a > b;
    case FOLD_GREATER_OR_EQUAL:
        return a >= b;
    case FOLD_XOR:
        return a != b;
    case FOLD_COPY:
        return a;
    case FOLD_NOT:
        return a == 0;
    case FOLD_NEG:
        return -a;
    case FOLD_ABS:
        return fabs(a);
    case FOLD_FLOOR:
        return floor(a);
    case FOLD_CEIL:
        return ceil(a);
    case FOLD_ROUND:
        return nearbyint(a);
    case FOLD_SQRT:
        return sqrt(a);
    case FOLD_RECIPROCAL:
        return 1 / a;
    default:
        return NAN;
    }
}

double fold_values(enum fold fold, double a, double b, int type)
{
    double value = isnan(a) || isnan(b) ? NAN : fold_exactly(fold, a, b);
    if (type == TYPE_BOOL && !isnan(value))
        return value != 0;
    if (type == TYPE_FP32 && fabs(value) < 1e38) /* a later Floor must see what the runtime sees */
        return (float)value;
    return type_facts(type)->is_float ? value : trunc(value);
}

void strides_of(const struct tensor *tensor, int64_t *strides)
{
    for (int axis = 0; axis < tensor->rank; axis++)
        strides[axis] = (int64_t)fmin(tensor_span(tensor, axis + 1, tensor->rank), MAX_VALUES);
}

void pick_values(struct onnx_call *call, struct tensor *to, const struct tensor *from,
                 int64_t start, const int64_t *strides)
{
    size_t count = from->values ? tensor_make_values(call->reading, to) : 0;
    for (size_t i = 0; i < count; i++) {
        int64_t at = start, rest = (int64_t)i;
        for (int axis = to->rank - 1; axis >= 0; axis--) {
            at += rest % to->dims[axis] * strides[axis];
            rest /= to->dims[axis];
        }
        to->values[i] = at >= 0 && (double)at < tensor_elements(from) ? from->values[at] : NAN;
    }
}

const double *broadcast_values(struct onnx_call *call, const struct tensor *from,
                               const struct tensor *shape)
{
    int64_t own[MAX_RANK], strides[MAX_RANK] = {0};
    if (!from->values || from->rank > shape->rank)
        return NULL;
    strides_of(from, own);
    for (int axis = 0; axis < from->rank; axis++)
        strides[axis + shape->rank - from->rank] = from->dims[axis] == 1 ? 0 : own[axis];
    struct tensor spread = {0};
    tensor_copy_shape(&spread, shape);
    pick_values(call, &spread, from, 0, strides);
    return spread.values;
}

bool broadcast_into(struct tensor *shape, const struct tensor *other)
{
    struct tensor narrow = *shape;
    bool fits = true;
    shape->rank = MAX(narrow.rank, other->rank);
    for (int back = 1; back <= shape->rank; back++) {
        int64_t a = back <= narrow.rank ? narrow.dims[narrow.rank - back] : 1;
        int64_t b = back <= other->rank ? other->dims[other->rank - back] : 1;
        fits &= a == b || a == 1 || b == 1;
        shape->dims[shape->rank - back] = a == 1 ? b : a;
    }
    return fits;
}
