/* What a candidate needs of a device's memory, and what can be done when that is too much. */
#ifndef SELECT_COST_MEMORY_H
#define SELECT_COST_MEMORY_H

#include "select/cost/cost.h"

struct memory_model {
    const struct cost_scenario *scenario;
    const struct cost *cost;
    double base_bytes; /* the runtime's own */
    double available;  /* NAN if it is unknown */
    bool any_runtime;  /* none was named, so quantized weights may bring their own */
};

/* Sets `memory_bytes`; for training, `max_batch`; and for a language model, `gpu_layers` and what
 * would let all of it fit. With `may_split`, the memory is that of the layers that fit. Returns the
 * bytes that are then left to the host. */
double memory_fit(const struct memory_model *memory, bool may_split, struct candidate *candidate);

/* Moves the blocks that are not on the GPU to the CPU, whose costs `on_cpu` has. */
void memory_add_offload_cost(const struct cost_scenario *scenario, const struct block_cost *on_cpu,
                             struct candidate *candidate, struct cost *cost);

#endif
