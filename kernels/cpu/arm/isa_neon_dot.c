/* The dot product: four int8 products a lane in one instruction. */
#include "kernels/cpu/arm/tile.h"

#define TILE_ROWS 6
#define TILE_VECTORS 4

#define TILE_NAME multiply
#define TILE_SUM int32x4_t
#define TILE_LANES 4
#define TILE_LOAD load
#define TILE_LOAD_BYTES 16
#define TILE_STEP "sdot %0.4s, %1.16b, %2.4b"
#define TILE_STORE store_int32
#include "kernels/cpu/arm/lane_template.h"

const struct isa isa_neon_dot = {
    .name = "neon_dot",
    .needs = BIT(CPU_DOTPROD),
    .microkernels[INT8] = {multiply, TILE_ROWS, 4 * TILE_VECTORS, 4, SUPPORT_NATIVE, NULL},
};
