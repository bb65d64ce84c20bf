#include "kernels/cpu/gemm.h"

#include <math.h>
#include <stdalign.h>
#include <string.h>

enum { SUM_BYTES = 4, LINE = 64, MAX_TILE_ROWS = 32, MAX_TILE_COLUMNS = 64, TASKS_PER_THREAD = 4 };

enum { STEPS_AT_ONCE = 16 }; /* in AMX, and in a cache line of A */

static size_t divide_up(size_t a, size_t b)
{
    return (a + b - 1) / b;
}

/* A column's values for one step lie side by side. Inlined, so that the loops have constants. */
__attribute__((always_inline)) static inline void pack_step(char *restrict to,
                                                            const char *restrict from, size_t count,
                                                            size_t stride, size_t size,
                                                            size_t group)
{
    for (size_t column = 0; column < count; column++)
        for (size_t i = 0; i < group; i++)
            memcpy(to + (column * group + i) * size, from + i * stride + column * size, size);
}

static void pack(const struct gemm *gemm)
{
    const size_t group = gemm->microkernel->depth;
    const struct host_buffer *weights = &gemm->operands->weights;
    const size_t size = element_bytes[weights->element], width = gemm->microkernel->columns;
    const size_t stride = gemm->columns * size, steps = gemm->segments * gemm->steps;
    /* A few steps at a time across all panels, so that both sides stay in the cache. */
    const size_t batch = 16;
    for (size_t first = 0; first < steps; first += batch) {
        for (size_t panel = 0; panel < gemm->panels; panel++) {
            size_t count = MIN(width, gemm->columns - panel * width);
            for (size_t step = first; step < MIN(first + batch, steps); step++) {
                char *to = gemm->packed + (panel * steps + step) * gemm->step_bytes;
                const char *from = weights->data;
                from += step * group * stride + panel * width * size;
                if (count < width)
                    memset(to, 0, gemm->step_bytes);
                if (group == 1)
                    memcpy(to, from, count * size);
                else if (group == 2)
                    pack_step(to, from, count, stride, 2, 2);
                else if (size == 2)
                    pack_step(to, from, count, stride, 2, group);
                else if (group == 4)
                    pack_step(to, from, count, stride, 1, 4);
                else
                    pack_step(to, from, count, stride, 1, group);
            }
        }
    }
}

static void choose_blocks(struct gemm *gemm, size_t threads, double l2_bytes)
{
    /* A block of B is read once for every tile, so it stays in L2, with room for the next one. */
    size_t block_bytes = (size_t)fmin(fmax(l2_bytes / 4, 32 * KIB), 256 * KIB);
    const size_t blocks = divide_up(gemm->steps * gemm->step_bytes, block_bytes);
    gemm->block_steps = divide_up(gemm->steps, blocks * STEPS_AT_ONCE) * STEPS_AT_ONCE;
    gemm->tiles_per_line = divide_up(gemm->rows, gemm->microkernel->rows);

    /* Rows are split only as far as it takes to give every thread several tasks. */
    size_t tiles = gemm->lines * gemm->tiles_per_line;
    size_t wanted = threads == 1 ? 1 : divide_up(threads * TASKS_PER_THREAD, gemm->panels);
    /* Or so that a block of a tall A stays in L2 while the panels pass. */
    size_t a_bytes = gemm->lines * gemm->rows * gemm->row_stride;
    size_t cached = gemm->panels > 1 ? MIN(divide_up(a_bytes, block_bytes), tiles / 16) : 1;
    gemm->row_blocks = MIN(tiles, MAX(wanted, cached));
    /* A thread's tasks share the larger operand's slice, and all threads read the smaller. */
    gemm->rows_outermost = cached > 1 || gemm->lines * gemm->rows > gemm->columns;
}

bool gemm_prepare(struct gemm *gemm, const struct microkernel *microkernel,
                  const struct operands *operands, double l2_bytes)
{
    const int64_t *shape = operands->test.shape;
    const size_t size = element_bytes[operands->weights.element];
    const size_t group = microkernel->depth, a_size = microkernel->widen ? sizeof(float) : size;
    const bool image = operands->test.kernel == KERNEL_CONV3X3;
    const size_t row_values = (size_t)shape[image ? 1 : 2];
    if (row_values % group)
        return false;
    *gemm = (struct gemm){
        .microkernel = microkernel,
        .operands = operands,
        .a = operands->input.data,
        .lines = image ? (size_t)shape[0] : 1,
        .rows = (size_t)shape[0],
        .segments = image ? 3 : 1,
        .steps = (image ? 3 : 1) * row_values / group,
        .columns = (size_t)shape[1],
        .row_stride = row_values * a_size,
        .line_stride = (size_t)(shape[0] + 2) * row_values * a_size,
        .a_step_bytes = group * a_size,
        .step_bytes = microkernel->columns * group * size,
        .panels = divide_up((size_t)shape[1], microkernel->columns),
    };
    choose_blocks(gemm, operands->test.threads, l2_bytes);

    size_t panel_bytes = gemm->segments * gemm->steps * gemm->step_bytes;
    gemm->packed = workspace_take(operands->workspace, gemm->panels * panel_bytes);
    if (microkernel->widen) {
        gemm->widened = workspace_take(operands->workspace, operands->input.count * sizeof(float));
        gemm->a = (const char *)gemm->widened;
    }
    if (!gemm->packed || !gemm->a)
        return false;
    pack(gemm);
    return true;
}

