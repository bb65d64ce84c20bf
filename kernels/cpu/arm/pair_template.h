/* The matmul's inner loop for the matrix instructions, which multiply two rows by two columns,
 * each 8 bytes deep. Define TILE_SUM, TILE_STORE and TILE_STEP as for lane_template.h;
 * this file defines `multiply`. */
#include "kernels/cpu/arm/tile.h"

enum { TILE_ROWS = 6, TILE_COLUMNS = 16 };

INLINED void multiply_rows(const struct gemm_tile *tile, int rows)
{
    const size_t a_stride = tile->a_stride;
    const int pairs = (rows + 1) / 2;
    const uint8_t *a = (const uint8_t *)tile->a;
    const char *b = tile->b;
    TILE_SUM sums[TILE_ROWS / 2][TILE_COLUMNS / 2];
    FOR_UNROLLED(pair, pairs)
        FOR_UNROLLED(v, TILE_COLUMNS / 2)
            sums[pair][v] = (TILE_SUM){0};

    for (size_t left = tile->steps; left; left--, a += 8) {
        uint8x16_t values[TILE_ROWS / 2], next = load(b);
        FOR_UNROLLED(pair, pairs) /* an odd row out pairs with itself */
            values[pair] = vcombine_u8(vld1_u8(a + 2 * pair * a_stride),
                                       vld1_u8(a + MIN(2 * pair + 1, rows - 1) * a_stride));
        FOR_UNROLLED(v, TILE_COLUMNS / 2) {
            const uint8x16_t weights = next;
            b += sizeof weights;
            if (v + 1 < TILE_COLUMNS / 2)
                next = load(b);
            FOR_UNROLLED(pair, pairs)
                ADD_WITH(TILE_STEP, sums[pair][v], values[pair], weights);
        }
    }

    /* A vector holds two columns of one row, and then of the other. */
    FOR_UNROLLED(row, rows)
        FOR_UNROLLED(v, TILE_COLUMNS / 4) {
            const uint64x2_t left = (uint64x2_t)sums[row / 2][2 * v],
                             right = (uint64x2_t)sums[row / 2][2 * v + 1];
            TILE_STORE(tile, row, 4 * v,
                       (TILE_SUM)(row % 2 ? vzip2q_u64(left, right) : vzip1q_u64(left, right)));
        }
}

static void multiply(const struct gemm_tile *tile)
{
    FOR_THESE_ROWS(multiply_rows, tile, TILE_ROWS);
}
