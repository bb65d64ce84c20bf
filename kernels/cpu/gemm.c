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

static void pack(const struct product *product)
{
    const size_t group = product->tiler->depth;
    const struct buffer *weights = &product->problem->weights;
    const size_t size = element_bytes[weights->element], width = product->tiler->columns;
    const size_t stride = product->columns * size, steps = product->segments * product->steps;
    /* A few steps at a time across all panels, so that both sides stay in the cache. */
    const size_t batch = 16;
    for (size_t first = 0; first < steps; first += batch) {
        for (size_t panel = 0; panel < product->panels; panel++) {
            size_t count = MIN(width, product->columns - panel * width);
            for (size_t step = first; step < MIN(first + batch, steps); step++) {
                char *to = product->packed + (panel * steps + step) * product->step_bytes;
                const char *from = weights->data;
                from += step * group * stride + panel * width * size;
                if (count < width)
                    memset(to, 0, product->step_bytes);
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

static void choose_blocks(struct product *product, size_t threads, double l2_bytes)
{
    /* A block of B is read once for every tile, so it stays in L2, with room for the next one. */
    size_t block_bytes = (size_t)fmin(fmax(l2_bytes / 4, 32 * KIB), 256 * KIB);
    const size_t blocks = divide_up(product->steps * product->step_bytes, block_bytes);
    product->block_steps = divide_up(product->steps, blocks * STEPS_AT_ONCE) * STEPS_AT_ONCE;
    product->tiles_per_line = divide_up(product->rows, product->tiler->rows);

    /* Rows are split only as far as it takes to give every thread several tasks. */
    size_t tiles = product->lines * product->tiles_per_line;
    size_t wanted = threads == 1 ? 1 : divide_up(threads * TASKS_PER_THREAD, product->panels);
    /* Or so that a block of a tall A stays in L2 while the panels pass. */
    size_t a_bytes = product->lines * product->rows * product->row_stride;
    size_t cached = product->panels > 1 ? MIN(divide_up(a_bytes, block_bytes), tiles / 16) : 1;
    product->row_blocks = MIN(tiles, MAX(wanted, cached));
    /* A thread's tasks share the larger operand's slice, and all threads read the smaller. */
    product->rows_outermost = cached > 1 || product->lines * product->rows > product->columns;
}

bool product_prepare(struct product *product, const struct tiler *tiler,
                     const struct problem *problem, double l2_bytes)
{
    const int64_t *shape = problem->test.shape;
    const size_t size = element_bytes[problem->weights.element];
    const size_t group = tiler->depth, a_size = tiler->widen ? sizeof(float) : size;
    const bool image = problem->test.kernel == KERNEL_CONV3X3;
    const size_t row_values = (size_t)shape[image ? 1 : 2];
    if (row_values % group)
        return false;
    *product = (struct product){
        .tiler = tiler,
        .problem = problem,
        .a = problem->input.data,
        .lines = image ? (size_t)shape[0] : 1,
        .rows = (size_t)shape[0],
        .segments = image ? 3 : 1,
        .steps = (image ? 3 : 1) * row_values / group,
        .columns = (size_t)shape[1],
        .row_stride = row_values * a_size,
        .line_stride = (size_t)(shape[0] + 2) * row_values * a_size,
        .a_step_bytes = group * a_size,
        .step_bytes = tiler->columns * group * size,
        .panels = divide_up((size_t)shape[1], tiler->columns),
    };
    choose_blocks(product, problem->test.threads, l2_bytes);

    size_t panel_bytes = product->segments * product->steps * product->step_bytes;
    product->packed = workspace_take(problem->workspace, product->panels * panel_bytes);
    if (tiler->widen) {
        product->widened = workspace_take(problem->workspace, problem->input.count * sizeof(float));
        product->a = (const char *)product->widened;
    }
    if (!product->packed || !product->a)
        return false;
    pack(product);
    return true;
}

/* The last panel may be narrower than a tile, which then works on a copy. */
static void multiply_narrow(const struct tiler *tiler, struct tile tile, size_t columns)
{
    alignas(LINE) char whole[MAX_TILE_ROWS][MAX_TILE_COLUMNS * SUM_BYTES];
    memset(whole, 0, tile.rows * sizeof whole[0]);
    char *c = tile.c;
    size_t c_stride = tile.c_stride;
    for (int row = 0; row < tile.rows && tile.accumulate; row++)
        memcpy(whole[row], c + row * c_stride, columns * SUM_BYTES);
    tile.c = whole[0];
    tile.c_stride = sizeof whole[0];
    tiler->multiply(&tile);
    for (int row = 0; row < tile.rows; row++)
        memcpy(c + row * c_stride, whole[row], columns * SUM_BYTES);
}

/* Passes a range of tiles over the block of B that `block` describes. */
static void sweep(const struct product *product, struct tile block, size_t first, size_t end,
                  size_t columns)
{
    const size_t per_line = product->tiles_per_line;
    /* Rows are shared out evenly, since a last tile of one row would be slow. */
    const size_t least = product->rows / per_line, longer = product->rows % per_line;
    /* The block that follows in memory is the next one needed. The last tiles fetch it. */
    const size_t fetchers = divide_up(product->step_bytes, LINE);
    const char *next = block.b + block.steps * product->step_bytes;
    size_t line = first / per_line, place = first % per_line;
    for (size_t i = first; i < end; i++) {
        size_t row = place * least + MIN(place, longer);
        struct tile tile = block;
        tile.a += line * product->line_stride + row * product->row_stride;
        tile.c += (line * product->rows + row) * tile.c_stride;
        tile.rows = (int)(least + (place < longer));
        if (end - first > fetchers && end - i <= fetchers)
            tile.prefetch = next + (fetchers - (end - i)) * block.steps * LINE;
        if (columns < (size_t)product->tiler->columns)
            multiply_narrow(product->tiler, tile, columns);
        else
            product->tiler->multiply(&tile);
        if (++place == per_line) {
            place = 0;
            line++;
        }
    }
}

static void multiply_task(const void *job, size_t task)
{
    const struct product *product = job;
    const size_t blocks = product->row_blocks, tiles = product->lines * product->tiles_per_line;
    const size_t panel = product->rows_outermost ? task % product->panels : task / blocks;
    const size_t rows = product->rows_outermost ? task / product->panels : task % blocks;
    const size_t width = product->tiler->columns;
    struct tile block = {
        .b = product->packed + panel * product->segments * product->steps * product->step_bytes,
        .c = (char *)product->problem->output.data + panel * width * SUM_BYTES,
        .a_stride = product->row_stride,
        .c_stride = product->columns * SUM_BYTES,
    };
    for (size_t segment = 0; segment < product->segments; segment++) {
        for (size_t step = 0; step < product->steps; step += block.steps) {
            block.a = product->a + segment * product->line_stride + step * product->a_step_bytes;
            block.steps = MIN(product->block_steps, product->steps - step);
            sweep(product, block, tiles * rows / blocks, tiles * (rows + 1) / blocks,
                  MIN(width, product->columns - panel * width));
            block.b += block.steps * product->step_bytes;
            block.accumulate = true;
        }
    }
}

static void widen_task(const void *job, size_t task)
{
    const struct product *product = job;
    const struct buffer *input = &product->problem->input;
    size_t tasks = product->problem->test.threads;
    size_t first = input->count * task / tasks, end = input->count * (task + 1) / tasks;
    product->tiler->widen((const uint16_t *)input->data + first, product->widened + first,
                          end - first);
}

void product_run(const struct product *product, struct pool *pool)
{
    if (product->widened)
        pool_run(pool, widen_task, product, product->problem->test.threads);
    pool_run(pool, multiply_task, product, product->panels * product->row_blocks);
}
