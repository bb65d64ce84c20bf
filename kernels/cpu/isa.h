/* The inner loops that one instruction set provides. What it lacks comes from a lower one. */
#pragma once

#include "core/words.h"

#ifdef __clang__ /* given a count, version 14 unrolls before it inlines, when the rows are unknown \
                  */
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define UNROLLED _Pragma("GCC unroll 8")
#endif

/* A few rows of A times one packed panel of B. */
struct gemm_tile {
    const char *a, *b;
    char *c;
    size_t a_stride, c_stride; /* bytes from row to row */
    size_t steps;
    int rows;
    bool accumulate;
    const char *prefetch; /* a cache line a step, of weights that come later; a hint, or NULL */
};

struct microkernel {
    void (*multiply)(const struct gemm_tile *tile);
    int rows, columns; /* of a whole tile */
    int depth;         /* values of a row in one step, which a panel has side by side */
    int support;       /* enum support */
    /* For a precision that is computed in fp32: A is widened with this. */
    void (*widen)(const uint16_t *from, float *to, size_t count);
};

/* The buffers of reference.h, and the first two sizes of the test's shape. */
struct stream_args {
    const void *input, *weights;
    void *output;
    size_t shape[2];
};

/* Computes the units from `first` up to `end`: elements, rows, pixels or blocks, by kernel. */
typedef void stream_fn(const struct stream_args *stream, size_t first, size_t end);

struct stream_kernels {
    stream_fn *depthwise[PRECISION_COUNT], *elementwise[PRECISION_COUNT];
    stream_fn *softmax[PRECISION_COUNT], *convert[PRECISION_COUNT], *bandwidth[PRECISION_COUNT];
};

/* This is the same for every instruction set, and is one unit. It is in isa_portable.c. */
stream_fn follow_chains;

struct isa {
    const char *name;
    unsigned needs; /* BIT(enum cpu_feature) */
    struct microkernel microkernels[PRECISION_COUNT];
    const struct stream_kernels *streams;
};

extern const struct isa isa_portable, isa_avx2, isa_avx_vnni;
extern const struct isa isa_avx512, isa_avx512_vnni, isa_avx512_bf16, isa_avx512_fp16, isa_amx;
extern const struct isa isa_neon, isa_neon_fp16, isa_neon_dot, isa_neon_i8mm, isa_neon_bf16;
