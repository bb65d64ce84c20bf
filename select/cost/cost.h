/* What one workload costs on one route, layer by layer. */
#ifndef SELECT_COST_COST_H
#define SELECT_COST_COST_H

#include "core/ranking.h"
#include "select/cost/route_curves.h"
#include "select/runtimes.h"

struct cost_scenario {
    const struct accel_workload *workload;
    const struct route_curves *curves;
    const struct cost_coefficients *coefficients;
    bool on_cpu;
    enum precision precision;
    bool changes_precision; /* otherwise each layer keeps the file's */
    bool dynamic;           /* how it changes to int8 */
    bool fp16_at_fp32_speed;
    /* Optional, and zeroed: what each of a language model's blocks costs, between its two ends. */
    struct block_cost *blocks;
    /* Optional: the layers that are the CPU's. Only those of this scenario's side are timed. */
    const bool *on_host;
};

struct block_cost {
    double ms[PHASE_COUNT], weight_bytes;
};

struct cost {
    double ms;
    double ms_by_phase[PHASE_COUNT];
    double weight_bytes, activation_bytes, largest_buffer_bytes;
    struct breakdown breakdown; /* its names point into the workload */
};

/* False when memory is short. Without speeds for the precision, only the sizes mean anything. */
bool cost_compute(const struct cost_scenario *scenario, struct cost *cost);
struct execution_plan;
/* In milliseconds. Layers must come in their order. */
double cost_of_layer(const struct execution_plan *plan, size_t at);
/* Adds the times, not the sizes. */
void cost_add(struct cost *cost, const struct cost *more);

#endif
