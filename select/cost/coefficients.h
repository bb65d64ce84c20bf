/* How a runtime's kernels compare with ours. Sets of kinds are made of BIT(enum layer_kind). */
#ifndef SELECT_COST_COEFFICIENTS_H
#define SELECT_COST_COEFFICIENTS_H

#include "core/workload.h"

enum {
    EPILOGUE_KINDS =
        BIT(LAYER_CLAMP) | BIT(LAYER_ACTIVATION) | BIT(LAYER_BATCH_NORM) | BIT(LAYER_ELEMENTWISE),
    DATA_MOVEMENT_KINDS =
        BIT(LAYER_COPY) | BIT(LAYER_GATHER) | BIT(LAYER_TRANSPOSE) | BIT(LAYER_VIEW),
    GEMM_KINDS = BIT(LAYER_CONV) | BIT(LAYER_DEPTHWISE) | BIT(LAYER_MATMUL),
    USUAL_INT8_KINDS = GEMM_KINDS | DATA_MOVEMENT_KINDS | BIT(LAYER_CLAMP) |
                       BIT(LAYER_ELEMENTWISE) | BIT(LAYER_POOL),
};

/* Layers for which runtimes have kernels of one quality. */
enum kernel_class {
    CLASS_CONV,
    CLASS_POINTWISE,
    CLASS_NARROW, /* a convolution over few channels: a first layer, or small groups */
    CLASS_DEPTHWISE,
    CLASS_IRREGULAR, /* depthwise and dilated, or over an odd number of channels; 0 means as usual
                      */
    CLASS_LINEAR,
    CLASS_ATTENTION, /* a product with no weights */
    CLASS_WEIGHTS,   /* streaming them, in any of those */
    CLASS_SIMPLE,
    CLASS_ACTIVATION,
    CLASS_MATH,
    CLASS_NORM,
    CLASS_SOFTMAX,
    CLASS_POOL,
    CLASS_REDUCE,
    CLASS_COPY,
    CLASS_TRANSPOSE,
    CLASS_CONVERT,
    KERNEL_CLASS_COUNT,
};

/* For a runtime's own GPU kernels, where there are no runs to go by: between ours and ncnn's. */
#define DEFAULT_SHADER_COEFFICIENTS                                                                \
    .slowdown = {[CLASS_CONV] = 1.3,      [CLASS_POINTWISE] = 1.5, [CLASS_NARROW] = 3,             \
                 [CLASS_DEPTHWISE] = 1.5, [CLASS_LINEAR] = 2,      [CLASS_ATTENTION] = 3,          \
                 [CLASS_WEIGHTS] = 1.5},                                                           \
    .conv_passes = 2, .run_us = 400, .dispatch_us = 10, .approximate = true

struct cost_coefficients {
    double slowdown[KERNEL_CLASS_COUNT]; /* against our kernels; 0 means 1 */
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
    const struct cost_coefficients *in_fp32;

    /* Whose scores stand for its matmuls and convolutions on a GPU. The default is our kernels',
     * without Vulkan's cooperative matrices. */
    unsigned library_precisions; /* in these it calls cuBLAS or rocBLAS, however slow that is */
    unsigned tf32_kinds;         /* the fp32 layers that it runs in TF32 by default */
    bool cooperative_matrices;   /* it uses them on any Vulkan device that has them */
    bool uses_fastest_kernel;    /* of the library and our kernels */

    unsigned fused_after_conv, fused_after_matmul;
    unsigned int8_kinds;         /* the others run in fp32, between conversions */
    unsigned dynamic_kinds;      /* the products that dynamic int8 takes */
    const char *float_operators; /* which stay in float whatever their kind; or NULL */
    bool approximate;            /* its figures were not fitted to runs beside our own scores */
    bool never_saturates;        /* where the fast int8 instruction would, it takes two others */
    bool records_before_submit;  /* the GPU starts only when the host has been through all layers */
    bool upcasts_to_fp32;        /* computes 16-bit floats in fp32 */
    bool accumulates_in_fp16;    /* adds fp16 products up in fp16 */
    bool accumulates_in_fp32;    /* in fp32, so that AVX512-FP16 is of no use to it */
    bool quantizes_inline;       /* a dynamic product needs no pass of its own for that */
    bool offloads_layers;        /* a language model between a GPU and the CPU */
    bool like_llama_cpp; /* takes 512 tokens at a time, caches in 16 bits, reads any weights */
};

#endif
