/* Devices, compilations and executions. */
#include "core/words.h"
#include "kernels/reference.h"
#include "tests/fakes/clock.h"
#include "tests/fakes/nnapi/model.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_EXECUTED_STEPS = 1 << 19, PREFERENCE_COUNT = 3 };

#define TRIP_SECONDS 500e-6
#define LAUNCH_SECONDS 20e-6
#define TRANSFER_BYTES_PER_S 10e9
#define OPERATIONS_PER_BYTE 20.0
#define WRONG_BY 0.15

struct compilation {
    struct model *model;
    const json_t *device;
    bool finished;
    const void *answered; /* the buffer that holds its result already */
};

struct execution {
    struct compilation *compilation;
    void *inputs[MOST_INPUTS], *output;
    bool has_run;
};

static double clock_seconds;

double fake_clock(void)
{
    return clock_seconds;
}

int ANeuralNetworks_getDeviceCount(uint32_t *count)
{
    *count = json_array_size(json_object_get(script, "devices"));
    return fault_at("list", "") ? OP_FAILED : 0;
}

int ANeuralNetworks_getDevice(uint32_t index, const json_t **device)
{
    return (*device = json_array_get(json_object_get(script, "devices"), index)) ? 0
                                                                                 : misuse(BAD_DATA);
}

int ANeuralNetworksDevice_getName(const json_t *device, const char **name)
{
    *name = text_in(device, "name");
    return 0;
}

int ANeuralNetworksDevice_getVersion(const json_t *device, const char **version)
{
    *version = text_in(device, "version");
    return 0;
}

int ANeuralNetworksDevice_getType(const json_t *device, int32_t *type)
{
    *type = (int32_t)number_in(device, "type");
    return 0;
}

int ANeuralNetworksDevice_getFeatureLevel(const json_t *device, int64_t *level)
{
    *level = (int64_t)number_in(device, "level");
    return 0;
}

static int precision_of(const struct model *model)
{
    return model->output->type == TENSOR_QUANT8_ASYMM ? INT8 : model->relaxed ? FP16 : FP32;
}

static bool offers(const json_t *device, const struct model *model,
                   const struct operation *operation)
{
    return list_has(text_in(device, "precisions"), precision_words[precision_of(model)]) &&
           strcmp(text_in(device, "lacks"), operation_name(operation)) != 0;
}

static int check_devices(const struct model *model, uint32_t device_count)
{
    return !model->finished ? misuse(BAD_STATE) : device_count != 1 ? misuse(BAD_DATA) : 0;
}

int ANeuralNetworksModel_getSupportedOperationsForDevices(const struct model *model,
                                                          const json_t *const *devices,
                                                          uint32_t device_count, bool *supported)
{
    const int error = check_devices(model, device_count);
    for (uint32_t i = 0; i < model->operation_count && !error; i++)
        supported[i] = offers(devices[0], model, &model->operations[i]);
    return error;
}

int ANeuralNetworksCompilation_createForDevices(struct model *model, const json_t *const *devices,
                                                uint32_t device_count,
                                                struct compilation **compilation)
{
    const int error = check_devices(model, device_count);
    if ((*compilation = error ? NULL : malloc(sizeof **compilation)))
        **compilation = (struct compilation){model, .device = devices[0]};
    return error;
}

int ANeuralNetworksCompilation_setPreference(const struct compilation *compilation,
                                             int32_t preference)
{
    return compilation->finished                      ? misuse(BAD_STATE)
           : (uint32_t)preference >= PREFERENCE_COUNT ? misuse(BAD_DATA)
                                                      : 0;
}

static enum fault fault_of(const struct compilation *compilation, const char *place)
{
    char kernel[128];
    return fault_at(place, SET_TEXT(kernel, "%s %s %s", text_in(compilation->device, "name"),
                                    operation_name(compilation->model->operations),
                                    precision_words[precision_of(compilation->model)]));
}

static int error_for(enum fault fault)
{
    static const int errors[] = {[FAULT_OUT_OF_MEMORY] = OUT_OF_MEMORY,
                                 [FAULT_LOST] = DEAD_OBJECT,
                                 [FAULT_ERROR] = OP_FAILED};
    return fault == FAULT_ERROR && number_in(script, "code") ? (int)number_in(script, "code")
                                                             : errors[fault];
}

int ANeuralNetworksCompilation_finish(struct compilation *compilation)
{
    const struct model *model = compilation->model;
    if (compilation->finished)
        return misuse(BAD_STATE);
    FOR_EACH(operation, model->operations, model->operation_count)
        if (!offers(compilation->device, model, operation))
            return misuse(BAD_DATA);
    log_line("build");
    const int error = list_has(text_in(compilation->device, "cannot_compile"),
                               precision_words[precision_of(model)])
                          ? OP_FAILED
                          : error_for(fault_of(compilation, "build"));
    compilation->finished = !error;
    return error;
}

