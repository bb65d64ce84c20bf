/* AVX-512 BF16: two bf16 products a lane in one instruction. */
#include "core/profile.h"
#include "kernels/cpu/isa.h"
#include "probe/cpu/features.h"

#include <immintrin.h>

#define TILE_ROWS 6
#define TILE_VECTORS 4

#define TILE_NAME multiply
#define TILE_SUM __m512
#define TILE_LOAD(b) _mm512_load_si512((const __m512i *)(b))
#define TILE_LOAD_BYTES 64
#define TILE_STEP(sum, a, b) _mm512_dpbf16_ps(sum, (__m512bh)(a), (__m512bh)(b))
#include "kernels/cpu/tile_template.h"

const struct isa isa_avx512_bf16 = {
    .name = "avx512_bf16",
    .needs = ISA_AVX512_BF16,
    .microkernels[BF16] = {multiply, TILE_ROWS, 16 * TILE_VECTORS, 2, SUPPORT_NATIVE, NULL},
};
