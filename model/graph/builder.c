#include "model/graph/builder.h"

int builder_add_layer(struct reading *reading, const struct layer *layer)
{
    struct accel_workload *workload = reading->workload;
    if (workload->layer_count == MAX_LAYERS)
        reading_fail_limit(reading, "layers", MAX_LAYERS);
    struct layer copy = *layer;
    int *inputs = arena_copy(&workload->arena, layer->inputs, layer->input_count * sizeof(int));
    copy.name = reading_keep(reading, layer->name);
    struct layer *place = APPEND(workload->layers, workload->layer_count);
    if (!place || !inputs)
        reading_fail_memory(reading);
    copy.inputs = inputs;
    copy.input_count = 0;
    for (int i = 0; i < layer->input_count; i++)
        if (inputs[i] != UNKNOWN)
            inputs[copy.input_count++] = inputs[i];
    *place = copy;
    return (int)workload->layer_count - 1;
}

struct tensor builder_apply(struct reading *reading, struct layer layer, const struct tensor *x,
                            const struct tensor *other, struct shape shape)
{
    struct tensor result = {.type = x->type, .shape = shape};
    layer.inputs = (int[]){x->layer, other ? other->layer : UNKNOWN};
    layer.input_count = 2;
    layer.input_elements = tensor_elements(x) + (other ? tensor_elements(other) : 0);
    layer.output_elements = tensor_elements(&result);
    layer.output_bytes = tensor_bytes(&result);
    result.layer = builder_add_layer(reading, &layer);
    return result;
}

struct port builder_port(const char *name, const struct tensor *tensor)
{
    struct port port = {.name = name,
                        .type = dtype_info(tensor->type)->name,
                        .rank = tensor->guessed ? UNKNOWN : tensor->shape.rank,
                        .bytes = tensor_bytes(tensor)};
    if (!tensor->guessed)
        shape_to_integers(&tensor->shape, port.dims);
    return port;
}

static void add_port(struct reading *reading, struct port **ports, size_t *count, struct port port)
{
    if (*count == MAX_PORTS)
        reading_fail_limit(reading, "inputs or outputs", MAX_PORTS);
    struct port *place = APPEND(*ports, *count);
    if (!place)
        reading_fail_memory(reading);
    *place = port;
    place->name = reading_keep(reading, port.name);
}

void builder_add_input(struct reading *reading, struct port port)
{
    add_port(reading, &reading->workload->inputs, &reading->workload->input_count, port);
}

void builder_add_output(struct reading *reading, struct port port)
{
    add_port(reading, &reading->workload->outputs, &reading->workload->output_count, port);
}

static double work_of(const struct layer *layers, struct branch_layers branch)
{
    double work = 0;
    for (size_t i = branch.first; i < branch.end; i++)
        work += layer_macs(&layers[i]) + layers[i].output_elements;
    return work;
}

bool builder_keep_costlier(struct reading *reading, struct branch_layers a, struct branch_layers b)
{
    struct layer *layers = reading->workload->layers;
    const bool keeps_b = work_of(layers, b) > work_of(layers, a);
    const struct branch_layers dropped = keeps_b ? a : b;
    for (size_t i = dropped.first; i < dropped.end; i++)
        layers[i].repeats = 0;
    return keeps_b;
}
