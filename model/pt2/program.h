/* The state of reading one exported program. The file gives every tensor's shape, so the reader
 * infers none: it evaluates them, and follows where each tensor comes from. */
#ifndef MODEL_PT2_PROGRAM_H
#define MODEL_PT2_PROGRAM_H

#include "model/pt2/expression.h"
#include "model/pt2/schema.h"

#include <math.h>

/* A parameter, a buffer or a constant that the archive holds. */
struct stored {
    const char *name; /* in the module */
    const struct tensor *tensor;
    bool is_parameter, in_state_dict, used, dequantized;
    bool tied; /* to another, which counts for both */
};

struct origin {
    int layer;             /* that produces it, or UNKNOWN */
    bool constant;         /* does not depend on the model's input data */
    bool quantized;        /* 8-bit codes, or the floats just made from them */
    bool dynamic;          /* quantized with a scale that is found as the model runs */
    struct stored *stored; /* that it is, or is a view or a conversion of */
    int *last_write;       /* the layer that last changed its memory; its views share this */
};

/* How the elements, in their order, lie in memory. */
enum packing { PACKED, IN_RUNS, SCATTERED };

struct tensor {
    int type, rank;
    int64_t dims[MAX_RANK];
    bool guessed;
    enum packing packing;
    struct origin origin;
};

struct program {
    struct reading *reading;
    const char *record;
    const struct json *ranges; /* of the symbols */
    const struct json
        *payloads; /* which record holds each weight; NULL where one pickle has them all */
    double pickled_bytes;
    bool hollow; /* exported from the meta device, so its weights have no data */
    struct names symbols, targets;
    size_t evaluated_bytes;
    struct stored **stored;
    size_t stored_count;

    const char *op, *node_name; /* of the node being read; NULL outside any */
    size_t node_index;
};

/* One run of a graph. */
struct frame {
    struct program *program;
    const struct json *graph;
    struct names tensors;
    double repeats;
    int depth;
};

/* In walk.c. The message names the record and the node. */
PRINTF(2) noreturn void program_fail(struct program *program, const char *format, ...);
/* Marks the workload as guessed. Only the first guess of each kind is worth a warning. */
void program_guess(struct program *program, enum reason_code code, const char *problem);
void frame_run(struct frame *frame);

/* In tensor.c. */
void symbol_bind(struct program *program, const char *name, struct symbol symbol);
/* Of a SymInt or a SymBool. */
struct evaluation program_evaluate(struct program *program, const struct json *value);
int tensor_rank(struct program *program, const struct json *meta);
/* A size that the data decides is guessed from `source`, which may be NULL. */
struct tensor *tensor_read(struct program *program, const struct json *meta,
                           const struct tensor *source);
const struct json *frame_meta(const struct frame *frame, const char *name);
struct tensor *frame_define(struct frame *frame, const char *name, const struct tensor *source);
struct tensor *frame_find(struct frame *frame, const char *name);

struct tensors {
    struct tensor **at;
    size_t count;
};

/* Appends the tensors that an argument names: one, a list or none. */
void frame_collect(struct frame *frame, const struct json *argument, struct tensors *tensors);

/* A negative axis counts from the end; one that the tensor lacks has the size 1. */
double tensor_dim(const struct tensor *tensor, int axis);
double tensor_size(const struct tensor *tensor);
double tensor_size_bytes(const struct tensor *tensor);

/* In signature.c. */
void signature_bind_inputs(struct frame *frame, const struct json *signature);
void signature_add_outputs(struct frame *frame, const struct json *signature);

/* In axes.c: gives a size to each symbol in the shapes of these inputs. */
void axes_resolve(struct frame *frame, const char *const *inputs, size_t count);

/* In stored.c. */
void stored_add(struct program *program, struct stored facts, struct tensor *tensor);
/* Gives the workload its parameters, weight bytes and weight format. */
void stored_count(struct program *program);

#endif
