/* A graph takes its weights as inputs and returns changed buffers as outputs. The signature tells
 * them from the model's own. */
#include "model/pt2/program.h"

#include <string.h>

static const struct input_role {
    const char *spec, *name_field;
    const char *table; /* torch 2.1 has one for each role, from input to name, and no specs */
    bool is_parameter;
} roles[] = {
    {"parameter", "parameter_name", "inputs_to_parameters", true},
    {"buffer", "buffer_name", "inputs_to_buffers", false},
    {"tensor_constant", "tensor_constant_name", "", false},
};

/* What the archive holds for the graph's input `index`; without a name if it is the user's. */
static struct pt2_weight find_stored(const struct json *signature, size_t index, const char *input)
{
    const struct json *spec = json_item(pt2_get(signature, "input_specs"), index);
    FOR_EACH(role, roles, LENGTH(roles)) {
        const struct json *facts = pt2_get(spec, role->spec);
        const struct json *name = spec ? pt2_get(facts, role->name_field)
                                       : pt2_get(pt2_get(signature, role->table), input);
        if (json_is(name, JSON_TYPE_STRING))
            return (struct pt2_weight){.name = json_text(name),
                                       .is_parameter = role->is_parameter,
                                       .in_state_dict =
                                           role->is_parameter ||
                                           json_is(pt2_get(facts, "persistent"), JSON_TYPE_TRUE)};
    }
    return (struct pt2_weight){0};
}

void pt2_bind_inputs(struct pt2_frame *frame, const struct json *signature)
{
    struct reading *reading = frame->program->reading;
    const struct json *inputs = pt2_get(frame->graph, "inputs"),
                      *specs = pt2_get(signature, "input_specs");
    const char **names = reading_alloc(reading, json_length(inputs), sizeof *names);
    size_t count = 0;
    if (specs ? json_length(specs) != json_length(inputs) : !pt2_get(signature, "user_inputs"))
        pt2_fail(frame->program, "the signature does not list the graph's inputs");
    for (size_t i = 0; i < json_length(inputs); i++) {
        const char *name = pt2_tensor_name(json_item(inputs, i));
        if (!name)
            continue;
        const struct pt2_weight stored = find_stored(signature, i, name);
        if (!stored.name) {
            names[count++] = name;
            continue;
        }
        struct tensor *tensor = pt2_define(frame, name, NULL);
        const struct json *requires_grad = pt2_get(pt2_meta(frame, name), "requires_grad");
        tensor->pt2.trained = stored.is_parameter && !json_is(requires_grad, JSON_TYPE_FALSE);
        pt2_add_weight(frame->program, stored, tensor);
    }
    pt2_resolve_axes(frame, names, count);
    for (size_t i = 0; i < count; i++)
        builder_add_input(reading, builder_port(names[i], pt2_define(frame, names[i], NULL)));
}

void pt2_add_outputs(struct pt2_frame *frame, const struct json *signature)
{
    const struct json *outputs = pt2_get(frame->graph, "outputs");
    if (!json_length(outputs))
        pt2_fail(frame->program, "the graph has no output");
    for (size_t i = 0; i < json_length(outputs); i++) {
        const char *name = pt2_tensor_name(json_item(outputs, i));
        const struct json *spec = json_item(pt2_get(signature, "output_specs"), i);
        if (!name || (spec ? !pt2_get(spec, "user_output") && !pt2_get(spec, "loss_output")
                           : pt2_get(pt2_get(signature, "buffers_to_mutate"), name) != NULL))
            continue;
        builder_add_output(frame->program->reading, builder_port(name, pt2_find(frame, name)));
    }
}
