/* Higher-order operators: those that run a graph of their own. */
#include "model/pt2/node.h"

struct subgraph_run {
    struct tensors results;
    struct branch_layers layers;
};

static const struct json *positional(const struct pt2_node *node, size_t index)
{
    return pt2_get(json_item(pt2_get(node->json, "inputs"), index), "arg");
}

/* Finds the node's graph number `which`, and the tensors that follow its last graph. */
static const struct json *find_graph(struct pt2_node *node, int which, struct tensors *operands)
{
    const struct json *found = NULL;
    for (size_t i = 0; i < json_length(pt2_get(node->json, "inputs")); i++) {
        const struct json *graph = pt2_get(pt2_get(positional(node, i), "as_graph"), "graph");
        pt2_collect(node->frame, positional(node, i), operands);
        operands->count = graph ? 0 : operands->count;
        found = graph && which-- == 0 ? graph : found;
    }
    if (!found)
        pt2_fail(node->frame->program, "it lacks a graph to run");
    return found;
}

/* The first `changing` operands differ from trip to trip. */
static struct subgraph_run run_body(struct pt2_node *node, int which, double trips, size_t changing)
{
    struct pt2_program *program = node->frame->program;
    const struct accel_workload *workload = program->reading->workload;
    const size_t node_index = program->node_index;
    struct tensors operands = {0};
    struct pt2_frame frame = {.program = program,
                              .graph = find_graph(node, which, &operands),
                              .repeats = node->frame->repeats * trips,
                              .depth = node->frame->depth + 1};
    struct subgraph_run body = {.layers.first = workload->layer_count};
    size_t bound = 0;
    JSON_FOR_ITEMS(argument, pt2_get(frame.graph, "inputs")) {
        if (!pt2_tensor_name(argument))
            continue;
        if (bound == operands.count)
            pt2_fail(program, "its graph has more inputs than it is given");
        struct tensor *tensor = pt2_define(&frame, pt2_tensor_name(argument), operands.at[bound]);
        pt2_pass_origin(tensor, operands.at[bound]);
        tensor->constant &= bound++ >= changing;
    }
    pt2_run(&frame);
    program->op = node->op.type;
    program->node_name = node->op.name;
    program->node_index = node_index;
    JSON_FOR_ITEMS(argument, pt2_get(frame.graph, "outputs"))
        pt2_collect(&frame, argument, &body.results);
    if (body.results.count < node->op.out.count)
        pt2_fail(program, "its graph has fewer outputs than it has");
    body.layers.end = workload->layer_count;
    return body;
}

static void take_results(struct pt2_node *node, struct subgraph_run body)
{
    for (size_t i = 0; i < MIN(node->op.out.count, body.results.count); i++)
        pt2_pass_origin(node->op.out.at[i], body.results.at[i]);
    node->finished = true;
}

void aten_wrap(struct pt2_node *node)
{
    take_results(node, run_body(node, 0, 1, 0));
}

/* NAN unless the shapes alone decide it. */
static double condition_of(struct pt2_node *node)
{
    const struct json *value = positional(node, 0);
    const char *name = pt2_text(pt2_get(value, "as_sym_bool"), "as_name");
    if (*name)
        value = pt2_get(pt2_get(node->frame->graph, "sym_bool_values"), name);
    if (!pt2_get(value, "as_bool") && !pt2_get(value, "as_expr"))
        return NAN;
    const struct evaluation result = pt2_evaluate(node->frame->program, value);
    return result.guessed ? NAN : result.value;
}

void aten_cond(struct pt2_node *node)
{
    struct accel_workload *workload = node->op.reading->workload;
    const double condition = condition_of(node);
    if (!isnan(condition)) {
        take_results(node, run_body(node, condition == 0, 1, 0));
        return;
    }
    struct subgraph_run branches[2];
    for (int i = 0; i < 2; i++)
        branches[i] = run_body(node, i, 1, 0);
    take_results(
        node,
        branches[builder_keep_costlier(node->op.reading, branches[0].layers, branches[1].layers)]);
    FOR_EACH(tensor, node->op.out.at, node->op.out.count)
        (*tensor)->constant = false;
    notes_add(&workload->assumptions, REASON_COSTLIER_BRANCH, "a cond takes its costlier branch");
}

static size_t count_tensors(struct pt2_node *node, size_t index)
{
    struct tensors tensors = {0};
    pt2_collect(node->frame, positional(node, index), &tensors);
    return tensors.count;
}

/* One trip stands for all. The arguments are the graph and the tensors to step through. */
void aten_map(struct pt2_node *node)
{
    take_results(node, run_body(node, 0, pt2_dim(pt2_input(node, 0), 0), count_tensors(node, 1)));
}

/* The graph, the states, and the tensors to step through. */
void aten_scan(struct pt2_node *node)
{
    const size_t states = count_tensors(node, 1);
    take_results(node, run_body(node, 0, pt2_dim(pt2_input(node, states), 0),
                                states + count_tensors(node, 2)));
}

/* The condition's graph, the body's, and the states. */
void aten_while(struct pt2_node *node)
{
    struct accel_workload *workload = node->op.reading->workload;
    take_results(node, run_body(node, 1, 1, count_tensors(node, 2)));
    workload->guessed = true;
    notes_add(&workload->assumptions, REASON_LOOP_TRIPS, "a while_loop runs once");
}
