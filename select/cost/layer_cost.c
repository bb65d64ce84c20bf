/* This file computes the five terms of the cost equation for one layer: our kernels' times, scaled
 * by the runtime's coefficients. */
#include "select/cost/layer_cost.h"

#include <math.h>

/* A layer that is no GEMM costs so many passes of the softmax kernel over its output, and of the
 * element-wise kernel over all that it moves. */
static const struct kernel_passes {
    double softmax, elementwise;
} passes[LAYER_KIND_COUNT] = {
    [LAYER_CONV] = {.elementwise = 1},
    [LAYER_DEPTHWISE] = {.elementwise = 1},
    [LAYER_MATMUL] = {.elementwise = 1},
    [LAYER_CLAMP] = {.elementwise = 1},
    [LAYER_ACTIVATION] = {.elementwise = 1},
    [LAYER_MATH] = {.elementwise = 1, .softmax = 1},
    [LAYER_ELEMENTWISE] = {.elementwise = 1},
    [LAYER_BATCH_NORM] = {.elementwise = 1},
    [LAYER_NORM] = {.elementwise = 1, .softmax = 0.7},
    [LAYER_SOFTMAX] = {.elementwise = 1, .softmax = 1},
    [LAYER_POOL] = {.elementwise = 1},
    [LAYER_REDUCE] = {.elementwise = 1.5},
    [LAYER_COPY] = {.elementwise = 1},
    [LAYER_GATHER] = {.elementwise = 1},
    [LAYER_TRANSPOSE] = {.elementwise = 4},
    [LAYER_CONVERT] = {.elementwise = 1},
    [LAYER_UNKNOWN] = {.elementwise = 1, .softmax = 1},
};

/* A GPU transposes tiles in local memory, so that it reads and writes whole lines. */
#define GPU_TRANSPOSE_PASSES 1

/* glibc maps a larger block afresh each time, so that every page of it faults. */
#define LARGEST_HEAP_BLOCK_BYTES (32 * MIB)
/* Smaller blocks mostly reuse one another's memory, even where the heap is trimmed. */
#define FRESH_SHARE_OF_HEAP 0.25
/* Many threads spend a smaller test mostly on waiting, so it says little about one thread. */
#define SHAREABLE_ELEMENTS (1 << 18)

/* bitsandbytes spends this long in Python on each matmul. In 8 bits it quantizes the input, looks
 * for outliers and waits for the result. In 4 bits it has a kernel for one row, and for more it
 * first expands the whole matrix. The times match published rates of Llama 2 7B on an A10G. */
#define BITSANDBYTES_8BIT_US 500
#define BITSANDBYTES_4BIT_US 60

/* Returns 0 unless bitsandbytes runs the layer for inference. */
static double bitsandbytes_bits(const struct execution_plan *plan, const struct layer *layer)
{
    return plan->uses_bitsandbytes && layer_is_gemm(layer) &&
                   layer->weight_bytes < 1.5 * layer->weight_elements
               ? 8 * layer->weight_bytes / layer->weight_elements
               : 0;
}

static double host_seconds(const struct cost_scenario *scenario, double host_us)
{
    return host_us * 1e-6 * scenario->curves->throttling * scenario->curves->host_slowdown;
}

/* Returns the time of a launch that no queued work hides. A GPU's launch time includes the
 * driver's. */
static double launch_seconds(const struct cost_scenario *scenario, double host_us)
{
    const double host = host_seconds(scenario, host_us), launch = scenario->curves->launch_seconds;
    return scenario->on_cpu ? host + launch : fmax(host, launch);
}

static double gemm_host_us(const struct layer_context *context)
{
    const struct layer *layer = context->layer;
    const double *coefficients = context->coefficients;
    const bool is_half = precision_bytes[context->planned->arithmetic] == 2;
    if (layer->kind == LAYER_MATMUL ||
        (context->kernels->convolves_small_as_matmul && layer->groups == 1 &&
         layer->input_elements < context->kernels->grain))
        return coefficients[MATMUL_US] + is_half * coefficients[HALF_MATMUL_US];
    return coefficients[CONV_US] + is_half * coefficients[HALF_CONV_US] +
           (layer->kind == LAYER_CONV ? coefficients[GROUP_US] * layer->groups : 0);
}

static double layer_host_us(const struct layer_context *context)
{
    const struct layer *layer = context->layer;
    const double *coefficients = context->coefficients;
    if (context->planned->fused)
        return 0;
    if (layer->kind == LAYER_VIEW)
        return coefficients[VIEW_US];
    if (coefficients[STEP_US] && layer->repeats > 1 && layer->phase == PHASE_FORWARD)
        return coefficients[STEP_US];
    return coefficients[DISPATCH_US] + (layer_is_gemm(layer) ? gemm_host_us(context) : 0) +
           (context->is_serial ? 0 : coefficients[JOIN_US] * context->curves->thread_doublings);
}

static double calls_per_layer(const struct accel_workload *workload, const double *coefficients)
{
    return workload->training.batch     ? coefficients[TRAINING_CALLS_FACTOR]
           : workload->language.context ? coefficients[LANGUAGE_CALLS_FACTOR]
                                        : 1;
}

