#include "select/runtimes.h"

#include "core/text.h"

#include <string.h>

enum {
    EVERY = 0x7FFFFFFF,
    FLOATS = BIT(FP32) | BIT(FP16) | BIT(BF16),
    EPILOGUE =
        BIT(LAYER_CLAMP) | BIT(LAYER_ACTIVATION) | BIT(LAYER_BATCH_NORM) | BIT(LAYER_ELEMENTWISE),
    MOVES = BIT(LAYER_COPY) | BIT(LAYER_GATHER) | BIT(LAYER_TRANSPOSE) | BIT(LAYER_VIEW),
    PRODUCTS = BIT(LAYER_CONV) | BIT(LAYER_DEPTHWISE) | BIT(LAYER_MATMUL),
    INT8_USUAL = PRODUCTS | MOVES | BIT(LAYER_CLAMP) | BIT(LAYER_ELEMENTWISE) | BIT(LAYER_POOL),
};

const char *const runtime_words[] = {"any", "onnxruntime", NULL};

const struct runtime runtimes[] = {
    {"the hardware alone", 0, {NULL}},
    {"ONNX Runtime",
     0.7,
     {
         [ACCEL_CONVERSION_FP32] = "use the fp32 original, or export the model again in fp32",
         [ACCEL_CONVERSION_FP16] = "onnxruntime.transformers.float16.convert_float_to_float16",
         [ACCEL_CONVERSION_BF16] = "export the model again in bf16",
         [ACCEL_CONVERSION_INT8_STATIC] = "onnxruntime.quantization.quantize_static",
         [ACCEL_CONVERSION_INT8_DYNAMIC] = "onnxruntime.quantization.quantize_dynamic",
     }},
};

/* What any good runtime could do: our kernels' speed, with the usual fusions. */
static const struct behaviour ideal = {
    .fused_after_conv = EPILOGUE | BIT(LAYER_MATH),
    .fused_after_matmul = EPILOGUE | BIT(LAYER_MATH),
    .int8_kinds = INT8_USUAL,
};

/* On the CPU, from the per-operator profiles of ONNX Runtime 1.32 on x86-64, December 2026. */
#define ORT_FLOAT_SLOWDOWN [LAYER_MATMUL] = 1.25, [LAYER_MATH] = 2, [LAYER_NORM] = 2

static const struct behaviour ort_cpu = {
    .slowdown = {ORT_FLOAT_SLOWDOWN},
    .dispatch_us = 1,
    .fused_after_conv = EPILOGUE,
    .fused_after_matmul = BIT(LAYER_ELEMENTWISE),
};

/* It wraps fp16 operators in casts, which get in the way of its fusions. */
static const struct behaviour ort_cpu_widened = {
    .slowdown = {ORT_FLOAT_SLOWDOWN},
    .dispatch_us = 1,
    .widens = true,
};

/* Its products are tuned. The operators between them requantize, or look each value up. */
static const struct behaviour ort_cpu_static = {
    .slowdown = {[LAYER_CONV] = 1.2,
                 [LAYER_MATMUL] = 1.6,
                 [LAYER_MATH] = 2,
                 [LAYER_NORM] = 2,
                 [LAYER_ELEMENTWISE] = 3,
                 [LAYER_COPY] = 4,
                 [LAYER_SOFTMAX] = 15},
    .dispatch_us = 2,
    .fused_after_conv = BIT(LAYER_CLAMP),
    .int8_kinds = INT8_USUAL | BIT(LAYER_SOFTMAX),
};

/* ConvInteger unfolds the image and takes one group at a time. These figures lie between those of
 * 1.26 and 1.32, which differ fivefold; in neither does it beat fp32. */
static const struct behaviour ort_cpu_dynamic = {
    .slowdown = {[LAYER_CONV] = 12,
                 [LAYER_DEPTHWISE] = 30,
                 [LAYER_MATMUL] = 1.4,
                 [LAYER_MATH] = 2,
                 [LAYER_NORM] = 2},
    .dispatch_us = 1,
    .fused_after_matmul = BIT(LAYER_ELEMENTWISE) | BIT(LAYER_CONVERT),
};

/* Not yet checked against a run: these follow ONNX Runtime's documentation, December 2026. One
 * library call an operator, and a compiled graph. */
static const struct behaviour ort_operators = {
    .dispatch_us = 8,
    .fused_after_conv = BIT(LAYER_BATCH_NORM),
    .fused_after_matmul = BIT(LAYER_ELEMENTWISE),
};

static const struct behaviour ort_compiled = {
    .dispatch_us = 3,
    .fused_after_conv = EPILOGUE | BIT(LAYER_MATH),
    .fused_after_matmul = EPILOGUE | BIT(LAYER_MATH),
    .int8_kinds = INT8_USUAL,
};

