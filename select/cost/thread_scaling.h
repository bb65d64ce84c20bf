/* How a CPU's speed depends on the number of threads. */
#ifndef SELECT_COST_THREAD_SCALING_H
#define SELECT_COST_THREAD_SCALING_H

#include "select/cost/route_curves.h"

/* Sets the members of `speeds` that depend on the thread count. */
void route_curves_set_threads(struct route_curves *curves, const struct device *device,
                              const struct route *route, int threads);
/* The same for speeds that are already made. It also scales the launch, which was timed with the
 * route's best number of threads. */
void route_curves_rescale_threads(struct route_curves *curves, const struct device *device,
                                  const struct route *route, int threads);

/* The next smaller count that is worth trying: a power of two, or one at which a package, a kind of
 * core or the cores themselves run out. 0 after 1. */
int threads_next_lower(const struct cpu_layout *cpu, int threads);

#endif
