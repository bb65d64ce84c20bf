/* What the AArch64 matmuls share. */
#pragma once

#include "core/profile.h"
#include "kernels/cpu/isa.h"
#include "probe/cpu/features.h"

#include <arm_neon.h>
#include <string.h>

#define TILE_PASTE_(a, b) a##b
#define TILE_PASTE(a, b) TILE_PASTE_(a, b)
#define INLINED __attribute__((always_inline)) static inline
// NOLINTBEGIN(bugprone-macro-parentheses): `i` is declared
#define FOR_UNROLLED(i, count)                                                                     \
    UNROLLED                                                                                       \
        for (int i = 0; i < (count); i++)
// NOLINTEND(bugprone-macro-parentheses)

/* Inlines `body` for each number of rows, so that its sums live in registers. */
#define FOR_THESE_ROWS(body, tile, most)                                                           \
    FOR_UNROLLED(fewer, most)                                                                      \
        if ((tile)->rows == fewer + 1)                                                             \
    body(tile, fewer + 1)

/* Assembly, since compilers reorder the intrinsics until the sums no longer fit in registers. "x"
 * is the lower half of those, where an fp16 lane must be. */
// NOLINTBEGIN(bugprone-macro-parentheses): `instruction` is a literal
#define ADD_WITH(instruction, sum, left, right)                                                    \
    __asm__ volatile(instruction : "+w"(sum) : "w"(left), "x"(right))
// NOLINTEND(bugprone-macro-parentheses)

static inline uint8x16_t load(const char *from)
{
    return vld1q_u8((const uint8_t *)from);
}

/* Each writes sums to a row of C, from `column` on. */
static inline void store_fp32(const struct gemm_tile *tile, int row, int column, float32x4_t sums)
{
    float *c = (float *)(tile->c + row * tile->c_stride) + column;
    vst1q_f32(c, tile->accumulate ? sums + vld1q_f32(c) : sums);
}

static inline void store_int32(const struct gemm_tile *tile, int row, int column, int32x4_t sums)
{
    int32_t *c = (int32_t *)(tile->c + row * tile->c_stride) + column;
    vst1q_s32(c, tile->accumulate ? sums + vld1q_s32(c) : sums);
}
