/* i8mm: 32 int8 products in one instruction. */
#define TILE_SUM int32x4_t
#define TILE_STEP "smmla %0.4s, %1.16b, %2.16b"
#define TILE_STORE store_int32
#include "kernels/cpu/arm/pair_template.h"

const struct isa isa_neon_i8mm = {
    .name = "neon_i8mm",
    .needs = BIT(CPU_I8MM),
    .microkernels[INT8] = {multiply, TILE_ROWS, TILE_COLUMNS, 8, SUPPORT_NATIVE, NULL},
};
