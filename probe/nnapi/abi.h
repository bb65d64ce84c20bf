/* The part of Android's NeuralNetworks.h that we use, so that any toolchain builds it. Handles are
 * void pointers, and every int that is returned is an enum nnapi_result. */
#pragma once

#include "base/base.h"

enum nnapi_result {
    NNAPI_OUT_OF_MEMORY = 1,
    NNAPI_BAD_DATA = 4,
    NNAPI_OP_FAILED = 5,
    NNAPI_UNAVAILABLE_DEVICE = 9,
    NNAPI_EXHAUSTED_FOR_NOW = 12,
    NNAPI_EXHAUSTED = 13,
    NNAPI_DEAD_OBJECT = 14,
};
enum { NNAPI_DEVICE_CPU = 2, NNAPI_DEVICE_GPU = 3, NNAPI_DEVICE_ACCELERATOR = 4 };
enum {
    NNAPI_FLOAT32 = 0,
    NNAPI_INT32 = 1,
    NNAPI_TENSOR_FLOAT32 = 3,
    NNAPI_TENSOR_INT32 = 4,
    NNAPI_TENSOR_QUANT8_ASYMM = 5,
};
enum {
    NNAPI_ADD = 0,
    NNAPI_CONV_2D = 3,
    NNAPI_DEPTHWISE_CONV_2D = 4,
    NNAPI_FULLY_CONNECTED = 9,
    NNAPI_SOFTMAX = 25,
};
enum { NNAPI_FUSED_NONE = 0, NNAPI_FUSED_RELU = 1, NNAPI_FUSED_RELU6 = 3 };
enum { NNAPI_PADDING_SAME = 1, NNAPI_PADDING_VALID = 2 };
enum { NNAPI_PREFER_FAST_SINGLE_ANSWER = 1 };
enum {
    NNAPI_FEATURE_LEVEL_1 = 27,
    NNAPI_FEATURE_LEVEL_5 = 31,
    NNAPI_FEATURE_LEVEL_6 = 1000006,
};

struct nnapi_operand_type {
    int32_t type;
    uint32_t rank;
    const uint32_t *dims;
    float scale;
    int32_t zero_point;
};

/* Each name follows "ANeuralNetworks". Android 10 is the first to have them all. */
#define NNAPI_FUNCTIONS(X)                                                                         \
    X(int, _getDeviceCount, (uint32_t * count))                                                    \
    X(int, _getDevice, (uint32_t index, void **device))                                            \
    X(int, Device_getName, (const void *device, const char **name))                                \
    X(int, Device_getType, (const void *device, int32_t *type))                                    \
    X(int, Device_getVersion, (const void *device, const char **version))                          \
    X(int, Device_getFeatureLevel, (const void *device, int64_t *level))                           \
    X(int, Model_create, (void **model))                                                           \
    X(int, Model_addOperand, (void *model, const struct nnapi_operand_type *type))                 \
    X(int, Model_setOperandValue, (void *model, int32_t index, const void *data, size_t bytes))    \
    X(int, Model_addOperation,                                                                     \
      (void *model, int32_t type, uint32_t input_count, const uint32_t *inputs,                    \
       uint32_t output_count, const uint32_t *outputs))                                            \
    X(int, Model_identifyInputsAndOutputs,                                                         \
      (void *model, uint32_t input_count, const uint32_t *inputs, uint32_t output_count,           \
       const uint32_t *outputs))                                                                   \
    X(int, Model_relaxComputationFloat32toFloat16, (void *model, bool allow))                      \
    X(int, Model_finish, (void *model))                                                            \
    X(int, Model_getSupportedOperationsForDevices,                                                 \
      (const void *model, void *const *devices, uint32_t device_count, bool *supported))           \
    X(void, Model_free, (void *model))                                                             \
    X(int, Compilation_createForDevices,                                                           \
      (void *model, void *const *devices, uint32_t device_count, void **compilation))              \
    X(int, Compilation_setPreference, (void *compilation, int32_t preference))                     \
    X(int, Compilation_finish, (void *compilation))                                                \
    X(void, Compilation_free, (void *compilation))                                                 \
    X(int, Execution_create, (void *compilation, void **execution))                                \
    X(int, Execution_setInput,                                                                     \
      (void *execution, int32_t index, const struct nnapi_operand_type *type, const void *data,    \
       size_t bytes))                                                                              \
    X(int, Execution_setOutput,                                                                    \
      (void *execution, int32_t index, const struct nnapi_operand_type *type, void *data,          \
       size_t bytes))                                                                              \
    X(int, Execution_compute, (void *execution))                                                   \
    X(void, Execution_free, (void *execution))

struct nnapi {
// NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is declared
#define X(result, name, parameters) result(*name) parameters;
    NNAPI_FUNCTIONS(X)
#undef X
};
