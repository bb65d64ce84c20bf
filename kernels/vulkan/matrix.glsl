/* The product on cooperative matrices, of the shape that the device lists. A group stages 64 bytes
 * of depth, and each of its four subgroups keeps a quarter of the sums. */

#if INT8
#define element int8_t
#define total int
#else
#define element float16_t
#define total float
#endif
#define Left coopmat<element, gl_ScopeSubgroup, MATRIX_M, MATRIX_K, gl_MatrixUseA>
#define Right coopmat<element, gl_ScopeSubgroup, MATRIX_K, MATRIX_N, gl_MatrixUseB>
#define Sums coopmat<total, gl_ScopeSubgroup, MATRIX_M, MATRIX_N, gl_MatrixUseAccumulator>

/* The tile's unit is 8 bytes. Lines are padded by two, which spreads them over the memory's banks
 * and keeps them aligned to 16 bytes. */
const uint PER_UNIT = INT8 != 0 ? 8 : 4;
const uint DEPTH = 8 * PER_UNIT;
const uint LINE = 10;
const uint WIDE_LINE = TILE_N / 4 + 2;
const uint WEIGHTS = TILE_M * LINE;
const uint DOWN = TILE_M / 2 / MATRIX_M;
const uint ACROSS = TILE_N / 2 / MATRIX_N;

KERNEL_WITH_TILE(uvec4, uvec4, total, uvec2, (TILE_M + TILE_N) * LINE)
{
    const uint first_row = GROUP_Y * TILE_M, first_column = GROUP_X * TILE_N;
    const uint own_row = gl_SubgroupID / 2 * (TILE_M / 2);
    const uint own_column = gl_SubgroupID % 2 * (TILE_N / 2);
    const uint per_read = 2 * PER_UNIT / PER_STEP4; /* step4s in 16 bytes */
    Sums sums[DOWN * ACROSS];
    UNROLLED(i, DOWN * ACROSS)
        sums[i] = Sums(0);

    for (uint k = 0; k < product_depth(shape); k += DEPTH) {
        const uint chunk = chunk_start(shape, k);
        for (uint i = THREAD; i < TILE_M * 4; i += GROUP) {
            const uvec4 a =
                source[(row_start(shape, first_row + i / 4) + chunk) / per_read + i % 4];
            tile[i / 4 * LINE + i % 4 * 2] = a.xy;
            tile[i / 4 * LINE + i % 4 * 2 + 1] = a.zw;
        }
#if INT8 /* a word holds four steps of one column, so the tile goes by columns */
        for (uint i = THREAD; i < TILE_N * 2; i += GROUP) {
            const uint unit = i % 8, four = i / 8;
            const uint at = weight_index(shape, k / STEP + unit * 2, first_column / 4 + four);
            const uvec4 low = weights[at], high = weights[at + 16];
            UNROLLED(j, 4)
                tile[WEIGHTS + (four * 4 + j) * LINE + unit] = uvec2(low[j], high[j]);
        }
#else
        for (uint i = THREAD; i < TILE_N * 4; i += GROUP) {
            const uint step = i / (TILE_N / 8), four = i % (TILE_N / 8) * 2;
            const uvec4 b = weights[weight_index(shape, k + step, first_column / 4 + four) / 2];
            tile[WEIGHTS + step * WIDE_LINE + four] = b.xy;
            tile[WEIGHTS + step * WIDE_LINE + four + 1] = b.zw;
        }
#endif
        BARRIER();
        /* Unrolled, it takes minutes to compile where matrices are small and emulated. */
        [[dont_unroll]] for (uint slice = 0; slice < DEPTH / MATRIX_K; slice++)
        {
            const uint step = slice * MATRIX_K;
            Right b[ACROSS];
            UNROLLED(j, ACROSS) {
                const uint column = own_column + j * MATRIX_N;
#if INT8
                coopMatLoad(b[j], tile, WEIGHTS + column * LINE + step / PER_UNIT, LINE,
                            gl_CooperativeMatrixLayoutColumnMajor);
#else
                coopMatLoad(b[j], tile, WEIGHTS + step * WIDE_LINE + column / PER_UNIT, WIDE_LINE,
                            gl_CooperativeMatrixLayoutRowMajor);
#endif
            }
            UNROLLED(i, DOWN) {
                Left a;
                coopMatLoad(a, tile, (own_row + i * MATRIX_M) * LINE + step / PER_UNIT, LINE,
                            gl_CooperativeMatrixLayoutRowMajor);
                UNROLLED(j, ACROSS)
                    sums[i * ACROSS + j] = coopMatMulAdd(a, b[j], sums[i * ACROSS + j]);
            }
        }
        BARRIER();
    }

    /* The result has room for a whole matrix at its last row. */
    UNROLLED(i, DOWN * ACROSS) {
        const uint row = first_row + own_row + i / ACROSS * MATRIX_M;
        const uint column = first_column + own_column + i % ACROSS * MATRIX_N;
        if (row < product_rows(shape))
            coopMatStore(sums[i], result, row * shape.y + column, shape.y,
                         gl_CooperativeMatrixLayoutRowMajor);
    }
}
