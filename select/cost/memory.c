#include "select/cost/memory.h"

#include "core/quantization.h"
#include "select/cost/training_memory.h"

#include <math.h>
#include <string.h>

/* Where a config's family is unknown, its weights were found to be up to this much larger. */
#define UNKNOWN_WEIGHTS_FACTOR 1.25
/* A q8_0 block holds 32 values in 34 bytes. */
#define Q8_CACHE_SHARE (34.0 / 64)
/* Allocators hold more memory than the live tensors need. */
#define ACTIVATION_SLACK 1.5

enum { CONTEXT_STEP = 256, MASK_BYTES = 6 };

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
static double llama_cpp_working_bytes(const struct memory_model *memory, bool has_head,
                                      double borrowed_bytes)
{
    const struct accel_workload *workload = memory->scenario->workload;
    const struct language *language = &workload->language;
    const double tokens = fmin(language->context, MICRO_BATCH_TOKENS);
    const double each =
        fp32_activation_bytes(workload) / fmax(language->prompt, 1) / workload_batch(workload);
    return memory->base_bytes +
           fmax(has_head * tokens * language->vocabulary * sizeof(float),
                borrowed_bytes + tokens * (each + language->context * MASK_BYTES));
}

double memory_working_bytes(const struct memory_model *memory, bool has_head, double borrowed_bytes)
{
    const struct cost_scenario *scenario = memory->scenario;
    return scenario->kernels->like_llama_cpp && scenario->workload->language.context
               ? llama_cpp_working_bytes(memory, has_head, borrowed_bytes)
               : memory->base_bytes + memory->cost->activation_bytes * ACTIVATION_SLACK;
}

/* The workload gives the KV cache's size at 16 bits. An int8 model's is in fp32. */
static double kv_cache_factor(const struct cost_scenario *scenario)
{
    return precision_bytes[scenario->precision] != 2 && !scenario->kernels->like_llama_cpp ? 2 : 1;
}

static double kv_cache_bytes(const struct language *language, struct cache_policy policy)
{
    double bytes = 0;
    FOR_EACH(cache, language->caches, language->cache_count)
        bytes += block_cache_bytes(cache, policy);
    return language->cache_count ? bytes
                                 : language->kv_cache_bytes - (language->context - policy.context) *
                                                                  language->kv_bytes_per_token;
}

double memory_block_bytes(const struct memory_model *memory, int block)
{
    const struct language *language = &memory->scenario->workload->language;
    const double factor = kv_cache_factor(memory->scenario);
    if (block > language->blocks)
        return 0;
    if (language->cache_count != (size_t)language->blocks)
        return (language->kv_cache_bytes * factor + language->state_bytes) / language->blocks;
    const struct block_cache *cache = &language->caches[block - 1];
    return block_cache_bytes(cache, memory->cache_policy) * factor + cache->state_bytes;
}

/* llama.cpp keeps a model's towers in another file. */
static double all_weight_bytes(const struct memory_model *memory)
{
    const struct cost_scenario *scenario = memory->scenario;
    const struct accel_workload *workload = scenario->workload;
    const double resized = memory->cost->weight_bytes / fmax(workload->weight_bytes, 1);
    return memory->cost->weight_bytes +
           (scenario->kernels->like_llama_cpp ? 0 : workload->language.tower_bytes * resized);
}

double memory_front_bytes(const struct memory_model *memory)
{
    const struct cost_scenario *scenario = memory->scenario;
    const struct language *language = &scenario->workload->language;
    double bytes = all_weight_bytes(memory);
    for (int block = 1; block <= language->blocks + !language->tied; block++)
        bytes -= scenario->blocks[block].weight_bytes;
    return fmax(bytes, 0);
}

/* A runtime that can offload layers leaves the embeddings with the host. */
static bool leaves_embeddings(const struct cost_scenario *scenario)
{
    return scenario->blocks && scenario->kernels->offloads_layers;
}