#define ORT_CPU                                                                                    \
    "onnxruntime", BIT(ACCEL_API_NATIVE),                                                          \
        .startup_ms = 20, .base_memory_bytes = 30 * MIB,                                           \
        .settings = "{\"providers\": [\"CPUExecutionProvider\"], \"provider_options\": [{}], "     \
                    "\"intra_op_num_threads\": $threads}",                                         \
        .snippet = "providers=[\"CPUExecutionProvider\"], options.intra_op_num_threads=$threads"

/* These options read the same in JSON and in Python. */
#define ORT_PROVIDER(api, name, options)                                                           \
    "onnxruntime", BIT(ACCEL_API_##api),                                                           \
        .settings = "{\"providers\": [\"" name "ExecutionProvider\", \"CPUExecutionProvider\"], "  \
                    "\"provider_options\": [{" options "}, {}]}",                                  \
        .snippet = "providers=[(\"" name "ExecutionProvider\", {" options "})]"
#define ON_DEVICE "\"device_id\": $index"

#define MIGRAPHX(options)                                                                          \
    ORT_PROVIDER(ROCM, "MIGraphX", ON_DEVICE options),                                             \
        .behaviour = &ort_compiled, .startup_ms = 30000, .base_memory_bytes = 400 * MIB,           \
        .needs = "onnxruntime-migraphx",                                                           \
        .targets = "gfx90a,gfx942,gfx950,gfx1100,gfx1101,gfx1102,gfx1150,gfx1151,gfx1152,"         \
                   "gfx1153,gfx1200,gfx1201"

static const struct engine engines[] = {
    {"any", EVERY, EVERY, .behaviour = &ideal},
    {"any", EVERY, BIT(INT8), .dynamic = true, .behaviour = &ideal},

    {ORT_CPU, .precisions = BIT(FP32), .behaviour = &ort_cpu},
    {ORT_CPU, .precisions = BIT(FP16), .behaviour = &ort_cpu_widened},
    {ORT_CPU, .precisions = BIT(INT8), .behaviour = &ort_cpu_static},
    {ORT_CPU, .precisions = BIT(INT8), .dynamic = true, .behaviour = &ort_cpu_dynamic},

    {ORT_PROVIDER(CUDA, "CUDA", ON_DEVICE), .precisions = FLOATS, .behaviour = &ort_operators,
     .startup_ms = 1000, .base_memory_bytes = 400 * MIB, .needs = "onnxruntime-gpu"},
    {ORT_PROVIDER(CUDA, "Tensorrt", ON_DEVICE ", \"trt_int8_enable\": \"True\""),
     .precisions = BIT(INT8), .behaviour = &ort_compiled, .startup_ms = 30000,
     .base_memory_bytes = 600 * MIB, .needs = "TensorRT"},

    {MIGRAPHX(""), .precisions = BIT(FP32) | BIT(INT8)},
    {MIGRAPHX(", \"migraphx_fp16_enable\": \"1\""), .precisions = BIT(FP16), .is_switch = true},

    /* A plugin takes its device as an object, so no option can name one. */
    {"onnxruntime", BIT(ACCEL_API_VULKAN), .settings = "{\"plugin\": \"onnxruntime-ep-webgpu\"}",
     .snippet = "options.add_provider_for_devices([this GPU in get_ep_devices()], {})",
     .precisions = BIT(FP32) | BIT(FP16), .native_only = true, .behaviour = &ort_operators,
     .startup_ms = 800, .base_memory_bytes = 100 * MIB, .needs = "the WebGPU plugin"},
    {ORT_PROVIDER(NNAPI, "Nnapi", ""), .precisions = BIT(FP32) | BIT(INT8),
     .behaviour = &ort_compiled, .startup_ms = 500, .base_memory_bytes = 50 * MIB,
     .needs = "an Android build"},
};

const struct engine *engine_find(int runtime, int api, int precision, bool dynamic)
{
    for (const struct engine *engine = engines; engine < engines + LENGTH(engines); engine++)
        if (strcmp(engine->runtime, runtime_words[runtime]) == 0 && engine->apis & BIT(api) &&
            (precision == UNKNOWN ||
             (engine->precisions & BIT(precision) && engine->dynamic == dynamic)))
            return engine;
    return NULL;
}

bool engine_supports(const struct engine *engine, const char *arch)
{
    return !engine->targets || !arch[0] || list_has(engine->targets, arch);
}

void runtimes_for_api(int api, char *list, size_t size)
{
    list[0] = '\0';
    for (int runtime = 1; runtime_words[runtime]; runtime++) /* after "any" */
        if (engine_find(runtime, api, UNKNOWN, false))
            text_add(list, size, "%s%s", list[0] ? ", " : "", runtime_words[runtime]);
}
