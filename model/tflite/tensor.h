/* What is known of a tensor in a TFLite graph. Sizes are doubles, and NAN where unknown. */
#ifndef MODEL_TFLITE_TENSOR_H
#define MODEL_TFLITE_TENSOR_H

#include "model/tflite/flatbuffer.h"

#include <math.h>

/* Only tensors this small have their values followed: enough for shapes, and never a weight. */
enum { MAX_VALUES = 2 * MAX_RANK, MAX_STORED_FLOATS = 4, TYPE_COUNT = 23 };

enum family { OTHER, INDEX, QUANTIZED, FLOAT };

struct type {
    const char *name;
    int bits;
    enum family family;
    int precision; /* of arithmetic on it */
};

extern const struct type tflite_types[TYPE_COUNT];

struct shape {
    int rank; /* UNKNOWN for no shape at all */
    double dims[MAX_RANK];
};

#define NO_SHAPE ((struct shape){.rank = UNKNOWN})

struct tensor {
    struct flat_table table;
    const struct type *type;
    const struct type *stored_type; /* of the weights that a constant was made from */
    struct shape shape;
    unsigned dynamic_axes; /* the file's size for these is only a placeholder */
    double *values;        /* NULL if unknown; a single unknown element is NAN */
    bool *counted; /* of a tensor in the file: whether its buffer is among the weights yet */
    int layer;     /* that produces it, or UNKNOWN */

    bool absent;   /* an optional input that is left out */
    bool ready;    /* stored, fed or produced */
    bool ranked;   /* otherwise it is either a scalar or of unknown rank */
    bool constant; /* does not depend on the model's input data */
    bool resized;  /* its shape is not the file's, or its values came from such a shape */
    bool guessed;  /* the shape, or something that it came from, is a guess */
};

/* From -rank..rank-1 to 0..rank-1; anything else is UNKNOWN. */
static inline int axis_in(double axis, int rank)
{
    return axis >= -rank && axis < rank ? (int)floor(axis) + (axis < 0 ? rank : 0) : UNKNOWN;
}

static inline double dim(const struct tensor *tensor, double axis)
{
    int at = axis_in(axis, tensor->shape.rank);
    return at == UNKNOWN ? NAN : tensor->shape.dims[at];
}

/* The product of the axes from `first` up to `end`. */
static inline double span(const struct shape *shape, int first, int end)
{
    double product = 1;
    for (int axis = MAX(first, 0); axis < MIN(end, shape->rank); axis++)
        product *= shape->dims[axis];
    return product;
}

static inline double elements(const struct tensor *tensor)
{
    return tensor->absent ? 0 : span(&tensor->shape, 0, MAX_RANK);
}

static inline double bytes_as(const struct tensor *tensor, const struct type *type)
{
    return ceil(elements(tensor) * type->bits / 8);
}

static inline double value(const struct tensor *tensor, double index)
{
    return tensor->values && index >= 0 && index < elements(tensor) ? tensor->values[(int)index]
                                                                    : NAN;
}

/* An axis too many leaves no shape. */
static inline void push(struct shape *shape, double size)
{
    if (shape->rank == UNKNOWN || shape->rank == MAX_RANK)
        shape->rank = UNKNOWN;
    else
        shape->dims[shape->rank++] = size;
}

static inline bool same_shape(const struct shape *a, const struct shape *b)
{
    bool same = a->rank == b->rank;
    for (int axis = 0; axis < a->rank && same; axis++)
        same = a->dims[axis] == b->dims[axis];
    return same;
}

static inline void make_varying(struct tensor *tensor)
{
    tensor->constant = false;
    tensor->values = NULL;
    tensor->counted = NULL;
}

/* `counted` has a flag for each of the buffers. */
struct tensor *tflite_read_tensor(struct flat_table table, struct flat_vector buffers,
                                  bool *counted);

#endif