static double weight_bytes_on_device(const struct memory_model *memory)
{
    const struct cost_scenario *scenario = memory->scenario;
    if (!leaves_embeddings(scenario))
        return all_weight_bytes(memory);
    double bytes = 0;
    FOR_EACH(block, scenario->blocks + 1, (size_t)scenario->workload->language.blocks + 1)
        bytes += block->weight_bytes;
    return bytes;
}

double memory_weights_factor(const struct accel_workload *workload)
{
    return workload->estimated && strcmp(workload->format, "config") == 0 ? UNKNOWN_WEIGHTS_FACTOR
                                                                          : 1;
}

static double weight_bytes_in_format(const struct memory_model *memory, int format)
{
    const struct cost_scenario *scenario = memory->scenario;
    const struct accel_workload *workload = scenario->workload;
    double bytes = 0;
    FOR_EACH(layer, workload->layers, workload->layer_count)
        if (scenario->blocks ? layer->block && layer->phase == PHASE_FORWARD
                             : !layer->reuses_weights)
            bytes += weight_format_bytes(format, workload, layer);
    return bytes * memory_weights_factor(workload);
}

static void suggest_weights(const struct memory_model *memory, struct candidate *candidate)
{
    const struct accel_workload *workload = memory->scenario->workload;
    const struct language *language = &workload->language;
    /* Other runtimes cannot read llama.cpp's formats, but asking for one changes the default
     * runtime. */
    const bool reads_all = memory->scenario->kernels->like_llama_cpp;
    const char **advice =
        reads_all || memory->any_runtime ? &candidate->fitting_weights : &candidate->fitting_gguf;
    const double room = memory->available - llama_cpp_working_bytes(memory, true, 0) -
                        language->state_bytes -
                        kv_cache_bytes(language, workload_cache_policy(workload, true));
    for (int format = 0; format < ADVISED_WEIGHT_FORMATS && !*advice; format++) {
        const bool is_quantized = weight_type_precision(weight_format_words[format]) == INT8;
        if ((reads_all || (is_quantized && language->blocks)) &&
            strcmp(weight_format_words[format], workload->weight_format) != 0 &&
            weight_bytes_in_format(memory, format) <= room)
            *advice = weight_format_words[format];
    }
}

void memory_suggest_smaller(const struct memory_model *memory, struct candidate *candidate)
{
    const struct cost_scenario *scenario = memory->scenario;
    const struct language *language = &scenario->workload->language;
    const double room = (memory->available - memory_working_bytes(memory, true, 0) -
                         weight_bytes_on_device(memory) - language->state_bytes) /
                        kv_cache_factor(scenario);
    struct cache_policy policy = memory->cache_policy;
    if (scenario->kernels->like_llama_cpp && kv_cache_bytes(language, policy) > room &&
        kv_cache_bytes(language, policy) * Q8_CACHE_SHARE <= room)
        candidate->fitting_kv_cache = "q8_0";
    double context = 0;
    for (int bit = 24; bit >= 0; bit--) {
        policy.context = context + ldexp(CONTEXT_STEP, bit);
        if (policy.context < language->context && kv_cache_bytes(language, policy) <= room)
            context = policy.context;
    }
    if (language->blocks && context >= language->prompt + language->generate)
        candidate->fitting_context = context;
    suggest_weights(memory, candidate);
}

void memory_fit(const struct memory_model *memory, struct candidate *candidate)
{
    const struct cost_scenario *scenario = memory->scenario;
    const struct language *language = &scenario->workload->language;
    if (scenario->workload->training.batch) {
        training_memory_fit(memory, candidate);
        return;
    }
    candidate->memory_bytes =
        ceil(memory_working_bytes(memory, true, 0) + weight_bytes_on_device(memory) +
             language->state_bytes +
             kv_cache_bytes(language, memory->cache_policy) * kv_cache_factor(scenario));
    candidate->all_layers = language->blocks + 1;
    if (language->blocks)
        candidate->gpu_layers = scenario->on_cpu ? 0 : candidate->all_layers;
}
