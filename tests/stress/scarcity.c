#include "tests/stress/scarcity.h"

#include "base/base.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* The dynamic linker allocates before the sanitizers are ready. */
#define EARLY __attribute__((no_sanitize("address", "undefined")))

#ifdef __SANITIZE_ADDRESS__
#define REAL(name) __interceptor_##name
enum { COUNTED = 0 };
#else
#define REAL(name) __libc_##name
enum { COUNTED = 1 };
#endif

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
void *REAL(malloc)(size_t size);
void *REAL(calloc)(size_t count, size_t size);
void *REAL(realloc)(void *block, size_t size);
void REAL(free)(void *block);
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

enum { KEY_BITS = 20, LARGE_BYTES = 80 };

static enum scarcity mode;
static bool by_number, has_failed, was_tried[1 << KEY_BITS];
static uint64_t calls;
static long blocks;

void scarcity_reset(bool each_in_turn)
{
    by_number = each_in_turn;
    memset(was_tried, 0, sizeof was_tried);
}

void scarcity_begin(enum scarcity scarcity)
{
    mode = scarcity;
    has_failed = false;
    calls = 0;
}

bool scarcity_end(void)
{
    mode = PLENTY;
    return has_failed;
}

long blocks_in_use(void)
{
    return blocks * COUNTED;
}

#ifdef __GLIBC__
EARLY static bool fails(size_t size, const void *caller)
{
    if (mode == PLENTY || (has_failed && mode == ONE_FAILS))
        return false;
    const uint64_t odd = 0x9E3779B97F4A7C15, depth = (uintptr_t)__builtin_frame_address(0);
    const uint64_t site = (((uintptr_t)caller * odd + depth) * odd + MIN(size, LARGE_BYTES)) * odd;
    bool *tried = &was_tried[by_number ? calls++ % sizeof was_tried : site >> (64 - KEY_BITS)];
    if (!has_failed && *tried)
        return false;
    *tried |= !has_failed;
    errno = ENOMEM;
    return has_failed = true;
}

EARLY static void *counted(void *block)
{
    blocks += block != NULL;
    return block;
}

EARLY void *malloc(size_t size)
{
    return fails(size, __builtin_return_address(0)) ? NULL : counted(REAL(malloc)(size));
}

EARLY void *calloc(size_t count, size_t size)
{
    return fails(size, __builtin_return_address(0)) ? NULL : counted(REAL(calloc)(count, size));
}

EARLY void *realloc(void *block, size_t size)
{
    if (fails(size, __builtin_return_address(0)))
        return NULL;
    return block ? REAL(realloc)(block, size) : counted(REAL(malloc)(size));
}

/* ASan's own does not come through malloc. */
EARLY char *strdup(const char *text)
{
    const size_t size = strlen(text) + 1;
    char *copy = malloc(size);
    return copy ? memcpy(copy, text, size) : NULL;
}

EARLY void free(void *block)
{
    blocks -= block != NULL;
    REAL(free)(block);
}
#endif
