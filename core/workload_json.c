#include "core/workload_json.h"

const struct field workload_fields[] = {
    {FIELD(accel_workload, name, STRING)},
    {FIELD(accel_workload, format, STRING)},
    {FIELD(accel_workload, architecture, STRING)},
    {FIELD(accel_workload, runtime, STRING)},
    {FIELD(accel_workload, digest, TEXT)},
    {FIELD(accel_workload, precision, WORD), .words = precision_words},
    {FIELD(accel_workload, weight_format, STRING)},
    {FIELD(accel_workload, parameters, COUNT)},
    {FIELD(accel_workload, weight_bytes, COUNT)},
    {CUSTOM_FIELD("macs")},
    {FIELD(accel_workload, activation_bytes, COUNT)},
    {FIELD(accel_workload, guessed, BOOL)},
    {FIELD(accel_workload, estimated, BOOL)},
    {FIELD(accel_workload, convertible, BOOL)},
    {FIELD(accel_workload, keeps_weights, BOOL)},
    {FIELD_AS("asymmetric_quantization", accel_workload, asymmetric, BOOL)},
    {FIELD(accel_workload, has_subgraphs, BOOL)},
    {FIELD(accel_workload, subgraph_macs, COUNT)},
    {FIELD(accel_workload, lacks_signature, BOOL)},
    {CUSTOM_FIELD("language")},
    {CUSTOM_FIELD("training")},
    {CUSTOM_FIELD("inputs")},
    {CUSTOM_FIELD("outputs")},
    {FIELD(accel_workload, assumptions, NOTES)},
    {FIELD(accel_workload, warnings, NOTES)},
    {0},
};

const struct field port_fields[] = {
    {FIELD(port, name, STRING)},
    {CUSTOM_FIELD("shape")},
    {FIELD(port, type, STRING)},
    {FIELD(port, bytes, COUNT)},
    {0},
};

const struct field layer_fields[] = {
    {FIELD(layer, name, STRING)},
    {FIELD(layer, op, STRING)},
    {FIELD(layer, kind, WORD), .words = layer_kind_words, .required = true},
    {FIELD(layer, phase, WORD), .words = phase_words},
    {FIELD(layer, block, INT)},
    {FIELD(layer, precision, WORD), .words = precision_words},
    {FIELD_AS("dynamic_quantization", layer, dynamic, BOOL)},
    {CUSTOM_FIELD("macs")},
    {FIELD(layer, groups, COUNT)},
    {FIELD(layer, m, COUNT)},
    {FIELD(layer, n, COUNT)},
    {FIELD(layer, k, COUNT)},
    {FIELD(layer, window, COUNT)},
    {FIELD(layer, repeats, COUNT)},
    {FIELD(layer, input_elements, COUNT)},
    {FIELD(layer, output_elements, COUNT)},
    {FIELD(layer, weight_elements, COUNT)},
    {FIELD(layer, output_bytes, COUNT)},
    {FIELD(layer, weight_bytes, COUNT)},
    {FIELD(layer, experts, COUNT)},
    {FIELD(layer, reuses_weights, BOOL)},
    {FIELD(layer, transient, BOOL)},
    {FIELD(layer, dilated, BOOL)},
    {CUSTOM_FIELD("inputs")},
    {0},
};

const struct field language_fields[] = {
    {FIELD_AS("prompt_tokens", language, prompt, COUNT)},
    {FIELD_AS("generate_tokens", language, generate, COUNT)},
    {FIELD_AS("context_tokens", language, context, COUNT)},
    {FIELD(language, vocabulary, COUNT)},
    {FIELD(language, blocks, INT)},
    {FIELD_AS("tied_embeddings", language, tied, BOOL)},
    {FIELD(language, active_parameters, COUNT)},
    {FIELD(language, kv_cache_bytes, COUNT)},
    {FIELD(language, kv_bytes_per_token, COUNT)},
    {0},
};

const struct field training_fields[] = {
    {FIELD(training, batch, COUNT)},
    {FIELD(training, activation_bytes, COUNT)},
    {FIELD(training, autocast_activation_bytes, COUNT)},
    {FIELD(training, cpu_extra_bytes, COUNT)},
    {0},
};

static json_t *ports_json(const struct port *ports, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        array = json_push(array, json_with(fields_write(json_object(), port_fields, &ports[i]),
                                           "shape", json_dims(ports[i].dims, ports[i].rank)));
    return array;
}

static json_t *layer_json(const struct layer *layer)
{
    json_t *inputs = json_array();
    for (int i = 0; i < layer->input_count; i++)
        inputs = json_push(inputs, json_integer(layer->inputs[i]));
    json_t *json = fields_write(json_object(), layer_fields, layer);
    const struct {
        const char *key;
        bool applies;
    } rare[] = {{"phase", layer->phase},         {"block", layer->block},
                {"experts", layer->experts},     {"reuses_weights", layer->reuses_weights},
                {"transient", layer->transient}, {"dilated", layer->dilated}};
    FOR_EACH(field, rare, LENGTH(rare))
        if (!field->applies)
            json_object_del(json, field->key);
    return json_with(json_with(json, "macs", json_count(layer_macs(layer))), "inputs", inputs);
}

json_t *workload_to_json(const struct accel_workload *workload)
{
    json_t *layers = json_array();
    for (size_t i = 0; i < workload->layer_count; i++)
        layers = json_push(layers, layer_json(&workload->layers[i]));
    json_t *json = fields_write(json_document(), workload_fields, workload);
    json = json_with(json, "macs", json_count(workload->macs));
    json = json_with(json, "inputs", ports_json(workload->inputs, workload->input_count));
    json = json_with(json, "outputs", ports_json(workload->outputs, workload->output_count));
    if (workload->language.context)
        json = json_with(json, "language",
                         fields_write(json_object(), language_fields, &workload->language));
    if (workload->training.batch)
        json = json_with(json, "training",
                         fields_write(json_object(), training_fields, &workload->training));
    return json_with(json, "layers", layers);
}
