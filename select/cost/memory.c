#include "select/cost/memory.h"

#include "core/quantization.h"

#include <math.h>

/* Allocators keep more than is alive. */
#define ACTIVATION_SLACK 1.5

enum { TOKENS_AT_ONCE = 512, CONTEXT_STEP = 256, MASK_BYTES = 6 };

/* With Adam's two moments. Gradients come as activations go, so the smaller of the two counts half.
 */
static double training_bytes(const struct fitting *fitting, double batch)
{
    const struct scenario *scenario = fitting->scenario;
    const struct training *training = &scenario->workload->training;
    const bool autocast = scenario->precision != FP32;
    const double weights = scenario->workload->weight_bytes;
    const double stored =
        (autocast ? training->autocast_activation_bytes : training->activation_bytes) +
        (scenario->on_cpu ? training->cpu_extra_bytes : 0);
    const double activations = stored * batch / training->batch + (autocast ? weights / 2 : 0);
    /* On a GPU the optimizer updates all weights at once, through a copy. */
    return fitting->base_bytes + 3 * weights +
           fmax(fmax(activations, weights) + fmin(activations, weights) / 2,
                scenario->on_cpu ? 0 : 2 * weights);
}

static double largest_batch(const struct fitting *fitting)
{
    double batch = 0;
    for (int bit = 30; bit >= 0; bit--)
        if (training_bytes(fitting, batch + BIT(bit)) <= fitting->room)
            batch += BIT(bit);
    return isnan(fitting->room) ? NAN : batch;
}

static double fp32_activation_bytes(const struct accel_workload *workload)
{
    const struct layer *first = workload->layers;
    return workload->layer_count && first->output_bytes
               ? workload->activation_bytes * sizeof(float) * first->output_elements /
                     first->output_bytes
               : workload->activation_bytes;
}

/* llama.cpp has room for all the tokens that it takes at once: for their logits, or else for their
 * activations and masks. */
static double working_bytes(const struct fitting *fitting, bool like_llama_cpp)
{
    const struct language *language = &fitting->scenario->workload->language;
    const double activations = fitting->cost->activation_bytes;
    if (!like_llama_cpp || !language->context)
        return fitting->base_bytes + activations * ACTIVATION_SLACK;
    const double tokens = fmin(language->context, TOKENS_AT_ONCE);
    const double each = fp32_activation_bytes(fitting->scenario->workload) /
                        fmax(language->prompt, 1) / workload_batch(fitting->scenario->workload);
    return fitting->base_bytes + tokens * fmax(language->vocabulary * sizeof(float),
                                               each + language->context * MASK_BYTES);
}

/* Of the workload's figures, which are for 16 bits. */
static double cache_factor(const struct scenario *scenario)
{
    return scenario->precision == FP32 && !scenario->behaviour->like_llama_cpp ? 2 : 1;
}

/* A runtime that can split a model leaves its embeddings with the host. */
static double weights_on_device(const struct fitting *fitting, int format)
{
    const struct scenario *scenario = fitting->scenario;
    const struct accel_workload *workload = scenario->workload;
    double bytes = 0;
    FOR_EACH(layer, workload->layers, workload->layer_count)
        if (scenario->blocks ? layer->block && layer->phase == PHASE_FORWARD
                             : !layer->reuses_weights)
            bytes += weight_format_bytes(format, workload, layer);
    return bytes;
}

static void advise(const struct fitting *fitting, double excess, struct candidate *candidate)
{
    const struct accel_workload *workload = fitting->scenario->workload;
    const struct language *language = &workload->language;
    const double factor = cache_factor(fitting->scenario);
    const double context =
        floor((language->context - excess / factor / language->kv_bytes_per_token) / CONTEXT_STEP) *
        CONTEXT_STEP;
    if (language->blocks && context >= language->prompt + language->generate)
        candidate->fitting_context = context;
    /* The others do not read llama.cpp's formats, but asking for one changes the default runtime.
     */
    const bool reads_all = fitting->scenario->behaviour->like_llama_cpp;
    const char **advice =
        reads_all || fitting->any_runtime ? &candidate->fitting_weights : &candidate->fitting_gguf;
    const double room = fitting->room - working_bytes(fitting, true) - language->kv_cache_bytes;
    for (int format = 0; weight_format_words[format] && !*advice; format++) {
        const bool is_quantized = weight_type_precision(weight_format_words[format]) == INT8;
        if ((reads_all || (is_quantized && language->blocks)) &&
            weights_on_device(fitting, format) <= room)
            *advice = weight_format_words[format];
    }
}

/* As llama.cpp does it: the head first, and then the blocks from the last. */
static double bytes_with_layers(const struct fitting *fitting, int layers)
{
    const struct scenario *scenario = fitting->scenario;
    const struct language *language = &scenario->workload->language;
    double bytes =
        working_bytes(fitting, scenario->behaviour->like_llama_cpp) +
        language->kv_cache_bytes * cache_factor(scenario) * (layers - 1) / language->blocks;
    for (int i = 0; i < layers; i++)
        bytes += scenario->blocks[language->blocks + 1 - i].weight_bytes;
    return bytes;
}

double fit(const struct fitting *fitting, bool may_split, struct candidate *candidate)
{
    const struct scenario *scenario = fitting->scenario;
    const struct language *language = &scenario->workload->language;
    if (scenario->workload->training.batch) {
        candidate->memory_bytes = ceil(training_bytes(fitting, scenario->workload->training.batch));
        candidate->max_batch = largest_batch(fitting);
        return 0;
    }
    const double whole = working_bytes(fitting, scenario->behaviour->like_llama_cpp) +
                         fitting->cost->weight_bytes +
                         language->kv_cache_bytes * cache_factor(scenario);
    const int all = candidate->all_layers = language->blocks + 1;
    candidate->memory_bytes = ceil(scenario->blocks ? bytes_with_layers(fitting, all) : whole);
    if (language->blocks)
        candidate->gpu_layers = scenario->on_cpu ? 0 : all;
    if (!language->context || !(candidate->memory_bytes > fitting->room))
        return 0;
    advise(fitting, candidate->memory_bytes - fitting->room, candidate);
    int layers = may_split && scenario->blocks ? all : 0;
    while (layers > 1 && bytes_with_layers(fitting, layers) > fitting->room)
        layers--;
    if (layers <= 1)
        return 0;
    candidate->gpu_layers = layers;
    candidate->memory_bytes = ceil(bytes_with_layers(fitting, layers));
    return whole - candidate->memory_bytes;
}

void split_cost(const struct scenario *scenario, const struct block_cost *on_cpu,
                struct candidate *candidate, struct cost *cost)
{
    const struct language *language = &scenario->workload->language;
    const int left = candidate->all_layers - candidate->gpu_layers;
    const double rounds =
        ceil(language->prompt * workload_batch(scenario->workload) / TOKENS_AT_ONCE);
    for (int i = 1; i <= left; i++) {
        const struct block_cost *on_gpu = &scenario->blocks[i];
        /* For a prompt it pays to send the weights over. */
        const double sending =
            rounds * curve_at(&scenario->speeds->upload, on_gpu->weight_bytes) * 1000;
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
