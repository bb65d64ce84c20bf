/* The matmul's inner loop for instructions that multiply by one lane of a vector, so that one load
 * of A serves several steps. Define these and include the file, which defines
 * `static void TILE_NAME(const struct gemm_tile *)` and forgets them again.
 *
 *   TILE_NAME
 *   TILE_SUM                     the vector type of the sums
 *   TILE_LANES                   4 or 8: the sums in a vector, and the steps in 16 bytes of A
 *   TILE_LOAD(bytes)             a vector of weights
 *   TILE_LOAD_BYTES              how many bytes that takes
 *   TILE_STEP                    the instruction on sums, weights and A, without A's lane
 *   TILE_STORE                   a function like store_fp32
 *
 * TILE_ROWS and TILE_VECTORS give the tile's size, and stay defined.
 */
#include "kernels/cpu/arm/tile.h"

#define TILE_BODY TILE_PASTE(TILE_NAME, _rows)

/* A macro, because the lane is part of the instruction. The next weights load meanwhile. */
#define TILE_LANE(lane, is_last)                                                                   \
    FOR_UNROLLED(v, TILE_VECTORS) {                                                                \
        const uint8x16_t weights = next;                                                           \
        b += TILE_LOAD_BYTES;                                                                      \
        if (!(is_last) || v + 1 < TILE_VECTORS)                                                    \
            next = (uint8x16_t)TILE_LOAD(b);                                                       \
        FOR_UNROLLED(row, rows)                                                                    \
            ADD_WITH(TILE_STEP "[" #lane "]", sums[row][v], weights, values[row]);                 \
    }

INLINED void TILE_BODY(const struct gemm_tile *tile, int rows)
{
    const size_t a_stride = tile->a_stride, step_bytes = 16 / TILE_LANES;
    const char *a = tile->a, *b = tile->b;
    uint8x16_t values[TILE_ROWS];
    TILE_SUM sums[TILE_ROWS][TILE_VECTORS];
    FOR_UNROLLED(row, rows)
        FOR_UNROLLED(v, TILE_VECTORS)
            sums[row][v] = (TILE_SUM){0};

    for (size_t left = tile->steps / TILE_LANES; left; left--, a += 16) {
        uint8x16_t next = (uint8x16_t)TILE_LOAD(b);
        FOR_UNROLLED(row, rows)
            values[row] = load(a + row * a_stride);
        TILE_LANE(0, false);
        TILE_LANE(1, false);
        TILE_LANE(2, false);
        TILE_LANE(3, TILE_LANES == 4);
#if TILE_LANES == 8
        TILE_LANE(4, false);
        TILE_LANE(5, false);
        TILE_LANE(6, false);
        TILE_LANE(7, true);
#endif
    }
    for (size_t left = tile->steps % TILE_LANES; left; left--, a += step_bytes) {
        uint8x16_t next = (uint8x16_t)TILE_LOAD(b);
        FOR_UNROLLED(row, rows) {
            uint32_t step = 0;
            memcpy(&step, a + row * a_stride, step_bytes);
            values[row] = (uint8x16_t)vdupq_n_u32(step);
        }
        TILE_LANE(0, true);
    }

    FOR_UNROLLED(row, rows)
        FOR_UNROLLED(v, TILE_VECTORS)
            TILE_STORE(tile, row, v * TILE_LANES, sums[row][v]);
}

static void TILE_NAME(const struct gemm_tile *tile)
{
    FOR_THESE_ROWS(TILE_BODY, tile, TILE_ROWS);
}

#undef TILE_BODY
#undef TILE_LANE
#undef TILE_NAME
#undef TILE_SUM
#undef TILE_LANES
#undef TILE_LOAD
#undef TILE_LOAD_BYTES
#undef TILE_STEP
#undef TILE_STORE
