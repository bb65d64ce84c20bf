/* An operator is a row of a table and a rule. The rule gives the outputs their shapes, and a
 * product its sizes; all else follows from the row. */
#ifndef MODEL_ONNX_CALL_H
#define MODEL_ONNX_CALL_H

#include "model/onnx/walk.h"

/* False when the inputs do not fit the operator, or a value that it needs is unknown. The outputs
 * are then guessed. */
typedef bool onnx_rule_fn(struct onnx_call *call);

enum onnx_arithmetic { AS_INPUTS, INT8_STATIC, INT8_DYNAMIC };

/* How the values of small tensors combine; see values.c. */
enum fold {
    FOLD_NONE,
    FOLD_ADD,
    FOLD_SUB,
    FOLD_MUL,
    FOLD_DIV,
    FOLD_MOD,
    FOLD_POW,
    FOLD_MIN,
    FOLD_MAX,
    FOLD_EQUAL,
    FOLD_LESS,
    FOLD_LESS_OR_EQUAL,
    FOLD_GREATER,
    FOLD_GREATER_OR_EQUAL,
    FOLD_XOR,
    FOLD_COPY,
    FOLD_NOT,
    FOLD_NEG,
    FOLD_ABS,
    FOLD_FLOOR,
    FOLD_CEIL,
    FOLD_ROUND,
    FOLD_SQRT,
    FOLD_RECIPROCAL,
};

struct onnx_operator {
    const char *name;
    onnx_rule_fn *rule;
    int kind; /* enum layer_kind */
    enum fold fold;
    int type; /* of the outputs; TYPE_NONE for that of the first input */
    enum onnx_arithmetic arithmetic;
    /* Which inputs the rule sees, as digits, where scales and zero points lie between them. */
    const char *operands;
};

void onnx_register_operators(struct onnx_walk *walk);
const struct onnx_operator *onnx_find_operator(const struct onnx_walk *walk,
                                               const struct onnx_node *node);
void onnx_call_operator(struct onnx_call *call);

/* For rules. An input past the end is an absent one. */
const struct tensor *input(const struct onnx_call *call, size_t index);
/* An output past the end is a spare one that nothing reads. */
struct tensor *output(struct onnx_call *call, size_t index);

/* The node's own, and the same with a function's references followed. */
const struct onnx_attribute *onnx_node_attr(const struct onnx_node *node, const char *name);
const struct onnx_attribute *onnx_attr(const struct onnx_call *call, const char *name);
double onnx_attr_number(const struct onnx_call *call, const char *name, double otherwise);
bool onnx_attr_is(const struct onnx_call *call, const char *name, const char *text);
int onnx_attr_type(const struct onnx_call *call, const char *name, int otherwise);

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

/* From -rank..rank-1 to 0..rank-1; anything else is UNKNOWN. */
int axis_in(double axis, int rank);
int onnx_attr_axis(const struct onnx_call *call, double otherwise, int rank);
bool insert_axis(struct tensor *tensor, double place, double size);
/* ONNX Runtime's operators with a state can give the last few, stacked in their second output. */
bool onnx_window_states(struct onnx_call *call);

/* Marks the outputs as guessed, since their shape depends on the data. Returns true. */
bool onnx_guess(struct onnx_call *call);
/* The same, since the inputs do not fit each other. */
bool onnx_mismatch(struct onnx_call *call);

/* For a fused operator: adds one of its parts as a layer, fed by the part before. A product is
 * groups x m x n x k; any other part has groups x m x n elements. */
struct part {
    int kind;
    double groups, m, n, k, repeats;
    const struct tensor *weights;
};
void add_part(struct onnx_call *call, struct part part);

/* In values.c. */
double fold_values(enum fold fold, double a, double b, int type);
/* Fills `to`, which has its shape, from the elements of `from` at start + sum(index * stride). */
void pick_values(struct onnx_call *call, struct tensor *to, const struct tensor *from,
                 int64_t start, const int64_t *strides);
void strides_of(const struct tensor *tensor, int64_t *strides);
/* The values of `from` repeated to the shape of `shape`, or NULL. */
const double *broadcast_values(struct onnx_call *call, const struct tensor *from,
                               const struct tensor *shape);
/* Widens `shape` so that `other` broadcasts to it. */
bool broadcast_into(struct tensor *shape, const struct tensor *other);

#endif
