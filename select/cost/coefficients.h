/* How a runtime's kernels compare with ours. Sets of kinds are made of BIT(enum layer_kind). */
#ifndef SELECT_COST_COEFFICIENTS_H
#define SELECT_COST_COEFFICIENTS_H

#include "core/workload.h"

enum {
    EPILOGUE =
        BIT(LAYER_CLAMP) | BIT(LAYER_ACTIVATION) | BIT(LAYER_BATCH_NORM) | BIT(LAYER_ELEMENTWISE),
    MOVES = BIT(LAYER_COPY) | BIT(LAYER_GATHER) | BIT(LAYER_TRANSPOSE) | BIT(LAYER_VIEW),
    PRODUCTS = BIT(LAYER_CONV) | BIT(LAYER_DEPTHWISE) | BIT(LAYER_MATMUL),
    INT8_USUAL = PRODUCTS | MOVES | BIT(LAYER_CLAMP) | BIT(LAYER_ELEMENTWISE) | BIT(LAYER_POOL),
};

/* Layers for which runtimes have kernels of one quality. */
enum work {
    WORK_CONV,
    WORK_POINTWISE,
    WORK_NARROW, /* a convolution over few channels: a first layer, or small groups */
    WORK_DEPTHWISE,
    WORK_IRREGULAR, /* depthwise and dilated, or over an odd number of channels; 0 means as usual */
    WORK_LINEAR,
    WORK_ATTENTION, /* a product with no weights */
    WORK_WEIGHTS,   /* streaming them, in any of those */
    WORK_SIMPLE,
    WORK_ACTIVATION,
    WORK_MATH,
    WORK_NORM,
    WORK_SOFTMAX,
    WORK_POOL,
    WORK_REDUCE,
    WORK_COPY,
    WORK_TRANSPOSE,
    WORK_CONVERT,
    WORK_COUNT,
};

/* For a runtime's own GPU kernels, where there are no runs to go by: between ours and ncnn's. */
#define USUAL_SHADERS                                                                              \
    .slowdown =                                                                                    \
        {[WORK_CONV] = 1.3, [WORK_POINTWISE] = 1.5, [WORK_NARROW] = 3,   [WORK_DEPTHWISE] = 1.5,   \
         [WORK_LINEAR] = 2, [WORK_ATTENTION] = 3,   [WORK_WEIGHTS] = 1.5},                         \
    .conv_passes = 2, .run_us = 400, .dispatch_us = 10, .rough = true

struct behaviour {
    double slowdown[WORK_COUNT]; /* against our kernels; 0 means 1 */
    /* Passes that a product makes beside its arithmetic, to reorder, pack or rescale: over its
     * data, and over its weights. */
    double conv_passes, matmul_passes, conv_weight_passes, matmul_weight_passes;
    /* What one thread does alone: of a convolution's arithmetic, and of all but arithmetic. */
    double serial_conv_share, serial_share;
    /* Host time for each run and each operator, and more for each convolution and matrix product.
     */
    double run_us, dispatch_us, conv_us, matmul_us;
    double join_us; /* more, for each doubling of the threads that an operator waits for */
    double step_us; /* in place of those, for each step of a recurrence */
    /* Whose figures hold for the layers that run in fp32; NULL for these. */
    const struct behaviour *in_fp32;

    /* Whose scores stand for its matmuls and convolutions on a GPU. The default is our kernels',
     * without Vulkan's cooperative matrices. */
    unsigned library_precisions; /* in these it calls cuBLAS or rocBLAS, however slow that is */
    unsigned tf32_kinds;         /* the fp32 layers that it runs in TF32 by default */
    bool cooperative_matrices;   /* it uses them on any Vulkan device that has them */
    bool takes_fastest;          /* of the library and our kernels */

    unsigned fused_after_conv, fused_after_matmul;
    unsigned int8_kinds;         /* the others run in fp32, between conversions */
    unsigned dynamic_kinds;      /* the products that dynamic int8 takes */
    const char *float_operators; /* which stay in float whatever their kind; or NULL */
    bool rough;                  /* its figures were not fitted to runs beside our own scores */
    bool never_saturates;        /* where the fast int8 instruction would, it takes two others */
    bool records_first;          /* the GPU starts only when the host has been through all layers */
    bool widens;                 /* computes 16-bit floats in fp32 */
    bool sums_narrowly;          /* adds fp16 products up in fp16 */
    bool sums_widely;            /* in fp32, so that AVX512-FP16 is of no use to it */
    bool quantizes_inline;       /* a dynamic product needs no pass of its own for that */
    bool splits;                 /* a language model between a GPU and the CPU */
    bool like_llama_cpp; /* takes 512 tokens at a time, caches in 16 bits, reads any weights */
};

#endif
