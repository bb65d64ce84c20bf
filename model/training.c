/* A step of training as PyTorch takes it: a backward pass, and Adam on the trained weights, which
 * are in fp32. The others may be frozen, in the model or by LoRA. */
#include "core/training.h"

#include "base/text.h"
#include "model/graph/builder.h"
#include "model/graph/layers.h"
#include "model/totals.h"

#include <math.h>
#include <string.h>

#define USAGE(reading, ...) reading_fail(reading, ACCEL_ERROR_USAGE, REASON_USAGE, __VA_ARGS__)

/* PEFT trains adapters on these as they are. Transformers dequantizes the others as it loads. */
#define TRAINABLE_PACKINGS "bitsandbytes,nf4,fp4,gptq,awq,hqq,eetq,aqlm,torchao"

/* Where a file does not show the scales of its blocks, we assume a float for each 64 weights. */
#define SCALE_BYTES (4.0 / 64)

enum { MAX_LORA_RANK = 65536 };

static const char *const base_words[] = {"fp32", "fp16", "bf16", "nf4", NULL};

static enum precision commonest_precision(const struct accel_workload *workload)
{
    double elements[PRECISION_COUNT] = {0};
    FOR_EACH(layer, workload->layers, workload->layer_count)
        if (layer->precision != UNKNOWN && layer->precision != INT8)
            elements[layer->precision] += workload->training.frozen_parameters
                                              ? layer->frozen_elements
                                              : layer->weight_elements;
    enum precision most = FP32;
    for (enum precision each = 0; each < PRECISION_COUNT; each++)
        most = elements[each] > elements[most] ? each : most;
    return most;
}

/* A graph counts packed weights as it stores them, several to an element. */
static void find_packed_layers(struct accel_workload *workload, bool may_be_packed)
{
    FOR_EACH(layer, workload->layers, workload->layer_count) {
        const double elements = fmax(layer->weight_elements, layer->k * layer->n);
        const bool is_packed = may_be_packed && layer_has_op(layer, "linear") &&
                               layer->weight_bytes >= elements / 8 &&
                               layer->weight_bytes < 1.5 * elements;
        layer->encoding = is_packed ? ENCODING_PACKED : ENCODING_PLAIN;
        if (!is_packed)
            continue;
        workload->parameters += elements - layer->weight_elements;
        workload->training.frozen_parameters += elements - layer->weight_elements;
        layer->weight_elements = layer->frozen_elements = elements;
        if (layer->weight_bytes >= elements / 2 && layer->weight_bytes < 0.51 * elements)
            layer->weight_bytes += ceil(elements * SCALE_BYTES);
    }
}

/* Decides how frozen weights are stored, and returns the name of that format. */
static const char *choose_base(struct reading *reading)
{
    const struct accel_options *options = reading->options;
    struct accel_workload *workload = reading->workload;
    struct training *training = &workload->training;
    const bool is_given = options->weights && options->weights[0];
    const int given = is_given ? word_meant(base_words, options->weights) : UNKNOWN;
    if (is_given && !training->lora_rank)
        USAGE(reading, "%s does not go with %s, unless %s freezes the weights",
              OPTION(options, weights), OPTION(options, train), OPTION(options, lora));
    if (is_given && given == UNKNOWN)
        reading_fail_word(reading, "format for frozen weights", options->weights, base_words);
    const int asked = is_given ? word_find(precision_words, base_words[given]) : UNKNOWN;
    const enum precision own = commonest_precision(workload);
    training->quantizes = is_given && asked == UNKNOWN;
    /* Nobody fine-tunes these in fp32, and a GGUF file has only its norms in it. */
    const bool is_16_bits =
        training->quantizes || (workload->convertible && reading->is_transformer) ||
        (strcmp(workload->format, "gguf") == 0 && strcmp(workload->weight_format, "fp32") != 0);
    training->frozen_precision = asked != UNKNOWN ? asked : own == FP32 && is_16_bits ? BF16 : own;
    const bool is_graph = strcmp(workload->format, "pt2") == 0;
    const bool keeps_packing = !is_given && list_has(TRAINABLE_PACKINGS, workload->weight_format);
    if (training->lora_rank || training->frozen_parameters)
        find_packed_layers(workload, is_graph || keeps_packing);
    return training->quantizes ? "nf4"
           : keeps_packing     ? workload->weight_format
                               : precision_words[training->frozen_precision];
}

