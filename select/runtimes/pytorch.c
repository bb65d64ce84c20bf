/* PyTorch 2.16 in eager mode, December 2026: one call an operator, and nothing fused. The
 * coefficients are fitted to `make accuracy`; the GPU's to its timings on an H100, and to published
 * runs. */
#include "select/runtimes/common.h"

/* A call costs the same whichever float kernel it ends in. */
#define EAGER_CALLS .run_us = 4.8, .dispatch_us = 3.2, .matmul_us = 4.8, .join_us = 14

static const struct cost_coefficients eager_cpu = {
    .slowdown = {[CLASS_CONV] = 1.1,
                 [CLASS_POINTWISE] = 0.88,
                 [CLASS_NARROW] = 4.9,
                 [CLASS_DEPTHWISE] = 0.67,
                 [CLASS_LINEAR] = 1.5,
                 [CLASS_ATTENTION] = 0.76,
                 [CLASS_WEIGHTS] = 0.59,
                 [CLASS_SIMPLE] = 2,
                 [CLASS_ACTIVATION] = 0.94,
                 [CLASS_MATH] = 1.8,
                 [CLASS_NORM] = 1.4,
                 [CLASS_SOFTMAX] = 1.3,
                 [CLASS_POOL] = 41,
                 [CLASS_REDUCE] = 1.2,
                 [CLASS_COPY] = 1.5,
                 [CLASS_TRANSPOSE] = 1.2},
    .conv_passes = 2.8,
    .matmul_passes = 0.44,
    .conv_weight_passes = 0.73,
    .matmul_weight_passes = 0.62,
    .serial_share = 0.16,
    .conv_us = 110,
    .step_us = 8,
    .accumulates_in_fp32 = true,
    EAGER_CALLS,
};

/* Without an instruction for them, it has only generic kernels for 16-bit floats. */
static const struct cost_coefficients eager_generic = {
    .slowdown = {[CLASS_CONV] = 50,
                 [CLASS_POINTWISE] = 29,
                 [CLASS_NARROW] = 13,
                 [CLASS_DEPTHWISE] = 65,
                 [CLASS_LINEAR] = 11,
                 [CLASS_ATTENTION] = 1.2,
                 [CLASS_SIMPLE] = 2.1,
                 [CLASS_POOL] = 25},
    .conv_passes = 6.5,
    .serial_conv_share = 0.71,
    .conv_us = 280,
    .step_us = 2.9,
    EAGER_CALLS,
};

static const struct cost_coefficients eager_static = {
    .slowdown = {[CLASS_CONV] = 1.1,
                 [CLASS_POINTWISE] = 0.81,
                 [CLASS_NARROW] = 1.7,
                 [CLASS_DEPTHWISE] = 0.6,
                 [CLASS_IRREGULAR] = 88,
                 [CLASS_LINEAR] = 2.1,
                 [CLASS_WEIGHTS] = 1.1,
                 [CLASS_SIMPLE] = 0.79,
                 [CLASS_POOL] = 4.3,
                 [CLASS_COPY] = 0.6,
                 [CLASS_TRANSPOSE] = 1.3,
                 [CLASS_CONVERT] = 0.59},
    .conv_passes = 1.7,
    .matmul_passes = 0.44,
    .serial_share = 0.15,
    .run_us = 6.6,
    .dispatch_us = 6.7,
    .conv_us = 65,
    .matmul_us = 55,
    .join_us = 7,
    .fused_after_conv = BIT(LAYER_BATCH_NORM) | BIT(LAYER_CLAMP),
    .fused_after_matmul = BIT(LAYER_CLAMP),
    .int8_kinds = USUAL_INT8_KINDS,
    .float_operators = RECURRENT_OPERATORS ",scaled_dot_product_attention",
    .in_fp32 = &eager_cpu,
};

static const struct cost_coefficients eager_dynamic = {
    .slowdown = {[CLASS_LINEAR] = 1.9, [CLASS_CONVERT] = 0.7},
    .matmul_passes = 0.41,
    .run_us = 6.1,
    .dispatch_us = 5.4,
    .matmul_us = 25,
    .join_us = 27,
    .step_us = 11,
    .dynamic_kinds = BIT(LAYER_MATMUL),
    .in_fp32 = &eager_cpu,
};

/* A desktop's CPU makes these calls sooner than the server's did, so they are a little lower than
 * the timings. */
static const struct cost_coefficients eager_gpu = {
    .slowdown = {[CLASS_CONV] = 1.1,
                 [CLASS_NARROW] = 1.9,
                 [CLASS_ATTENTION] = 1.4,
                 [CLASS_SIMPLE] = 1.2,
                 [CLASS_NORM] = 2,
                 [CLASS_POOL] = 2},
    .conv_passes = 0.6,
    .run_us = 30,
    .dispatch_us = 13,
    .conv_us = 25,
    .matmul_us = 22,
    .view_us = 3,
    .step_us = 12,
    .language_calls = 1.6,
    .training_calls = 2.2,
    .library_precisions = FLOATS,
    .tf32_kinds = BIT(LAYER_CONV),
    .keeps_output_type = true,
    .approximate = true,
};

#define THREADS_JSON ", \"num_threads\": $threads"
#define LAYOUT_JSON "$if_channels_last<, \"memory_format\": \"channels_last\"$>"
#define LAYOUT "$if_channels_last<, memory_format=torch.channels_last$>"
#define ON_THREADS "import torch; torch.set_num_threads($threads)\n"