void ANeuralNetworksCompilation_free(struct compilation *compilation)
{
    free(compilation);
}

int ANeuralNetworksExecution_create(struct compilation *compilation, struct execution **execution)
{
    if (!compilation)
        return misuse(UNEXPECTED_NULL);
    if ((*execution = compilation->finished ? malloc(sizeof **execution) : NULL))
        **execution = (struct execution){.compilation = compilation};
    return compilation->finished ? 0 : misuse(BAD_STATE);
}

static int bind_buffer(const struct execution *execution, const struct operand *operand,
                       void **slot, const void *data, size_t bytes)
{
    if (execution->has_run || *slot)
        return misuse(BAD_STATE);
    if (!operand || !data || bytes != operand->bytes)
        return misuse(BAD_DATA);
    *slot = (void *)data;
    return 0;
}

int ANeuralNetworksExecution_setInput(struct execution *execution, int32_t index,
                                      const struct operand_type *type, const void *data,
                                      size_t bytes)
{
    const struct model *model = execution->compilation->model;
    return type || (uint32_t)index >= model->input_count
               ? misuse(BAD_DATA)
               : bind_buffer(execution, model->inputs[index], &execution->inputs[index], data,
                             bytes);
}

int ANeuralNetworksExecution_setOutput(struct execution *execution, int32_t index,
                                       const struct operand_type *type, void *data, size_t bytes)
{
    return type || index ? misuse(BAD_DATA)
                         : bind_buffer(execution, execution->compilation->model->output,
                                       &execution->output, data, bytes);
}

static void execute_whole(struct model *model, double error)
{
    FOR_EACH(operation, model->operations, model->operation_count) {
        if (operation->output != model->output)
            operation->output->data = malloc(operation->output->bytes);
        for (size_t at = 0; at < operation->output->count; at++)
            operation_compute(operation, at, model->relaxed, error);
    }
    FOR_EACH(operation, model->operations, model->operation_count)
        if (operation->output != model->output)
            free(operation->output->data);
}

/* Of a large graph, only what the harness will look at: some outputs of a lone operation. */
static void execute(struct model *model, double error)
{
    const struct operands sized = {.output.count = model->output->count};
    const double row = model->operations->type == SOFTMAX ? model->output->dims[1] : 1;
    if (number_in(script, "run_all") ||
        operation_steps(model->operations) * row * model->operation_count <= MOST_EXECUTED_STEPS)
        execute_whole(model, error);
    else
        for (size_t nth = 0; model->operation_count == 1 && nth <= VERIFIED_OUTPUTS; nth++)
            operation_compute(model->operations, reference_sample_index(&sized, nth),
                              model->relaxed, error);
}

static double seconds_for(const struct compilation *compilation)
{
    const struct model *model = compilation->model;
    const double rate = 1e9 * (double)number_in(compilation->device, "gflops");
    const double size = precision_bytes[precision_of(model)];
    double seconds = TRIP_SECONDS + (double)model->output->bytes / TRANSFER_BYTES_PER_S;
    FOR_EACH(input, model->inputs, model->input_count)
        seconds += (double)(*input)->bytes / TRANSFER_BYTES_PER_S;
    FOR_EACH(operation, model->operations, model->operation_count) {
        const size_t moved = 2 * operation->output->count + operation->inputs[1]->count;
        seconds += LAUNCH_SECONDS +
                   fmax(2 * operation_steps(operation) / 4, OPERATIONS_PER_BYTE * (double)moved) *
                       size / rate;
    }
    return seconds;
}

int ANeuralNetworksExecution_compute(struct execution *execution)
{
    struct compilation *compilation = execution->compilation;
    struct model *model = compilation->model;
    bool bound = (model->output->data = execution->output);
    for (uint32_t i = 0; i < model->input_count; i++)
        bound &= (model->inputs[i]->data = execution->inputs[i]) != NULL;
    if (execution->has_run || !bound)
        return misuse(bound ? BAD_STATE : BAD_DATA);
    execution->has_run = true;
    if (compilation->answered != execution->output) {
        const enum fault fault = fault_of(compilation, "run");
        if (error_for(fault))
            return error_for(fault);
        execute(model, fault == FAULT_WRONG ? WRONG_BY : 0);
        compilation->answered = execution->output;
    }
    if (number_in(script, "own_clock"))
        clock_seconds += round(seconds_for(compilation) * 0x1p32) / 0x1p32; /* sums stay exact */
    else
        fake_wait(seconds_for(compilation));
    return 0;
}

void ANeuralNetworksExecution_free(struct execution *execution)
{
    free(execution);
}
