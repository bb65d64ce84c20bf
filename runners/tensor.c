#include "runners/tensor.h"

#include "base/half.h"
#include "runners/protocol.h"

#include <math.h>
#include <string.h>

enum { FP16_SIGN = 0x8000, FP16_INFINITY = 0x7C00, LARGEST_FP16 = 65504 };

/* Every machine that we run on is little-endian, so a narrower value is the start of this. */
union element_bits {
    uint64_t whole;
    uint16_t half;
    float single;
    double wide;
};

static double from_fp16(uint16_t half)
{
    const int magnitude = half & ~FP16_SIGN;
    return magnitude < FP16_INFINITY   ? fp16_to_float(half)
           : magnitude > FP16_INFINITY ? NAN
           : half & FP16_SIGN          ? -INFINITY
                                       : INFINITY;
}

static uint16_t to_fp16(double value)
{
    return fabs(value) <= LARGEST_FP16
               ? float_to_fp16((float)value)
               : (uint16_t)(FP16_INFINITY | (value < 0 ? FP16_SIGN : 0) | (isnan(value) != 0));
}

double element_read(struct element_type type, const void *data, size_t index)
{
    union element_bits bits = {0};
    memcpy(&bits, (const char *)data + index * (size_t)type.bytes, (size_t)type.bytes);
    const int unused = 64 - 8 * type.bytes;
    switch (type.kind) {
    case 'f':
        return type.bytes == 2 ? from_fp16(bits.half) : type.bytes == 4 ? bits.single : bits.wide;
    case 'B':
        return bf16_to_float(bits.half);
    case 'i':
        return (double)((int64_t)(bits.whole << unused) >> unused);
    default:
        return (double)bits.whole;
    }
}

void element_write(struct element_type type, void *data, size_t index, double value)
{
    union element_bits bits = {.wide = value};
    if (type.kind == 'B')
        bits.half = float_to_bf16((float)value);
    else if (type.kind != 'f')
        bits.whole = fabs(value) < 0x1p63 ? (uint64_t)(int64_t)floor(value) : 0;
    else if (type.bytes == 2)
        bits.half = to_fp16(value);
    else if (type.bytes == 4)
        bits.single = (float)value;
    memcpy((char *)data + index * (size_t)type.bytes, &bits, (size_t)type.bytes);
}

void tensor_summarize(struct json *outputs, const char *name, struct element_type type,
                      const void *data, size_t count)
{
    const bool is_sampled = json_length(outputs) < SAMPLED_OUTPUTS;
    struct json *output = json_put_object(outputs, NULL),
                *values = json_put_array(output, "values");
    int64_t nans = 0, infinities = 0;
    for (size_t i = 0; i < count; i++) {
        const double value = element_read(type, data, i);
        nans += isnan(value) != 0;
        infinities += isinf(value) != 0;
    }
    for (size_t i = 0; is_sampled && i < MIN(count, SAMPLED_VALUES); i++)
        json_put_real(values, NULL, element_read(type, data, sampled_index(i, count)));
    json_put_string(output, "name", name);
    json_put_integer(output, "count", (int64_t)count);
    json_put_integer(output, "nan", nans);
    json_put_integer(output, "inf", infinities);
    json_put_bool(output, "integers", type.kind != 'f' && type.kind != 'B');
}
