/* The part of a device's work that is left to the CPU. */
#ifndef SELECT_CPU_FALLBACK_H
#define SELECT_CPU_FALLBACK_H

#include "select/evaluate.h"

/* NULL unless the CPU is there, with scores or an estimate. */
const struct speeds *host_speeds(struct appraisal *appraisal);

/* The cost, with the operators that the engine refuses on the CPU. False if the candidate is
 * rejected, or memory is short. */
bool cost_with_fallback(struct appraisal *appraisal, const struct engine *engine,
                        const struct scenario *scenario, struct cost *cost,
                        struct candidate *candidate);

/* For a language model of which only `gpu_layers` fit. The host holds `bytes` of it. */
void leave_to_host(struct appraisal *appraisal, const struct scenario *scenario, double bytes,
                   struct cost *cost, struct candidate *candidate);

#endif
