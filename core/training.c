#include "core/training.h"

#include "base/text.h"

#include <math.h>
#include <string.h>

/* bitsandbytes with double quantization: a byte for each block of 64, and a float for 256 blocks.
 */
#define NF4_BITS (4 + 8.0 / 64 + 32.0 / (64 * 256))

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

struct step_sizing {
    const struct accel_workload *workload;
    struct training *training;
    struct layer_step *steps;
    size_t count;          /* of the model's own layers */
    size_t head;           /* the first layer after the last block */
    double table_elements; /* of the largest embedding */
    bool freezes, restores_norms;
};

struct saved {
    double plain, autocast, cpu_extra, copied;
};

static bool is_named(const struct layer *layer, const char *part)
{
    return strcasestr(layer->op, part);
}

bool training_restores_norms(const struct accel_workload *workload)
{
    size_t counts[LAYER_KIND_COUNT] = {0};
    FOR_EACH(layer, workload->layers, workload->layer_count)
        counts[layer->kind]++;
    return counts[LAYER_CONV] && !counts[LAYER_BATCH_NORM] && !counts[LAYER_NORM] &&
           list_has("onnx,tflite,builtin", workload->format);
}

/* PEFT's "all-linear" and bitsandbytes both take every nn.Linear but a language model's head.
 * Transformers keeps experts in one tensor, which is none, and our lines leave them out. */
static bool is_linear(const struct step_sizing *sizing, const struct layer *layer)
{
    const double elements = layer->k * layer->n;
    const bool is_head =
        strcmp(layer->name, "output") == 0 || (!layer->block && elements == sizing->table_elements);
    return layer->kind == LAYER_MATMUL && layer->groups == 1 && layer->k > 1 && !layer->experts &&
           layer->weight_elements >= elements && !is_head;
}

/* Transformers does not quantize the layers in which T5 overflows. */
static bool resists_quantization(const struct accel_workload *workload, const struct layer *layer)
{
    return workload->architecture && list_has("t5,mt5,umt5", workload->architecture) &&
           strstr(layer->name, "ffn_down");
}

static void trace_gradient(const struct step_sizing *sizing, size_t index)
{
    const struct training *training = sizing->training;
    const struct layer *layer = &sizing->workload->layers[index];
    const double trained =
        training->lora_rank ? 0 : layer->weight_elements - layer->frozen_elements;
    struct layer_step *step = &sizing->steps[index];
    *step = (struct layer_step){
        .trains_matrix = !sizing->freezes || trained > layer->weight_elements / 2,
        .is_adapted = training->lora_rank && is_linear(sizing, layer),
        .is_recomputed = training->gradient_checkpointing && layer->block && index < sizing->head};
    for (int i = 0; i < layer->input_count; i++)
        step->passes_gradient |= sizing->steps[layer->inputs[i]].has_gradient;
    /* For checkpointing, Transformers asks for the gradient of the embeddings. */
    step->has_gradient = !sizing->freezes || step->passes_gradient || step->is_adapted ||
                         trained > 0 ||
                         (training->gradient_checkpointing && layer->kind == LAYER_GATHER);
    if (sizing->freezes && layer->encoding == ENCODING_PACKED)
        step->packed_bytes = layer->weight_bytes;
    else if (training->quantizes && is_linear(sizing, layer) &&
             !resists_quantization(sizing->workload, layer))
        step->packed_bytes = ceil(layer->weight_elements * NF4_BITS / 8);
}

/* The input of a matmul serves only the gradient of its weights. */
static bool saves_input(const struct layer *layer, const struct layer_step *step)
{
    return layer_is_gemm(layer) && layer->weight_elements &&
           (step->trains_matrix || step->is_adapted);
}

static unsigned keeps_of(const struct step_sizing *sizing, size_t index)
{
    const struct layer *layer = &sizing->workload->layers[index];
    const struct layer_step *step = &sizing->steps[index];
    const bool multiplies = is_named(layer, "mul");
    if (!step->has_gradient)
        return 0;
    if (sizing->freezes && layer->weight_elements && (multiplies || layer_is_gemm(layer)))
        return step->trains_matrix || step->is_adapted ? KEEPS_INPUTS : 0;
    /* A fused attention keeps its result, even where the next layer does not. */
    if (sizing->freezes && layer_is_gemm(layer) && layer->input_count &&
        sizing->workload->layers[layer->inputs[0]].transient)
        return KEEPS_INPUTS | KEEPS_OUTPUT;
    return multiplies && layer->input_count > 1 ? KEEPS_INPUTS : kept_by[layer->kind];
}

