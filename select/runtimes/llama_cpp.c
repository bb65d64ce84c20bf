/* llama.cpp, built for the CPU that it runs on, December 2026. */
#include "select/runtimes/common.h"

static const struct runtime_kernels ggml_cpu = {
    .fitted = GGML_QUANTIZED,
    .fused_after_matmul = BIT(LAYER_ELEMENTWISE) | BIT(LAYER_MATH) | BIT(LAYER_SOFTMAX),
    .quantizes_inline = true,
    .like_llama_cpp = true,
};

static const struct runtime_kernels ggml_cpu_floats = {
    .fitted = GGML_FLOAT,
    .accumulates_in_fp32 = true,
    .fused_after_matmul = BIT(LAYER_ELEMENTWISE) | BIT(LAYER_MATH) | BIT(LAYER_SOFTMAX),
    .like_llama_cpp = true,
};

/* It calls the vendor's library for floats, and has kernels of its own for quantized weights. */
#define GPU_KERNELS(set)                                                                           \
    {                                                                                              \
        .fitted = (set), .library_precisions = FLOATS, .cooperative_matrices = true,               \
        .fused_after_matmul = BIT(LAYER_ELEMENTWISE) | BIT(LAYER_MATH) | BIT(LAYER_SOFTMAX),       \
        .quantizes_inline = true, .offloads_layers = true, .like_llama_cpp = true                  \
    }

/* Its HIP back end is the CUDA one, compiled again. */
static const struct runtime_kernels ggml_cuda = GPU_KERNELS(GGML_CUDA);
static const struct runtime_kernels ggml_shaders = GPU_KERNELS(GGML_VULKAN);

#define SIZES "$if_capped< -ngl $layers$>$if_context< -c $context$>$if_batch< -np $batch$>"
#define SIZES_JSON                                                                                 \
    "$if_capped<, \"-ngl\", \"$layers\"$>"                                                         \
    "$if_context<, \"-c\", \"$context\"$>$if_batch<, \"-np\", \"$batch\"$>"

#define CPU                                                                                        \
    .apis = BIT(ACCEL_API_NATIVE), .either_int8 = true, .startup_ms = 50,                          \
    .settings =                                                                                    \
        "{\"args\": [\"--device\", \"" CPU_NAMED("none") "\", \"-t\", \"$threads\"" SIZES_JSON     \
                                                         "]}",                                     \
    .snippet = "$program -m $shell_file --device " CPU_NAMED("none") " -t $threads" SIZES

/* Passing -ngl would turn off llama.cpp's --fit, which knows the free memory when it starts, so
 * that is done only under --max-memory. Passing --device would turn off its split over GPUs, so
 * that is not done for a model that needs several. */
#define GPU(api, device, variables_json, variables)                                                \
    .apis = BIT(ACCEL_API_##api), .precisions = EVERY, .either_int8 = true, .startup_ms = 500,     \
    .base_memory_bytes = 300 * MIB,                                                                \
    .settings = "{\"args\": [$unless_spreads<\"--device\", \"" device "\"$>"                       \
                "$if_spreads<\"--split-mode\", \"layer\"$>" SIZES_JSON                             \
                "]$unless_spreads<" variables_json "$>}",                                          \
    .snippet = "$unless_spreads<" variables "$>$program -m $shell_file"                            \
               "$unless_spreads< --device " device "$>$if_spreads< --split-mode layer$>" SIZES

static const struct execution_provider providers[] = {
    {CPU, .precisions = BIT(INT8), .kernels = &ggml_cpu},
    {CPU, .precisions = FLOATS, .kernels = &ggml_cpu_floats},
    {GPU(CUDA, "CUDA$index", "", ""), .kernels = &ggml_cuda, .multi_gpu = true,
     .needs = "a CUDA build"},
    {GPU(ROCM, "ROCm$index", "", ""), .kernels = &ggml_cuda, .multi_gpu = true,
     .needs = "a ROCm build", .min_api_version = "6.1"},
    /* Its own Vulkan numbering leaves some devices out, so only the chosen one is made visible. */
    {GPU(VULKAN, "Vulkan0", ", \"env\": {\"GGML_VK_VISIBLE_DEVICES\": \"$index\"}",
         "GGML_VK_VISIBLE_DEVICES=$index "),
     .kernels = &ggml_shaders, .multi_gpu = true, .needs = "a Vulkan build",
     .min_api_version = "1.2"},
    {GPU(OPENCL, "GPUOpenCL",
         ", \"env\": {\"GGML_OPENCL_PLATFORM\": \"$platform\", \"GGML_OPENCL_DEVICE\": \"$index\"}",
         "GGML_OPENCL_PLATFORM=$platform GGML_OPENCL_DEVICE=$index "),
     .kernels = &ggml_shaders, .needs = "an OpenCL build", .min_api_version = "2.0",
     .vendors = "Qualcomm,Intel"},
};

const struct runtime llama_cpp = {
    .title = "llama.cpp",
    .formats = "gguf",
    PROVIDERS(providers),
    .language_models_only = true,
    .load_gbytes_per_s = 2,
    .default_file = "model.gguf",
    .requantize_recipe = "llama-quantize --allow-requantize $shell_file $copy $weights",
    .exporters = {{.formats = TORCH_MODELS,
                   .how = "python convert_hf_to_gguf.py FOLDER --outfile model.exported.gguf",
                   .recipe = "python convert_hf_to_gguf.py \"$(dirname $shell_file)\" --outfile "
                             "\"$exported.gguf\""}},
};
