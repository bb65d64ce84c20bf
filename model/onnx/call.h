/* An operator is a row of a table and a rule. The rule gives the outputs their shapes, and builds
 * the layer if it is more than one pass over the data. All else follows from the row. */
#pragma once

#include "model/onnx/walk.h"

/* False when the inputs do not fit the operator, or a value that it needs is unknown. The outputs
 * are then guessed. */
typedef bool onnx_rule_fn(struct onnx_call *call);

enum onnx_arithmetic { AS_INPUTS, INT8_STATIC, INT8_DYNAMIC };

struct onnx_operator {
    const char *name;
    onnx_rule_fn *rule;
    enum layer_kind kind;
    enum fold fold;
    enum dtype type; /* of the outputs; DTYPE_NONE for that of the first input */
    enum onnx_arithmetic arithmetic;
    /* Which inputs the rule sees, as digits, where scales and zero points lie between them. */
    const char *operands;
};

void onnx_register_operators(struct onnx_walk *walk);
const struct onnx_operator *onnx_find_operator(const struct onnx_walk *walk,
                                               const struct onnx_node *node);
void onnx_call_operator(struct onnx_call *call);

/* An input past the end is an absent one. */
static inline const struct tensor *input(const struct onnx_call *call, size_t index)
{
    return tensors_at(call->op.in, index);
}

/* An output past the end is a spare one that nothing reads. */
static inline struct tensor *output(struct onnx_call *call, size_t index)
{
    return index < MAX(call->op.out.count, 1) ? call->op.out.at[index]
                                              : tensor_new(call->op.reading);
}

/* The node's own, and the same with a function's references followed. */
const struct onnx_attribute *onnx_node_attr(const struct onnx_node *node, const char *name);
const struct onnx_attribute *onnx_attr(const struct onnx_call *call, const char *name);
double onnx_attr_number(const struct onnx_call *call, const char *name, double otherwise);
bool onnx_attr_is(const struct onnx_call *call, const char *name, const char *text);
enum dtype onnx_attr_type(const struct onnx_call *call, const char *name, enum dtype otherwise);

struct onnx_numbers {
    const double *at;
    size_t count;
    bool given, known; /* not given counts as known, and empty */
};

/* From the attribute `name`, which may be NULL, or else from the input that replaced it in later
 * opsets; NO_INPUT if none did. */
enum { NO_INPUT = 1 << 20 };
struct onnx_numbers onnx_numbers(const struct onnx_call *call, const char *name,
                                 size_t input_index);
double numbers_at(struct onnx_numbers numbers, size_t index, double otherwise);
/* Adds BIT(axis) to the set for each number. Returns false if one is out of range. */
bool numbers_as_axes(struct onnx_numbers numbers, int rank, unsigned *axes);

int onnx_attr_axis(const struct onnx_call *call, double otherwise, int rank);
/* ONNX Runtime's operators with a state can give the last few, stacked in their second output. */
bool onnx_window_states(struct onnx_call *call);

/* Marks the outputs as guessed, since their shape depends on the data. Returns true. */
bool onnx_guess(struct onnx_call *call);
/* The same, since the inputs do not fit each other. */
bool onnx_mismatch(struct onnx_call *call);