/* The host launches a layer while the GPU works through the earlier ones, so its time counts only
 * as far as the queue runs empty. Each token and each pass starts with an empty queue. */
static void overlap_launch(const struct execution_plan *plan, const struct layer *layer,
                           double host, double seconds[LIMIT_COUNT])
{
    const size_t at = (size_t)(layer - plan->scenario->workload->layers);
    const double queued =
        at && layer[-1].phase == layer->phase ? plan->layers[at - 1].queued_seconds : 0;
    const double work =
        fmax(fmax(seconds[LIMIT_COMPUTE], seconds[LIMIT_WEIGHTS]), seconds[LIMIT_MEMORY]) +
        seconds[LIMIT_CONVERSION];
    const double busy = queued + (work + seconds[LIMIT_LAUNCH]) * layer->repeats;
    const double end = fmax(busy, host * layer->repeats + work);
    seconds[LIMIT_LAUNCH] += (end - busy) / fmax(layer->repeats, 1);
    plan->layers[at].queued_seconds = end - host * layer->repeats;
}

static double convert_seconds(const struct execution_plan *plan, enum precision from,
                              enum precision to, double elements)
{
    const struct route_curves *curves = plan->scenario->curves;
    const double *coefficients = plan->coefficients, serial = coefficients[SERIAL_SHARE];
    const enum precision narrower = precision_bytes[from] < precision_bytes[to] ? from : to;
    const double ours = curve_at(&curves->by_precision[narrower].convert, elements),
                 bytes = elements * (precision_bytes[from] + precision_bytes[to]);
    return route_curves_moving_seconds(curves, ours, bytes, serial) *
               coefficients[STREAMING_FACTOR] +
           route_curves_scalar_seconds(curves, elements * coefficients[CONVERT_NS], serial) +
           launch_seconds(plan->scenario, coefficients[DISPATCH_US]);
}

static double conversions_into(const struct execution_plan *plan, const struct layer *layer,
                               const struct planned_layer *planned)
{
    const struct cost_scenario *scenario = plan->scenario;
    double seconds = 0;
    /* Dynamic quantization finds the input's range, quantizes it, and scales the result back. */
    if (planned->dynamic && !scenario->kernels->quantizes_inline)
        seconds += 2 * convert_seconds(plan, FP32, planned->arithmetic, layer->input_elements);
    if (planned->data == INT8 && !layer->input_count && layer->kind != LAYER_GATHER)
        seconds += convert_seconds(plan, FP32, INT8, layer->input_elements);
    for (int i = 0; i < layer->input_count && planned->data != NO_PRECISION; i++) {
        struct planned_layer *before = &plan->layers[layer->inputs[i]];
        if (before->data == NO_PRECISION || before->data == planned->data ||
            before->converted_to & BIT(planned->data))
            continue;
        before->converted_to |= BIT(planned->data);
        seconds += convert_seconds(plan, before->data, planned->data,
                                   scenario->workload->layers[layer->inputs[i]].output_elements);
    }
    return seconds;
}

/* The softmax kernel stands for costly functions such as exp. On a GPU it mostly waits for memory,
 * which a fused layer does not, so that time is subtracted. */
static double function_seconds(const struct cost_scenario *scenario, const struct layer *layer,
                               const struct planned_layer *planned)
{
    const struct precision_curves *curves = &scenario->curves->by_precision[planned->arithmetic];
    double seconds = curve_at(&curves->softmax, layer->output_elements);
    if (planned->fused && !scenario->on_cpu)
        seconds = fmax(seconds - curve_at(&curves->elementwise, layer->output_elements * 2 / 3), 0);
    return seconds * passes[layer->kind].softmax;
}

static double moved_elements(const struct layer *layer, const struct planned_layer *planned)
{
    if (planned->fused)
        return fmax(layer->input_elements - layer->output_elements, 0);
    if (layer->kind == LAYER_GATHER || layer->kind == LAYER_COPY)
        return 2 * layer->output_elements;
    return layer->input_elements + layer->output_elements;
}

static enum precision data_precision(const struct planned_layer *planned)
{
    return planned->data == NO_PRECISION ? planned->arithmetic : planned->data;
}

double layer_cost_bytes(const struct layer *layer, const struct planned_layer *planned)
{
    return moved_elements(layer, planned) * precision_bytes[data_precision(planned)] +
           (layer_is_gemm(layer) ? planned->weight_bytes * layer_weight_share_read(layer) : 0);
}

static void set_movement(struct layer_context *context)
{
    const enum layer_kind kind = context->layer->kind;
    const enum precision data = data_precision(context->planned);
    const struct curve *elementwise = &context->curves->by_precision[data].elementwise;
    /* The element-wise kernel moves three elements for each of its width. */
    const double elements = moved_elements(context->layer, context->planned), width = elements / 3;
    const double count = kind == LAYER_TRANSPOSE && !context->plan->scenario->on_cpu
                             ? GPU_TRANSPOSE_PASSES
                             : passes[kind].elementwise;
    double seconds = curve_at(elementwise, width);
    if (context->is_serial)
        seconds =
            fmin(seconds, curve_at(elementwise, SHAREABLE_ELEMENTS) * width / SHAREABLE_ELEMENTS);
    context->moved_bytes = elements * precision_bytes[data] * count;
    context->moving_seconds = seconds * count;
}

