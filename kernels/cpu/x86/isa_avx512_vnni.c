/* AVX-512 VNNI: four int8 products a lane in one instruction. */
#include "core/profile.h"
#include "kernels/cpu/isa.h"
#include "probe/cpu/features.h"

#include <immintrin.h>

typedef int32_t s32x16 __attribute__((vector_size(64)));

#define TILE_ROWS 6
#define TILE_VECTORS 4

#define TILE_NAME multiply
#define TILE_SUM s32x16
#define TILE_LOAD(b) _mm512_load_si512((const __m512i *)(b))
#define TILE_LOAD_BYTES 64
#define TILE_STEP(sum, a, b)                                                                       \
    ((s32x16)_mm512_dpbusd_epi32((__m512i)(sum), (__m512i)(a), (__m512i)(b)))
#include "kernels/cpu/tile_template.h"

const struct isa isa_avx512_vnni = {
    .name = "avx512_vnni",
    .needs = ISA_AVX512_VNNI,
    .microkernels[INT8] = {multiply, TILE_ROWS, 16 * TILE_VECTORS, 4, SUPPORT_NATIVE, NULL},
};