/* The last panel may be narrower than a tile, which then works on a copy. */
static void multiply_narrow(const struct microkernel *microkernel, struct gemm_tile tile,
                            size_t columns)
{
    alignas(LINE) char whole[MAX_TILE_ROWS][MAX_TILE_COLUMNS * SUM_BYTES];
    memset(whole, 0, tile.rows * sizeof whole[0]);
    char *c = tile.c;
    size_t c_stride = tile.c_stride;
    for (int row = 0; row < tile.rows && tile.accumulate; row++)
        memcpy(whole[row], c + row * c_stride, columns * SUM_BYTES);
    tile.c = whole[0];
    tile.c_stride = sizeof whole[0];
    microkernel->multiply(&tile);
    for (int row = 0; row < tile.rows; row++)
        memcpy(c + row * c_stride, whole[row], columns * SUM_BYTES);
}

/* Passes a range of tiles over the block of B that `block` describes. */
static void sweep(const struct gemm *gemm, struct gemm_tile block, size_t first, size_t end,
                  size_t columns)
{
    const size_t per_line = gemm->tiles_per_line;
    /* Rows are shared out evenly, since a last tile of one row would be slow. */
    const size_t least = gemm->rows / per_line, longer = gemm->rows % per_line;
    /* The block that follows in memory is the next one needed. The last tiles fetch it. */
    const size_t fetchers = divide_up(gemm->step_bytes, LINE);
    const char *next = block.b + block.steps * gemm->step_bytes;
    size_t line = first / per_line, place = first % per_line;
    for (size_t i = first; i < end; i++) {
        size_t row = place * least + MIN(place, longer);
        struct gemm_tile tile = block;
        tile.a += line * gemm->line_stride + row * gemm->row_stride;
        tile.c += (line * gemm->rows + row) * tile.c_stride;
        tile.rows = (int)(least + (place < longer));
        if (end - first > fetchers && end - i <= fetchers)
            tile.prefetch = next + (fetchers - (end - i)) * block.steps * LINE;
        if (columns < (size_t)gemm->microkernel->columns)
            multiply_narrow(gemm->microkernel, tile, columns);
        else
            gemm->microkernel->multiply(&tile);
        if (++place == per_line) {
            place = 0;
            line++;
        }
    }
}

static void multiply_task(const void *job, size_t task)
{
    const struct gemm *gemm = job;
    const size_t blocks = gemm->row_blocks, tiles = gemm->lines * gemm->tiles_per_line;
    const size_t panel = gemm->rows_outermost ? task % gemm->panels : task / blocks;
    const size_t rows = gemm->rows_outermost ? task / gemm->panels : task % blocks;
    const size_t width = gemm->microkernel->columns;
    struct gemm_tile block = {
        .b = gemm->packed + panel * gemm->segments * gemm->steps * gemm->step_bytes,
        .c = (char *)gemm->operands->output.data + panel * width * SUM_BYTES,
        .a_stride = gemm->row_stride,
        .c_stride = gemm->columns * SUM_BYTES,
    };
    for (size_t segment = 0; segment < gemm->segments; segment++) {
        for (size_t step = 0; step < gemm->steps; step += block.steps) {
            block.a = gemm->a + segment * gemm->line_stride + step * gemm->a_step_bytes;
            block.steps = MIN(gemm->block_steps, gemm->steps - step);
            sweep(gemm, block, tiles * rows / blocks, tiles * (rows + 1) / blocks,
                  MIN(width, gemm->columns - panel * width));
            block.b += block.steps * gemm->step_bytes;
            block.accumulate = true;
        }
    }
}

static void widen_task(const void *job, size_t task)
{
    const struct gemm *gemm = job;
    const struct host_buffer *input = &gemm->operands->input;
    size_t tasks = gemm->operands->test.threads;
    size_t first = input->count * task / tasks, end = input->count * (task + 1) / tasks;
    gemm->microkernel->widen((const uint16_t *)input->data + first, gemm->widened + first,
                             end - first);
}

void gemm_run(const struct gemm *gemm, struct pool *pool)
{
    if (gemm->widened)
        pool_run(pool, widen_task, gemm, gemm->operands->test.threads);
    pool_run(pool, multiply_task, gemm, gemm->panels * gemm->row_blocks);
}