/* The layers are described in fp32, and a candidate's autocast narrows them. */
static void widen(struct accel_workload *workload)
{
    const bool freezes = workload->training.lora_rank || workload->training.frozen_parameters;
    FOR_EACH(layer, workload->layers, workload->layer_count) {
        layer->dynamic = false;
        layer->kind = layer->kind == LAYER_CONVERT ? LAYER_VIEW : layer->kind;
        if (!freezes || layer->encoding != ENCODING_PACKED)
            layer->weight_bytes = layer->weight_elements * sizeof(float);
        if (layer->precision != UNKNOWN) {
            layer->precision = FP32;
            layer->output_bytes = layer->output_elements * sizeof(float);
        }
    }
    workload->keeps_weights = false;
}

/* A matmul has one gradient for each operand, each as much work as itself. */
static void add_gradient(struct reading *reading, struct layer layer, struct layer_step step)
{
    const bool has_matrix = layer.weight_elements && layer_is_gemm(&layer);
    const double gradients = has_matrix              ? step.trains_matrix + step.passes_gradient
                             : layer_is_gemm(&layer) ? 1 + step.passes_gradient
                                                     : 1;
    const double passes = step.has_gradient * (gradients + step.is_recomputed);
    if (layer.kind == LAYER_VIEW || layer.precision == UNKNOWN || !passes)
        return;
    layer.repeats *= passes;
    layer.phase = PHASE_BACKWARD;
    layer.reuses_weights = layer.weight_elements;
    layer.input_count = 0;
    builder_add_layer(reading, &layer);
}

/* Each use unpacks the weights to 16 bits, which the matmul then reads. The forward pass's turn is
 * counted here too. */
static void add_dequantization(struct reading *reading, struct layer base, struct layer_step step)
{
    struct layer layer = layer_elementwise(LAYER_ELEMENTWISE, base.k * base.n);
    layer.name = base.name;
    layer.op = "dequantize";
    layer.phase = PHASE_BACKWARD;
    layer.output_bytes = layer.output_elements * sizeof(float);
    layer.repeats = base.repeats * fmax(fmin(base.experts, base.m), 1) *
                    (1 + step.passes_gradient + (step.has_gradient && step.is_recomputed));
    builder_add_layer(reading, &layer);
}

/* PEFT casts the input, multiplies it by two thin matrices, scales that and adds it to the result.
 * All adapters form one chain, so that none of their results looks like an output. */
static void add_adapter(struct reading *reading, struct layer base, struct layer_step step,
                        enum layer_phase phase)
{
    const struct accel_workload *workload = reading->workload;
    const double rank = workload->training.lora_rank;
    struct layer parts[] = {layer_elementwise(LAYER_ELEMENTWISE, base.m * base.k),
                            layer_matmul(1, base.m, rank, base.k),
                            layer_matmul(1, base.m, base.n, rank),
                            layer_elementwise(LAYER_ELEMENTWISE, base.m * base.n),
                            layer_elementwise(LAYER_ELEMENTWISE, base.m * base.n)};
    parts[LENGTH(parts) - 1].input_elements *= 2;
    step.trains_matrix = step.passes_gradient = true;
    FOR_EACH(part, parts, LENGTH(parts)) {
        const int last = (int)workload->layer_count - 1;
        part->name = base.name;
        part->op = ADAPTER_OP;
        part->block = base.block;
        part->repeats = base.repeats;
        part->inputs = &last;
        part->input_count = 1;
        part->weight_elements = part->k * part->n;
        part->weight_bytes = part->weight_elements * sizeof(float);
        part->output_bytes = part->output_elements * sizeof(float);
        if (phase == PHASE_FORWARD)
            builder_add_layer(reading, part);
        else
            add_gradient(reading, *part, step);
    }
}