/* This is for a layer that is no GEMM. Its scalar code does not overlap with moving its data. */
static void streaming_seconds(const struct layer_context *context, double seconds[LIMIT_COUNT])
{
    const struct cost_scenario *scenario = context->plan->scenario;
    const struct layer *layer = context->layer;
    const struct route_curves *curves = context->curves;
    const double *coefficients = context->coefficients;
    double factor = 1, serial = 0, ns = 0;
    if (!context->planned->fused) {
        const bool reduces =
            layer->kind == LAYER_POOL || layer->kind == LAYER_REDUCE || layer->kind == LAYER_NORM;
        factor = coefficients[STREAMING_FACTOR] * (reduces ? coefficients[REDUCING_FACTOR] : 1);
        serial = context->is_serial ? 1 : coefficients[SERIAL_SHARE];
        ns = scenario->on_cpu ? kernel_class_streaming_ns(context) : 0;
    }
    const struct curve *depthwise = &curves->by_precision[context->planned->arithmetic].depthwise;
    const double compute =
        layer->kind == LAYER_POOL ? curve_at(depthwise, layer->output_elements * layer->k / 9) * 9
        : passes[layer->kind].softmax ? function_seconds(scenario, layer, context->planned)
                                      : 0;
    seconds[LIMIT_COMPUTE] = factor * compute * route_curves_slowdown(curves, serial);
    seconds[LIMIT_WEIGHTS] = 0;
    seconds[LIMIT_MEMORY] = factor * route_curves_moving_seconds(curves, context->moving_seconds,
                                                                 context->moved_bytes, serial);
    if (ns)
        seconds[LIMIT_COMPUTE] = MAX(seconds[LIMIT_COMPUTE], seconds[LIMIT_MEMORY]) +
                                 route_curves_scalar_seconds(curves, ns, serial);
}

static double page_fault_seconds(const struct layer_context *context)
{
    const double bytes =
        context->layer->output_elements * precision_bytes[data_precision(context->planned)];
    const double fresh =
        bytes >= LARGEST_HEAP_BLOCK_BYTES ? 1 : context->plan->trims_heap * FRESH_SHARE_OF_HEAP;
    return route_curves_scalar_seconds(context->curves,
                                       fresh * bytes * context->coefficients[PAGE_FAULT_NS],
                                       context->coefficients[SERIAL_SHARE]);
}

void layer_cost_seconds(const struct execution_plan *plan, const struct layer *layer,
                        const struct planned_layer *planned, double seconds[LIMIT_COUNT])
{
    const struct cost_scenario *scenario = plan->scenario;
    const bool in_fp32 = planned->arithmetic == FP32 && scenario->kernels->in_fp32;
    struct layer_context context = {
        .plan = plan,
        .curves = scenario->curves,
        .layer = layer,
        .planned = planned,
        .kernels = in_fp32 ? scenario->kernels->in_fp32 : scenario->kernels,
        .coefficients = in_fp32 ? plan->fp32_coefficients : plan->coefficients,
    };
    context.is_serial = kernel_class_is_serial(&context);
    set_movement(&context);
    const bool launches = !planned->fused && layer->kind != LAYER_VIEW;
    const bool overlaps = !scenario->on_cpu && !context.kernels->records_before_submit;
    const double bits = bitsandbytes_bits(plan, layer);
    const double host_us =
        layer_host_us(&context) * calls_per_layer(scenario->workload, context.coefficients) +
        (!bits      ? 0
         : bits < 6 ? BITSANDBYTES_4BIT_US
                    : BITSANDBYTES_8BIT_US);
    const double unhidden_us = overlaps ? 0 : host_us;
    seconds[LIMIT_LAUNCH] = launches && !context.is_serial ? launch_seconds(scenario, unhidden_us)
                                                           : host_seconds(scenario, unhidden_us);
    seconds[LIMIT_CONVERSION] = conversions_into(plan, layer, planned);
    if (bits && bits < 6 && layer->m > 1)
        seconds[LIMIT_CONVERSION] +=
            convert_seconds(plan, INT8, planned->arithmetic, layer->weight_elements);
    if (launches && !layer->transient && context.coefficients[PAGE_FAULT_NS])
        seconds[LIMIT_CONVERSION] += page_fault_seconds(&context);
    (layer_is_gemm(layer) ? gemm_cost_seconds : streaming_seconds)(&context, seconds);
    if (layer->phase == PHASE_BACKWARD) {
        seconds[LIMIT_COMPUTE] *= context.coefficients[BACKWARD_FACTOR];
        seconds[LIMIT_MEMORY] *= context.coefficients[BACKWARD_FACTOR];
    }
    if (overlaps)
        overlap_launch(plan, layer, host_seconds(scenario, host_us), seconds);
}
