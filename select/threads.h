/* How a CPU's speed depends on the number of threads. */
#ifndef SELECT_THREADS_H
#define SELECT_THREADS_H

#include "select/speeds.h"

/* Sets the members of `speeds` that depend on the thread count. */
void speeds_set_threads(struct speeds *speeds, const struct device *device,
                        const struct route *route, int threads);

#endif
