/* Constant folding. Graphs compute their own shapes and trip counts from small tensors, so the
 * readers follow the values of those. */
#pragma once

#include "model/graph/tensor.h"

/* This is enough for shapes, and never for a weight. */
enum { MAX_VALUES = 128 };

/* How an operator's values follow from those of its inputs. */
enum fold {
    FOLD_NONE,
    FOLD_ADD,
    FOLD_SUB,
    FOLD_MUL,
    FOLD_DIV,
    FOLD_FLOOR_DIV,
    FOLD_MOD,
    FOLD_POW,
    FOLD_MIN,
    FOLD_MAX,
    FOLD_EQUAL,
    FOLD_NOT_EQUAL,
    FOLD_LESS,
    FOLD_LESS_EQUAL,
    FOLD_GREATER,
    FOLD_GREATER_EQUAL,
    FOLD_AND,
    FOLD_COPY,
    FOLD_NOT,
    FOLD_NEG,
    FOLD_ABS,
    FOLD_FLOOR,
    FOLD_CEIL,
    FOLD_ROUND,
    FOLD_SQRT,
    FOLD_RECIPROCAL,
    /* The rest are not elementwise, so the reader applies them itself. */
    FOLD_SHAPE,
    FOLD_RANK,
    FOLD_FILL,
    FOLD_JOIN,
    FOLD_GATHER,
    FOLD_SLICE,
    FOLD_STRIDED_SLICE,
    FOLD_UNPACK,
    FOLD_REDUCE_PROD,
    FOLD_SEGMENT_PROD,
};

/* Folds one element. The result is NAN if it is unknown. A unary fold takes 0 as `b`. */
double fold_scalar(enum fold fold, double a, double b);
/* Does the same, and rounds the result to `type`. */
double fold_typed(enum fold fold, double a, double b, enum dtype type);

/* Gives the tensor zeroed values if it is small enough, and returns how many. */
size_t fold_make_values(struct reading *reading, struct tensor *tensor);
void fold_strides(const struct tensor *tensor, int64_t strides[MAX_RANK]);
/* Fills `to`, which has its shape, from the elements of `from` at start + sum(index * stride). */
void fold_pick(struct reading *reading, struct tensor *to, const struct tensor *from, int64_t start,
               const int64_t *strides);
/* Returns the values of `from` repeated to fill `shape`, or NULL. */
double *fold_broadcast(struct reading *reading, const struct tensor *from,
                       const struct shape *shape);
