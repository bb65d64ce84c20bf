#include "model/speech.h"

#include "base/text.h"
#include "model/sidecar.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* A synthesizer of the VITS kind gives each token about this many frames of 11 ms. */
#define FRAMES_PER_TOKEN 2.5
#define USUAL_VOICE_HERTZ 22050.0
/* Recognizers take these rates, as samples or as mel frames. */
#define RECOGNIZER_HERTZ 16000.0
#define MEL_FRAMES_PER_SECOND 100.0

enum { SEARCHED_LAYERS = 64, FEWEST_SAMPLES_A_FRAME = 128 };

/* A synthesizer predicts each token's duration, rounds it, and adds them all up. Returns the number
 * of tokens, or 0 if the latest layers do no such thing. */
static double rounded_durations(const struct accel_workload *workload)
{
    for (size_t i = 0; i < MIN(workload->layer_count, SEARCHED_LAYERS); i++) {
        const struct layer *layer = &workload->layers[workload->layer_count - 1 - i];
        if (layer_has_op(layer, "Ceil,Round") && layer->output_elements > 1)
            return layer->output_elements / workload_batch(workload);
    }
    return 0;
}

double speech_data_length(struct reading *reading, double otherwise)
{
    const double tokens = rounded_durations(reading->workload);
    const bool is_given = reading->workload->data_length > 0;
    if (tokens && !is_given && reading_counts_as_results1(reading))
        return otherwise;
    reading->synthesizes_speech |= tokens > 0;
    if (!is_given && !reading->usual_length) {
        reading->usual_length = fmin(tokens ? ceil(tokens * FRAMES_PER_TOKEN) : otherwise, MAX_DIM);
        notes_add(&reading->workload->assumptions, REASON_DEFAULT_AXIS, DATA_LENGTH " %.0f%s (%s)",
                  reading->usual_length, tokens ? " frames of speech" : "",
                  OPTION(reading->options, dims));
    }
    return reading_data_length(reading, reading->usual_length);
}

/* Piper keeps a voice's sample rate in a JSON file beside it. */
static double voice_hertz(struct reading *reading)
{
    char name[PATH_BYTES];
    snprintf(name, sizeof name, "%s.json", file_name(reading->path ? reading->path : ""));
    const struct json *config = sidecar_read(reading, name);
    const double hertz = json_number(json_get(json_get(config, "audio"), "sample_rate"));
    if (hertz >= 1)
        return hertz;
    notes_add(&reading->workload->assumptions, REASON_ASSUMED_SAMPLE_RATE,
              "audio at %.0f Hz, as no .onnx.json file gives its sample_rate", USUAL_VOICE_HERTZ);
    return USUAL_VOICE_HERTZ;
}

static double elements_of(const struct port *port)
{
    double elements = 1;
    FOR_EACH(size, port->dims, MAX(port->rank, 0))
        elements *= (double)*size;
    return elements;
}

/* A shape that depends on a guess is not kept, but its size is. */
static double synthesized_seconds(struct reading *reading)
{
    double samples = 0;
    FOR_EACH(output, reading->workload->outputs, reading->workload->output_count)
        samples = fmax(samples, output->bytes / (strcmp(output->type, "fp16") == 0 ? 2 : 4));
    /* An acoustic model gives spectrograms, which have fewer values for each frame. */
    const double frames =
        reading_data_length(reading, reading->usual_length) * workload_batch(reading->workload);
    return samples > FEWEST_SAMPLES_A_FRAME * frames ? samples / voice_hertz(reading) : 0;
}

void speech_finish(struct reading *reading)
{
    struct accel_workload *workload = reading->workload;
    if (workload->data_length && !reading->has_data_length && !reading->as_results1)
        reading_fail(reading, ACCEL_ERROR_USAGE, REASON_USAGE,
                     DATA_LENGTH " does not apply: it has no Range, NonZero, Compress, Unique or "
                                 "NonMaxSuppression whose length depends on the data");
    if (reading->synthesizes_speech)
        workload->audio_seconds = synthesized_seconds(reading);
    FOR_EACH(input, workload->inputs, workload->input_count) {
        if (input->rank == 2 && strcmp(input->name, "input_values") == 0)
            workload->audio_seconds = elements_of(input) / RECOGNIZER_HERTZ;
        if (input->rank == 3 && list_has("input_features,audio_features", input->name) &&
            (input->dims[1] == 80 || input->dims[1] == 128) && input->dims[2] > 160)
            workload->audio_seconds =
                elements_of(input) / (double)input->dims[1] / MEL_FRAMES_PER_SECOND;
    }
}