/* Under autocast, matmuls give 16 bits, and other layers what they are given. Norms work in fp32.
 */
static void mark(const struct step_sizing *sizing, size_t index)
{
    const struct layer *layers = sizing->workload->layers, *layer = &layers[index];
    const bool is_view = (layer->kind == LAYER_VIEW || layer->kind == LAYER_TRANSPOSE) &&
                         !is_named(layer, "dropout");
    const bool is_norm = layer->kind == LAYER_NORM || is_named(layer, "pow");
    const unsigned keeps = keeps_of(sizing, index);
    struct layer_step *steps = sizing->steps, *own = &steps[index];
    const bool copies = sizing->freezes && saves_input(layer, own);
    const bool starts_narrow = sizing->freezes && sizing->training->frozen_precision != FP32;
    own->owner = is_view && layer->input_count ? steps[layer->inputs[0]].owner : index;
    own->kept = keeps & KEEPS_OUTPUT ||
                (sizing->restores_norms && layer->kind <= LAYER_DEPTHWISE && own->has_gradient);
    own->narrow = (layer->input_count || starts_narrow) && layer->kind != LAYER_SOFTMAX;
    for (int i = 0; i < layer->input_count; i++) {
        const size_t owner = steps[layer->inputs[i]].owner;
        struct layer_step *input = &steps[owner];
        input->kept |= keeps & KEEPS_INPUTS && !copies;
        input->shared |= copies;
        input->wide |= sizing->freezes && is_norm && own->has_gradient;
        input->is_checkpoint |=
            own->is_recomputed && own->has_gradient && layers[owner].block != layer->block;
        own->narrow &= input->narrow;
    }
    own->narrow |= layer_is_gemm(layer);
}

/* Beside its result: a mask, or the places of the maxima. */
static double extra_bytes(const struct layer *layer)
{
    if (layer->kind == LAYER_POOL && is_named(layer, "max"))
        return layer->output_elements * sizeof(int64_t);
    return is_named(layer, "dropout") ? layer->output_elements : 0;
}

static void add_saved(const struct step_sizing *sizing, size_t index, struct saved *saved)
{
    const struct layer *layer = &sizing->workload->layers[index];
    const struct layer_step *step = &sizing->steps[index];
    const double bytes = layer->output_bytes * layer->repeats;
    const double extra = step->has_gradient ? extra_bytes(layer) : 0;
    /* On a CPU its mask is of floats, and its attention is not fused. */
    if (is_named(layer, "dropout") && step->has_gradient)
        saved->cpu_extra += layer->output_bytes * (layer->transient ? 3 : 0.75);
    if (layer->transient)
        return;
    saved->plain += (step->kept || step->shared) * bytes + extra;
    saved->autocast += step->kept * bytes / (step->narrow && !step->wide ? 2 : 1) + extra;
    if (!sizing->freezes || !layer_is_gemm(layer))
        return;
    /* Autocast gives each adapter its own copy of the input, and keeps its copies of weights. */
    if (saves_input(layer, step))
        saved->autocast += 2 * layer->input_elements * layer->repeats;
    if (step->is_adapted) {
        saved->plain += 4 * layer->m * sizing->training->lora_rank;
        saved->autocast += 2 * layer->m * sizing->training->lora_rank;
    }
    if (step->passes_gradient && !step->trains_matrix && !step->packed_bytes &&
        sizing->training->frozen_precision == FP32)
        saved->copied += layer->weight_elements;
}

