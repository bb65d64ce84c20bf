/* The state of reading one exported program. The file gives every tensor's shape, so the reader
 * infers none: it evaluates them, and follows where each tensor comes from. */
#pragma once

#include "model/graph/op.h"
#include "model/pt2/expression.h"
#include "model/pt2/schema.h"

/* A parameter, a buffer or a constant that the archive holds. */
struct pt2_weight {
    const char *name; /* in the module */
    const struct tensor *tensor;
    bool is_parameter, in_state_dict, used, dequantized;
    bool tied; /* to another, which counts for both */
};

struct pt2_program {
    struct reading *reading;
    const char *record;
    const struct json *ranges; /* of the symbols */
    /* Says which record holds each weight. It is NULL where one pickle has them all. */
    const struct json *payloads;
    double pickled_bytes;
    bool hollow; /* exported from the meta device, so its weights have no data */
    struct names symbols, targets;
    size_t evaluated_bytes;
    struct pt2_weight **stored;
    size_t stored_count;

    const char *op, *node_name; /* of the node being read; NULL outside any */
    size_t node_index;
    const char *block_path; /* the start of the last block's nn_module_stack; or NULL */
    size_t block_path_length;
    int block_count;
};

/* One run of a graph. */
struct pt2_frame {
    struct pt2_program *program;
    const struct json *graph;
    struct names tensors;
    double repeats;
    int depth;
};

/* In walk.c. The message names the record and the node. */
PRINTF(2) noreturn void pt2_fail(struct pt2_program *program, const char *format, ...);
/* Marks the workload as guessed. Only the first guess of each kind is worth a warning. */
void pt2_guess(struct pt2_program *program, enum reason_code code, const char *problem);
void pt2_run(struct pt2_frame *frame);

/* In tensor.c. */
void pt2_bind_symbol(struct pt2_program *program, const char *name, struct symbol symbol);
/* Of a SymInt or a SymBool. */
struct evaluation pt2_evaluate(struct pt2_program *program, const struct json *value);
int pt2_rank(struct pt2_program *program, const struct json *meta);
/* A size that the data decides is guessed from `source`, which may be NULL. */
struct tensor *pt2_read_tensor(struct pt2_program *program, const struct json *meta,
                               const struct tensor *source);
const struct json *pt2_meta(const struct pt2_frame *frame, const char *name);
struct tensor *pt2_define(struct pt2_frame *frame, const char *name, const struct tensor *source);
struct tensor *pt2_find(struct pt2_frame *frame, const char *name);

/* Appends the tensors that an argument names: one, a list or none. */
void pt2_collect(struct pt2_frame *frame, const struct json *argument, struct tensors *tensors);

/* A negative axis counts from the end; one that the tensor lacks has the size 1. */
double pt2_dim(const struct tensor *tensor, int axis);
/* Gives `to` the origin of `from`: its producer, its constness and its quantization. */
void pt2_pass_origin(struct tensor *to, const struct tensor *from);

/* In signature.c. */
void pt2_bind_inputs(struct pt2_frame *frame, const struct json *signature);
void pt2_add_outputs(struct pt2_frame *frame, const struct json *signature);

/* In axes.c: gives a size to each symbol in the shapes of these inputs. */
void pt2_resolve_axes(struct pt2_frame *frame, const char *const *inputs, size_t count);

/* In stored.c. */
void pt2_add_weight(struct pt2_program *program, struct pt2_weight facts, struct tensor *tensor);
/* Gives the workload its parameters, weight bytes and weight format. */
void pt2_count_weights(struct pt2_program *program);
