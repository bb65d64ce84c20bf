/* MACE 1.1.1, from its documentation. The settings go into the model's YAML file. */
#include "select/runtimes/common.h"

static const struct runtime_kernels kernels = {
    DEFAULT_SHADER_COEFFICIENTS,
    .fused_after_conv = BIT(LAYER_CLAMP) | BIT(LAYER_ACTIVATION) | BIT(LAYER_BATCH_NORM),
    .int8_kinds = USUAL_INT8_KINDS,
};

static const struct operator_support on_opencl = {.unsupported = DATA_DEPENDENT_OPERATORS
                                                  "," RECURRENT_OPERATORS
                                                  ",ArgMax,TopK,Gather,embedding"};

#define YAML(api, runtime, key, value, json_value)                                                 \
    .apis = BIT(ACCEL_API_##api), .kernels = &kernels,                                             \
    .settings = "{\"runtime\": \"" runtime "\", \"" key "\": " json_value "}",                     \
    .snippet = "{runtime: " runtime ", " key ": " value "}"
#define TYPED(api, runtime, type) YAML(api, runtime, "data_type", type, "\"" type "\"")

static const struct execution_provider providers[] = {
    {TYPED(NATIVE, "cpu", "fp32_fp32"), .precisions = BIT(FP32), .startup_ms = 10},
    {TYPED(NATIVE, "cpu", "fp16_fp16"), .precisions = BIT(FP16), .switch_from = BIT(FP32),
     .native_only = true, .targets = "aarch64", .startup_ms = 10},
    {YAML(NATIVE, "cpu", "quantize", "1", "1"), .precisions = BIT(INT8), .startup_ms = 10},
    {TYPED(OPENCL, "gpu", "$precision_fp32"), .precisions = BIT(FP32) | BIT(FP16),
     .switch_from = BIT(FP32), .operators = &on_opencl, .startup_ms = 1000,
     .base_memory_bytes = 50 * MIB},
};

const struct runtime mace = {
    .title = "MACE",
    .formats = "",
    PROVIDERS(providers),
    .unmaintained = true,
    .load_gbytes_per_s = 1,
    .how_to_convert = {[ACCEL_CONVERSION_INT8_STATIC] =
                           "its quantize_stat tool, with calibration data"},
    .exporters = {{.formats = "onnx",
                   .how = "python tools/converter.py convert --config model.yml"},
                  {.formats = TORCH_MODELS,
                   .how = "torch.onnx.export, and then its tools/converter.py"}},
};
