/* Cost coefficients say how a runtime's kernels compare with ours. Every member is optional: all
 * zeros describe a runtime that is as fast as our kernels, fuses nothing and has no overhead. Sets
 * of layer kinds are made of BIT(enum layer_kind). */
#pragma once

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

/* A runtime's kernels are about equally efficient for all the layers of one class. */
enum kernel_class {
    CLASS_CONV,
    CLASS_POINTWISE,
    CLASS_NARROW, /* a convolution over few channels: a first layer, or small groups */
    CLASS_DEPTHWISE,
    CLASS_IRREGULAR, /* depthwise with dilation or odd channels; 0 means as CLASS_DEPTHWISE */
    CLASS_LINEAR,
    CLASS_ATTENTION, /* a matmul without weights */
    CLASS_WEIGHTS,   /* streaming the weights of any of the above */
    CLASS_SIMPLE,    /* clamps, element-wise arithmetic and batch normalization */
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

struct cost_coefficients {
    double slowdown[KERNEL_CLASS_COUNT]; /* the runtime's time over ours; 0 means 1 */
    /* The extra passes over a layer's data and over its weights that reorder, pack or rescale. */
    double conv_passes, matmul_passes, conv_weight_passes, matmul_weight_passes;
    /* The single-threaded share of a convolution's arithmetic, and of all that is no arithmetic. */
    double serial_conv_share, serial_share;
    /* The host time for a run and for each operator, and the extra for a convolution or a matmul.
     */
    double run_us, dispatch_us, conv_us, matmul_us;
    double view_us; /* the host time for an operator that launches nothing */
    /* These multiply the host's times, and 0 means 1. A language model's layers are coarser than
     * the calls of its Python code. Training also records each call, and casts under autocast. */
    double language_calls, training_calls;
    double join_us; /* the extra for each doubling of the threads that an operator waits for */
    double step_us; /* replaces an operator's host time in each step of a recurrence */
    /* The coefficients for the layers that stay in fp32, or NULL to use these. */
    const struct cost_coefficients *in_fp32;

    /* These say which scores stand for its matmuls and convolutions on a GPU. The default is those
     * of our own kernels, without Vulkan's cooperative matrices. */
    unsigned library_precisions; /* in these it calls cuBLAS or rocBLAS, however slow that is */
    unsigned tf32_kinds;         /* the fp32 layers that it runs in TF32 by default */
    bool cooperative_matrices;   /* it uses them on any Vulkan device that has them */
    bool uses_fastest_kernel;    /* the library's or ours, whichever is faster */

    unsigned fused_after_conv, fused_after_matmul;
    unsigned int8_kinds;         /* the others run in fp32, between conversions */
    unsigned dynamic_kinds;      /* those that dynamic quantization applies to */
    const char *float_operators; /* a list of those that are never quantized, or NULL */
    bool approximate;           /* these were not fitted to runs on a machine that we benchmarked */
    bool never_saturates;       /* it replaces the saturating int8 instruction by two others */
    bool records_before_submit; /* the GPU starts only once the host has recorded every layer */
    bool upcasts_to_fp32;       /* it computes 16-bit floats in fp32 */
    bool accumulates_in_fp16;   /* so long dot products can overflow */
    bool accumulates_in_fp32;   /* so AVX512-FP16 is of no use to it */
    bool keeps_output_type;     /* its outputs come back in the model's 16 bits */
    bool quantizes_inline;      /* dynamic quantization needs no pass of its own */
    bool offloads_layers;       /* it can split a language model between a GPU and the CPU */
    /* It takes 512 tokens at a time, keeps a 16-bit KV cache, and reads every weight format. */
    bool like_llama_cpp;
};

/* This says which operators a runtime can run on a device. The others fall back to the CPU, as do
 * those that we do not know. */
struct operator_support {
    const char *supported;   /* the whole list, for a file in the runtime's own format; or NULL */
    const char *unsupported; /* the list that is used otherwise */
    int max_partitions;      /* only so many of the largest subgraphs get the device; 0 for all */
};
