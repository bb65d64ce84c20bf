/* The runtime "any" stands for what any good runtime could do: our kernels' speed, with the usual
 * fusions. */
#include "select/runtimes/common.h"

static const struct runtime_kernels ideal = {
    .assumed = {[RANGE] = 1.4},
    .library_precisions = EVERY,
    .uses_fastest_kernel = true,
    .fused_after_conv = EPILOGUE_KINDS | BIT(LAYER_MATH),
    .fused_after_matmul = EPILOGUE_KINDS | BIT(LAYER_MATH),
    .int8_kinds = USUAL_INT8_KINDS,
    .dynamic_kinds = GEMM_KINDS,
    .offloads_layers = true,
    .like_llama_cpp = true,
};

static const struct execution_provider providers[] = {
    {.apis = EVERY,
     .precisions = EVERY,
     .either_int8 = true,
     .sees_portability = true,
     .kernels = &ideal,
     .training_settings = "{}"},
};

const struct runtime any_runtime = {
    .title = "the hardware alone", .formats = "", PROVIDERS(providers), .trains = true};
