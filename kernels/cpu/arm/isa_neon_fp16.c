/* ARMv8.2's fp16 arithmetic. Sums are kept in fp16 too, as the runtimes keep them. */
#include "kernels/cpu/arm/convert.h"
#include "kernels/cpu/arm/tile.h"

static inline void store_fp16(const struct gemm_tile *tile, int row, int column, float16x8_t sums)
{
    store_fp32(tile, row, column, vcvt_f32_f16(vget_low_f16(sums)));
    store_fp32(tile, row, column + 4, vcvt_high_f32_f16(sums));
}

#define TILE_ROWS 6
#define TILE_VECTORS 4

#define TILE_NAME multiply
#define TILE_SUM float16x8_t
#define TILE_LANES 8
#define TILE_LOAD load
#define TILE_LOAD_BYTES 16
#define TILE_STEP "fmla %0.8h, %1.8h, %2.h"
#define TILE_STORE store_fp16
#include "kernels/cpu/arm/lane_template.h"

static void depthwise_fp16(const struct stream_args *stream, size_t first, size_t end)
{
    const size_t side = stream->shape[0], channels = stream->shape[1];
    const size_t line = (side + 2) * channels;
    const float16_t *weights = stream->weights;
    for (size_t pixel = first; pixel < end; pixel++) {
        const float16_t *in = stream->input;
        float *out = (float *)stream->output + pixel * channels;
        in += pixel / side * line + pixel % side * channels;
        size_t c = 0;
        for (; c + 8 <= channels; c += 8) {
            float16x8_t sum = {0};
#pragma GCC unroll 9
            for (size_t tap = 0; tap < 9; tap++)
                sum = vfmaq_f16(sum, vld1q_f16(in + tap / 3 * line + tap % 3 * channels + c),
                                vld1q_f16(weights + tap * channels + c));
            vst1q_f32(out + c, vcvt_f32_f16(vget_low_f16(sum)));
            vst1q_f32(out + c + 4, vcvt_high_f32_f16(sum));
        }
        for (; c < channels; c++) {
            out[c] = 0;
            for (size_t tap = 0; tap < 9; tap++)
                out[c] += in[tap / 3 * line + tap % 3 * channels + c] * weights[tap * channels + c];
        }
    }
}

static void elementwise_fp16(const struct stream_args *stream, size_t first, size_t end)
{
    const float16_t *a = stream->input, *b = stream->weights;
    float16_t *out = stream->output;
    size_t i = first;
    for (; i + 8 <= end; i += 8)
        vst1q_f16(out + i,
                  vmaxq_f16(vaddq_f16(vld1q_f16(a + i), vld1q_f16(b + i)), vdupq_n_f16(0)));
    for (; i < end; i++)
        out[i] = (float16_t)MAX(a[i] + b[i], 0);
}

#define MORE_STREAMS .depthwise[FP16] = depthwise_fp16, .elementwise[FP16] = elementwise_fp16
#include "kernels/cpu/stream_template.h"

const struct isa isa_neon_fp16 = {
    .name = "neon_fp16",
    .needs = BIT(CPU_FP16),
    .microkernels[FP16] = {multiply, TILE_ROWS, 8 * TILE_VECTORS, 1, SUPPORT_NATIVE, NULL},
    .streams = &streams,
};
