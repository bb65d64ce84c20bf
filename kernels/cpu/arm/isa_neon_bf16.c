/* Arm's bf16: 16 products in one instruction. */
#define TILE_SUM float32x4_t
#define TILE_STEP "bfmmla %0.4s, %1.8h, %2.8h"
#define TILE_STORE store_fp32
#include "kernels/cpu/arm/pair_template.h"

const struct isa isa_neon_bf16 = {
    .name = "neon_bf16",
    .needs = BIT(CPU_BF16),
    .microkernels[BF16] = {multiply, TILE_ROWS, TILE_COLUMNS, 4, SUPPORT_NATIVE, NULL},
};
