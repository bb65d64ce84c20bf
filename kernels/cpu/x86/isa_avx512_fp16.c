/* AVX512-FP16. Sums are kept in fp16 too, as the runtimes that use it keep them. */
#include "core/profile.h"
#include "kernels/cpu/isa.h"
#include "probe/cpu/features.h"

#include <immintrin.h>
#include <string.h>

typedef float floats __attribute__((vector_size(64), aligned(4), may_alias));

#ifdef __AVX512FP16__
typedef __m512h halves;
#define BROADCAST(bits) ((halves)_mm512_set1_epi16((short)(bits)))
#define MULTIPLY_ADD _mm512_fmadd_ph
#define WIDEN(sum, part) _mm512_cvtph_ps(_mm512_extracti64x4_epi64((__m512i)(sum), part))
#endif

#ifdef MULTIPLY_ADD
enum { ROWS = 8, VECTORS = 2 };

/* Inlined with a constant count, so that the sums live in registers. */
__attribute__((always_inline)) static inline void multiply_rows(const struct gemm_tile *tile,
                                                                int rows)
{
    const halves *b = (const halves *)tile->b;
    halves sums[ROWS][VECTORS] = {0};
    for (size_t step = 0; step < tile->steps; step++, b += VECTORS) {
        if (tile->prefetch)
            __builtin_prefetch(tile->prefetch + 64 * step, 0, 2);
        UNROLLED
            for (int row = 0; row < rows; row++) {
                uint16_t value;
                memcpy(&value, tile->a + row * tile->a_stride + step * sizeof value, sizeof value);
                const halves a = BROADCAST(value);
                sums[row][0] = MULTIPLY_ADD(a, b[0], sums[row][0]);
                sums[row][1] = MULTIPLY_ADD(a, b[1], sums[row][1]);
            }
    }
    UNROLLED
        for (int row = 0; row < rows; row++) {
            floats *c = (floats *)(tile->c + row * tile->c_stride);
            const floats wide[] = {WIDEN(sums[row][0], 0), WIDEN(sums[row][0], 1),
                                   WIDEN(sums[row][1], 0), WIDEN(sums[row][1], 1)};
            UNROLLED
                for (int v = 0; v < 2 * VECTORS; v++) {
                    if (tile->accumulate)
                        c[v] += wide[v];
                    else
                        c[v] = wide[v];
                }
        }
}

static void multiply(const struct gemm_tile *tile)
{
    UNROLLED
        for (int rows = 1; rows <= ROWS; rows++) {
            if (tile->rows == rows)
                multiply_rows(tile, rows);
        }
}
#endif

const struct isa isa_avx512_fp16 = {
    .name = "avx512_fp16",
    .needs = ISA_AVX512 | BIT(CPU_AVX512_FP16),
#ifdef MULTIPLY_ADD /* which gcc 11 lacks */
    .microkernels[FP16] = {multiply, ROWS, 32 * VECTORS, 1, SUPPORT_NATIVE, NULL},
#endif
};
