/* The files that compute the terms of one layer's cost share this. */
#pragma once

#include "select/cost/plan.h"

struct layer_context {
    const struct execution_plan *plan;
    const struct route_curves *curves;
    const struct layer *layer;
    const struct planned_layer *planned;
    /* These are the scenario's own, or those for the layers that stay in fp32. */
    const struct runtime_kernels *kernels;
    const double *coefficients;
    bool is_serial; /* The runtime keeps the layer on one thread. */
    /* What it reads and writes, and the time of that on the threads that were measured. */
    double moved_bytes, moving_seconds;
};

/* In gemm_cost.c. Sets a GEMM's compute, weights and memory terms, and adds to its conversions. */
void gemm_cost_seconds(const struct layer_context *context, double seconds[LIMIT_COUNT]);

/* In kernel_class.c. This says whether the runtime keeps the layer on one thread. */
bool kernel_class_is_serial(const struct layer_context *context);
/* Returns the factor that applies to a GEMM's arithmetic. */
enum coefficient kernel_class_factor(const struct layer_context *context);
/* These return the time of a layer's scalar code on one thread of the reference CPU. */
double kernel_class_gemm_ns(const struct layer_context *context);
double kernel_class_streaming_ns(const struct layer_context *context);

/* In a mixture of experts, each row reads the weights of only one expert. */
static inline double layer_weight_share_read(const struct layer *layer)
{
    return layer->experts > 1 ? MIN(layer->m / layer->experts, 1) : 1;
}
