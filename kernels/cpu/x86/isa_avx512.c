/* AVX-512: 24 sums in 32 registers. */
#include "core/profile.h"
#include "kernels/cpu/x86/f16c.h"
#include "probe/cpu/features.h"

typedef int32_t s32x16 __attribute__((vector_size(64)));

static inline __m512 load_bf16(const char *from)
{
    __m512i halves = _mm512_cvtepu16_epi32(_mm256_load_si256((const __m256i *)from));
    return (__m512)_mm512_slli_epi32(halves, 16);
}

/* The first step saturates on full-range weights, as it does in every runtime that uses it. */
static inline s32x16 dot_bytes(s32x16 sum, __m512i a, __m512i b)
{
    return sum + (s32x16)_mm512_madd_epi16(_mm512_maddubs_epi16(a, b), _mm512_set1_epi16(1));
}

#define TILE_ROWS 6
#define TILE_VECTORS 4
#define COLUMNS (16 * TILE_VECTORS)

#define TILE_NAME multiply_fp32
#define TILE_SUM __m512
#define TILE_LOAD(b) _mm512_load_ps((const float *)(b))
#define TILE_LOAD_BYTES 64
#define TILE_STEP(sum, a, b) _mm512_fmadd_ps((__m512)(a), b, sum)
#include "kernels/cpu/tile_template.h"

#define TILE_NAME multiply_fp16
#define TILE_SUM __m512
#define TILE_LOAD(b) _mm512_cvtph_ps(_mm256_load_si256((const __m256i *)(b)))
#define TILE_LOAD_BYTES 32
#define TILE_STEP(sum, a, b) _mm512_fmadd_ps((__m512)(a), b, sum)
#include "kernels/cpu/tile_template.h"

#define TILE_NAME multiply_bf16
#define TILE_SUM __m512
#define TILE_LOAD(b) load_bf16(b)
#define TILE_LOAD_BYTES 32
#define TILE_STEP(sum, a, b) _mm512_fmadd_ps((__m512)(a), b, sum)
#include "kernels/cpu/tile_template.h"

/* A row fewer, to leave registers for the intermediate sums. */
enum { FLOAT_ROWS = TILE_ROWS };
#undef TILE_ROWS
#define TILE_ROWS 5

#define TILE_NAME multiply_int8
#define TILE_SUM s32x16
#define TILE_LOAD(b) _mm512_load_si512((const __m512i *)(b))
#define TILE_LOAD_BYTES 64
#define TILE_STEP(sum, a, b) dot_bytes(sum, (__m512i)(a), (__m512i)(b))
#include "kernels/cpu/tile_template.h"

#include "kernels/cpu/stream_template.h"

const struct isa isa_avx512 = {
    .name = "avx512",
    .needs = ISA_AVX512,
    .microkernels[FP32] = {multiply_fp32, FLOAT_ROWS, COLUMNS, 1, SUPPORT_NATIVE, NULL},
    .microkernels[FP16] = {multiply_fp16, FLOAT_ROWS, COLUMNS, 1, SUPPORT_EMULATED, widen_fp16},
    .microkernels[BF16] = {multiply_bf16, FLOAT_ROWS, COLUMNS, 1, SUPPORT_EMULATED, widen_bf16},
    .microkernels[INT8] = {multiply_int8, TILE_ROWS, COLUMNS, 4, SUPPORT_NATIVE, NULL},
    .streams = &streams,
};
