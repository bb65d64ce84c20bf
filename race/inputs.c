/* What a race feeds the model: the arrays of the caller's file, or values that suit each input. */
#include "race/requests.h"

#include "base/option_names.h"
#include "core/fields.h"

#include <math.h>
#include <string.h>

#define USAGE(race, ...) error_set((race)->error, ACCEL_ERROR_USAGE, REASON_USAGE, __VA_ARGS__)

enum { MOST_TOKENS = 30000, SAMPLE_RATE = 16000, MOST_SETTINGS = 4 };

static double elements_of(const struct port *port)
{
    double count = 1;
    FOR_EACH(size, port->dims, MAX(port->rank, 0))
        count *= (double)*size;
    return count;
}

static struct port port_of(const struct json *array)
{
    struct port port = {.name = json_text(json_get(array, "name"))};
    port.name = port.name ? port.name : "";
    JSON_FOR_ITEMS(size, json_get(array, "shape"))
        if (port.rank < MAX_RANK)
            port.dims[port.rank++] = json_integer_or(size, 0);
    return port;
}

/* NumPy calls the arrays that were saved without names arr_0, arr_1 and so on. */
static const struct json *array_for(const struct race *race, const struct accel_workload *workload,
                                    const struct port *input)
{
    char unnamed[32];
    SET_TEXT(unnamed, "arr_%d", (int)(input - workload->inputs));
    JSON_FOR_ITEMS(array, race->arrays)
        if (strcmp(port_of(array).name, input->name) == 0 ||
            strcmp(port_of(array).name, unnamed) == 0 ||
            (workload->input_count == 1 && json_length(race->arrays) == 1))
            return array;
    return NULL;
}

static int check_names(const struct race *race, const struct accel_workload *workload)
{
    char names[200] = "";
    FOR_EACH(input, workload->inputs, workload->input_count)
        ADD_TEXT(names, "%s%s", names[0] ? ", " : "", input->name);
    JSON_FOR_ITEMS(array, race->arrays) {
        bool is_used = false;
        FOR_EACH(input, workload->inputs, workload->input_count)
            is_used |= array_for(race, workload, input) == array;
        if (!is_used)
            return USAGE(race, "%s has an array called %.100s, but the model's inputs are: %s",
                         path_ending(race->context->options.input_path), port_of(array).name,
                         names);
    }
    return ACCEL_OK;
}

/* One axis more than the input has holds several samples, and one fewer lacks the batch. */
static struct port one_sample(const struct json *array, const struct port *input)
{
    struct port port = port_of(array);
    if (input->rank >= 0 && port.rank == input->rank + 1) {
        memmove(port.dims, port.dims + 1, (size_t)--port.rank * sizeof *port.dims);
    } else if (port.rank == input->rank - 1) {
        memmove(port.dims + 1, port.dims, (size_t)port.rank++ * sizeof *port.dims);
        port.dims[0] = 1;
    }
    return port;
}

static bool has_dims(const struct port *a, const struct port *b, int first_axis)
{
    return a->rank == b->rank &&
           (a->rank <= first_axis || memcmp(a->dims + first_axis, b->dims + first_axis,
                                            (size_t)(a->rank - first_axis) * sizeof *a->dims) == 0);
}

/* Returns the caller's shapes with those of the arrays that differ from the model's, or NULL when
 * memory is short. */
static const char *shapes_of_arrays(struct race *race, const struct accel_workload *workload)
{
    const char *given = race->context->options.shapes;
    size_t size = (given ? strlen(given) : 0) + 1;
    FOR_EACH(input, workload->inputs, workload->input_count)
        size += strlen(input->name) + sizeof(struct label) + 2;
    char *shapes = arena_alloc(&race->arena, size);
    if (!shapes)
        return NULL;
    text_copy(shapes, size, given ? given : "");
    FOR_EACH(input, workload->inputs, workload->input_count) {
        const struct json *array = array_for(race, workload, input);
        const struct port sample = one_sample(array, input);
        if (array && sample.rank && !has_dims(&sample, input, 0))
            text_add(shapes, size, "%s%s=%s", shapes[0] ? "," : "", input->name,
                     show_dims(sample.dims, sample.rank).text);
    }
    return shapes;
}

