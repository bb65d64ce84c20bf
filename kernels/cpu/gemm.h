/* The blocked matrix multiplication with packed weights. A 3x3 convolution is the same
 * multiplication over overlapping rows of the image, so it needs no copy of it. */
#pragma once

#include "kernels/cpu/isa.h"
#include "kernels/cpu/pool.h"
#include "kernels/reference.h"

struct gemm {
    const struct microkernel *microkernel;
    const struct operands *operands;
    const char *a;
    char *packed;
    float *widened;

    /* A has `lines` of `rows` each. A row is `segments` runs of `steps`, a line apart. */
    size_t lines, rows, segments, steps, columns;
    size_t row_stride, line_stride; /* in bytes */

    size_t a_step_bytes, step_bytes; /* of a row of A, and of a panel of B */
    size_t panels, block_steps, tiles_per_line, row_blocks;
    bool rows_outermost;
};

/* Packs the weights. False when the workspace is full, or k is no whole number of steps. */
bool gemm_prepare(struct gemm *gemm, const struct microkernel *microkernel,
                  const struct operands *operands, double l2_bytes);
void gemm_run(const struct gemm *gemm, struct pool *pool);
