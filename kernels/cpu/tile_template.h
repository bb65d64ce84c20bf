/* The matrix multiplication's inner loop, for steps of 4 bytes. Define these and include the file,
 * as often as needed; it defines `static void TILE_NAME(const struct gemm_tile *)` and forgets them
 * again.
 *
 *   TILE_NAME
 *   TILE_SUM                  the vector type of the sums
 *   TILE_LOAD(bytes)          a vector of weights
 *   TILE_LOAD_BYTES           how many bytes that takes
 *   TILE_STEP(sum, a, b)      the new sum, for a step of A broadcast in `a` and weights in `b`
 *
 * TILE_ROWS (at most 6) and TILE_VECTORS give the tile's size, and stay defined.
 */
#include "kernels/cpu/isa.h"

#include <string.h>

#ifndef TILE_PASTE
#define TILE_PASTE_(a, b) a##b
#define TILE_PASTE(a, b) TILE_PASTE_(a, b)
#endif
#define TILE_BODY TILE_PASTE(TILE_NAME, _rows)

/* Inlined with constant arguments, so that the sums live in registers. */
__attribute__((always_inline)) static inline void TILE_BODY(const struct gemm_tile *tile, int rows,
                                                            bool prefetching)
{
    typedef int32_t words __attribute__((vector_size(sizeof(TILE_SUM))));
    typedef TILE_SUM unaligned __attribute__((aligned(4), may_alias));
    const size_t a_stride = tile->a_stride, c_stride = tile->c_stride;
    const char *a = tile->a, *b = tile->b, *prefetch = tile->prefetch;
    char *const c = tile->c;
    const bool accumulate = tile->accumulate;
    TILE_SUM sums[TILE_ROWS][TILE_VECTORS];
    UNROLLED
        for (int row = 0; row < rows; row++) {
            UNROLLED
                for (int v = 0; v < TILE_VECTORS; v++) {
                    sums[row][v] = (TILE_SUM){0};
                    if (accumulate)
                        sums[row][v] = ((unaligned *)(c + row * c_stride))[v];
                    else
                        __builtin_prefetch((unaligned *)(c + row * c_stride) + v, 0, 2);
                }
        }

#pragma GCC unroll 4
    for (const char *end = a + 4 * tile->steps; a < end; a += 4) {
        TILE_SUM weights[TILE_VECTORS];
        UNROLLED
            for (int v = 0; v < TILE_VECTORS; v++) {
                /* One row waits for memory, and the CPU itself looks no further than a page. */
                if (rows == 1 && v * TILE_LOAD_BYTES % 64 == 0)
                    __builtin_prefetch(b + 8192, 0, 2);
                weights[v] = (TILE_SUM)TILE_LOAD(b);
                b += TILE_LOAD_BYTES;
            }
        if (prefetching) {
            __builtin_prefetch(prefetch, 0, 2);
            prefetch += 64;
        }
        UNROLLED
            for (int row = 0; row < rows; row++) {
                int32_t step;
                memcpy(&step, a + row * a_stride, sizeof step);
                words broadcast = (words){0} + step;
                UNROLLED
                    for (int v = 0; v < TILE_VECTORS; v++) {
                        sums[row][v] = TILE_STEP(sums[row][v], broadcast, weights[v]);
                    }
            }
    }

    UNROLLED
        for (int row = 0; row < rows; row++) {
            UNROLLED
                for (int v = 0; v < TILE_VECTORS; v++) {
                    ((unaligned *)(c + row * c_stride))[v] = sums[row][v];
                }
        }
}

static void TILE_NAME(const struct gemm_tile *tile)
{
    UNROLLED
        for (int rows = 1; rows <= TILE_ROWS; rows++) {
            if (tile->rows == rows && tile->prefetch)
                TILE_BODY(tile, rows, true);
            else if (tile->rows == rows)
                TILE_BODY(tile, rows, false);
        }
}

#undef TILE_BODY
#undef TILE_NAME
#undef TILE_SUM
#undef TILE_LOAD
#undef TILE_LOAD_BYTES
#undef TILE_STEP
