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

/* Each option is written both for the shell and for JSON. */
#define FOR_SHELL(condition, name, value) "$if_" condition "< " name " " value "$>"
#define FOR_JSON(condition, name, value) "$if_" condition "<, \"" name "\", \"" value "\"$>"
/* Passing -ngl, --tensor-split or --n-cpu-moe turns off llama.cpp's --fit, which knows the free
 * memory when it starts. So they are passed only where it would do worse, or under --max-memory. */
#define OPTIONS(FOR)                                                                               \
    FOR("spreads", "--split-mode", "layer")                                                        \
    FOR("split", "--tensor-split", "$each_gpu<$gpu_layers$>")                                      \
    FOR("cpu_moe", "--n-cpu-moe", "$cpu_moe")                                                      \
    FOR("tight", "--fit-target", "256")                                                            \
    FOR("capped", "-ngl", "$layers")                                                               \
    FOR("numa", "--numa", "distribute")                                                            \
    FOR("context", "-c", "$context")                                                               \
    FOR("batch", "-np", "$batch")

#define CPU                                                                                        \
    .apis = BIT(ACCEL_API_NATIVE), .either_int8 = true, .startup_ms = 50,                          \
    .settings = "{\"args\": [\"--device\", \"" CPU_NAMED(                                          \
        "none") "\", \"-t\", \"$threads\"" OPTIONS(FOR_JSON) "]}",                                 \
    .snippet =                                                                                     \
        "$program -m $shell_file --device " CPU_NAMED("none") " -t $threads" OPTIONS(FOR_SHELL)

#define GPU(api, device, variables_json, variables)                                                \
    .apis = BIT(ACCEL_API_##api), .precisions = EVERY, .either_int8 = true, .startup_ms = 500,     \
    .base_memory_bytes = 300 * MIB, .fits_itself = true,                                           \
    .settings = "{\"args\": [\"--device\", \"$each_gpu<" device                                    \
                "$>\"" OPTIONS(FOR_JSON) "]" variables_json "}",                                   \
    .snippet =                                                                                     \
        variables "$program -m $shell_file --device $each_gpu<" device "$>" OPTIONS(FOR_SHELL)

static const struct execution_provider providers[] = {
    {CPU, .precisions = BIT(INT8), .kernels = &ggml_cpu},
    {CPU, .precisions = FLOATS, .kernels = &ggml_cpu_floats},
    {GPU(CUDA, "CUDA$index", "", ""), .kernels = &ggml_cuda, .multi_gpu = true,
     .needs = "a CUDA build"},
    {GPU(ROCM, "ROCm$index", "", ""), .kernels = &ggml_cuda, .multi_gpu = true,
     .needs = "a ROCm build", .min_api_version = "6.1"},
    /* Its own Vulkan numbering leaves some devices out, so only the chosen ones are made visible.
     */
    {GPU(VULKAN, "Vulkan$nth", ", \"env\": {\"GGML_VK_VISIBLE_DEVICES\": \"$each_gpu<$index$>\"}",
         "GGML_VK_VISIBLE_DEVICES=$each_gpu<$index$> "),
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
    .requantize_recipe = "$if_imatrix<llama-imatrix -m $shell_file -f \"$SAMPLE_TEXT\" -o "
                         "\"$exported.imatrix.gguf\"\n$>"
                         "llama-quantize --allow-requantize$if_imatrix< --imatrix "
                         "\"$exported.imatrix.gguf\"$> $shell_file $copy $weights",
    .exporters = {{.formats = TORCH_MODELS,
                   .how = "python convert_hf_to_gguf.py FOLDER --outfile model.exported.gguf",
                   .recipe = "python convert_hf_to_gguf.py \"$(dirname $shell_file)\" --outfile "
                             "\"$exported.gguf\""}},
};
