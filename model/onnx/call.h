/* An operator is a row of a table and a rule. The rule gives the outputs their shapes, and a
 * product its sizes; all else follows from the row. */
#ifndef MODEL_ONNX_CALL_H
#define MODEL_ONNX_CALL_H

#include "model/onnx/walk.h"

/* False when the inputs do not fit the operator, or a value that it needs is unknown. The outputs
 * are then guessed. */
typedef bool rule_fn(struct call *call);

enum arithmetic { AS_INPUTS, INT8_STATIC, INT8_DYNAMIC };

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

struct operator_row {
    const char *name;
    rule_fn *rule;
    int kind; /* enum layer_kind */
    enum fold fold;
    int type; /* of the outputs; TYPE_NONE for that of the first input */
    enum arithmetic arithmetic;
    /* Which inputs the rule sees, as digits, where scales and zero points lie between them. */
    const char *operands;
};

void operators_register(struct walk *walk);
const struct operator_row *operator_find(const struct walk *walk, const struct node *node);
void call_operator(struct call *call);

/* For rules. An input past the end is an absent one. */
const struct tensor *input(const struct call *call, size_t index);
/* An output past the end is a spare one that nothing reads. */
struct tensor *output(struct call *call, size_t index);

/* The node's own, and the same with a function's references followed. */
const struct attribute *attribute_of(const struct node *node, const char *name);
const struct attribute *attribute(const struct call *call, const char *name);
double attribute_number(const struct call *call, const char *name, double otherwise);
bool attribute_is(const struct call *call, const char *name, const char *text);
int attribute_type(const struct call *call, const char *name, int otherwise);

struct numbers {
    const double *at;
    size_t count;
    bool given, known; /* not given counts as known, and empty */
};

/* From the attribute `name`, which may be NULL, or else from the input that replaced it in later
 * opsets; NO_INPUT if none did. */
enum { NO_INPUT = 1 << 20 };
struct numbers numbers(const struct call *call, const char *name, size_t input_index);
double number_at(struct numbers numbers, size_t index, double otherwise);

/* From -rank..rank-1 to 0..rank-1; anything else is UNKNOWN. */
int axis_in(double axis, int rank);
int attribute_axis(const struct call *call, double otherwise, int rank);
bool insert_axis(struct tensor *tensor, double place, double size);
/* ONNX Runtime's operators with a state can give the last few, stacked in their second output. */
bool window_states(struct call *call);

/* Marks the outputs as guessed, since their shape depends on the data. Returns true. */
bool guess(struct call *call);
/* The same, since the inputs do not fit each other. */
bool mismatch(struct call *call);

/* For a fused operator: adds one of its parts as a layer, fed by the part before. A product is
 * groups x m x n x k; any other part has groups x m x n elements. */
struct part {
    int kind;
    double groups, m, n, k, repeats;
    const struct tensor *weights;
};
void add_part(struct call *call, struct part part);

/* In values.c. */
double fold_values(enum fold fold, double a, double b, int type);
/* Fills `to`, which has its shape, from the elements of `from` at start + sum(index * stride). */
void pick_values(struct call *call, struct tensor *to, const struct tensor *from, int64_t start,
                 const int64_t *strides);
void strides_of(const struct tensor *tensor, int64_t *strides);
/* The values of `from` repeated to the shape of `shape`, or NULL. */
const double *broadcast_values(struct call *call, const struct tensor *from,
                               const struct tensor *shape);
/* Widens `shape` so that `other` broadcasts to it. */
bool broadcast_into(struct tensor *shape, const struct tensor *other);

#endif
