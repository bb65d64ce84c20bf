/* Runs a graph's nodes in order. */
#include "base/text.h"
#include "model/pt2/node.h"

#include <string.h>

enum { MAX_DEPTH = 32 };

/* What a node's target, such as "torch.ops.aten.relu_.default", stands for. */
struct pt2_target {
    const char *op;
    const struct pt2_operators *family;
};

void pt2_fail(struct pt2_program *program, const char *format, ...)
{
    char problem[240], place[140] = "";
    SET_TEXT_FROM_ARGUMENTS(problem, format);
    if (program->op)
        SET_TEXT(place, " at node %zu (%.40s '%.60s')", program->node_index, program->op,
                 program->node_name);
    program->reading->part = program->record;
    reading_fail(program->reading, ACCEL_ERROR_INPUT, REASON_DAMAGED_FILE, "damaged%s: %s", place,
                 problem);
}

void pt2_guess(struct pt2_program *program, enum reason_code code, const char *problem)
{
    struct accel_workload *workload = program->reading->workload;
    if (!notes_have(&workload->warnings, code))
        notes_add(&workload->warnings, code, "%.60s '%.80s': %s",
                  program->op ? program->op : "input", program->op ? program->node_name : "",
                  problem);
    workload->guessed = true;
}

static const struct pt2_target *find_target(struct pt2_program *program, const char *text)
{
    struct pt2_target *target = names_get(&program->targets, text);
    if (target)
        return target;
    char op[128];
    SET_TEXT(op, "%s", text + (starts_with(text, "torch.ops.") ? strlen("torch.ops.") : 0));
    char *dot = strchr(op, '.'), *overload = dot ? strchr(dot + 1, '.') : NULL;
    if (overload)
        *overload = '\0';
    target = reading_alloc(program->reading, 1, sizeof *target);
    *target = (struct pt2_target){.op = reading_keep(program->reading, op),
                                  .family = pt2_find_operator(op)};
    names_put(program->reading, &program->targets, text, target);
    return target;
}

/* Older versions name only a node's outputs. */
static const char *name_of(const struct json *node)
{
    const struct json *first = json_item(pt2_get(node, "outputs"), 0);
    const char *output =
        pt2_tensor_name(pt2_tensor_list(first) ? json_item(pt2_tensor_list(first), 0) : first);
    return *pt2_text(node, "name") || !output ? pt2_text(node, "name") : output;
}

static void define_outputs(struct pt2_node *node, const struct json *argument)
{
    const struct json *list = pt2_tensor_list(argument);
    for (size_t i = 0; i < (list ? json_length(list) : 1); i++) {
        const char *name = pt2_tensor_name(list ? json_item(list, i) : argument);
        if (name)
            *(struct tensor **)READING_APPEND(node->op.reading, node->op.out.at,
                                              node->op.out.count) =
                pt2_define(node->frame, name, node->op.in.count ? node->op.in.at[0] : NULL);
    }
}

static void run_node(struct pt2_frame *frame, const struct json *json)
{
    struct pt2_program *program = frame->program;
    const struct pt2_target *target = find_target(program, pt2_text(json, "target"));
    const struct pt2_operators *family = target->family;
    const struct json *inputs = pt2_get(json, "inputs"), *outputs = pt2_get(json, "outputs");
    struct pt2_node node = {
        .op = {.reading = program->reading,
               .type = program->op = target->op,
               .name = program->node_name = name_of(json),
               .is_qdq = true,
               .repeats = frame->repeats,
               .last_layer = UNKNOWN,
               .weigh = pt2_weigh},
        .frame = frame,
        .json = json,
        .in_place = ends_with(target->op, "__") ? starts_with(target->op, "aten.__i")
                                                : ends_with(target->op, "_"),
        .layer = layer_elementwise(family ? family->kind : LAYER_UNKNOWN, 0),
    };
    if (!target->op[0] || !json_is(inputs, JSON_TYPE_ARRAY) || !json_is(outputs, JSON_TYPE_ARRAY))
        pt2_fail(program, "it lacks its target, inputs or outputs");
    for (size_t i = 0; i < json_length(inputs); i++)
        pt2_collect(frame, pt2_get(json_item(inputs, i), "arg"), &node.op.in);
    for (size_t i = 0; i < json_length(outputs); i++)
        define_outputs(&node, json_item(outputs, i));
    if (!node.op.out.count) /* an assertion, or arithmetic on sizes */
        return;

    if (!family) {
        program->reading->workload->guessed = true;
        notes_add(&program->reading->workload->warnings, REASON_UNKNOWN_OPERATOR,
                  "unknown operator %.100s: guessed to be one pass over its data", target->op);
    } else if (family->rule) {
        pt2_set_precision(&node);
        family->rule(&node);
    }
    if (!node.finished)
        pt2_finish_node(&node);
}

/* A block is the outermost module with a number for a name, such as layers.3. The stack lists the
 * node's modules from the outside in, as "key,path,class;". Returns 0 outside any block. */
static int block_of(struct pt2_program *program, const struct json *node)
{
    const char *stack = pt2_text(pt2_get(node, "metadata"), "nn_module_stack");
    for (const char *at = stack; (at = strpbrk(at, ".,")); at++) {
        const size_t digits = strspn(at + 1, "0123456789"), length = at + digits + 2 - stack;
        if (!digits || !at[digits + 1] || !strchr(".,", at[digits + 1]))
            continue;
        program->block_count += length != program->block_path_length ||
                                strncmp(stack, program->block_path, length) != 0;
        program->block_path = stack;
        program->block_path_length = length;
        return program->block_count;
    }
    return 0;
}

void pt2_run(struct pt2_frame *frame)
{
    struct pt2_program *program = frame->program;
    const struct json *nodes = pt2_get(frame->graph, "nodes");
    if (frame->depth > MAX_DEPTH)
        reading_fail_limit(program->reading, "graphs inside each other", MAX_DEPTH);
    if (frame->repeats > INT32_MAX)
        reading_fail_limit(program->reading, "trips through a loop", INT32_MAX);
    if (!json_is(nodes, JSON_TYPE_ARRAY))
        pt2_fail(program, "a graph has no list of nodes");
    for (size_t i = 0; i < json_length(nodes); i++) {
        program->node_index = i;
        struct accel_workload *workload = program->reading->workload;
        size_t added = workload->layer_count;
        run_node(frame, json_item(nodes, i));
        const bool has_blocks = program->reading->options->train && !frame->depth;
        const int block = has_blocks ? block_of(program, json_item(nodes, i)) : 0;
        while (added < workload->layer_count)
            workload->layers[added++].block = block;
    }
    program->op = NULL;
}
