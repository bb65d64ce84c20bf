/* The inner loops that one instruction set provides. What it lacks comes from a lower one. */
#ifndef KERNELS_CPU_ISA_H
#define KERNELS_CPU_ISA_H

#include "core/words.h"

/* A few rows of A times one packed panel of B. A step is 4 bytes of a row: one fp32, two bf16 or
 * four int8 values. */
struct tile {
    const char *a, *b;
    char *c;
    size_t a_stride, c_stride; /* bytes from row to row */
    size_t steps;
    int rows;
    bool accumulate;
    const char *prefetch; /* a cache line a step, of weights that come later; may be NULL */
};

struct tiler {
    void (*multiply)(const struct tile *tile);
    int rows, columns; /* of a whole tile */
    int support;       /* enum support */
    /* For a precision that is computed in fp32: A is widened with this, and a step is one value. */
    void (*widen)(const uint16_t *from, float *to, size_t count);
};

/* The buffers of problem.h, and the first two figures of the test's shape. */
struct stream {
    const void *input, *weights;
    void *output;
    size_t shape[2];
};

/* Computes the units from `first` up to `end`: elements, rows, pixels or blocks, by kernel. */
typedef void stream_fn(const struct stream *stream, size_t first, size_t end);

struct streams {
    stream_fn *depthwise[PRECISION_COUNT], *elementwise[PRECISION_COUNT];
    stream_fn *softmax[PRECISION_COUNT], *convert[PRECISION_COUNT], *bandwidth[PRECISION_COUNT];
};

struct isa {
    const char *name;
    unsigned needs; /* BIT(enum cpu_feature) */
    struct tiler tilers[PRECISION_COUNT];
    const struct streams *streams;
};

extern const struct isa isa_portable, isa_avx2, isa_avx_vnni;
extern const struct isa isa_avx512, isa_avx512_vnni, isa_avx512_bf16;

#endif
