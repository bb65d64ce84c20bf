/* An operator is a row of a table. The file gives every shape, so a row's rule for its result is
 * asked only where a dimension is dynamic, or an input has been resized. */
#pragma once

#include "model/graph/fold.h"
#include "model/graph/op.h"
#include "model/tflite/flatbuffer.h"

/* Only tensors this small have their values followed. */
enum { MAX_FOLDED = 2 * MAX_RANK };

struct tflite_call;

/* NO_SHAPE when the inputs do not fit; NAN for a size that it cannot tell. */
typedef struct shape tflite_shape_fn(const struct tflite_call *call);
typedef void tflite_run_fn(struct tflite_call *call);

struct tflite_operator {
    const char *name;
    tflite_shape_fn *shape;
    enum layer_kind kind;
    enum fold fold;
    tflite_run_fn *layers;  /* adds them, where one pass over the data does not describe the work */
    tflite_run_fn *control; /* runs subgraphs, and replaces all of the above */
    bool varies;            /* has state or is random, so its result is never a constant */
};

/* The whole file. */
struct tflite_walk {
    struct reading *reading;
    struct flat_vector codes, subgraphs, buffers;
    const struct tflite_operator **rows; /* by code, once used */
    bool *counted;                       /* by buffer */
    double parameters_by_type[DTYPE_COUNT];
    int steps, tensors, depth;
};

/* One run of a subgraph. */
struct tflite_frame {
    struct tflite_walk *walk;
    struct flat_table subgraph;
    struct flat_vector declared;
    struct tensor **tensors; /* each read when first used */
    double repeats;          /* 0 adds no layers */
};

struct tflite_call {
    struct op op;
    struct tflite_frame *frame;
    const struct tflite_operator *row;
    struct flat_table table, options;
    size_t result; /* the output that a rule is asked about */
};

/* An input past the end is an absent one. */
static inline const struct tensor *input(const struct tflite_call *call, size_t index)
{
    return tensors_at(call->op.in, index);
}

static inline double option(const struct tflite_call *call, int field, int otherwise)
{
    return (double)flat_number(&call->options, field, 4, otherwise);
}

static inline bool flag(const struct tflite_call *call, int field, bool otherwise)
{
    return flat_number(&call->options, field, 1, otherwise);
}

/* operators.c. An unknown operator gets a row of LAYER_UNKNOWN. */
const struct tflite_operator *tflite_find_operator(struct flat_table code);

/* subgraph.c. Runs a subgraph on the call's behalf, and returns its results. */
struct tensors tflite_run_subgraph(const struct tflite_call *call, int64_t index,
                                   struct tensors arguments, double repeats);
struct tflite_frame tflite_open_subgraph(struct tflite_walk *walk, size_t index, double repeats);
/* The tensors that a field of the subgraph, or of one of its operators, lists. */
struct tensors tflite_tensors(struct tflite_frame *frame, const struct flat_table *table,
                              int field);
struct tensors tflite_run_frame(struct tflite_frame *frame);

/* call.c */
void tflite_call(struct tflite_call *call);

/* tensor.c. `counted` has a flag for each of the buffers. */
struct tensor *tflite_read_tensor(struct flat_table table, struct flat_vector buffers,
                                  bool *counted);
const char *tflite_name(const struct tensor *tensor);
/* Returns one element, or NAN if it is unknown. */
double tflite_value(const struct tensor *tensor, double index);
/* Makes the tensor depend on the model's input data. */
void tflite_make_varying(struct tensor *tensor);

/* weights.c */
void tflite_count_stored(const struct tflite_call *call);
struct weight_size tflite_weigh(const struct op *op, const struct tensor *constant);
/* Sets the operator's precision. Only a matmul or a convolution has `weights`. */
void tflite_set_precision(struct tflite_call *call, const struct tensor *weights);

/* values.c */
void tflite_fold(const struct tflite_call *call);

/* See model/digest.h. */
void tflite_digest(const struct tflite_walk *walk);
