/* fp16 conversions for every instruction set that includes F16C. */
#pragma once

#include "base/half.h"
#include "kernels/cpu/isa.h"

#include <immintrin.h>

static void widen_fp16(const uint16_t *from, float *to, size_t count)
{
    size_t i = 0;
    for (; i + 8 <= count; i += 8)
        _mm256_storeu_ps(to + i, _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)(from + i))));
    for (; i < count; i++)
        to[i] = fp16_to_float(from[i]);
}

static void convert_fp16(const struct stream_args *stream, size_t first, size_t end)
{
    const float *in = stream->input;
    uint16_t *out = stream->output;
    size_t i = first;
    for (; i + 8 <= end; i += 8)
        _mm_storeu_si128((__m128i *)(out + i),
                         _mm256_cvtps_ph(_mm256_loadu_ps(in + i), _MM_FROUND_TO_NEAREST_INT));
    for (; i < end; i++)
        out[i] = float_to_fp16(in[i]);
}
