/* A TFLite or LiteRT file: the subgraph that stands for the model, its inputs and its outputs. */
#include "model/formats.h"
#include "model/inputs.h"
#include "model/tflite/call.h"
#include "model/tflite/schema.h"

#include <string.h>

enum { MAX_SIGNATURES = 1024 };

/* That of the converter's default signature, or else of the first. */
static size_t main_subgraph(const struct tflite_walk *walk, const struct flat_table *model)
{
    struct flat_vector signatures = flat_vector(model, MODEL_SIGNATURES, 4);
    if (signatures.count > MAX_SIGNATURES)
        reading_fail_limit(walk->reading, "signatures", MAX_SIGNATURES);
    walk->reading->workload->lacks_signature = !signatures.count;
    struct flat_table taken = {.reading = walk->reading};
    for (size_t i = 0; i < signatures.count; i++) {
        struct flat_table signature = flat_table_at(signatures, i);
        if (i == 0 || strcmp(flat_text(&signature, SIGNATURE_KEY), "serving_default") == 0)
            taken = signature;
    }
    if (signatures.count > 1)
        notes_add(&walk->reading->workload->assumptions, REASON_SIGNATURE,
                  "the signature '%.80s', of %zu", flat_text(&taken, SIGNATURE_KEY),
                  signatures.count);
    return flat_index(walk->subgraphs, flat_number(&taken, SIGNATURE_SUBGRAPH, 4, 0), model,
                      "subgraph");
}

static struct declared_shape *declare(struct reading *reading, const struct tensor *tensor)
{
    struct declared_shape *shape = reading_alloc(reading, 1, sizeof *shape);
    shape->name = tflite_name(tensor);
    shape->rank = tensor->shape.rank;
    shape->holds_integers = dtype_info(tensor->type)->use == DTYPE_INDEX;
    for (int axis = 0; axis < shape->rank; axis++)
        shape->dims[axis] =
            tensor->tflite.dynamic_axes & BIT(axis) ? UNKNOWN : (int64_t)tensor_dim(tensor, axis);
    if (shape->rank == 4 && shape->dims[1] == UNKNOWN) { /* images have their channels last */
        shape->implied_axis = 3;
        shape->implied_size = 3;
    }
    return shape;
}

static void feed_inputs(struct reading *reading, struct tensors inputs)
{
    struct declared_shape **shapes = reading_alloc(reading, inputs.count, sizeof *shapes);
    for (size_t i = 0; i < inputs.count; i++)
        shapes[i] = declare(reading, inputs.at[i]);
    inputs_resolve(reading, shapes, inputs.count);
    for (size_t i = 0; i < inputs.count; i++) {
        struct tensor *tensor = inputs.at[i];
        for (int axis = 0; axis < tensor->shape.rank; axis++) {
            tensor->tflite.resized |= tensor_dim(tensor, axis) != (double)shapes[i]->dims[axis];
            tensor->shape.dims[axis] = (double)shapes[i]->dims[axis];
        }
        tensor->tflite.ready = true;
        tflite_make_varying(tensor);
        builder_add_input(reading, builder_port(shapes[i]->name, tensor));
    }
}

bool tflite_recognizes(const uint8_t *head, size_t length)
{
    return length >= 8 && memcmp(head + 4, "TFL3", 4) == 0;
}

void tflite_read(struct reading *reading)
{
    struct flat_table model = flat_root(reading);
    struct tflite_walk walk = {.reading = reading};
    walk.codes = flat_vector(&model, MODEL_CODES, 4);
    walk.subgraphs = flat_vector(&model, MODEL_SUBGRAPHS, 4);
    walk.buffers = flat_vector(&model, MODEL_BUFFERS, 4);
    walk.rows = reading_alloc(reading, walk.codes.count, sizeof *walk.rows);
    walk.counted = reading_alloc(reading, walk.buffers.count, sizeof *walk.counted);

    struct tflite_frame frame = tflite_open_subgraph(&walk, main_subgraph(&walk, &model), 1);
    feed_inputs(reading, tflite_tensors(&frame, &frame.subgraph, SUBGRAPH_INPUTS));
    struct tensors outputs = tflite_run_frame(&frame);
    if (!outputs.count)
        reading_fail_damaged(reading, frame.subgraph.at, "the graph has no output");
    FOR_EACH(tensor, outputs.at, outputs.count)
        builder_add_output(reading, builder_port(tflite_name(*tensor), *tensor));
    reading->workload->weight_format = dtype_name_commonest(walk.parameters_by_type);
    tflite_digest(&walk);
}
