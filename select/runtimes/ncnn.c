/* ncnn of October 2026. The coefficients are fitted mostly to published runs of older releases. Its
 * Winograd convolutions do less work than ours. */
#include "select/runtimes/common.h"

static const struct cost_coefficients ncnn_cpu = {
    .slowdown = {[CLASS_CONV] = 0.52,
                 [CLASS_POINTWISE] = 1.2,
                 [CLASS_NARROW] = 2.2,
                 [CLASS_DEPTHWISE] = 1.3,
                 [CLASS_LINEAR] = 3.7,
                 [CLASS_ATTENTION] = 2,
                 [CLASS_WEIGHTS] = 1.4},
    .conv_passes = 0.78,
    .dispatch_us = 3.1,
    .join_us = 17,
    .fused_after_conv = BIT(LAYER_CLAMP) | BIT(LAYER_ACTIVATION) | BIT(LAYER_BATCH_NORM),
    .fused_after_matmul = BIT(LAYER_CLAMP),
    .approximate = true,
};

static const struct cost_coefficients ncnn_int8 = {
    .slowdown = {[CLASS_CONV] = 0.8,
                 [CLASS_POINTWISE] = 0.7,
                 [CLASS_NARROW] = 2.1,
                 [CLASS_DEPTHWISE] = 1.3,
                 [CLASS_LINEAR] = 1.5,
                 [CLASS_WEIGHTS] = 2.7},
    .conv_passes = 5.3,
    .dispatch_us = 3.2,
    .join_us = 12,
    .fused_after_conv = BIT(LAYER_CLAMP) | BIT(LAYER_ACTIVATION) | BIT(LAYER_BATCH_NORM),
    .fused_after_matmul = BIT(LAYER_CLAMP),
    .int8_kinds = GEMM_KINDS | BIT(LAYER_CLAMP),
    .never_saturates = true,
    .in_fp32 = &ncnn_cpu,
    .approximate = true,
};

static const struct cost_coefficients ncnn_vulkan = {
    .slowdown = {[CLASS_CONV] = 1.3,
                 [CLASS_POINTWISE] = 1.6,
                 [CLASS_NARROW] = 4.1,
                 [CLASS_DEPTHWISE] = 1.3,
                 [CLASS_LINEAR] = 19,
                 [CLASS_ATTENTION] = 4.1,
                 [CLASS_WEIGHTS] = 2.2},
    .conv_passes = 7.6,
    .run_us = 450,
    .dispatch_us = 13,
    .cooperative_matrices = true,
    .records_before_submit = true,
    .fused_after_conv = BIT(LAYER_CLAMP) | BIT(LAYER_ACTIVATION) | BIT(LAYER_BATCH_NORM),
    .fused_after_matmul = BIT(LAYER_CLAMP),
    .int8_kinds = GEMM_KINDS | BIT(LAYER_CLAMP),
    .accumulates_in_fp16 = true,
    .approximate = true,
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
    .apis = BIT(ACCEL_API_VULKAN), .coefficients = &ncnn_vulkan, .operators = &on_vulkan,          \
    .startup_ms = 1000, .base_memory_bytes = 50 * MIB, .sees_portability = true,                   \
    .settings = "{\"use_vulkan_compute\": true, \"vulkan_device\": $index" HALVES_JSON,            \
    .snippet = NET "o.use_vulkan_compute = True; net.set_vulkan_device($index)" HALVES

static const struct execution_provider providers[] = {
    {CPU, .precisions = BIT(FP32), .switch_from = FLOATS, .coefficients = &ncnn_cpu},
    {CPU, .precisions = BIT(FP16), .switch_from = FLOATS, .native_only = true, .targets = "aarch64",
     .coefficients = &ncnn_cpu},
    {CPU, .precisions = BIT(INT8), .coefficients = &ncnn_int8},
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
