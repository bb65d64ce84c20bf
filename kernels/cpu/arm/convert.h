/* fp16 conversions, which every AArch64 CPU has. */
#pragma once

#include "kernels/cpu/isa.h"

#include <arm_neon.h>

static void convert_fp16(const struct stream_args *stream, size_t first, size_t end)
{
    const float *in = stream->input;
    float16_t *out = stream->output;
    size_t i = first;
    for (; i + 8 <= end; i += 8)
        vst1q_f16(out + i,
                  vcvt_high_f16_f32(vcvt_f16_f32(vld1q_f32(in + i)), vld1q_f32(in + i + 4)));
    for (; i < end; i++)
        out[i] = (float16_t)in[i];
}
