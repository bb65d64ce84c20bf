/* NEON, which every AArch64 CPU has. */
#include "kernels/cpu/arm/convert.h"
#include "kernels/cpu/arm/tile.h"

#define TILE_ROWS 6
#define TILE_VECTORS 4
#define COLUMNS (4 * TILE_VECTORS)
#define MULTIPLY_ADD "fmla %0.4s, %1.4s, %2.s"

#define TILE_NAME multiply_fp32
#define TILE_SUM float32x4_t
#define TILE_LANES 4
#define TILE_LOAD load
#define TILE_LOAD_BYTES 16
#define TILE_STEP MULTIPLY_ADD
#define TILE_STORE store_fp32
#include "kernels/cpu/arm/lane_template.h"

#define TILE_NAME multiply_fp16
#define TILE_SUM float32x4_t
#define TILE_LANES 4
#define TILE_LOAD(b) vcvt_f32_f16(vld1_f16((const float16_t *)(b)))
#define TILE_LOAD_BYTES 8
#define TILE_STEP MULTIPLY_ADD
#define TILE_STORE store_fp32
#include "kernels/cpu/arm/lane_template.h"

#define TILE_NAME multiply_bf16
#define TILE_SUM float32x4_t
#define TILE_LANES 4
#define TILE_LOAD(b) vshll_n_u16(vld1_u16((const uint16_t *)(b)), 16)
#define TILE_LOAD_BYTES 8
#define TILE_STEP MULTIPLY_ADD
#define TILE_STORE store_fp32
#include "kernels/cpu/arm/lane_template.h"

enum { BYTE_ROWS = 4, BYTE_COLUMNS = 4, BYTE_DEPTH = 16 };

/* Two products fit in 16 bits, since weights are never -128. A vector sums one row by one column.
 */
INLINED void multiply_int8_rows(const struct gemm_tile *tile, int rows)
{
    const size_t a_stride = tile->a_stride;
    const char *a = tile->a, *b = tile->b;
    int32x4_t sums[BYTE_ROWS][BYTE_COLUMNS];
    FOR_UNROLLED(row, rows)
        FOR_UNROLLED(column, BYTE_COLUMNS)
            sums[row][column] = vdupq_n_s32(0);

    for (size_t left = tile->steps; left; left--, a += BYTE_DEPTH) {
        uint8x16_t values[BYTE_ROWS], next = load(b);
        FOR_UNROLLED(row, rows)
            values[row] = load(a + row * a_stride);
        FOR_UNROLLED(column, BYTE_COLUMNS) {
            const uint8x16_t weights = next;
            int16x8_t products[BYTE_ROWS];
            b += sizeof weights;
            if (column + 1 < BYTE_COLUMNS)
                next = load(b);
            FOR_UNROLLED(row, rows)
                __asm__ volatile("smull %0.8h, %1.8b, %2.8b"
                                 : "=w"(products[row])
                                 : "w"(weights), "w"(values[row]));
            FOR_UNROLLED(row, rows)
                ADD_WITH("smlal2 %0.8h, %1.16b, %2.16b", products[row], weights, values[row]);
            FOR_UNROLLED(row, rows)
                __asm__ volatile("sadalp %0.4s, %1.8h"
                                 : "+w"(sums[row][column])
                                 : "w"(products[row]));
        }
    }

    FOR_UNROLLED(row, rows)
        store_int32(tile, row, 0,
                    vpaddq_s32(vpaddq_s32(sums[row][0], sums[row][1]),
                               vpaddq_s32(sums[row][2], sums[row][3])));
}

static void multiply_int8(const struct gemm_tile *tile)
{
    FOR_THESE_ROWS(multiply_int8_rows, tile, BYTE_ROWS);
}

static void widen_fp16(const uint16_t *from, float *to, size_t count)
{
    for (size_t i = 0; i < count; i++)
        to[i] = ((const float16_t *)from)[i];
}

#include "kernels/cpu/stream_template.h"

const struct isa isa_neon = {
    .name = "neon",
    .needs = BIT(CPU_NEON),
    .microkernels[FP32] = {multiply_fp32, TILE_ROWS, COLUMNS, 1, SUPPORT_NATIVE, NULL},
    .microkernels[FP16] = {multiply_fp16, TILE_ROWS, COLUMNS, 1, SUPPORT_EMULATED, widen_fp16},
    .microkernels[BF16] = {multiply_bf16, TILE_ROWS, COLUMNS, 1, SUPPORT_EMULATED, widen_bf16},
    .microkernels[INT8] = {multiply_int8, BYTE_ROWS, BYTE_COLUMNS, BYTE_DEPTH, SUPPORT_NATIVE,
                           NULL},
    .streams = &streams,
};
