/* ncnn of October 2026. Its Winograd convolutions do less work than ours. */
#include "select/runtimes/common.h"

static const struct runtime_kernels ncnn_cpu = {
    .fitted = NCNN_FLOAT,
    .fused_after_conv = BIT(LAYER_CLAMP) | BIT(LAYER_ACTIVATION) | BIT(LAYER_BATCH_NORM),
    .fused_after_matmul = BIT(LAYER_CLAMP),
};

static const struct runtime_kernels ncnn_fp16 = {
    .fitted = NCNN_FP16,
    .fused_after_conv = BIT(LAYER_CLAMP) | BIT(LAYER_ACTIVATION) | BIT(LAYER_BATCH_NORM),
    .fused_after_matmul = BIT(LAYER_CLAMP),
};

static const struct runtime_kernels ncnn_int8 = {
    .fitted = NCNN_INT8,
    .fused_after_conv = BIT(LAYER_CLAMP) | BIT(LAYER_ACTIVATION) | BIT(LAYER_BATCH_NORM),
    .fused_after_matmul = BIT(LAYER_CLAMP),
    .int8_kinds = GEMM_KINDS | BIT(LAYER_CLAMP),
    .never_saturates = true,
    .in_fp32 = &ncnn_cpu,
};

static const struct runtime_kernels ncnn_vulkan = {
    .fitted = NCNN_VULKAN,
    .cooperative_matrices = true,
    .records_before_submit = true,
    .fused_after_conv = BIT(LAYER_CLAMP) | BIT(LAYER_ACTIVATION) | BIT(LAYER_BATCH_NORM),
    .fused_after_matmul = BIT(LAYER_CLAMP),
    .int8_kinds = GEMM_KINDS | BIT(LAYER_CLAMP),
    .accumulates_in_fp16 = true,
};

static const struct operator_support on_vulkan = {.unsupported =
                                                      DATA_DEPENDENT_OPERATORS ",TopK,embedding"};

/* Its fp16 options are on unless they are turned off. */
#define HALVES_JSON                                                                                \
    ", \"use_fp16_packed\": $half, \"use_fp16_storage\": $half, \"use_fp16_arithmetic\": $half}"
#define NET "import ncnn; net = ncnn.Net(); o = net.opt\n"
#define STEM "$if_exports<$exported$>$unless_exports<model$>"
#define HALVES                                                                                     \
    "\no.use_fp16_packed = o.use_fp16_storage = o.use_fp16_arithmetic = $Half\n"                   \
    "net.load_param(\"" STEM ".ncnn.param\"); net.load_model(\"" STEM ".ncnn.bin\")"

#define CPU                                                                                        \
    .apis = BIT(ACCEL_API_NATIVE), .startup_ms = 10,                                               \
    .settings = "{\"use_vulkan_compute\": false, \"num_threads\": $threads" HALVES_JSON,           \
    .snippet = NET "o.num_threads = $threads" HALVES
#define VULKAN                                                                                     \
    .apis = BIT(ACCEL_API_VULKAN), .kernels = &ncnn_vulkan, .operators = &on_vulkan,               \
    .startup_ms = 1000, .base_memory_bytes = 50 * MIB, .sees_portability = true,                   \
    .settings = "{\"use_vulkan_compute\": true, \"vulkan_device\": $index" HALVES_JSON,            \
    .snippet = NET "o.use_vulkan_compute = True; net.set_vulkan_device($index)" HALVES

static const struct execution_provider providers[] = {
    {CPU, .precisions = BIT(FP32), .switch_from = FLOATS, .kernels = &ncnn_cpu},
    {CPU, .precisions = BIT(FP16), .switch_from = FLOATS, .native_only = true, .targets = "aarch64",
     .kernels = &ncnn_fp16},
    {CPU, .precisions = BIT(INT8), .kernels = &ncnn_int8},
    {VULKAN, .precisions = BIT(FP32) | BIT(FP16), .switch_from = FLOATS},
    {VULKAN, .precisions = BIT(INT8), .native_only = true, .needs = "ncnn after June 2026"},
};

/* pnnx leaves other files beside its input, and rounds the weights to fp16 unless told not to. */
#define THROUGH_PNNX(package, write)                                                               \
    "import " package ", pnnx, subprocess, tempfile\n"                                             \
    "path = tempfile.mkdtemp() + \"/model.onnx\"\n" write "\n"                                     \
    "to = [\"ncnnparam=$exported.ncnn.param\", \"ncnnbin=$exported.ncnn.bin\", \"fp16=0\"]\n"      \
    "subprocess.run([pnnx.EXEC_PATH, path, *to], check=True)"

const struct runtime ncnn = {
    .title = "ncnn",
    .formats = "",
    PROVIDERS(providers),
    .load_gbytes_per_s = 0.5,
    .how_to_convert = {[ACCEL_CONVERSION_INT8_STATIC] =
                           "ncnn2table with calibration data, then ncnn2int8"},
    .exporters =
        {{.formats = TORCH_MODELS,
          .how = "import os, torch; os.mkdir(\"exported.ncnn\"); m = \"exported.ncnn/m.onnx\"; "
                 "torch.onnx.export(model, (x,), m); os.system(\"pnnx \" + m)",
          .recipe = TORCH_NAMES THROUGH_PNNX(
              "torch", "torch.onnx.export(model, args, path, kwargs=kwargs, external_data=False)")},
         {.formats = "onnx",
          .how = "pnnx, on a copy in an empty folder",
          .recipe = THROUGH_PNNX("onnx", "onnx.save(onnx.load($file), path)")}},
};
