#include "kernels/workspace.h"

#include "os/thread.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, bytes) ((void)0)
#endif

enum { ALIGNMENT = 64, GAP = 5 * ALIGNMENT, SMALLEST = 8 << 20 };

bool workspace_open(struct workspace *workspace, size_t capacity)
{
    for (capacity = MAX(capacity, SMALLEST); capacity >= SMALLEST; capacity /= 2) {
        void *base = os_pages_map(capacity);
        if (base) {
            *workspace = (struct workspace){.base = base, .capacity = capacity, .used = 0};
            return true;
        }
    }
    return false;
}

void workspace_close(struct workspace *workspace)
{
    ASAN_UNPOISON_MEMORY_REGION(workspace->base, workspace->capacity);
    os_pages_unmap(workspace->base, workspace->capacity);
}

void *workspace_take(struct workspace *workspace, size_t bytes)
{
    /* The gap keeps equal buffers out of each other's cache sets, and shows ASan an overrun. */
    size_t padded = (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT + GAP;
    if (padded > workspace->capacity - workspace->used)
        return NULL;
    char *start = workspace->base + workspace->used;
    workspace->used += padded;
    ASAN_POISON_MEMORY_REGION(start, padded);
    ASAN_UNPOISON_MEMORY_REGION(start, bytes);
    return start;
}

void workspace_reset(struct workspace *workspace)
{
    workspace->used = 0;
}