static void add_step(struct reading *reading, const struct layer_step *steps)
{
    struct accel_workload *workload = reading->workload;
    const size_t count = workload->layer_count;
    const double trained = workload->training.trained_parameters;
    for (size_t i = 0; i < count; i++)
        if (steps[i].is_adapted)
            add_adapter(reading, workload->layers[i], steps[i], PHASE_FORWARD);
    for (size_t i = count; i--;) {
        if (steps[i].packed_bytes) {
            workload->layers[i].encoding = ENCODING_PACKED;
            workload->layers[i].weight_bytes = steps[i].packed_bytes;
            add_dequantization(reading, workload->layers[i], steps[i]);
        }
        add_gradient(reading, workload->layers[i], steps[i]);
        if (steps[i].is_adapted)
            add_adapter(reading, workload->layers[i], steps[i], PHASE_BACKWARD);
    }
    /* It reads a weight, its gradient and two moments, and writes three of them. */
    builder_add_layer(reading, &(struct layer){.name = "optimizer",
                                               .op = "adam",
                                               .kind = LAYER_ELEMENTWISE,
                                               .precision = UNKNOWN,
                                               .phase = PHASE_BACKWARD,
                                               .groups = 1,
                                               .repeats = 1,
                                               .input_elements = 4 * trained,
                                               .output_elements = 3 * trained});
}

static void check_options(struct reading *reading, const struct layer_step *steps)
{
    const struct accel_options *options = reading->options;
    bool adapts = false, recomputes = false;
    FOR_EACH(step, steps, reading->workload->layer_count) {
        adapts |= step->is_adapted;
        recomputes |= step->is_recomputed;
    }
    if (options->lora && !adapts)
        USAGE(reading, "%s does not apply: it has no linear layers", OPTION(options, lora));
    if (options->gradient_checkpointing && !recomputes)
        USAGE(reading,
              "%s does not apply: it needs the blocks of a transformer or a PyTorch module",
              OPTION(options, gradient_checkpointing));
}

static void note_way(struct accel_workload *workload)
{
    const struct training *training = &workload->training;
    char text[200] = "Adam on all weights, in fp32";
    if (training->frozen_parameters)
        SET_TEXT(text, "Adam on %s weights in fp32, with %s frozen in %s",
                 show_count(training->trained_parameters).text,
                 show_count(training->frozen_parameters).text, workload->weight_format);
    notes_add(&workload->assumptions, REASON_ASSUMED_OPTIMIZER, "%s", text);
    if (training->lora_rank)
        notes_add(&workload->assumptions, REASON_ASSUMED_OPTIMIZER,
                  "adapters of rank %d on all linear layers", training->lora_rank);
    if (training->gradient_checkpointing)
        notes_add(&workload->assumptions, REASON_ASSUMED_OPTIMIZER, "a checkpoint at each block");
    if (training_restores_norms(workload))
        notes_add(&workload->assumptions, REASON_ASSUMED_BATCH_NORM,
                  "a batch norm after each convolution");
}

void training_add(struct reading *reading)
{
    const struct accel_options *options = reading->options;
    struct accel_workload *workload = reading->workload;
    struct training *training = &workload->training;
    if (workload->language.context)
        USAGE(reading, "it was saved for generating; give %s to inspect", OPTION(options, train));
    if (options->lora > MAX_LORA_RANK)
        USAGE(reading, "%s takes a rank of at most %d", OPTION(options, lora), MAX_LORA_RANK);
    *training = (struct training){
        .batch = options->batch ? options->batch : workload_batch(workload),
        .lora_rank = (int)options->lora,
        .gradient_checkpointing = options->gradient_checkpointing,
        /* With nothing left to train, the model was frozen only for inference. */
        .frozen_parameters =
            training->frozen_parameters < workload->parameters ? training->frozen_parameters : 0};
    const char *base = choose_base(reading);
    struct layer_step *steps = reading_alloc(reading, workload->layer_count, sizeof *steps);
    widen(workload);
    training_size(workload, training, steps);
    check_options(reading, steps);
    workload->weight_format = !training->frozen_parameters ? precision_words[FP32]
                              : training->packed_bytes && list_has("fp32,fp16,bf16", base)
                                  ? "bitsandbytes"
                                  : base;
    workload->weight_bytes = training->trained_parameters * sizeof(float) +
                             training_frozen_bytes(training, training->frozen_precision);
    add_step(reading, steps);
    if (!list_has("any", workload->runtime))
        workload->runtime = "pytorch";
    note_way(workload);
}
