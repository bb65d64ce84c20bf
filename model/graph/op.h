/* Turns one operator of a file's graph into layers. Most operators become one layer. A fused one,
 * such as attention or an LSTM, becomes a chain of parts. */
#pragma once

#include "model/graph/builder.h"
#include "model/graph/layers.h"

struct weight_size {
    double elements, bytes;
    bool frozen;
};

struct op {
    struct reading *reading;
    const char *type; /* such as "Conv"; it must outlast the workload */
    const char *name;
    struct tensors in, out;
    enum precision precision;
    bool dynamic;   /* It uses dynamic quantization. */
    bool is_qdq;    /* Its int8 results are declared as floats. */
    double repeats; /* 0 adds no layers. */
    int last_layer; /* that it has added, or UNKNOWN */
    /* Says how much of a constant input is weights, since formats differ in what else they store.
     */
    struct weight_size (*weigh)(const struct op *op, const struct tensor *constant);
};

/* Adds the operator as one layer, with the element counts of all its tensors. */
void op_add_whole(struct op *op, struct layer layer);

/* What a part reads besides the part before it. Each may be NULL. A first part that names no `left`
 * is fed by all of the operator's inputs. */
struct part_inputs {
    const struct tensor *left, *right;
};

void op_add_part(struct op *op, struct layer layer, struct part_inputs operands);
/* `inputs` holds the query, the key, the value and the mask. Each may be NULL. */
void op_add_attention(struct op *op, struct attention attention,
                      const struct tensor *const inputs[4]);

/* An RNN, GRU or LSTM layer. Each matrix is outputs x inputs, and those that are unused are NULL.
 */
struct recurrence {
    double directions, steps, batch;
    const struct tensor *input, *state;
    const struct tensor *input_weights[2]; /* These apply to all steps at once. */
    const struct tensor *step_weights[2];  /* These apply once a step. */
    bool is_transposed;                    /* The matrices are inputs x outputs. */
};

void op_add_recurrence(struct op *op, const struct recurrence *rnn);

enum { EINSUM_LABELS = 52 + MAX_RANK, EINSUM_OPERANDS = 32 };

/* A set of labels has a bit for each letter, and then one for each axis of "...". Axes of size 1
 * are in no set, since they are broadcast. */
struct einsum {
    double sizes[EINSUM_LABELS];
    uint64_t terms[EINSUM_OPERANDS], result;
    struct shape shape; /* of the result */
};

/* Returns false if the equation does not fit the operator's inputs. */
bool einsum_parse(const struct op *op, const char *equation, struct einsum *einsum);
double einsum_size(const struct einsum *einsum, uint64_t labels);
/* Contracts the operands from left to right. With one or two it returns the layer for
 * op_add_whole; with more it adds a part for each pair. */
struct layer einsum_contract(struct op *op, const struct einsum *einsum);

bool op_has_guessed_input(const struct op *op);
/* Marks the outputs as guessed. Only the first guess of a chain gets a warning. */
void op_guess(struct op *op, enum reason_code code, const char *problem);