/* Recomputed blocks hold their activations one at a time. */
static struct saved sum_saved(const struct step_sizing *sizing)
{
    const struct layer *layers = sizing->workload->layers;
    struct saved always = {0}, block = {0}, most = {0};
    for (size_t i = 0; i < sizing->count; i++) {
        const struct layer_step *step = &sizing->steps[i];
        if (i && layers[i].block != layers[i - 1].block)
            block = (struct saved){0};
        add_saved(sizing, i, step->is_recomputed ? &block : &always);
        most = block.plain > most.plain ? block : most;
        always.plain += step->is_checkpoint * layers[i].output_bytes;
        always.autocast += step->is_checkpoint * layers[i].output_bytes / (step->narrow ? 2 : 1);
    }
    return (struct saved){always.plain + most.plain, always.autocast + most.autocast,
                          always.cpu_extra + most.cpu_extra, always.copied + most.copied};
}

static void size_activations(const struct step_sizing *sizing)
{
    const struct accel_workload *workload = sizing->workload;
    struct training *training = sizing->training;
    const struct saved saved = sum_saved(sizing);
    double inputs = 0, outputs = 0, largest = 0, largest_gradient = 0;
    for (size_t i = 0; i < sizing->count; i++) {
        const double bytes = workload->layers[i].transient ? 0 : workload->layers[i].output_bytes;
        largest = fmax(largest, bytes);
        largest_gradient = fmax(largest_gradient, sizing->steps[i].has_gradient * bytes);
    }
    FOR_EACH(input, workload->inputs, workload->input_count)
        inputs += input->bytes;
    FOR_EACH(output, workload->outputs, workload->output_count)
        outputs += output->bytes * (sizing->freezes && list_has("fp16,bf16", output->type) ? 2 : 1);
    /* The loss keeps a copy of the outputs, and a gradient is read while the next is written.
     * Layers without a gradient still need room to run. */
    const double working = 2 * outputs + 2 * largest_gradient,
                 least = 3 * largest * sizing->freezes;
    training->activation_bytes = inputs + fmax(saved.plain + working, least);
    training->autocast_activation_bytes =
        inputs + fmax(saved.autocast + working - sizing->freezes * outputs / 2, least);
    training->cpu_extra_bytes = saved.cpu_extra;
    training->copied_parameters = saved.copied;
}

static void count_parameters(const struct step_sizing *sizing)
{
    const struct accel_workload *workload = sizing->workload;
    struct training *training = sizing->training;
    double adapters = 0, packed = 0, packed_bytes = 0, largest_packed = 0;
    for (size_t i = 0; i < sizing->count; i++) {
        const struct layer *layer = &workload->layers[i];
        const struct layer_step *step = &sizing->steps[i];
        if (layer->reuses_weights)
            continue;
        adapters += step->is_adapted * (layer->k + layer->n) * training->lora_rank;
        packed += step->packed_bytes ? layer->weight_elements : 0;
        packed_bytes += step->packed_bytes;
        largest_packed = fmax(largest_packed, step->packed_bytes ? layer->k * layer->n : 0);
    }
    if (training->lora_rank)
        training->frozen_parameters = workload->parameters;
    training->trained_parameters =
        fmax(workload->parameters - training->frozen_parameters, 0) + adapters;
    training->packed_parameters = fmin(packed, training->frozen_parameters);
    training->packed_bytes = packed_bytes;
    training->copied_parameters += 2 * largest_packed; /* dequantized, and then cast */
}

void training_size(const struct accel_workload *workload, struct training *training,
                   struct layer_step *steps)
{
    const struct layer *layers = workload->layers;
    struct step_sizing sizing = {.workload = workload,
                                 .training = training,
                                 .steps = steps,
                                 .freezes = training->lora_rank || training->frozen_parameters,
                                 .restores_norms = training_restores_norms(workload)};
    for (; sizing.count < workload->layer_count; sizing.count++) {
        const struct layer *layer = &layers[sizing.count];
        if (layer->phase == PHASE_BACKWARD || strcmp(layer->op, ADAPTER_OP) == 0)
            break;
        if (layer->kind == LAYER_GATHER)
            sizing.table_elements = fmax(sizing.table_elements, layer->weight_elements);
        sizing.head = sizing.count && layer->block != layer[-1].block ? sizing.count : sizing.head;
    }
    for (size_t i = 0; i < sizing.count; i++) {
        trace_gradient(&sizing, i);
        mark(&sizing, i);
    }
    size_activations(&sizing);
    count_parameters(&sizing);
}