static int check_shapes(struct race *race, const struct accel_workload *workload)
{
    FOR_EACH(input, workload->inputs, workload->input_count) {
        const struct json *array = array_for(race, workload, input);
        const struct port sample = one_sample(array, input), whole = port_of(array);
        const double wanted = elements_of(input), count = elements_of(&whole);
        if (!array)
            notes_add(&race->warnings, REASON_MADE_UP_INPUTS,
                      "the input file lacks %.100s, so its values are made up", input->name);
        else if (!has_dims(&sample, input, 1) || count < wanted || (wanted && fmod(count, wanted)))
            return USAGE(race, "%s has the shape %s for %.100s, which takes %s",
                         path_ending(race->context->options.input_path),
                         show_dims(whole.dims, whole.rank).text, input->name,
                         show_dims(input->dims, input->rank).text);
    }
    return ACCEL_OK;
}

static int read_again(struct race *race, const char *shapes)
{
    race->context->options.shapes = shapes && shapes[0] ? shapes : NULL;
    variants_release(&race->context->variants);
    return select_context_read_models(race->context, race->models, race->error);
}

/* For a model whose batch is fixed, a longer first axis holds several samples too. */
static int adopt_file(struct race *race)
{
    struct accel_workload *const *first = race->context->variants.workloads;
    const char *given = race->context->options.shapes;
    struct runner_reply reply;
    SET_TEXT(race->activity, "reading the inputs");
    int status = request_ask_once(race, request_new(race, "arrays", ""), &reply);
    if (!status && !reply.answer)
        status =
            error_set(race->error, ACCEL_ERROR_INPUT, REASON_UNREADABLE_FILE, "%s", reply.failure);
    race->arrays = json_get(reply.answer, "arrays");
    if (status || (status = check_names(race, *first)))
        return status;
    const char *shapes = shapes_of_arrays(race, *first);
    status = shapes ? read_again(race, shapes) : error_no_memory(race->error);
    if (status ? status != ACCEL_ERROR_SYSTEM : notes_have(&(*first)->warnings, REASON_FIXED_BATCH))
        status = read_again(race, given);
    return status ? status : check_shapes(race, *first);
}

int inputs_read_models(struct race *race)
{
    const int status = select_context_read_models(race->context, race->models, race->error);
    const struct accel_options *options = &race->context->options;
    if (!status && !options->input_path && race->context->variants.workloads[0]->data_length > 0)
        return error_set(
            race->error, ACCEL_ERROR_USAGE, REASON_USAGE,
            "made-up inputs would not have that data_length; pass data of that length with %s",
            OPTION(options, input_path));
    return status || !options->input_path ? status : adopt_file(race);
}

static bool is_named(const struct port *input, const char *words)
{
    for (char word[32]; list_next(&words, word, sizeof word);)
        if (strcasestr(input->name, word))
            return true;
    return false;
}

static bool holds_floats(const struct port *input)
{
    return starts_with(input->type, "fp") || starts_with(input->type, "bf");
}

/* An id must be a row of the table that it selects from. A lone input of ids has the largest table,
 * and of several, any may have the smallest. */
static double id_limit(const struct accel_workload *workload)
{
    double fewest = MOST_TOKENS, most = 0;
    int id_inputs = 0;
    FOR_EACH(input, workload->inputs, workload->input_count)
        id_inputs += !holds_floats(input) && !is_named(input, "mask,type,segment,position,len") &&
                     elements_of(input) > 1;
    FOR_EACH(layer, workload->layers, workload->layer_count) {
        if (layer->kind != LAYER_GATHER || !layer->weight_elements || !layer->input_elements ||
            layer->output_elements <= layer->input_elements)
            continue;
        const double rows = layer->weight_elements * layer->input_elements / layer->output_elements;
        fewest = fmin(fewest, rows);
        most = fmax(most, rows);
    }
    most = workload->language.vocabulary ? workload->language.vocabulary : most;
    return most < 2 ? 2 : fmin(floor(id_inputs > 1 ? fewest : most), MOST_TOKENS);
}

