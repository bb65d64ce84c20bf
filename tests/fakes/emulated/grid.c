#include "tests/fakes/emulated/grid.h"

#include "base/half.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <ucontext.h>

enum { MAX_THREADS = 1024, STACK_BYTES = 64 << 10 };

typedef uint32_t words __attribute__((vector_size(16)));

/* For builtins.hpp. */
unsigned grid_thread, grid_group[2];
/* It is the shared memory of a kernel that gets that at its launch. */
_Alignas(1024) char dynamic_tile[192 << 10];
void grid_barrier(void);
/* Older clangs call these for fp16. */
float __gnu_h2f_ieee(uint16_t half);
uint16_t __gnu_f2h_ieee(float value);

static const struct grid *running;
static ucontext_t scheduler, threads[MAX_THREADS];
static unsigned waiting;
static bool uses_barriers;
/* The C library's own: ASan's would warn, and take long. */
static __typeof__(swapcontext) *swap;

float __gnu_h2f_ieee(uint16_t half)
{
    return fp16_to_float(half);
}

uint16_t __gnu_f2h_ieee(float value)
{
    return float_to_fp16(value);
}

void grid_barrier(void)
{
    if (!uses_barriers)
        abort();
    waiting++;
    swap(&threads[grid_thread], &scheduler);
}

static void run_thread(void)
{
    void (*kernel)(void *, void *, void *, words) = running->kernel;
    const uint32_t *shape = running->shape;
    kernel(running->operands[0], running->operands[1], running->operands[2],
           (words){shape[0], shape[1], shape[2], shape[3]});
}

static void start_thread(void)
{
    static char stacks[MAX_THREADS][STACK_BYTES];
    ucontext_t *own = &threads[grid_thread];
    getcontext(own);
    own->uc_stack = (stack_t){.ss_sp = stacks[grid_thread], .ss_size = STACK_BYTES};
    own->uc_link = &scheduler;
    makecontext(own, run_thread, 0);
}

/* Returns whether it met a barrier. */
static bool run_in_turns(void)
{
    int rounds = 0;
    do {
        waiting = 0;
        for (grid_thread = 0; grid_thread < running->threads; grid_thread++) {
            if (!rounds)
                start_thread();
            swap(&scheduler, &threads[grid_thread]);
        }
        if (waiting && waiting != running->threads)
            abort();
        rounds++;
    } while (waiting);
    return rounds > 1;
}

/* Taking turns is slow, and the first group shows whether it is needed. */
static void run_group(void)
{
    if (uses_barriers)
        uses_barriers = run_in_turns();
    else
        for (grid_thread = 0; grid_thread < running->threads; grid_thread++)
            run_thread();
}

void grid_run(const struct grid *grid)
{
    void *libc = dlopen("libc.so.6", RTLD_LAZY);
    swap = libc ? (__typeof__(swap))dlsym(libc, "swapcontext") : swapcontext;
    running = grid;
    uses_barriers = true;
    for (grid_group[1] = 0; grid_group[1] < grid->groups[1]; grid_group[1]++)
        for (grid_group[0] = 0; grid_group[0] < grid->groups[0]; grid_group[0]++)
            run_group();
}