/* A cast model refuses float inputs of another type. */
#define RUNS_ON(device, json, first_line)                                                          \
    .settings = "{\"device\": \"" device "\", \"dtype\": \"$dtype\"" json LAYOUT_JSON "}",         \
    .snippet = first_line "model = model.to(\"" device "\", torch.$dtype" LAYOUT                   \
                          ")\n" TORCH_CAST("\"" device "\"")
#define TRAINS_ON(type, device, json, first_line)                                                  \
    .training_settings = "{\"device\": \"" device "\", \"autocast\": $if_fp32<null$>"              \
                         "$unless_fp32<\"$dtype\"$>, \"grad_scaler\": $scales" json "}",           \
    .training_snippet = first_line "model = model.to(\"" device "\")\n" TORCH_MOVE(                \
        "\"" device "\"") "$if_scales<\nscaler = torch.amp.GradScaler(\"" type "\")$>"             \
                          "$unless_fp32<\n" TORCH_ARGUMENTS "with torch.autocast(\"" type          \
                          "\", torch.$dtype): y = model(*args, **kwargs)$>"

#define X86_QUANTIZER                                                                              \
    "from torchao.quantization.pt2e.quantizer import x86_inductor_quantizer as x86"

#define CPU_FLOATS(types)                                                                          \
    .apis = BIT(ACCEL_API_NATIVE), .precisions = (types), .startup_ms = 20,                        \
    RUNS_ON(CPU_NAMED("cpu"), THREADS_JSON, ON_THREADS)
#define CPU_TRAINS TRAINS_ON(CPU_NAMED("cpu"), CPU_NAMED("cpu"), THREADS_JSON, ON_THREADS)
/* torchao's int8 is fast only once it is compiled, with the passes that the import adds. That took
 * 1 to 40 s for the networks of `make accuracy`. */
#define CPU_INT8                                                                                   \
    .apis = BIT(ACCEL_API_NATIVE), .precisions = BIT(INT8), .startup_ms = 6000,                    \
    .settings = "{\"device\": \"cpu\"" THREADS_JSON "}",                                           \
    .snippet = "import torch; torch.set_num_threads($threads)$if_torchao<\n" X86_QUANTIZER "\n"    \
               "import torch._inductor.config as inductor; inductor.freezing = True\n"             \
               "torch.set_grad_enabled(False); model = torch.compile(model)$>"
#define GPU(api)                                                                                   \
    .apis = BIT(ACCEL_API_##api), .precisions = FLOATS, .coefficients = &eager_gpu,                \
    .startup_ms = 1000, .base_memory_bytes = 400 * MIB,                                            \
    RUNS_ON("cuda:$index", "", "import torch\n"),                                                  \
    TRAINS_ON("cuda", "cuda:$index", "", "import torch\n")

static const struct execution_provider providers[] = {
    {CPU_FLOATS(BIT(FP32)), CPU_TRAINS, .coefficients = &eager_cpu},
    {CPU_FLOATS(FLOATS), CPU_TRAINS, .native_only = true, .coefficients = &eager_cpu},
    {CPU_FLOATS(FLOATS), .coefficients = &eager_generic},
    {CPU_INT8, .coefficients = &eager_static},
    {CPU_INT8, .dynamic = true, .coefficients = &eager_dynamic},

    /* The targets are those of the official wheels, and of NVIDIA's own for its boards. */
    {GPU(CUDA), .needs = "a CUDA build", .targets = "sm_75"},
    {GPU(CUDA), .needs = "a CUDA 12.6 build", .targets = "sm_50"},
    {GPU(CUDA), .needs = "a CUDA 11.8 build", .targets = "sm_37"},
    {GPU(ROCM), .needs = "a ROCm build",
     .targets = "gfx900,gfx906,gfx908,gfx90a,gfx942,gfx950,gfx1030,gfx1100,gfx1101,gfx1102,"
                "gfx1103,gfx1150,gfx1151,gfx1200,gfx1201"},
};

static const char to_static_int8[] = TORCH_NAMES
    "import torch\n" PT2E_IMPORT X86_QUANTIZER "\n"
    "config = x86.get_default_x86_inductor_quantization_config($if_saturates<reduce_range=True$>)\n"
    "quantizer = x86.X86InductorQuantizer().set_global(config)\n"
    "quantizer.set_function_type_qconfig(torch.mul, None)  # It may take ids.\n" PT2E_STEPS;

static const char to_dynamic_int8[] =
    "from torchao.quantization import Int8DynamicActivationInt8WeightConfig, quantize_\n"
    "quantize_(model, Int8DynamicActivationInt8WeightConfig($if_saturates<reduce_range=True$>))";

const struct runtime pytorch = {
    .title = "PyTorch",
    .formats = TORCH_FORMATS,
    PROVIDERS(providers),
    .trains = true,
    .casts = true,
    .load_gbytes_per_s = 2,
    .how_to_convert = {[ACCEL_CONVERSION_INT8_STATIC] =
                           "torchao's prepare_pt2e and convert_pt2e, with calibration data",
                       [ACCEL_CONVERSION_INT8_DYNAMIC] = "torchao's quantize_"},
    .recipes = {[ACCEL_CONVERSION_INT8_STATIC] = to_static_int8,
                [ACCEL_CONVERSION_INT8_DYNAMIC] = to_dynamic_int8},
};
