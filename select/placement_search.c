/* Tries the ways to divide a model's layers, and keeps the fastest. */
#include "select/placement.h"

#include <math.h>

/* An explicit split cannot adapt to the memory that is free when it starts, so it must gain this
 * much. Further GPUs give room, so they are used unless they cost this much. */
#define EXPLICIT_GAIN 1.1
#define SPARE_GPU_LOSS 1.03

static const struct language *language_of(const struct placement_problem *problem)
{
    return &problem->memory->scenario->workload->language;
}

static int first_layer(const struct placement_problem *problem, const struct placement *placement)
{
    return language_of(problem)->blocks + 2 - placement->gpu_layers;
}

static double layer_weight_bytes(const struct placement_problem *problem,
                                 const struct placement *placement, int layer)
{
    const struct block_cost *block = &problem->gpus->blocks[layer];
    if (problem->fills_in_index_order && language_of(problem)->tied &&
        layer > language_of(problem)->blocks)
        return 0; /* Transformers leaves it with the embeddings. */
    return block->weight_bytes - (layer <= placement->cpu_moe_blocks ? block->expert_bytes : 0);
}

static double layer_bytes(const struct placement_problem *problem,
                          const struct placement *placement, int layer)
{
    return layer_weight_bytes(problem, placement, layer) +
           memory_block_bytes(problem->memory, layer);
}

/* Transformers keeps room on its first GPU for the largest module, in case one is offloaded. */
static double largest_module_bytes(const struct placement_problem *problem)
{
    double largest = 0;
    const struct language *language = language_of(problem);
    FOR_EACH(block, problem->gpus->blocks + 1, (size_t)language->blocks + !language->tied)
        largest = fmax(largest, block->weight_bytes);
    return largest;
}

/* Returns what the nth GPU holds beside its layers. For a prompt, llama.cpp copies the weights that
 * are left on the host to its first GPU, a matrix at a time. */
static double overhead(const struct placement_problem *problem, const struct placement *placement,
                       size_t nth, bool has_head)
{
    const struct block_cost *block = &problem->gpus->blocks[MAX(placement->cpu_moe_blocks, 1)];
    const bool borrows = !nth && (placement->cpu_moe_blocks || first_layer(problem, placement) > 1);
    const double front = problem->fills_in_index_order && !nth
                             ? memory_front_bytes(problem->memory) + largest_module_bytes(problem)
                             : 0;
    return front +
           memory_working_bytes(problem->memory, has_head, borrows ? block->weight_bytes / 3 : 0);
}

/* Gives the nth GPU as many layers from `layer` on as fit, up to `most`. Returns the next layer. */
static int fill(const struct placement_problem *problem, struct placement *placement, size_t nth,
                int layer, int most)
{
    const int head = language_of(problem)->blocks + 1;
    const double room =
        placement->shares[nth].gpu->available - (placement->is_tight ? 0 : problem->margin);
    const double usual = overhead(problem, placement, nth, false);
    double bytes = 0, weights = 0, beside = usual;
    int count = 0;
    for (; layer <= head && count < most; layer++, count++) {
        const double needed = layer == head ? overhead(problem, placement, nth, true) : usual;
        if (bytes + layer_bytes(problem, placement, layer) + needed > room)
            break;
        bytes += layer_bytes(problem, placement, layer);
        weights += layer_weight_bytes(problem, placement, layer);
        beside = needed;
    }
    placement->shares[nth].layers = count;
    placement->shares[nth].bytes = ceil(bytes + beside);
    placement->shares[nth].weight_bytes =
        weights + beside - memory_working_bytes(problem->memory, layer > head, 0);
    return layer;
}

/* llama.cpp gives each GPU a share of the layers that is its share of the free memory. Otherwise
 * each is filled in turn. Returns whether all the layers found a place. */
static bool divide(const struct placement_problem *problem, struct placement *placement,
                   bool by_memory)
{
    const int first = first_layer(problem, placement);
    double total = 0, so_far = 0;
    int layer = first;
    for (size_t i = 0; i < placement->gpu_count; i++)
        total += placement->shares[i].gpu->available;
    for (size_t i = 0; i < placement->gpu_count; i++) {
        so_far += placement->shares[i].gpu->available;
        const int end = first + (int)ceil(placement->gpu_layers * so_far / total - 1e-6);
        layer = fill(problem, placement, i, layer, by_memory ? end - layer : placement->gpu_layers);
        if (!placement->shares[i].layers || (by_memory && layer < end))
            return false;
    }
    return layer == first + placement->gpu_layers;
}

/* For a prompt it may pay to send the weights over. */
static void add_cpu_time(const struct placement_problem *problem, const double on_gpu[PHASE_COUNT],
                         const double on_cpu[PHASE_COUNT], double bytes,
                         struct placement *placement)
{
    const struct cost_scenario *scenario = problem->memory->scenario;
    const double rounds = ceil(language_of(problem)->prompt * workload_batch(scenario->workload) /
                               MICRO_BATCH_TOKENS);
    const double sending = rounds * curve_at(&scenario->curves->upload, bytes) * 1000;
    placement->extra_ms[PHASE_FORWARD] +=
        fmin(on_cpu[PHASE_FORWARD] - on_gpu[PHASE_FORWARD], sending);
    placement->extra_ms[PHASE_GENERATE] += on_cpu[PHASE_GENERATE] - on_gpu[PHASE_GENERATE];
    placement->host_bytes += bytes;
}

