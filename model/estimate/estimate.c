#include "base/text.h"
#include "model/estimate/network.h"

#include <math.h>
#include <string.h>

enum { FEWEST_MEL_BANDS = 64 };

#define FREE UNKNOWN

static const struct declared_shape image = {.name = "input",
                                            .rank = 4,
                                            .dims = {FREE, FREE, FREE, FREE},
                                            .symbols = {"batch", NULL, "height", "width"},
                                            .implied_axis = 1};
static const struct declared_shape video = {.name = "input",
                                            .rank = 5,
                                            .dims = {FREE, FREE, FREE, FREE, FREE},
                                            .symbols = {"batch", NULL, "frames", "height", "width"},
                                            .implied_axis = 1};
static const struct declared_shape waveform = {.name = "input_values",
                                               .rank = 3,
                                               .dims = {FREE, FREE, FREE},
                                               .symbols = {"batch", NULL, "samples"},
                                               .implied_axis = 1};
static const struct declared_shape spectrogram = {.name = "input_features",
                                                  .rank = 3,
                                                  .dims = {FREE, FREE, FREE},
                                                  .symbols = {"batch", NULL, "length"},
                                                  .implied_axis = 1};
static const struct declared_shape series = {.name = "series",
                                             .rank = 3,
                                             .dims = {FREE, FREE, FREE},
                                             .symbols = {"batch", NULL, "length"},
                                             .implied_axis = 1};
static const struct declared_shape tokens = {.name = "input_ids",
                                             .rank = 2,
                                             .dims = {FREE, FREE},
                                             .symbols = {"batch", "sequence_length"},
                                             .holds_integers = true};
static const struct declared_shape sequence = {.name = "features",
                                               .rank = 3,
                                               .dims = {FREE, FREE, FREE},
                                               .symbols = {"batch", "sequence_length"},
                                               .implied_axis = 2};
static const struct declared_shape vector = {
    .name = "features", .rank = 2, .dims = {FREE, FREE}, .symbols = {"batch"}, .implied_axis = 1};

/* The input that a source's first weights would take. */
static struct declared_shape input_for(const struct network *network,
                                       const struct network_part *first)
{
    if (first->source == SOURCE_TOKENS)
        return tokens;
    struct declared_shape input = series;
    if (first->source == SOURCE_IMAGE)
        input = first->weight->shape.rank == 5 ? video : image;
    else if (first->source == SOURCE_FEATURES)
        input = network->has_attention || network->has_recurrence ? sequence : vector;
    else if (first->shrink > 1)
        input = waveform;
    else if (first->in >= FEWEST_MEL_BANDS && network->has_attention)
        input = spectrogram;
    input.dims[input.implied_axis] = llround(first->in);
    return input;
}

static bool names_a_side(const struct accel_options *options)
{
    return (options->shapes && *options->shapes) ||
           (options->dims && (strstr(options->dims, "height") || strstr(options->dims, "width")));
}

static void resolve_inputs(struct network *network)
{
    struct reading *reading = network->reading;
    struct declared_shape *inputs[SOURCE_COUNT], *picture = &network->inputs[SOURCE_IMAGE];
    size_t count = 0;
    FOR_EACH(part, network->parts, network->count) {
        struct declared_shape *input = &network->inputs[part->source];
        if (!input->name && part->role <= ROLE_LOOKUP)
            *(inputs[count++] = input) = input_for(network, part);
    }
    if (!names_a_side(reading->options))
        picture->image_size.sides[0] = picture->image_size.sides[1] =
            llround(fmin(network->image_side, (double)MAX_DIM));

    /* One note for each input says it all. */
    struct notes *assumptions = &reading->workload->assumptions;
    const size_t before = assumptions->count;
    inputs_resolve(reading, inputs, count);
    const bool assumed = assumptions->count > before || !names_a_side(reading->options);
    assumptions->count = before;
    for (size_t i = 0; assumed && i < count; i++) {
        const char *source = inputs[i]->image_size.source;
        notes_add(assumptions, REASON_DEFAULT_AXIS, "%s %s%s%s (%s)", inputs[i]->name,
                  show_dims(inputs[i]->dims, inputs[i]->rank).text, source ? ", from " : "",
                  source ? source : "", OPTION(reading->options, shapes));
    }
}

/* A state dict that has been through safetensors has lost its order, whatever holds it now. */
static bool is_alphabetical(const struct stored_tensors *tensors)
{
    for (size_t i = 1; i < tensors->count; i++)
        if (strcmp(tensors->items[i - 1].name, tensors->items[i].name) > 0)
            return false;
    return true;
}

void weights_estimate(struct reading *reading, const struct stored_tensors *tensors)
{
    struct network network = {.reading = reading};
    network_find_parts(&network, tensors);
    bool has_layers = false, has_convs = false;
    FOR_EACH(part, network.parts, network.count) {
        has_layers |= part->role <= ROLE_LOOKUP;
        has_convs |= part->role == ROLE_CONV;
    }
    if (!has_layers)
        reading_fail(reading, ACCEL_ERROR_INPUT, REASON_NO_WEIGHTS,
                     "it holds tensors, but none that looks like a layer's weights");
    if (!tensors->in_model_order || is_alphabetical(tensors))
        network_sort(&network);
    network_lead_with_stem(&network);
    network_find_branches(&network);
    network_guess_strides(&network);
    resolve_inputs(&network);
    network_add_layers(&network);
    reading->workload->estimated = true;
    notes_add(&reading->workload->assumptions, REASON_GUESSED_GRAPH, "%s guessed from the weights",
              has_convs ? "layers and strides" : "layers");
}
