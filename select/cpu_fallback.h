/* The part of a device's work that is left to the CPU. */
#ifndef SELECT_CPU_FALLBACK_H
#define SELECT_CPU_FALLBACK_H

#include "select/evaluate.h"

/* NULL unless the CPU is there, with scores or an estimate. */
const struct route_curves *cpu_curves(struct cost_context *context);

/* The cost, with the operators that the engine refuses on the CPU. False if the candidate is
 * rejected, or memory is short. */
bool cpu_fallback_cost(struct cost_context *context, const struct execution_provider *provider,
                       const struct cost_scenario *scenario, struct cost *cost,
                       struct candidate *candidate);

/* For a language model of which only `gpu_layers` fit. The host holds `bytes` of it. */
void cpu_fallback_offload(struct cost_context *context, const struct cost_scenario *scenario,
                          double bytes, struct cost *cost, struct candidate *candidate);

#endif
