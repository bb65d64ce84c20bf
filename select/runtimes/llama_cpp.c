/* llama.cpp, built for the CPU that it runs on, December 2026. The figures are fitted to
 * `make accuracy`; the GPU's to published runs of May 2024. */
#include "select/runtimes.h"

static const struct behaviour ggml_cpu = {
    .slowdown = {[WORK_LINEAR] = 1.6, [WORK_ATTENTION] = 7, [WORK_WEIGHTS] = 1.7},
    .matmul_passes = 1,
    .run_us = 100,
    .dispatch_us = 3.1,
    .join_us = 2.6,
    .fused_after_matmul = BIT(LAYER_ELEMENTWISE) | BIT(LAYER_MATH) | BIT(LAYER_SOFTMAX),
    .quantizes_inline = true,
    .like_llama_cpp = true,
};

static const struct behaviour ggml_cpu_floats = {
    .slowdown = {[WORK_LINEAR] = 1.3, [WORK_ATTENTION] = 3.4, [WORK_WEIGHTS] = 1.2},
    .matmul_passes = 1,
    .run_us = 100,
    .dispatch_us = 1.7,
    .join_us = 2.3,
    .sums_widely = true,
    .fused_after_matmul = BIT(LAYER_ELEMENTWISE) | BIT(LAYER_MATH) | BIT(LAYER_SOFTMAX),
    .like_llama_cpp = true,
};

static const struct behaviour ggml_gpu = {
    .slowdown = {[WORK_ATTENTION] = 2.2, [WORK_WEIGHTS] = 1.1},
    .run_us = 210,
    .dispatch_us = 3,
    .library_precisions = FLOATS, /* it has kernels of its own for quantized weights */
    .cooperative_matrices = true,
    .fused_after_matmul = BIT(LAYER_ELEMENTWISE) | BIT(LAYER_MATH) | BIT(LAYER_SOFTMAX),
    .quantizes_inline = true,
    .splits = true,
    .like_llama_cpp = true,
    .rough = true,
};

#define SIZES "$if_capped< -ngl $layers$>$if_context< -c $context$>$if_batch< -np $batch$>"
#define SIZES_JSON                                                                                 \
    "$if_capped<, \"-ngl\", \"$layers\"$>"                                                         \
    "$if_context<, \"-c\", \"$context\"$>$if_batch<, \"-np\", \"$batch\"$>"

#define CPU                                                                                        \
    BIT(ACCEL_API_NATIVE),                                                                         \
        .either_int8 = true, .startup_ms = 50,                                                     \
        .settings = "{\"args\": [\"--device\", \"none\", \"-t\", \"$threads\"" SIZES_JSON "]}",    \
        .snippet = "$program -m $shell_file --device none -t $threads" SIZES

/* A number of layers would turn off its --fit, which knows the free memory when it starts, so only
 * --max-memory gets one. A device would turn off its split over GPUs, so none is named for a model
 * that needs that. */
#define GPU(api, device, variables_json, variables)                                                \
    BIT(ACCEL_API_##api), EVERY,                                                                   \
        .either_int8 = true, .behaviour = &ggml_gpu, .startup_ms = 500,                            \
        .base_memory_bytes = 300 * MIB,                                                            \
        .settings = "{\"args\": [$unless_spreads<\"--device\", \"" device "\"$>"                   \
                    "$if_spreads<\"--split-mode\", \"layer\"$>" SIZES_JSON                         \
                    "]$unless_spreads<" variables_json "$>}",                                      \
        .snippet = "$unless_spreads<" variables "$>$program -m $shell_file"                        \
                   "$unless_spreads< --device " device "$>$if_spreads< --split-mode layer$>" SIZES

static const struct engine engines[] = {
    {CPU, .precisions = BIT(INT8), .behaviour = &ggml_cpu},
    {CPU, .precisions = FLOATS, .behaviour = &ggml_cpu_floats},
    {GPU(CUDA, "CUDA$index", "", ""), .spreads = true, .needs = "a CUDA build"},
    {GPU(ROCM, "ROCm$index", "", ""), .spreads = true, .needs = "a ROCm build",
     .least_version = "6.1"},
    /* Its own numbers leave some devices out. */
    {GPU(VULKAN, "Vulkan0", ", \"env\": {\"GGML_VK_VISIBLE_DEVICES\": \"$index\"}",
         "GGML_VK_VISIBLE_DEVICES=$index "),
     .spreads = true, .needs = "a Vulkan build", .least_version = "1.2"},
    {GPU(OPENCL, "GPUOpenCL",
         ", \"env\": {\"GGML_OPENCL_PLATFORM\": \"$platform\", \"GGML_OPENCL_DEVICE\": \"$index\"}",
         "GGML_OPENCL_PLATFORM=$platform GGML_OPENCL_DEVICE=$index "),
     .needs = "an OpenCL build", .least_version = "2.0", .vendors = "Qualcomm,Intel"},
};

const struct runtime llama_cpp = {
    "llama.cpp",
    "gguf",
    ENGINES(engines),
    .generates_only = true,
    .load_gbytes_per_s = 2,
    .usual_file = "model.gguf",
    .to_weights = "llama-quantize --allow-requantize $shell_file $copy $weights",
    .ways_in =
        {{TORCH_MODELS, "python convert_hf_to_gguf.py FOLDER --outfile model.exported.gguf",
          "python convert_hf_to_gguf.py \"$(dirname $shell_file)\" --outfile \"$exported.gguf\""}},
};
