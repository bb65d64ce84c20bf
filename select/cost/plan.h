/* How a runtime would run each layer: in which precision, and fused or not. */
#ifndef SELECT_COST_PLAN_H
#define SELECT_COST_PLAN_H

#include "select/cost/cost.h"

struct planned_layer {
    enum precision arithmetic; /* a precision that the route has */
    enum precision
        data; /* the precision of what goes in and out; UNKNOWN where it does not matter */
    bool dynamic;
    bool fused;
    int gemm_kind; /* of the product that it is or is fused into; otherwise UNKNOWN */
    int consumers;
    bool crossed;          /* between the device and the host */
    unsigned converted_to; /* the precisions to which its output was converted already */
    double weight_bytes;
    double queued_seconds; /* what a GPU still has to do when the host has launched this layer */
};

struct execution_plan {
    const struct cost_scenario *scenario;
    struct planned_layer *layers; /* for free() */
    double seconds_per_weight_byte;
};

/* Also sets the cost's sizes. False when memory is short. */
bool execution_plan_init(struct execution_plan *plan, const struct cost_scenario *scenario,
                         struct cost *cost);

#endif
