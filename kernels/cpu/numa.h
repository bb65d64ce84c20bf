/* Placing a buffer's pages on a machine with several NUMA nodes. */
#ifndef KERNELS_CPU_NUMA_H
#define KERNELS_CPU_NUMA_H

#include "kernels/cpu/pool.h"

/* Linux puts a page on the node of the thread that first writes it, so a buffer that one thread
 * filled is served by one node's memory alone. This moves each part to the threads that will work
 * on it, and keeps the contents. The buffer must be private, anonymous memory. */
void numa_distribute(struct pool *pool, int threads, void *data, size_t bytes);

#endif
