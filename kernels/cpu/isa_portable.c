/* Any CPU: 16-byte vectors, which the compiler turns into SSE2, NEON or scalar code. */
#include "base/half.h"
#include "core/profile.h"
#include "kernels/cpu/isa.h"
#include "kernels/reference.h"

#include <string.h>

typedef float f32x4 __attribute__((vector_size(16)));
typedef int32_t s32x4 __attribute__((vector_size(16)));
typedef uint32_t u32x4 __attribute__((vector_size(16)));
typedef int16_t s16x8 __attribute__((vector_size(16)));
typedef uint16_t u16x8 __attribute__((vector_size(16)));
typedef uint16_t u16x4 __attribute__((vector_size(8)));

static inline u32x4 load_halves(const char *from)
{
    return __builtin_convertvector(*(const u16x4 *)from, u32x4);
}

static inline f32x4 load_fp16(const char *from)
{
    u32x4 halves = load_halves(from);
    return (f32x4)((halves & 0x8000) << 16 | (halves & 0x7FFF) << 13) * 0x1p112F;
}

static inline s32x4 add_pairs(s16x8 products)
{
    return ((s32x4)products >> 16) + ((s32x4)((u32x4)products << 16) >> 16);
}

static inline s16x8 high_bytes(u16x8 pairs, bool is_signed)
{
    return is_signed ? (s16x8)pairs >> 8 : (s16x8)(pairs >> 8);
}

/* An unsigned byte times a signed one fits in 16 bits; a sum of two such does not. */
static inline s32x4 dot_bytes(s32x4 sum, u16x8 a, u16x8 b)
{
    s16x8 even = high_bytes(a << 8, ON_ARM) * high_bytes(b << 8, true);
    s16x8 odd = high_bytes(a, ON_ARM) * high_bytes(b, true);
    return sum + add_pairs(even) + add_pairs(odd);
}

#define TILE_ROWS 4
#define TILE_VECTORS 2
#define COLUMNS (4 * TILE_VECTORS)

#define TILE_NAME multiply_fp32
#define TILE_SUM f32x4
#define TILE_LOAD(b) (*(const f32x4 *)(b))
#define TILE_LOAD_BYTES 16
#define TILE_STEP(sum, a, b) ((sum) + (f32x4)(a) * (b))
#include "kernels/cpu/tile_template.h"

#define TILE_NAME multiply_fp16
#define TILE_SUM f32x4
#define TILE_LOAD(b) load_fp16(b)
#define TILE_LOAD_BYTES 8
#define TILE_STEP(sum, a, b) ((sum) + (f32x4)(a) * (b))
#include "kernels/cpu/tile_template.h"

#define TILE_NAME multiply_bf16
#define TILE_SUM f32x4
#define TILE_LOAD(b) ((f32x4)(load_halves(b) << 16))
#define TILE_LOAD_BYTES 8
#define TILE_STEP(sum, a, b) ((sum) + (f32x4)(a) * (b))
#include "kernels/cpu/tile_template.h"

#define TILE_NAME multiply_int8
#define TILE_SUM s32x4
#define TILE_LOAD(b) (*(const s16x8 *)(b))
#define TILE_LOAD_BYTES 16
#define TILE_STEP(sum, a, b) dot_bytes(sum, (u16x8)(a), (u16x8)(b))
#include "kernels/cpu/tile_template.h"

static void widen_fp16(const uint16_t *from, float *to, size_t count)
{
    for (size_t i = 0; i < count; i++)
        to[i] = fp16_to_float(from[i]);
}

static void convert_fp16(const struct stream_args *stream, size_t first, size_t end)
{
    const float *in = stream->input;
    uint16_t *out = stream->output;
    for (size_t i = first; i < end; i++)
        out[i] = float_to_fp16(in[i]);
}

#include "kernels/cpu/stream_template.h"

void follow_chains(const struct stream_args *stream, size_t first, size_t end)
{
    (void)first, (void)end;
    const uint32_t steps = (uint32_t)stream->shape[0] / SCALAR_CHAINS;
    uint32_t at[SCALAR_CHAINS];
    for (uint32_t chain = 0; chain < SCALAR_CHAINS; chain++)
        at[chain] = chain * (SCALAR_TABLE / SCALAR_CHAINS);
    for (uint32_t step = 0; step < steps; step++) {
        UNROLLED
            for (int chain = 0; chain < SCALAR_CHAINS; chain++) {
                at[chain] = scalar_step(stream->input, at[chain], step);
                /* This keeps the compiler from gathering the chains into a vector. */
                __asm__("" : "+r"(at[chain]));
            }
    }
    memcpy(stream->output, at, sizeof at);
}

const struct isa isa_portable = {
    .name = "portable",
    .microkernels[FP32] = {multiply_fp32, TILE_ROWS, COLUMNS, 1, SUPPORT_NATIVE, NULL},
    .microkernels[FP16] = {multiply_fp16, TILE_ROWS, COLUMNS, 1, SUPPORT_EMULATED, widen_fp16},
    .microkernels[BF16] = {multiply_bf16, TILE_ROWS, COLUMNS, 1, SUPPORT_EMULATED, widen_bf16},
    .microkernels[INT8] = {multiply_int8, TILE_ROWS, COLUMNS, 4, SUPPORT_EMULATED, NULL},
    .streams = &streams,
};
