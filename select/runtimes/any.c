/* What any good runtime could do: our kernels' speed, with the usual fusions. */
#include "select/runtimes.h"

static const struct behaviour ideal = {
    .library_precisions = EVERY,
    .takes_fastest = true,
    .fused_after_conv = EPILOGUE | BIT(LAYER_MATH),
    .fused_after_matmul = EPILOGUE | BIT(LAYER_MATH),
    .int8_kinds = INT8_USUAL,
    .dynamic_kinds = PRODUCTS,
    .splits = true,
    .like_llama_cpp = true,
};

static const struct engine engines[] = {
    {EVERY, EVERY, .either_int8 = true, .sees_portability = true, .behaviour = &ideal,
     .training_settings = "{}"},
};

const struct runtime any_runtime = {"the hardware alone", "", ENGINES(engines), .trains = true};
