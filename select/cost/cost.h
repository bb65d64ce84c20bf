/* The cost model predicts how long one workload takes on one route in one runtime:
 *
 *     latency = sum of layer times + host time of the call + transfers
 *     layer   = repeats * (max(compute, weights, memory) + launch + conversion)
 *
 * The maximum is a roofline: a layer is bound by its arithmetic, by streaming its weights, or by
 * moving its activations. Each term is the time of our own kernel at the layer's size, multiplied
 * by the runtime's factor for that kind of kernel. Where a runtime's kernel is scalar code, its
 * time for each element is added.
 *
 *     cost.c          the equation above
 *     layer_cost.c    its five terms for one layer, with gemm_cost.c
 *     kernel_class.c  which coefficients apply to a layer
 *     plan.h          each layer's precision, its fusion, and whether it falls back to the CPU
 *     route_curves.h  our kernels' time at any size, interpolated from a route's scores
 *     runtime_kernels.h  what a runtime fuses and quantizes; the values are in select/runtimes/
 *     coefficients.h  how its speed differs from our kernels'; the values are in fitted.c
 *     calibrate.h     corrections to those, from timings of the runtime on this machine
 *     estimate.h      what stands in for missing scores, from the peaks of attributes.h
 *     memory.h        how much memory the workload needs */
#pragma once

#include "core/ranking.h"
#include "select/cost/route_curves.h"

/* A scenario is everything that a cost depends on. */
struct cost_scenario {
    const struct accel_workload *workload;
    const struct route_curves *curves;
    const struct runtime_kernels *kernels;
    const struct calibration *calibration; /* may be NULL */
    int calibration_row;                   /* the row of it that is for `kernels` */
    bool on_cpu;
    enum precision precision;
    bool changes_precision; /* otherwise each layer keeps the file's */
    bool dynamic;           /* a change to int8 is by dynamic quantization */
    bool fp16_at_fp32_speed;
    /* If this is set, it must be zeroed, and it receives the costs of a language model's
     * embeddings, of each block, and of its head. */
    struct block_cost *blocks;
    /* If this is set, it marks the layers that fall back to the CPU, and only the layers on this
     * scenario's side count. */
    const bool *on_host;
};

struct block_cost {
    double ms[PHASE_COUNT], weight_bytes;
    double expert_ms[PHASE_COUNT], expert_bytes; /* the part of those that is its experts' */
};

struct cost {
    double ms;
    double ms_by_phase[PHASE_COUNT];
    double weight_bytes, activation_bytes, largest_buffer_bytes;
    struct breakdown breakdown; /* its names point into the workload */
};

/* Returns false when memory is short. If the route has no curves for the precision, only the sizes
 * are meaningful. */
bool cost_compute(const struct cost_scenario *scenario, struct cost *cost);
/* Adds the times of `more`, and leaves the sizes alone. */
void cost_add(struct cost *cost, const struct cost *more);
