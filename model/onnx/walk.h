/* Running a graph on shapes instead of data. */
#ifndef MODEL_ONNX_WALK_H
#define MODEL_ONNX_WALK_H

#include "model/names.h"
#include "model/onnx/graph.h"

struct walk {
    struct reading *reading;
    struct names operators, vendor_operators, functions;
    size_t steps;
    int depth;
    double elements_by_type[32]; /* of the weights */
};

/* One run of a graph or a function. */
struct scope {
    struct walk *walk;
    struct scope *outer; /* whose names it sees too; NULL in a function */
    struct names bindings;
    int opset;
    double repeats;
    const struct call *caller; /* of the function that it is part of */
    const struct function *function;
};

/* One run of a node. */
struct call {
    struct scope *scope;
    struct reading *reading;
    const struct node *node;
    const struct operator_row *row; /* NULL for a function */
    struct tensor **in, **out;
    size_t in_count, out_count;
    struct layer layer; /* for the rule to fill in */
    int last_layer;     /* of those that the rule has added itself, or UNKNOWN */
    bool finished;      /* the rule has said all there is about the outputs and the layers */
};

struct scope scope_inside(struct scope *outer);
void scope_bind(struct scope *scope, const char *name, struct tensor *tensor);
/* The graph's inputs must be bound already. */
void scope_run(struct scope *scope, const struct graph *graph);
struct tensor *scope_find(struct scope *scope, const char *name);

/* In control.c. False if no function of the file has the node's name. */
bool call_function(struct call *call);
void functions_register(struct walk *walk, const struct onnx_file *file);

#endif
