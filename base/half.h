/* The two 16-bit float formats in portable C. Narrowing rounds to the nearest even. */
#pragma once

#include <stdint.h>

union float_bits {
    float value;
    uint32_t bits;
};

static inline float bf16_to_float(uint16_t half)
{
    return (union float_bits){.bits = (uint32_t)half << 16}.value;
}

static inline uint16_t float_to_bf16(float value)
{
    uint32_t bits = (union float_bits){value}.bits;
    return (uint16_t)((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

/* Scaling by a power of two moves the exponent's bias. For finite values only. */
static inline float fp16_to_float(uint16_t half)
{
    uint32_t bits = (uint32_t)(half & 0x8000) << 16 | (uint32_t)(half & 0x7FFF) << 13;
    return (union float_bits){.bits = bits}.value * 0x1p112F;
}

static inline uint16_t float_to_fp16(float value)
{
    uint32_t bits = (union float_bits){value * 0x1p-112F}.bits, magnitude = bits & 0x7FFFFFFF;
    return (uint16_t)((bits >> 16 & 0x8000) | (magnitude + 0xFFF + (magnitude >> 13 & 1)) >> 13);
}
