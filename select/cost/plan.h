/* An execution plan says how a runtime would run each layer: in which precision, fused or not,
 * and on the device or on the CPU. */
#pragma once

#include "select/cost/cost.h"

struct planned_layer {
    enum precision arithmetic; /* always one that the route has */
    enum precision data;       /* of its inputs and outputs, or NO_PRECISION if any will do */
    bool dynamic;              /* it is quantized as it runs */
    bool fused;                /* into the matmul or convolution before it */
    int gemm_kind;             /* the layer kind of that GEMM or of itself; otherwise UNKNOWN */
    int consumers;             /* how many layers read its output */
    double weight_bytes;

    /* These are updated while the layers' costs are computed. */
    bool transferred;      /* its output has been sent between the device and the host */
    unsigned converted_to; /* the precisions to which its output has been converted */
    double queued_seconds; /* the GPU's backlog once the host has launched this layer */
};

struct execution_plan {
    const struct cost_scenario *scenario;
    struct planned_layer *layers; /* the caller frees them */
    /* The scenario's own, and those for the layers that stay in fp32. */
    double coefficients[COEFFICIENT_COUNT], fp32_coefficients[COEFFICIENT_COUNT];
    bool weights_miss_cache, uses_bitsandbytes;
    bool trims_heap; /* Its results are too large for the allocator to keep their memory. */
    double seconds_per_weight_byte;
};

/* Also sets the sizes in `cost`. Returns false when memory is short. */
bool execution_plan_init(struct execution_plan *plan, const struct cost_scenario *scenario,
                         struct cost *cost);

/* These give the five terms of the cost equation for one repeat of a layer, and the layer's whole
 * time. Call one of them once for each layer, in order, since they update the plan. */
void layer_cost_seconds(const struct execution_plan *plan, const struct layer *layer,
                        const struct planned_layer *planned, double seconds[LIMIT_COUNT]);
double layer_cost_ms(const struct execution_plan *plan, size_t index);
/* Returns what one repeat reads and writes, weights included. */
double layer_cost_bytes(const struct layer *layer, const struct planned_layer *planned);

/* A partition divides the layers between a device and the CPU. */
struct partition {
    bool *on_host;     /* for each layer, or NULL if none falls back; the caller frees it */
    const char *cause; /* the first unsupported operator */
    size_t on_device;  /* how many layers stay there */
};

/* `operators` may be NULL. `own_format` says that the layers have the runtime's own operator names.
 * Returns false when memory is short. */
bool partition_init(struct partition *partition, const struct accel_workload *workload,
                    const struct operator_support *operators, bool own_format);
