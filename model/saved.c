/* The output of `inspect --json`, as a model. */
#include "core/diffusion.h"
#include "core/workload_json.h"
#include "model/digest.h"
#include "model/formats.h"
#include "model/graph/builder.h"
#include "model/transformer/plan.h"

#include <stdlib.h>

static void check(struct reading *reading, int status)
{
    if (status)
        reading_fail(reading, status, REASON_DAMAGED_FILE, "%s", reading->error->message);
}

static const struct json *array_in(struct reading *reading, const struct json *object,
                                   const char *key, const struct fields_place *place)
{
    const struct json *array = json_get(object, key);
    if (json_is_given(array) && !json_is(array, JSON_TYPE_ARRAY))
        check(reading, fields_fail(place, key, "expected an array in [ ]"));
    return array;
}

static int64_t whole_below(struct reading *reading, const struct json *value, int64_t limit,
                           const struct fields_place *place, const char *key)
{
    if (value->type != JSON_TYPE_INTEGER || json_number(value) < 0 ||
        json_number(value) >= (double)limit)
        check(reading,
              fields_fail(place, key, "expected whole numbers below %lld", (long long)limit));
    return (int64_t)json_number(value);
}

static void read_ports(struct reading *reading, const struct json *json, const char *key,
                       const struct fields_place *top, void (*add)(struct reading *, struct port))
{
    int index = 0;
    JSON_FOR_ITEMS(item, array_in(reading, json, key, top)) {
        const struct fields_place place = fields_inside(top, key, index++);
        struct port port = {.name = "", .type = ""};
        check(reading, fields_read(item, port_fields, &port, &place));
        const struct json *shape = array_in(reading, item, "shape", &place);
        if (json_length(shape) > MAX_RANK)
            reading_fail_limit(reading, "axes in a tensor", MAX_RANK);
        port.rank = json_is(shape, JSON_TYPE_ARRAY) ? 0 : UNKNOWN;
        JSON_FOR_ITEMS(axis, shape)
            port.dims[port.rank++] = whole_below(reading, axis, INT64_MAX, &place, "shape");
        port.type = reading_keep(reading, port.type);
        add(reading, port);
    }
}

static void read_layer(struct reading *reading, const struct json *json,
                       const struct fields_place *place)
{
    struct layer layer = {.name = "", .op = "", .precision = UNKNOWN, .groups = 1, .repeats = 1};
    check(reading, fields_read(json, layer_fields, &layer, place));
    const struct json *given = array_in(reading, json, "inputs", place);
    int *inputs = reading_alloc(reading, json_length(given), sizeof *inputs);
    JSON_FOR_ITEMS(input, given)
        inputs[layer.input_count++] = (int)whole_below(
            reading, input, (int64_t)reading->workload->layer_count, place, "inputs");
    layer.inputs = inputs;
    layer.op = reading_keep(reading, layer.op);
    builder_add_layer(reading, &layer);
}

static void read_part(struct reading *reading, const struct json *json, const char *key,
                      const struct field *fields, void *into, const struct fields_place *top)
{
    const struct json *part = json_get(json, key);
    const struct fields_place place = fields_inside(top, key, UNKNOWN);
    if (json_is_given(part))
        check(reading, fields_read(part, fields, into, &place));
}

static void read_caches(struct reading *reading, const struct json *language,
                        const struct fields_place *top)
{
    struct accel_workload *workload = reading->workload;
    const struct fields_place outer = fields_inside(top, "language", UNKNOWN);
    const struct json *items = array_in(reading, language, "caches", &outer);
    if (json_length(items) > MAX_BLOCKS)
        reading_fail_limit(reading, "blocks", MAX_BLOCKS);
    struct block_cache *caches =
        arena_alloc(&workload->arena, (json_length(items) + 1) * sizeof *caches);
    if (!(workload->language.caches = caches))
        reading_fail_memory(reading);
    JSON_FOR_ITEMS(item, items) {
        const size_t index = workload->language.cache_count++;
        const struct fields_place place = fields_inside(&outer, "caches", (int)index);
        check(reading, fields_read(item, block_cache_fields, &caches[index], &place));
    }
}