static double sequence_length(const struct accel_workload *workload)
{
    FOR_EACH(input, workload->inputs, workload->input_count)
        if (input->rank > 1)
            return (double)input->dims[holds_floats(input) ? input->rank - 1 : 1];
    return 1;
}

/* Returns the one value that suits the input by exporters' habits, or NAN if it takes any. A few
 * numbers without a batch are settings, such as scales. */
static double constant_for(const struct accel_workload *workload, const struct port *input)
{
    const bool is_setting = input->rank <= 1 && elements_of(input) <= MOST_SETTINGS;
    if (is_named(input, "mask"))
        return 1;
    if (holds_floats(input))
        return is_setting ? 1 : NAN;
    if (is_named(input, "len"))
        return sequence_length(workload);
    if (is_setting && (strcmp(input->name, "sr") == 0 || is_named(input, "rate")))
        return SAMPLE_RATE;
    return is_setting || is_named(input, "type,segment") || strcmp(input->type, "bool") == 0 ? 0
                                                                                             : NAN;
}

/* TFLite's quantized inputs stand for floats, and its runner treats them so. */
static bool takes_any_float(const struct accel_workload *workload, const struct port *input)
{
    return isnan(constant_for(workload, input)) &&
           (holds_floats(input) ||
            (ends_with(input->type, "int8") && strcmp(workload->format, "tflite") == 0));
}

bool inputs_need_both_distributions(const struct race *race)
{
    const struct variants *variants = &race->context->variants;
    FOR_EACH(workload, variants->workloads, variants->count)
        FOR_EACH(input, (*workload)->inputs, (*workload)->input_count)
            if ((*workload)->precision == INT8 && variants->count > 1 && !race->arrays &&
                takes_any_float(*workload, input))
                return true;
    return false;
}

static void put_made_up(struct json *json, const struct accel_workload *workload,
                        const struct port *input, enum distribution distribution)
{
    const double constant = constant_for(workload, input);
    const bool is_signed_byte = strcmp(input->type, "int8") == 0;
    const double low = is_signed_byte ? INT8_MIN : 0;
    const double high = holds_floats(input)              ? 1
                        : ends_with(input->type, "int8") ? low + 256
                                                         : id_limit(workload);
    json_put_bool(json, "counts",
                  !holds_floats(input) && input->rank > 0 && is_named(input, "position"));
    json_put_bool(json, "normal",
                  distribution == DISTRIBUTION_NORMAL && takes_any_float(workload, input));
    json_put_real(json, "low", isnan(constant) ? low : constant);
    json_put_real(json, "high", isnan(constant) ? high : constant);
}

size_t inputs_sample_count(const struct race *race)
{
    const struct accel_workload *workload = race->context->variants.workloads[0];
    double most = 1;
    FOR_EACH(input, workload->inputs, workload->input_count) {
        const struct json *array = array_for(race, workload, input);
        const struct port whole = port_of(array);
        if (array && elements_of(input))
            most = fmax(most, elements_of(&whole) / elements_of(input));
    }
    return (size_t)most;
}

/* Variants may list the same inputs in another order. */
static int64_t seed_for(const struct race *race, const struct accel_workload *workload,
                        const struct port *input)
{
    const struct accel_workload *first = race->context->variants.workloads[0];
    FOR_EACH(other, first->inputs, first->input_count)
        if (input->name[0] && strcmp(other->name, input->name) == 0)
            return other - first->inputs;
    return input - workload->inputs;
}

void inputs_put(struct json *request, const struct race *race,
                const struct accel_workload *workload, enum distribution distribution)
{
    struct json *inputs = json_put_array(request, "inputs");
    FOR_EACH(input, workload->inputs, workload->input_count) {
        struct json *json = json_put_object(inputs, NULL);
        const struct json *array = array_for(race, workload, input);
        json_put_string(json, "name", input->name);
        json_put_string(json, "type", input->type);
        fields_put_dims(json, "shape", input->dims, MAX(input->rank, 0));
        json_put_integer(json, "seed", seed_for(race, workload, input));
        if (array)
            json_put_string(json, "array", port_of(array).name);
        else
            put_made_up(json, workload, input, distribution);
    }
}
