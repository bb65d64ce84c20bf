/* The AMX kernels on a software model of the instructions, after Intel's manual. What would fault
 * there aborts here. */
#include "base/half.h"
#include "tests/fakes/xeon/xeon.h"

#include <immintrin.h>
#include <stdlib.h>
#include <string.h>

#define FAULT_IF(condition) ((condition) ? abort() : (void)0)

static _Thread_local struct {
    uint8_t config[64], data[8][16][64];
} unit;

static int rows_of(int tile)
{
    FAULT_IF(unit.config[0] != 1 || !unit.config[48 + tile]);
    return unit.config[48 + tile];
}

static int bytes_of(int tile)
{
    return unit.config[16 + 2 * tile] | unit.config[17 + 2 * tile] << 8;
}

static void load_config(const void *from)
{
    memset(&unit, 0, sizeof unit);
    memcpy(unit.config, from, sizeof unit.config);
    for (int i = 1; i < 64; i++)
        FAULT_IF(unit.config[i] && (i < 16 || (i >= 32 && i < 48) || i >= 56));
    for (int tile = 0; tile < 8; tile++)
        FAULT_IF(rows_of(tile) > 16 || bytes_of(tile) > 64 || !bytes_of(tile));
}

static void zero(int tile)
{
    rows_of(tile);
    memset(unit.data[tile], 0, sizeof unit.data[tile]);
}

static void load(int tile, const char *from, size_t stride)
{
    zero(tile);
    for (int row = 0; row < rows_of(tile); row++)
        memcpy(unit.data[tile][row], from + row * stride, bytes_of(tile));
}

static void store(int tile, char *to, size_t stride)
{
    for (int row = 0; row < rows_of(tile); row++)
        memcpy(to + row * stride, unit.data[tile][row], bytes_of(tile));
}

static void add_bytes(uint8_t *sum, const uint8_t *a, const uint8_t *b)
{
    uint32_t value;
    memcpy(&value, sum, sizeof value);
    for (int i = 0; i < 4; i++)
        value += (uint32_t)(a[i] * (int8_t)b[i]);
    memcpy(sum, &value, sizeof value);
}

static void add_bf16(uint8_t *sum, const uint8_t *a, const uint8_t *b)
{
    float value;
    memcpy(&value, sum, sizeof value);
    for (int i = 0; i < 4; i += 2)
        value += bf16_to_float(a[i] | a[i + 1] << 8) * bf16_to_float(b[i] | b[i + 1] << 8);
    memcpy(sum, &value, sizeof value);
}

static void dot(int c, int a, int b, void (*add)(uint8_t *, const uint8_t *, const uint8_t *))
{
    FAULT_IF(c == a || c == b || a == b || rows_of(c) != rows_of(a) ||
             bytes_of(a) != 4 * rows_of(b) || bytes_of(c) != bytes_of(b));
    for (int m = 0; m < rows_of(c); m++)
        for (size_t k = 0; k < (size_t)rows_of(b); k++)
            for (int n = 0; n < bytes_of(c); n += 4)
                add(&unit.data[c][m][n], &unit.data[a][m][4 * k], &unit.data[b][k][n]);
}

#undef _tile_loadd
#undef _tile_stream_loadd
#undef _tile_stored
#undef _tile_zero
#undef _tile_dpbusd
#undef _tile_dpbf16ps
// NOLINTBEGIN(bugprone-reserved-identifier,cert-*,bugprone-suspicious-include)
#define _tile_loadconfig load_config
#define _tile_storeconfig(to) memcpy(to, unit.config, sizeof unit.config)
#define _tile_loadd load
#define _tile_stream_loadd load
#define _tile_stored store
#define _tile_zero zero
#define _tile_dpbusd(c, a, b) dot(c, a, b, add_bytes)
#define _tile_dpbf16ps(c, a, b) dot(c, a, b, add_bf16)
#define isa_amx modelled_amx
#include "kernels/cpu/x86/isa_amx.c"
// NOLINTEND(bugprone-reserved-identifier,cert-*,bugprone-suspicious-include)