/* Its layers have their sizes already. */
static void apply_options(struct reading *reading)
{
    const struct accel_options *options = reading->options;
    struct accel_workload *workload = reading->workload;
    const bool is_plain = !workload->language.context && !workload->training.batch;
    const int64_t batch =
        workload->input_count && workload->inputs->rank > 0 ? workload->inputs->dims[0] : 0;
    if (options->shapes || (options->dims && options->dims[0]) || options->prompt ||
        options->generate || options->context ||
        (options->batch && options->batch != batch && !(is_plain && batch)))
        reading_fail(
            reading, ACCEL_ERROR_USAGE, REASON_USAGE,
            "a saved workload has its sizes; give those options to inspect, with the model");
    const struct training *training = &workload->training;
    if (training->batch && ((options->lora && options->lora != (uint32_t)training->lora_rank) ||
                            (options->gradient_checkpointing && !training->gradient_checkpointing)))
        reading_fail(reading, ACCEL_ERROR_USAGE, REASON_USAGE,
                     "it was saved for another way of training; give those options to inspect");
    if (options->batch && options->batch != batch)
        reading->batch_factor = options->batch / (double)batch;
}

void saved_read(struct reading *reading, const struct json *json)
{
    struct accel_workload *workload = reading->workload, read = {.name = workload->name,
                                                                 .format = "workload",
                                                                 .runtime = "any",
                                                                 .weight_format = "fp32",
                                                                 .architecture = ""};
    const struct fields_place top = {.warnings = &workload->warnings, .error = reading->error};
    if (json_number(json_get(json, "schema")) > SCHEMA_VERSION)
        reading_fail(reading, ACCEL_ERROR_INPUT, REASON_UNSUPPORTED_FORMAT,
                     "a newer accel-probe wrote this workload");
    check(reading, fields_read(json, workload_fields, &read, &top));
    read_part(reading, json, "language", language_fields, &workload->language, &top);
    read_caches(reading, json_get(json, "language"), &top);
    read_part(reading, json, "training", training_fields, &workload->training, &top);
    read_ports(reading, json, "inputs", &top, builder_add_input);
    read_ports(reading, json, "outputs", &top, builder_add_output);
    int index = 0;
    JSON_FOR_ITEMS(layer, array_in(reading, json, "layers", &top)) {
        const struct fields_place place = fields_inside(&top, "layers", index++);
        read_layer(reading, layer, &place);
    }
    if (workload->language.blocks > MAX_BLOCKS)
        reading_fail_limit(reading, "blocks", MAX_BLOCKS);
    apply_options(reading);

    if (read.digest[0])
        reading->digest = strtoull(read.digest, NULL, 16);
    else
        hash_mix_text(&reading->digest, reading->json_text);
    const bool names_its_model = read.name != workload->name && reading->path;
    workload->name = reading_keep(reading, read.name);
    if (names_its_model) /* That is the file to run. */
        workload->path = workload->name;
    workload->format = reading_keep(reading, read.format);
    workload->architecture = reading_keep(reading, read.architecture);
    workload->runtime = reading_keep(reading, read.runtime);
    workload->weight_format = reading_keep(reading, read.weight_format);
    workload->convertible = read.convertible;
    workload->keeps_weights = read.keeps_weights;
    workload->estimated = read.estimated;
    workload->guessed = read.guessed;
    workload->asymmetric = read.asymmetric;
    workload->has_subgraphs = read.has_subgraphs;
    workload->lacks_signature = read.lacks_signature;
    workload->subgraph_macs = read.subgraph_macs;
    workload->audio_seconds = read.audio_seconds;
    workload->data_length = read.data_length;
    reading->has_data_length = true;
    workload->parameters = read.parameters;
    workload->weight_bytes = read.weight_bytes;
    workload->activation_bytes = workload_is_pipeline(&read) ? read.activation_bytes : 0;
    notes_merge(&workload->warnings, &read.warnings);
    FOR_EACH(assumption, read.assumptions.items, read.assumptions.count)
        if (!reading->options->batch || assumption->code != REASON_DEFAULT_BATCH)
            notes_add_from(&workload->assumptions, assumption, "%s", assumption->message);
}
