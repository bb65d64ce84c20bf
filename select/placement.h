/* Where the layers of a language model go when one GPU cannot hold them all: on several GPUs, on
 * the CPU, or on the GPU with their experts on the CPU. */
#pragma once

#include "select/cost/memory.h"
#include "select/evaluate.h"

struct placement_gpu {
    const struct device *device;
    const struct route *route;
    double available;
    const struct block_cost *blocks;
    double hop_ms; /* to hand a token's activations over, and wait for that */
};

/* A problem has the candidate's GPU first, and the others from the fastest down. */
struct placement_problem {
    const struct memory_model *memory;
    struct placement_gpu gpus[MAX_SHARING_GPUS];
    size_t gpu_count;
    const struct block_cost *on_cpu; /* NULL if nothing may run there */
    double margin;                   /* that the runtime leaves free on each GPU by default */
    bool fills_in_index_order;       /* as Transformers does, with its embeddings on the first */
};

/* Layers are counted as llama.cpp's -ngl does: the head, and then the blocks from the last. */
struct placement {
    int gpu_layers, cpu_moe_blocks;
    size_t gpu_count;
    struct {
        const struct placement_gpu *gpu;
        int layers;
        double bytes, weight_bytes;
    } shares[MAX_SHARING_GPUS];
    bool is_tight;    /* It fits only within the runtime's margin. */
    bool is_explicit; /* The runtime would not divide the layers in this way by itself. */
    double extra_ms[PHASE_COUNT]; /* over all of it on the first GPU */
    double host_bytes, cpu_share;
};

/* In placement_search.c. Finds the fastest, and returns false if there is none. */
bool placement_search(const struct placement_problem *problem, struct placement *best);

/* Places the model of a candidate whose memory has been set, and updates its cost to match. Only
 * the fastest of a runtime's GPUs is joined by others, so that each placement is listed once. */
void placement_apply(struct cost_context *context, const struct execution_provider *provider,
                     const struct memory_model *memory, struct cost *cost,
                     struct candidate *candidate);
