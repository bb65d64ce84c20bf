/* AVX-VNNI: four int8 products a lane in one instruction. */
#include "core/profile.h"
#include "kernels/cpu/isa.h"
#include "probe/cpu/features.h"

#include <immintrin.h>

typedef int32_t s32x8 __attribute__((vector_size(32)));

#define TILE_ROWS 6
#define TILE_VECTORS 2

#define TILE_NAME multiply
#define TILE_SUM s32x8
#define TILE_LOAD(b) _mm256_load_si256((const __m256i *)(b))
#define TILE_LOAD_BYTES 32
#define TILE_STEP(sum, a, b)                                                                       \
    ((s32x8)_mm256_dpbusd_avx_epi32((__m256i)(sum), (__m256i)(a), (__m256i)(b)))
#include "kernels/cpu/tile_template.h"

const struct isa isa_avx_vnni = {
    .name = "avx_vnni",
    .needs = ISA_AVX_VNNI,
    .microkernels[INT8] = {multiply, TILE_ROWS, 8 * TILE_VECTORS, 4, SUPPORT_NATIVE, NULL},
};
