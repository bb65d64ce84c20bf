/* The number of threads on which a CPU runs one model fastest. */
#ifndef SELECT_THREADS_CHOICE_H
#define SELECT_THREADS_CHOICE_H

#include "select/evaluate.h"

/* The most that are advised for any model; UNKNOWN off the CPU. */
int threads_limit(const struct cost_context *context, const struct device *device,
                  const struct route *route);

/* The candidate and its cost come with the most threads, and leave with the best. */
void threads_choose(struct cost_context *context, const struct cost_scenario *scenario,
                    struct cost *cost, struct candidate *candidate);

#endif
