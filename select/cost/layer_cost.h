/* One layer's time: our kernels' scores, as the runtime's figures change them. */
#ifndef SELECT_COST_LAYER_COST_H
#define SELECT_COST_LAYER_COST_H

#include "select/cost/plan.h"

/* What one run would take if each limit were the only one. Layers must come in their order, since a
 * result is converted only once. */
void layer_cost_seconds(const struct execution_plan *plan, const struct layer *layer,
                        const struct planned_layer *planned, double seconds[LIMIT_COUNT]);
/* What one run reads and writes, weights included. */
double layer_cost_bytes(const struct layer *layer, const struct planned_layer *planned);

#endif
