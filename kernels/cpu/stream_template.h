/* The kernels that stream through memory, as plain loops that the compiler vectorizes for the
 * including file's instruction set. That file defines convert_fp16, and may list more kernels in
 * MORE_STREAMS; this one defines `streams`. */
#include "base/half.h"
#include "kernels/cpu/isa.h"
#include "kernels/reference.h"

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

static inline uint8_t round_to_byte(float value)
{
    int32_t rounded = (int32_t)(value + 0.5F);
    return (uint8_t)MIN(MAX(rounded, 0), 255);
}

#define DEPTHWISE(name, input_type, weight_type, sum_type, product_type)                           \
    static void name(const struct stream_args *stream, size_t first, size_t end)                   \
    {                                                                                              \
        const size_t side = stream->shape[0], channels = stream->shape[1];                         \
        const size_t line = (side + 2) * channels;                                                 \
        const weight_type *weights = stream->weights;                                              \
        for (size_t pixel = first; pixel < end; pixel++) {                                         \
            const input_type *in = stream->input;                                                  \
            in += pixel / side * line + pixel % side * channels;                                   \
            _Pragma("omp simd") for (size_t c = 0; c < channels; c++)                              \
            {                                                                                      \
                sum_type sum = 0;                                                                  \
                _Pragma("GCC unroll 9") for (size_t tap = 0; tap < 9; tap++)                       \
                {                                                                                  \
                    sum += (product_type)(in[tap / 3 * line + tap % 3 * channels + c] *            \
                                          weights[tap * channels + c]);                            \
                }                                                                                  \
                ((sum_type *)stream->output)[pixel * channels + c] = sum;                          \
            }                                                                                      \
        }                                                                                          \
    }

DEPTHWISE(depthwise_fp32, float, float, float, float)
DEPTHWISE(depthwise_int8, input_byte, int8_t, int32_t, int16_t)

static void elementwise_fp32(const struct stream_args *stream, size_t first, size_t end)
{
    const float *a = stream->input, *b = stream->weights;
    float *out = stream->output;
#pragma omp simd
    for (size_t i = first; i < end; i++)
        out[i] = MAX(a[i] + b[i], 0);
}

static void elementwise_int8(const struct stream_args *stream, size_t first, size_t end)
{
    const uint8_t *a = stream->input, *b = stream->weights;
    uint8_t *out = stream->output;
#pragma omp simd
    for (size_t i = first; i < end; i++)
        out[i] = round_to_byte((float)a[i] * REQUANTIZE_SCALE + (float)b[i] * REQUANTIZE_SCALE);
}

/* For x from -87 to 0: 2^whole, built in the exponent's bits, times a series in what is left. */
static inline float fast_exp(float x)
{
    int32_t whole = (int32_t)(x * 1.44269504F - 0.5F);
    float r = x - (float)whole * 0.69314718F;
    float series = 1 + r * (1 + r * (0.5F + r * (1 / 6.F + r * (1 / 24.F + r * (1 / 120.F)))));
    return series * (union float_bits){.bits = (uint32_t)(whole + 127) << 23}.value;
}

static void softmax_fp32(const struct stream_args *stream, size_t first, size_t end)
{
    const size_t columns = stream->shape[1];
    for (size_t row = first; row < end; row++) {
        const float *in = (const float *)stream->input + row * columns;
        float *out = (float *)stream->output + row * columns, largest = in[0], total = 0;
        for (size_t i = 0; i < columns; i++)
            largest = MAX(largest, in[i]);
        for (size_t i = 0; i < columns; i++) {
            out[i] = fast_exp(MAX(in[i] - largest, -87.F));
            total += out[i];
        }
        const float scale = 1 / total;
        for (size_t i = 0; i < columns; i++)
            out[i] *= scale;
    }
}

static void convert_int8(const struct stream_args *stream, size_t first, size_t end)
{
    const float *in = stream->input;
    uint8_t *out = stream->output;
#pragma omp simd
    for (size_t i = first; i < end; i++)
        out[i] = round_to_byte(in[i] * QUANTIZE_SCALE + 128);
}

static void convert_bf16(const struct stream_args *stream, size_t first, size_t end)
{
    const float *in = stream->input;
    uint16_t *out = stream->output;
    for (size_t i = first; i < end; i++)
        out[i] = float_to_bf16(in[i]);
}

static void sum_blocks(const struct stream_args *stream, size_t first, size_t end)
{
    typedef int32_t words __attribute__((vector_size(VECTOR_BYTES), aligned(4), may_alias));
    enum { LANES = VECTOR_BYTES / sizeof(int32_t) };
    for (size_t block = first; block < end; block++) {
        const words *in = (const words *)stream->input + block * (BANDWIDTH_BLOCK / LANES);
        words even = {0}, odd = {0};
        /* Strictly in order, or the CPU's prefetcher loses the trail. A compiler that unrolls the
         * loop would shuffle the reads. */
#pragma GCC unroll 1
        for (const words *stop = in + BANDWIDTH_BLOCK / LANES; in < stop; in += 4) {
            even += in[0] + in[1];
            odd += in[2] + in[3];
        }
        int32_t lanes[LANES], sum = 0;
        *(words *)lanes = even + odd;
#pragma omp simd reduction(+ : sum)
        for (int lane = 0; lane < LANES; lane++)
            sum += lanes[lane];
        ((int32_t *)stream->output)[block] = sum;
    }
}

static const struct stream_kernels streams = {
    .depthwise = {[FP32] = depthwise_fp32, [INT8] = depthwise_int8},
    .elementwise = {[FP32] = elementwise_fp32, [INT8] = elementwise_int8},
    .softmax = {[FP32] = softmax_fp32},
    .convert = {[FP16] = convert_fp16, [INT8] = convert_int8, [BF16] = convert_bf16},
    .bandwidth = {[FP32] = sum_blocks},
#ifdef MORE_STREAMS
    MORE_STREAMS,
#endif
};

static inline void widen_bf16(const uint16_t *from, float *to, size_t count)
{
    for (size_t i = 0; i < count; i++)
        to[i] = bf16_to_float(from[i]);
}
