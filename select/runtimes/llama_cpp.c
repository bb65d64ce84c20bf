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

#define CPU                                                                                        \
    BIT(ACCEL_API_NATIVE),                                                                         \
        .either_int8 = true, .startup_ms = 50,                                                     \
        .settings = "{\"args\": [\"--device\", \"none\", \"-t\", \"$threads\"$context_args]}",     \
        .snippet = "$program --device none -t $threads$context"

#define GPU(api, device, variables_json, variables)                                                \
    BIT(ACCEL_API_##api), EVERY,                                                                   \
        .either_int8 = true, .behaviour = &ggml_gpu, .startup_ms = 500,                            \
        .base_memory_bytes = 300 * MIB,                                                            \
        .settings = "{\"args\": [\"--device\", \"" device                                          \
                    "\", \"-ngl\", \"$layers\"$context_args]" variables_json "}",                  \
        .snippet = variables "$program --device " device " -ngl $layers$context"

static const struct engine engines[] = {
    {CPU, .precisions = BIT(INT8), .behaviour = &ggml_cpu},
    {CPU, .precisions = FLOATS, .behaviour = &ggml_cpu_floats},
    {GPU(CUDA, "CUDA$index", "", ""), .needs = "a CUDA build"},
    {GPU(ROCM, "ROCm$index", "", ""), .needs = "a ROCm build", .least_version = "6.1"},
    /* Its own numbers leave some devices out. */
    {GPU(VULKAN, "Vulkan0", ", \"env\": {\"GGML_VK_VISIBLE_DEVICES\": \"$index\"}",
         "GGML_VK_VISIBLE_DEVICES=$index "),
     .needs = "a Vulkan build", .least_version = "1.2"},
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
    .ways_in = {{TORCH_MODELS, "python convert_hf_to_gguf.py FOLDER"}},
};