static void add_hops(const struct placement_problem *problem, double ms,
                     struct placement *placement)
{
    placement->extra_ms[PHASE_FORWARD] += ms;
    placement->extra_ms[PHASE_GENERATE] += ms * language_of(problem)->generate;
}

/* A token goes through the GPUs one after another, so their times add up. */
static double add_up(const struct placement_problem *problem, struct placement *placement)
{
    const struct block_cost *own = problem->gpus->blocks;
    const int all = language_of(problem)->blocks + 1;
    int layer = 1;
    for (; layer < first_layer(problem, placement); layer++) {
        add_cpu_time(problem, own[layer].ms, problem->on_cpu[layer].ms, own[layer].weight_bytes,
                     placement);
        placement->host_bytes += memory_block_bytes(problem->memory, layer);
        placement->cpu_share += 1.0 / all;
    }
    for (size_t i = 0; i < placement->gpu_count; i++) {
        const struct placement_gpu *gpu = placement->shares[i].gpu;
        add_hops(problem, i ? gpu->hop_ms : 0, placement);
        for (const int end = layer + placement->shares[i].layers; layer < end; layer++) {
            const struct block_cost *block = &gpu->blocks[layer];
            for (int phase = 0; phase < PHASE_COUNT; phase++)
                placement->extra_ms[phase] += block->ms[phase] - own[layer].ms[phase];
            if (layer > placement->cpu_moe_blocks || !block->expert_bytes)
                continue;
            add_cpu_time(problem, block->expert_ms, problem->on_cpu[layer].expert_ms,
                         block->expert_bytes, placement);
            add_hops(problem, 2 * gpu->hop_ms, placement);
            placement->cpu_share +=
                block->expert_ms[PHASE_GENERATE] / block->ms[PHASE_GENERATE] / all;
        }
    }
    return problem->memory->cost->ms + placement->extra_ms[PHASE_FORWARD] +
           placement->extra_ms[PHASE_GENERATE];
}

struct best_placement {
    struct placement placement;
    double ms;
};

/* Returns whether it fits. */
static bool consider(const struct placement_problem *problem, struct placement placement,
                     struct best_placement *best)
{
    struct placement filled = placement;
    if (!divide(problem, &filled, false))
        return false;
    double ms = add_up(problem, &filled);
    filled.is_explicit = placement.cpu_moe_blocks || problem->fills_in_index_order;
    if (!filled.is_explicit && placement.gpu_count > 1 && divide(problem, &placement, true)) {
        const double own_ms = add_up(problem, &placement);
        filled.is_explicit = own_ms > ms * EXPLICIT_GAIN;
        ms = filled.is_explicit ? ms : own_ms;
        filled = filled.is_explicit ? filled : placement;
    }
    if (ms < best->ms * (filled.gpu_count > best->placement.gpu_count ? SPARE_GPU_LOSS : 1))
        *best = (struct best_placement){.placement = filled, .ms = fmin(ms, best->ms)};
    return true;
}

/* Filling GPUs in turn may leave the last ones empty, where llama.cpp would use them all. */
static void consider_spares(const struct placement_problem *problem, struct placement placement,
                            struct best_placement *best)
{
    if (!problem->fills_in_index_order && divide(problem, &placement, true) &&
        add_up(problem, &placement) < best->ms * SPARE_GPU_LOSS)
        best->placement = placement;
}

static struct placement on_first_gpus(const struct placement_problem *problem, size_t count)
{
    struct placement placement = {.gpu_layers = language_of(problem)->blocks + 1,
                                  .gpu_count = count};
    for (size_t i = 0; i < count; i++) {
        size_t at = i;
        for (; at && problem->fills_in_index_order &&
               placement.shares[at - 1].gpu->route->index > problem->gpus[i].route->index;
             at--)
            placement.shares[at] = placement.shares[at - 1];
        placement.shares[at].gpu = &problem->gpus[i];
    }
    return placement;
}

/* Leaves as little to the CPU as it can: whole blocks, or else only their experts. */
static void consider_cpu(const struct placement_problem *problem, const struct placement whole,
                         struct best_placement *best)
{
    struct placement placement = whole;
    while (--placement.gpu_layers > 1 && !consider(problem, placement, best))
        continue;
    placement = whole;
    while (++placement.cpu_moe_blocks < whole.gpu_layers)
        if (problem->gpus->blocks[placement.cpu_moe_blocks].expert_bytes &&
            consider(problem, placement, best))
            return;
}

bool placement_search(const struct placement_problem *problem, struct placement *result)
{
    struct best_placement best = {.ms = INFINITY};
    bool fits = false;
    for (size_t count = 1; count <= problem->gpu_count; count++) {
        struct placement whole = on_first_gpus(problem, count), tight = whole;
        tight.is_tight = true;
        if (fits)
            consider_spares(problem, whole, &best);
        else if (consider(problem, whole, &best) || consider(problem, tight, &best))
            fits = true;
        else if (problem->on_cpu)
            consider_cpu(problem, whole, &best);
    }
    *result = best.placement;
    return isfinite(best.ms);
}
