/* A step of training as PyTorch takes it: fp32 weights, a backward pass, and Adam. */
#include "base/text.h"
#include "model/graph/builder.h"
#include "model/totals.h"

#include <math.h>
#include <string.h>

/* What a layer keeps for its gradient. */
enum { KEEPS_INPUTS = 1, KEEPS_OUTPUT = 2 };

static const unsigned kept_by[LAYER_KIND_COUNT] = {
    [LAYER_CONV] = KEEPS_INPUTS,       [LAYER_DEPTHWISE] = KEEPS_INPUTS,
    [LAYER_MATMUL] = KEEPS_INPUTS,     [LAYER_CLAMP] = KEEPS_OUTPUT,
    [LAYER_ACTIVATION] = KEEPS_INPUTS, [LAYER_MATH] = KEEPS_INPUTS,
    [LAYER_BATCH_NORM] = KEEPS_INPUTS, [LAYER_NORM] = KEEPS_INPUTS,
    [LAYER_SOFTMAX] = KEEPS_OUTPUT,    [LAYER_POOL] = KEEPS_INPUTS,
    [LAYER_UNKNOWN] = KEEPS_INPUTS,
};

struct activation {
    size_t owner; /* of its memory: itself, or what it is a view of */
    bool kept, narrow;
};

static bool is_named(const struct layer *layer, const char *part)
{
    return strcasestr(layer->op, part);
}

static bool is_dropout(const struct layer *layer)
{
    return is_named(layer, "dropout");
}

static void widen(struct accel_workload *workload)
{
    FOR_EACH(layer, workload->layers, workload->layer_count) {
        layer->dynamic = false;
        layer->kind = layer->kind == LAYER_CONVERT ? LAYER_VIEW : layer->kind;
        layer->weight_bytes = layer->weight_elements * sizeof(float);
        if (layer->precision != UNKNOWN) {
            layer->precision = FP32;
            layer->output_bytes = layer->output_elements * sizeof(float);
        }
    }
    workload->weight_bytes = workload->parameters * sizeof(float);
    workload->weight_format = precision_words[FP32];
    workload->keeps_weights = false;
}

/* Exports for inference fold them into the convolutions. */
static bool has_lost_batch_norms(const struct accel_workload *workload)
{
    size_t counts[LAYER_KIND_COUNT] = {0};
    FOR_EACH(layer, workload->layers, workload->layer_count)
        counts[layer->kind]++;
    return counts[LAYER_CONV] && !counts[LAYER_BATCH_NORM] && !counts[LAYER_NORM] &&
           list_has("onnx,tflite,builtin", workload->format);
}

/* Under autocast, matmuls give 16 bits, and other layers what they are given. */
static void mark(const struct layer *layer, size_t index, struct activation *results,
                 bool restores_norms)
{
    const bool is_view =
        (layer->kind == LAYER_VIEW || layer->kind == LAYER_TRANSPOSE) && !is_dropout(layer);
    const bool multiplies = layer->input_count > 1 && is_named(layer, "mul");
    const unsigned keeps = multiplies ? KEEPS_INPUTS : kept_by[layer->kind];
    struct activation *own = &results[index];
    *own = (struct activation){
        .owner = is_view && layer->input_count ? results[layer->inputs[0]].owner : index,
        .kept = keeps & KEEPS_OUTPUT || (restores_norms && layer->kind <= LAYER_DEPTHWISE),
        .narrow = layer->input_count && layer->kind != LAYER_SOFTMAX};
    for (int i = 0; i < layer->input_count; i++) {
        struct activation *input = &results[results[layer->inputs[i]].owner];
        input->kept |= keeps & KEEPS_INPUTS;
        own->narrow &= input->narrow;
    }
    own->narrow |= layer_is_gemm(layer);
}

/* Beside its result: a mask, or the places of the maxima. */
static double extra_bytes(const struct layer *layer)
{
    if (layer->kind == LAYER_POOL && is_named(layer, "max"))
        return layer->output_elements * sizeof(int64_t);
    return is_dropout(layer) ? layer->output_elements : 0;
}

static void size_activations(struct reading *reading, bool restores_norms)
{
    struct accel_workload *workload = reading->workload;
    struct training *training = &workload->training;
    struct activation *results = reading_alloc(reading, workload->layer_count, sizeof *results);
    double ports = 0, largest = 0;
    for (size_t i = 0; i < workload->layer_count; i++)
        mark(&workload->layers[i], i, results, restores_norms);
    for (size_t i = 0; i < workload->layer_count; i++) {
        const struct layer *layer = &workload->layers[i];
        const double bytes = results[i].kept ? layer->output_bytes * layer->repeats : 0;
        if (is_dropout(layer)) /* its mask there is of floats, and its attention is not fused */
            training->cpu_extra_bytes += layer->output_bytes * (layer->transient ? 3 : 0.75);
        if (layer->transient)
            continue;
        training->activation_bytes += bytes + extra_bytes(layer);
        training->autocast_activation_bytes +=
            bytes / (results[i].narrow ? 2 : 1) + extra_bytes(layer);
        largest = fmax(largest, layer->output_bytes);
    }
    FOR_EACH(input, workload->inputs, workload->input_count)
        ports += input->bytes;
    FOR_EACH(output, workload->outputs, workload->output_count)
        ports += 2 * output->bytes; /* with what the loss keeps of it */
    /* A gradient is read while the next is written. */
    training->activation_bytes += ports + 2 * largest;
    training->autocast_activation_bytes += ports + 2 * largest;
}

/* A matmul has one gradient for each operand, each as much work as itself. */
static void add_backward_pass(struct reading *reading)
{
    struct accel_workload *workload = reading->workload;
    for (size_t i = workload->layer_count; i--;) {
        struct layer layer = workload->layers[i];
        if (layer.kind == LAYER_VIEW || layer.precision == UNKNOWN)
            continue;
        layer.repeats *= layer_is_gemm(&layer) && layer.input_count ? 2 : 1;
        layer.phase = PHASE_BACKWARD;
        layer.reuses_weights = layer.weight_elements;
        layer.input_count = 0;
        builder_add_layer(reading, &layer);
    }
    /* It reads a weight, its gradient and two moments, and writes three of them. */
    builder_add_layer(reading, &(struct layer){.name = "optimizer",
                                               .op = "adam",
                                               .kind = LAYER_ELEMENTWISE,
                                               .precision = UNKNOWN,
                                               .phase = PHASE_BACKWARD,
                                               .groups = 1,
                                               .repeats = 1,
                                               .input_elements = 4 * workload->parameters,
                                               .output_elements = 3 * workload->parameters});
}

void training_add(struct reading *reading)
{
    struct accel_workload *workload = reading->workload;
    const bool restores_norms = has_lost_batch_norms(workload);
    if (workload->language.context)
        reading_fail(reading, ACCEL_ERROR_USAGE, REASON_USAGE,
                     "it was saved for generating; give %s to inspect",
                     OPTION(reading->options, train));
    workload->training.batch =
        reading->options->batch ? reading->options->batch : workload_batch(workload);
    widen(workload);
    size_activations(reading, restores_norms);
    add_backward_pass(reading);
    if (!list_has("any", workload->runtime))
        workload->runtime = "pytorch";
    notes_add(&workload->assumptions, REASON_ASSUMED_OPTIMIZER, "Adam on all weights, in fp32");
    if (restores_norms)
        notes_add(&workload->assumptions, REASON_ASSUMED_BATCH_NORM,
                  "a batch norm after each convolution");
}
