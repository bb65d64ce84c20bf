/* Placing a buffer's pages on a machine with several NUMA nodes. */
#include "kernels/cpu/pool.h"

#include "os/thread.h"

#include <stdlib.h>
#include <string.h>

/* A chunk is a huge page. Each thread that moves chunks needs one to spare, and a few such threads
 * are enough to reach every node. */
enum { CHUNK = 2 << 20, MOST_MOVERS = 16 };

struct page_migration {
    char *first;
    size_t chunks, threads, movers;
};

/* Drops the pages and writes them again. Containers forbid mbind() by default, but not this. */
static void move_share(const void *opaque, size_t thread)
{
    const struct page_migration *job = opaque;
    const size_t mover = thread * job->movers / job->threads;
    const size_t first = job->chunks * mover / job->movers,
                 end = job->chunks * (mover + 1) / job->movers;
    const bool leads_its_group = !thread || (thread - 1) * job->movers / job->threads != mover;
    char *spare = leads_its_group && first < end ? malloc(CHUNK) : NULL;
    for (size_t i = first; spare && i < end; i++) {
        char *chunk = job->first + i * CHUNK;
        memcpy(spare, chunk, CHUNK);
        os_pages_drop(chunk, CHUNK);
        memcpy(chunk, spare, CHUNK);
    }
    free(spare);
}

void numa_distribute(struct pool *pool, int threads, void *data, size_t bytes)
{
    const size_t before = -(uintptr_t)data % CHUNK;
    if (bytes < before + CHUNK)
        return;
    const struct page_migration job = {.first = (char *)data + before,
                                       .chunks = (bytes - before) / CHUNK,
                                       .threads = (size_t)threads,
                                       .movers = (size_t)MIN(threads, MOST_MOVERS)};
    pool_run(pool, move_share, &job, job.threads);
}
