/* The memory model says how much of a device's memory a candidate needs, and what would fit if that
 * is too much. */
#pragma once

#include "select/cost/cost.h"

struct memory_model {
    const struct cost_scenario *scenario;
    const struct cost *cost;
    double base_bytes; /* what the runtime needs for itself */
    double available;  /* NAN if it is unknown */
    bool any_runtime;  /* the request names none, so advice may assume llama.cpp */
};

/* Sets the candidate's `memory_bytes`. For training it also sets `max_batch`, and for a language
 * model `gpu_layers` and the context or weight format with which all would fit. With `may_split`,
 * only the layers that fit count, and the result is the number of bytes that are left to the host.
 */
double memory_fit(const struct memory_model *memory, bool may_split, struct candidate *candidate);

/* Updates the cost for the blocks that do not fit on the GPU. `on_cpu` has their costs on the CPU.
 */
void memory_add_offload_cost(const struct cost_scenario *scenario, const struct block_cost *on_cpu,
                             struct candidate *candidate, struct cost *cost);
