/* An operator is a row of a table. The file gives every shape, so a row's rule for its result is
 * asked only where an axis is free, or an input has been resized. */
#ifndef MODEL_TFLITE_CALL_H
#define MODEL_TFLITE_CALL_H

#include "model/tflite/tensor.h"

struct tflite_call;

/* NO_SHAPE when the inputs do not fit; NAN for a size that it cannot tell. */
typedef struct shape tflite_shape_fn(const struct tflite_call *call);
typedef void tflite_run_fn(struct tflite_call *call);

/* How the values of small tensors follow from the inputs; see values.c. */
enum fold {
    FOLD_NONE,
    FOLD_SHAPE,
    FOLD_RANK,
    FOLD_COPY,
    FOLD_FILL,
    FOLD_JOIN,
    FOLD_GATHER,
    FOLD_SLICE,
    FOLD_STRIDED_SLICE,
    FOLD_UNPACK,
    FOLD_PRODUCT,
    FOLD_SEGMENT_PRODUCT,
    FOLD_ADD,
    FOLD_SUB,
    FOLD_MUL,
    FOLD_DIV,
    FOLD_FLOOR_DIV,
    FOLD_FLOOR_MOD,
    FOLD_MIN,
    FOLD_MAX,
    FOLD_EQUAL,
    FOLD_NOT_EQUAL,
    FOLD_LESS,
    FOLD_LESS_EQUAL,
    FOLD_GREATER,
    FOLD_GREATER_EQUAL,
    FOLD_AND,
};

struct tflite_operator {
    const char *name;
    tflite_shape_fn *shape;
    int kind; /* enum layer_kind */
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
    double parameters_by_type[TYPE_COUNT];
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

struct tensors {
    struct tensor **at;
    size_t count;
};

struct tflite_call {
    struct reading *reading;
    struct tflite_frame *frame;
    const struct tflite_operator *row;
    struct flat_table table, options;
    struct tensors in, out;
    size_t result;  /* the output that a rule is asked about */
    int last_layer; /* that the call has added, or UNKNOWN */
};

/* An input past the end is an absent one. */
static inline const struct tensor *input(const struct tflite_call *call, size_t index)
{
    static const struct tensor absent = {
        .type = tflite_types, .stored_type = tflite_types, .absent = true, .constant = true};
    return index < call->in.count ? call->in.at[index] : &absent;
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
/* Marks the outputs as guessed, and warns if that is the first of a chain of guesses. */
void tflite_guess(struct tflite_call *call, enum reason_code code, const char *problem);

/* layers.c. A layer with the sizes of all the call's tensors. */
struct layer tflite_whole_layer(const struct tflite_call *call);
/* Fed by the call's last layer, or else by its inputs. Only a product has `weights`. */
void tflite_add_layer(struct tflite_call *call, struct layer layer, const struct tensor *weights);
void tflite_count_stored(const struct tflite_call *call);

/* values.c */
void tflite_fold(const struct tflite_call *call);

/* See model/digest.h. */
void tflite_digest(const struct tflite_walk *walk);

#endif
