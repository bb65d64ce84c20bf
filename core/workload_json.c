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
    {FIELD(accel_workload, audio_seconds, NUMBER)},
    {FIELD(accel_workload, data_length, COUNT)},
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
    {FIELD(layer, frozen_elements, COUNT)},
    {FIELD(layer, output_bytes, COUNT)},
    {FIELD(layer, weight_bytes, COUNT)},
    {FIELD_AS("weight_encoding", layer, encoding, WORD), .words = encoding_words},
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
    {FIELD(language, state_bytes, COUNT)},
    {FIELD(language, tower_bytes, COUNT)},
    {CUSTOM_FIELD("caches")},
    {0},
};

const struct field block_cache_fields[] = {
    {FIELD(block_cache, token_bytes, COUNT)},
    {FIELD(block_cache, window_token_bytes, COUNT)},
    {FIELD_AS("window_tokens", block_cache, window, COUNT)},
    {FIELD(block_cache, fixed_bytes, COUNT)},
    {FIELD(block_cache, state_bytes, COUNT)},
    {0},
};

const struct field training_fields[] = {
    {FIELD(training, batch, COUNT)},
    {FIELD(training, activation_bytes, COUNT)},
    {FIELD(training, autocast_activation_bytes, COUNT)},
    {FIELD(training, cpu_extra_bytes, COUNT)},
    {FIELD(training, lora_rank, INT)},
    {FIELD(training, gradient_checkpointing, BOOL)},
    {FIELD_AS("load_in_4bit", training, quantizes, BOOL)},
    {FIELD(training, frozen_precision, WORD), .words = precision_words},
    {FIELD(training, trained_parameters, COUNT)},
    {FIELD(training, frozen_parameters, COUNT)},
    {FIELD(training, packed_parameters, COUNT)},
    {FIELD(training, packed_bytes, COUNT)},
    {FIELD(training, copied_parameters, COUNT)},
    {0},
};

static void ports_to_json(struct json *array, const struct port *ports, size_t count)
{
    FOR_EACH(port, ports, count) {
        struct json *json = fields_write(json_put_object(array, NULL), port_fields, port);
        fields_put_dims(json, "shape", port->dims, port->rank);
    }
}

static void layer_to_json(struct json *json, const struct layer *layer)
{
    fields_write(json, layer_fields, layer);
    json_put_rounded(json, "macs", layer_macs(layer));
    struct json *inputs = json_put_array(json, "inputs");
    for (int i = 0; i < layer->input_count; i++)
        json_put_integer(inputs, NULL, layer->inputs[i]);
    const struct {
        const char *key;
        bool applies;
    } rare[] = {{"phase", layer->phase},
                {"block", layer->block},
                {"experts", layer->experts},
                {"frozen_elements", layer->frozen_elements},
                {"reuses_weights", layer->reuses_weights},
                {"transient", layer->transient},
                {"dilated", layer->dilated},
                {"weight_encoding", layer->encoding}};
    FOR_EACH(field, rare, LENGTH(rare))
        if (!field->applies)
            json_remove(json, field->key);
}

static void language_to_json(struct json *json, const struct language *language)
{
    struct json *caches = json_put_array(fields_write(json, language_fields, language), "caches");
    FOR_EACH(cache, language->caches, language->cache_count)
        fields_write(json_put_object(caches, NULL), block_cache_fields, cache);
}

struct json *workload_to_json(const struct accel_workload *workload)
{
    struct json *json = fields_write(fields_new_document(), workload_fields, workload);
    json_put_rounded(json, "macs", workload->macs);
    ports_to_json(json_put_array(json, "inputs"), workload->inputs, workload->input_count);
    ports_to_json(json_put_array(json, "outputs"), workload->outputs, workload->output_count);
    if (workload->language.context)
        language_to_json(json_put_object(json, "language"), &workload->language);
    if (workload->training.batch)
        fields_write(json_put_object(json, "training"), training_fields, &workload->training);
    struct json *layers = json_put_array(json, "layers");
    FOR_EACH(layer, workload->layers, workload->layer_count)
        layer_to_json(json_put_object(layers, NULL), layer);
    return json;
}
