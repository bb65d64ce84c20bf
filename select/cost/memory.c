#include "select/cost/memory.h"

#include "core/quantization.h"
#include "select/cost/training_memory.h"

#include <math.h>

/* Allocators hold more memory than the live tensors need. */
#define ACTIVATION_SLACK 1.5

enum { MICRO_BATCH_TOKENS = 512, CONTEXT_STEP = 256, MASK_BYTES = 6 };

static double fp32_activation_bytes(const struct accel_workload *workload)
{
    const struct layer *first = workload->layers;
    return workload->layer_count && first->output_bytes
               ? workload->activation_bytes * sizeof(float) * first->output_elements /
                     first->output_bytes
               : workload->activation_bytes;
}

/* llama.cpp reserves memory for a whole micro-batch: for its logits, or for its activations and
 * masks if those are larger. */
static double working_bytes(const struct memory_model *memory, bool like_llama_cpp)
{
    const struct language *language = &memory->scenario->workload->language;
    const double activations = memory->cost->activation_bytes;
    if (!like_llama_cpp || !language->context)
        return memory->base_bytes + activations * ACTIVATION_SLACK;
    const double tokens = fmin(language->context, MICRO_BATCH_TOKENS);
    const double each = fp32_activation_bytes(memory->scenario->workload) /
                        fmax(language->prompt, 1) / workload_batch(memory->scenario->workload);
    return memory->base_bytes + tokens * fmax(language->vocabulary * sizeof(float),
                                              each + language->context * MASK_BYTES);
}

/* The workload gives the KV cache's size at 16 bits. */
static double kv_cache_factor(const struct cost_scenario *scenario)
{
    return scenario->precision == FP32 && !scenario->kernels->like_llama_cpp ? 2 : 1;
}

/* A runtime that can split a model leaves its embeddings with the host. */
static double weights_on_device(const struct memory_model *memory, int format)
{
    const struct cost_scenario *scenario = memory->scenario;
    const struct accel_workload *workload = scenario->workload;
    double bytes = 0;
    FOR_EACH(layer, workload->layers, workload->layer_count)
        if (scenario->blocks ? layer->block && layer->phase == PHASE_FORWARD
                             : !layer->reuses_weights)
            bytes += weight_format_bytes(format, workload, layer);
    return bytes;
}

static void suggest_smaller(const struct memory_model *memory, double excess,
                            struct candidate *candidate)
{
    const struct accel_workload *workload = memory->scenario->workload;
    const struct language *language = &workload->language;
    const double factor = kv_cache_factor(memory->scenario);
    const double context =
        floor((language->context - excess / factor / language->kv_bytes_per_token) / CONTEXT_STEP) *
        CONTEXT_STEP;
    if (language->blocks && context >= language->prompt + language->generate)
        candidate->fitting_context = context;
    /* Other runtimes cannot read llama.cpp's formats, but asking for one changes the default
     * runtime. */
    const bool reads_all = memory->scenario->kernels->like_llama_cpp;
    const char **advice =
        reads_all || memory->any_runtime ? &candidate->fitting_weights : &candidate->fitting_gguf;
    const double available =
        memory->available - working_bytes(memory, true) - language->kv_cache_bytes;
    for (int format = 0; weight_format_words[format] && !*advice; format++) {
        const bool is_quantized = weight_type_precision(weight_format_words[format]) == INT8;
        if ((reads_all || (is_quantized && language->blocks)) &&
            weights_on_device(memory, format) <= available)
            *advice = weight_format_words[format];
    }
}

/* Layers are offloaded as in llama.cpp: the head first, and then the blocks from the last. */
static double bytes_with_layers(const struct memory_model *memory, int layers)
{
    const struct cost_scenario *scenario = memory->scenario;
    const struct language *language = &scenario->workload->language;
    double bytes =
        working_bytes(memory, scenario->kernels->like_llama_cpp) +
        language->kv_cache_bytes * kv_cache_factor(scenario) * (layers - 1) / language->blocks;
    for (int i = 0; i < layers; i++)
        bytes += scenario->blocks[language->blocks + 1 - i].weight_bytes;
    return bytes;
}

double memory_fit(const struct memory_model *memory, bool may_split, struct candidate *candidate)
{
    const struct cost_scenario *scenario = memory->scenario;
    const struct language *language = &scenario->workload->language;
    if (scenario->workload->training.batch) {
        training_memory_fit(memory, candidate);
        return 0;
    }
    const double whole = working_bytes(memory, scenario->kernels->like_llama_cpp) +
                         memory->cost->weight_bytes +
                         language->kv_cache_bytes * kv_cache_factor(scenario);
    const int all = candidate->all_layers = language->blocks + 1;
    candidate->memory_bytes = ceil(scenario->blocks ? bytes_with_layers(memory, all) : whole);
    if (language->blocks)
        candidate->gpu_layers = scenario->on_cpu ? 0 : all;
    if (!language->context || !(candidate->memory_bytes > memory->available))
        return 0;
    suggest_smaller(memory, candidate->memory_bytes - memory->available, candidate);
    int layers = may_split && scenario->blocks ? all : 0;
    while (layers > 1 && bytes_with_layers(memory, layers) > memory->available)
        layers--;
    if (layers <= 1)
        return 0;
    candidate->gpu_layers = layers;
    candidate->memory_bytes = ceil(bytes_with_layers(memory, layers));
    return whole - candidate->memory_bytes;
}

void memory_add_offload_cost(const struct cost_scenario *scenario, const struct block_cost *on_cpu,
                             struct candidate *candidate, struct cost *cost)
{
    const struct language *language = &scenario->workload->language;
    const int left = candidate->all_layers - candidate->gpu_layers;
    const double rounds =
        ceil(language->prompt * workload_batch(scenario->workload) / MICRO_BATCH_TOKENS);
    for (int i = 1; i <= left; i++) {
        const struct block_cost *on_gpu = &scenario->blocks[i];
        /* For a prompt it pays to send the weights over. */
        const double sending =
            rounds * curve_at(&scenario->curves->upload, on_gpu->weight_bytes) * 1000;
        const double prompt =
            fmin(on_cpu[i].ms[PHASE_FORWARD] - on_gpu->ms[PHASE_FORWARD], sending);
        const double generation = on_cpu[i].ms[PHASE_GENERATE] - on_gpu->ms[PHASE_GENERATE];
        cost->ms_by_phase[PHASE_FORWARD] += prompt;
        cost->ms_by_phase[PHASE_GENERATE] += generation;
        cost->breakdown.ms_by_limit[LIMIT_WEIGHTS] += prompt + generation;
        cost->ms += prompt + generation;
    }
    candidate->cpu_share = (double)left / candidate->all_layers;
}
