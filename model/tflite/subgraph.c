/* Runs a subgraph's operators, which the file lists in order. */
#include "model/tflite/call.h"
#include "model/tflite/schema.h"

/* Subgraphs are expanded, so more can be met than the file holds. */
enum { MAX_STEPS = 400000, MAX_TENSORS = 400000, MAX_DEPTH = 32 };

static void take_step(struct tflite_walk *walk)
{
    if (walk->steps++ == MAX_STEPS)
        reading_fail_limit(walk->reading, "operators, with subgraphs expanded", MAX_STEPS);
}

struct tflite_frame tflite_open_subgraph(struct tflite_walk *walk, size_t index, double repeats)
{
    struct tflite_frame frame = {
        .walk = walk, .subgraph = flat_table_at(walk->subgraphs, index), .repeats = repeats};
    take_step(walk);
    frame.declared = flat_vector(&frame.subgraph, SUBGRAPH_TENSORS, 4);
    frame.tensors = reading_alloc(walk->reading, frame.declared.count, sizeof(struct tensor *));
    return frame;
}

static struct tensor *tensor_at(struct tflite_frame *frame, size_t index)
{
    struct tflite_walk *walk = frame->walk;
    if (frame->tensors[index])
        return frame->tensors[index];
    if (walk->tensors++ == MAX_TENSORS)
        reading_fail_limit(walk->reading, "tensors, with subgraphs expanded", MAX_TENSORS);
    return frame->tensors[index] = tflite_read_tensor(flat_table_at(frame->declared, index),
                                                      walk->buffers, walk->counted);
}

struct tensors tflite_tensors(struct tflite_frame *frame, const struct flat_table *table, int field)
{
    struct reading *reading = table->reading;
    struct flat_vector indices = flat_vector(table, field, 4);
    struct tensors list = {.at = reading_alloc(reading, indices.count, sizeof *list.at),
                           .count = indices.count};
    for (size_t i = 0; i < list.count; i++) {
        int64_t index = flat_number_at(indices, i);
        if (index != -1) {
            list.at[i] = tensor_at(frame, flat_index(frame->declared, index, table, "tensor"));
            continue;
        }
        list.at[i] = tensor_new(reading);
        list.at[i]->absent = list.at[i]->constant = list.at[i]->tflite.ready = true;
    }
    return list;
}

static void require_ready(struct tensors tensors, const struct flat_table *user)
{
    for (size_t i = 0; i < tensors.count; i++)
        if (!tensors.at[i]->tflite.ready)
            reading_fail_damaged(user->reading, user->at,
                                 "the graph uses '%.100s' before anything produces it",
                                 tflite_name(tensors.at[i]));
}

static void run_operator(struct tflite_frame *frame, struct flat_table table)
{
    struct tflite_walk *walk = frame->walk;
    take_step(walk);
    size_t code =
        flat_index(walk->codes, flat_number(&table, OPERATOR_CODE, 4, 0), &table, "operator code");
    if (!walk->rows[code])
        walk->rows[code] = tflite_find_operator(flat_table_at(walk->codes, code));

    struct tflite_call call = {
        .op = {.reading = walk->reading,
               .type = walk->rows[code]->name,
               .repeats = frame->repeats,
               .last_layer = UNKNOWN,
               .weigh = tflite_weigh},
        .frame = frame,
        .row = walk->rows[code],
        .table = table,
    };
    call.options = flat_table(&table, table.fields[OPERATOR_OPTIONS] ? OPERATOR_OPTIONS
                                                                     : OPERATOR_NEWER_OPTIONS);
    call.op.in = tflite_tensors(frame, &table, OPERATOR_INPUTS);
    call.op.out = tflite_tensors(frame, &table, OPERATOR_OUTPUTS);
    call.op.name = tflite_name(tensors_at(call.op.out, 0));
    /* An accelerator's own operator may take scratch space as an input. */
    if (call.row->kind != LAYER_UNKNOWN)
        require_ready(call.op.in, &table);
    (call.row->control ? call.row->control : tflite_call)(&call);
}

struct tensors tflite_run_frame(struct tflite_frame *frame)
{
    struct tflite_walk *walk = frame->walk;
    struct flat_vector operators = flat_vector(&frame->subgraph, SUBGRAPH_OPERATORS, 4);
    if (walk->depth++ == MAX_DEPTH)
        reading_fail_limit(walk->reading, "graphs inside each other", MAX_DEPTH);
    for (size_t i = 0; i < operators.count; i++)
        run_operator(frame, flat_table_at(operators, i));
    walk->depth--;
    struct tensors results = tflite_tensors(frame, &frame->subgraph, SUBGRAPH_OUTPUTS);
    require_ready(results, &frame->subgraph);
    return results;
}

struct tensors tflite_run_subgraph(const struct tflite_call *call, int64_t index,
                                   struct tensors arguments, double repeats)
{
    struct tflite_walk *walk = call->frame->walk;
    struct tflite_frame frame =
        tflite_open_subgraph(walk, flat_index(walk->subgraphs, index, &call->table, "subgraph"),
                             repeats * call->frame->repeats);
    struct flat_vector inputs = flat_vector(&frame.subgraph, SUBGRAPH_INPUTS, 4);
    if (inputs.count > frame.declared.count)
        reading_fail_damaged(call->op.reading, frame.subgraph.at, "more inputs than tensors");
    if (inputs.count != arguments.count)
        reading_fail_damaged(call->op.reading, call->table.at,
                             "%s passes %zu tensors to a subgraph that takes %zu", call->row->name,
                             arguments.count, inputs.count);
    for (size_t i = 0; i < inputs.count; i++)
        frame.tensors[flat_index(frame.declared, flat_number_at(inputs, i), &frame.subgraph,
                                 "tensor")] = arguments.at[i];
    return tflite_run_frame(&frame);
}
