/* AVX2 with FMA and F16C: twelve sums in sixteen registers. */
#include "core/profile.h"
#include "kernels/cpu/x86/f16c.h"
#include "probe/cpu/features.h"

typedef int32_t s32x8 __attribute__((vector_size(32)));

static inline __m256 load_bf16(const char *from)
{
    __m256i halves = _mm256_cvtepu16_epi32(_mm_load_si128((const __m128i *)from));
    return (__m256)_mm256_slli_epi32(halves, 16);
}

/* The first step saturates on full-range weights, as it does in every runtime that uses it. */
static inline s32x8 dot_bytes(s32x8 sum, __m256i a, __m256i b)
{
    return sum + (s32x8)_mm256_madd_epi16(_mm256_maddubs_epi16(a, b), _mm256_set1_epi16(1));
}

#define TILE_ROWS 6
#define TILE_VECTORS 2
#define COLUMNS (8 * TILE_VECTORS)

#define TILE_NAME multiply_fp32
#define TILE_SUM __m256
#define TILE_LOAD(b) _mm256_load_ps((const float *)(b))
#define TILE_LOAD_BYTES 32
#define TILE_STEP(sum, a, b) _mm256_fmadd_ps((__m256)(a), b, sum)
#include "kernels/cpu/tile_template.h"

#define TILE_NAME multiply_fp16
#define TILE_SUM __m256
#define TILE_LOAD(b) _mm256_cvtph_ps(_mm_load_si128((const __m128i *)(b)))
#define TILE_LOAD_BYTES 16
#define TILE_STEP(sum, a, b) _mm256_fmadd_ps((__m256)(a), b, sum)
#include "kernels/cpu/tile_template.h"

#define TILE_NAME multiply_bf16
#define TILE_SUM __m256
#define TILE_LOAD(b) load_bf16(b)
#define TILE_LOAD_BYTES 16
#define TILE_STEP(sum, a, b) _mm256_fmadd_ps((__m256)(a), b, sum)
#include "kernels/cpu/tile_template.h"

/* A row fewer, to leave registers for the intermediate sums. */
enum { FLOAT_ROWS = TILE_ROWS };
#undef TILE_ROWS
#define TILE_ROWS 5

#define TILE_NAME multiply_int8
#define TILE_SUM s32x8
#define TILE_LOAD(b) _mm256_load_si256((const __m256i *)(b))
#define TILE_LOAD_BYTES 32
#define TILE_STEP(sum, a, b) dot_bytes(sum, (__m256i)(a), (__m256i)(b))
#include "kernels/cpu/tile_template.h"

#include "kernels/cpu/stream_template.h"

const struct isa isa_avx2 = {
    .name = "avx2",
    .needs = ISA_AVX2,
    .microkernels[FP32] = {multiply_fp32, FLOAT_ROWS, COLUMNS, 1, SUPPORT_NATIVE, NULL},
    .microkernels[FP16] = {multiply_fp16, FLOAT_ROWS, COLUMNS, 1, SUPPORT_EMULATED, widen_fp16},
    .microkernels[BF16] = {multiply_bf16, FLOAT_ROWS, COLUMNS, 1, SUPPORT_EMULATED, widen_bf16},
    .microkernels[INT8] = {multiply_int8, TILE_ROWS, COLUMNS, 4, SUPPORT_NATIVE, NULL},
    .streams = &streams,
};
