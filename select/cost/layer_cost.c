#include "select/cost/layer_cost.h"

#include <math.h>

/* A layer that is no product costs passes of the softmax kernel over its input, and of the
 * element-wise kernel over all that it moves. */
static const struct passes {
    double softmax, elementwise;
    enum kernel_class work;
} passes[LAYER_KIND_COUNT] = {
    [LAYER_CONV] = {0, 1, CLASS_CONV},
    [LAYER_DEPTHWISE] = {0, 1, CLASS_DEPTHWISE},
    [LAYER_MATMUL] = {0, 1, CLASS_LINEAR},
    [LAYER_CLAMP] = {0, 1, CLASS_SIMPLE},
    [LAYER_ACTIVATION] = {0, 1, CLASS_ACTIVATION},
    [LAYER_MATH] = {1, 1, CLASS_MATH},
    [LAYER_ELEMENTWISE] = {0, 1, CLASS_SIMPLE},
    [LAYER_BATCH_NORM] = {0, 1, CLASS_SIMPLE},
    [LAYER_NORM] = {0.7, 1, CLASS_NORM},
    [LAYER_SOFTMAX] = {1, 1, CLASS_SOFTMAX},
    [LAYER_POOL] = {0, 1, CLASS_POOL},
    [LAYER_REDUCE] = {0, 1.5, CLASS_REDUCE},
    [LAYER_COPY] = {0, 1, CLASS_COPY},
    [LAYER_GATHER] = {0, 1, CLASS_COPY},
    [LAYER_TRANSPOSE] = {0, 4, CLASS_TRANSPOSE},
    [LAYER_CONVERT] = {0, 1, CLASS_CONVERT},
    [LAYER_VIEW] = {0, 0, CLASS_COPY},
    [LAYER_UNKNOWN] = {1, 1, CLASS_MATH},
};

/* A GPU transposes tiles in local memory, so that it reads and writes whole lines. */
#define GPU_TRANSPOSE_PASSES 1

enum { CHANNELS_AT_ONCE = 8, FEW_CHANNELS = 16, WIDEST_SLIDING_WINDOW = 25 };

static double slowdown_of(const struct cost_coefficients *coefficients, enum kernel_class work)
{
    return coefficients->slowdown[work] ? coefficients->slowdown[work] : 1;
}

static double threads_slowdown(const struct route_curves *curves, double serial_share)
{
    return serial_share * curves->slowdown_alone + (1 - serial_share) * curves->slowdown;
}

static double host_seconds(const struct cost_scenario *scenario, double host_us)
{
    return host_us * 1e-6 * scenario->curves->throttling;
}

/* For a launch that no queued work hides. A GPU's launch time includes the driver's own. */
static double launch_seconds(const struct cost_scenario *scenario, double host_us)
{
    const double host = host_seconds(scenario, host_us), launch = scenario->curves->launch_seconds;
    return scenario->on_cpu ? host + launch : fmax(host, launch);
}

static double layer_host_us(const struct cost_scenario *scenario,
                            const struct cost_coefficients *coefficients, const struct layer *layer)
{
    if (coefficients->step_us && layer->repeats > 1 && layer->phase == PHASE_FORWARD)
        return coefficients->step_us;
    const double more = layer->kind == LAYER_MATMUL ? coefficients->matmul_us
                        : layer_is_gemm(layer)      ? coefficients->conv_us
                                                    : 0;
    return coefficients->dispatch_us + more +
           coefficients->join_us * scenario->curves->thread_doublings;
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

static double convert_seconds(const struct cost_scenario *scenario, enum precision from,
                              enum precision to, double elements)
{
    const enum precision narrower = precision_bytes[from] < precision_bytes[to] ? from : to;
    return curve_at(&scenario->curves->by_precision[narrower].convert, elements) *
               slowdown_of(scenario->coefficients, CLASS_CONVERT) *
               threads_slowdown(scenario->curves, scenario->coefficients->serial_share) +
           launch_seconds(scenario, scenario->coefficients->dispatch_us);
}

static double conversions_into(const struct execution_plan *plan, const struct layer *layer,
                               const struct planned_layer *planned)
{
    const struct cost_scenario *scenario = plan->scenario;
    double seconds = 0;
    /* Find the input's range, quantize it, and scale the result back. */
    if (planned->dynamic && !scenario->coefficients->quantizes_inline)
        seconds += 2 * convert_seconds(scenario, FP32, planned->arithmetic, layer->input_elements);
    if (planned->data == INT8 && !layer->input_count && layer->kind != LAYER_GATHER)
        seconds += convert_seconds(scenario, FP32, INT8, layer->input_elements);
    for (int i = 0; i < layer->input_count && planned->data != NO_PRECISION; i++) {
        struct planned_layer *before = &plan->layers[layer->inputs[i]];
        if (before->data == NO_PRECISION || before->data == planned->data ||
            before->converted_to & BIT(planned->data))
            continue;
        before->converted_to |= BIT(planned->data);
        seconds += convert_seconds(scenario, before->data, planned->data,
                                   scenario->workload->layers[layer->inputs[i]].output_elements);
    }
    return seconds;
}

static const struct gemm_curves *gemm_curves_for(const struct cost_scenario *scenario,
                                                 const struct layer *layer,
                                                 const struct planned_layer *planned)
{
    return route_curves_gemm(scenario->curves, scenario->coefficients, planned->arithmetic,
                             layer->kind);
}

/* The softmax kernel stands for costly functions. On a GPU it mostly waits for memory, and a layer
 * that is fused does not. */
static double function_seconds(const struct cost_scenario *scenario, const struct layer *layer,
                               const struct planned_layer *planned)
{
    const struct precision_curves *curves = &scenario->curves->by_precision[planned->arithmetic];
    double seconds = curve_at(&curves->softmax, layer->output_elements);
    if (planned->fused && !scenario->on_cpu)
        seconds = fmax(seconds - curve_at(&curves->elementwise, layer->output_elements * 2 / 3), 0);
    return seconds * passes[layer->kind].softmax;
}

static double compute_seconds(const struct cost_scenario *scenario, const struct layer *layer,
                              const struct planned_layer *planned)
{
    const struct precision_curves *curves = &scenario->curves->by_precision[planned->arithmetic];
    if (layer->kind == LAYER_POOL)
        return curve_at(&curves->depthwise, layer->output_elements * layer->k / 9) * 9;
    if (!layer_is_gemm(layer))
        return passes[layer->kind].softmax ? function_seconds(scenario, layer, planned) : 0;
    const double outputs = layer->groups * layer->m * layer->n;
    const struct gemm_curves *gemm = gemm_curves_for(scenario, layer, planned);
    const struct curve *matmul = &gemm->matmul;
    const bool has_few_rows = layer->phase == PHASE_GENERATE ||
                              (!scenario->on_cpu && layer->kind == LAYER_MATMUL && layer->m == 1);
    /* Kernels for few rows split the depth too, so they leave no unit idle. */
    if (has_few_rows && matmul->count) {
        const struct curve_point *widest = &matmul->points[matmul->count - 1];
        return outputs * layer->k * widest->seconds / widest->width;
    }
    if (layer->kind == LAYER_DEPTHWISE)
        return curve_at(&curves->depthwise, outputs) * layer->k;
    return curve_at(layer->window > 1 ? &gemm->conv : matmul, outputs) * layer->k;
}

/* Each row picks one of the experts. */
static double share_read(const struct layer *layer)
{
    return layer->experts > 1 ? fmin(layer->m / layer->experts, 1) : 1;
}

/* A layer that repeats by itself finds its weights in whatever cache holds them alone. */
static double weight_seconds(const struct execution_plan *plan, const struct layer *layer,
                             const struct planned_layer *planned)
{
    double first = planned->weight_bytes * share_read(layer) * plan->seconds_per_weight_byte;
    if (layer->repeats <= 1 || layer->phase != PHASE_FORWARD)
        return first;
    double later =
        curve_at(&gemm_curves_for(plan->scenario, layer, planned)->weights, planned->weight_bytes);
    return (first + fmin(first, later) * (layer->repeats - 1)) / layer->repeats;
}

static double moved_elements(const struct layer *layer, const struct planned_layer *planned)
{
    if (planned->fused)
        return fmax(layer->input_elements - layer->output_elements, 0);
    if (layer->kind == LAYER_GATHER || layer->kind == LAYER_COPY)
        return 2 * layer->output_elements;
    return layer->input_elements + layer->output_elements;
}

double layer_cost_bytes(const struct layer *layer, const struct planned_layer *planned)
{
    const enum precision data = planned->data == NO_PRECISION ? planned->arithmetic : planned->data;
    return moved_elements(layer, planned) * precision_bytes[data] +
           (layer_is_gemm(layer) ? planned->weight_bytes * share_read(layer) : 0);
}

static enum kernel_class kernel_class_of(const struct cost_coefficients *coefficients,
                                         const struct layer *layer)
{
    if (layer->kind == LAYER_DEPTHWISE && coefficients->slowdown[CLASS_IRREGULAR] &&
        (layer->dilated || fmod(layer->groups, CHANNELS_AT_ONCE)))
        return CLASS_IRREGULAR;
    if (layer->kind == LAYER_MATMUL && !layer->weight_elements)
        return CLASS_ATTENTION;
    if (layer->kind == LAYER_POOL && layer->k > WIDEST_SLIDING_WINDOW)
        return CLASS_REDUCE;
    if (layer->kind == LAYER_CONV && layer->k < FEW_CHANNELS * layer->window)
        return CLASS_NARROW;
    return layer->kind == LAYER_CONV && layer->window <= 1 ? CLASS_POINTWISE
                                                           : passes[layer->kind].work;
}

static void scale_gemm(const struct cost_coefficients *coefficients,
                       const struct route_curves *curves, const struct layer *layer,
                       const struct planned_layer *planned, double seconds[LIMIT_COUNT])
{
    const bool is_matmul = layer->kind == LAYER_MATMUL;
    const bool doubles = coefficients->never_saturates && layer->kind != LAYER_DEPTHWISE &&
                         curves->by_precision[planned->arithmetic].saturates;
    const double threads =
        threads_slowdown(curves, is_matmul ? 0 : coefficients->serial_conv_share);
    const double data_passes = is_matmul ? coefficients->matmul_passes : coefficients->conv_passes,
                 weight_passes = is_matmul ? coefficients->matmul_weight_passes
                                           : coefficients->conv_weight_passes;
    seconds[LIMIT_CONVERSION] +=
        seconds[LIMIT_MEMORY] * data_passes * threads_slowdown(curves, coefficients->serial_share) +
        seconds[LIMIT_WEIGHTS] * weight_passes;
    seconds[LIMIT_COMPUTE] *= slowdown_of(coefficients, kernel_class_of(coefficients, layer)) *
                              (doubles ? 2 : 1) * threads;
    seconds[LIMIT_WEIGHTS] *= slowdown_of(coefficients, CLASS_WEIGHTS);
    seconds[LIMIT_MEMORY] *= threads;
}

void layer_cost_seconds(const struct execution_plan *plan, const struct layer *layer,
                        const struct planned_layer *planned, double seconds[LIMIT_COUNT])
{
    const struct cost_scenario *scenario = plan->scenario;
    const struct cost_coefficients *coefficients =
        planned->arithmetic == FP32 && scenario->coefficients->in_fp32
            ? scenario->coefficients->in_fp32
            : scenario->coefficients;
    const struct route_curves *curves = scenario->curves;
    const enum precision data = planned->data == NO_PRECISION ? planned->arithmetic : planned->data;
    const bool launches = !planned->fused && layer->kind != LAYER_VIEW;
    const double host_us = launches ? layer_host_us(scenario, coefficients, layer) : 0;
    const bool overlaps = !scenario->on_cpu && !coefficients->records_before_submit;
    seconds[LIMIT_COMPUTE] = compute_seconds(scenario, layer, planned);
    seconds[LIMIT_WEIGHTS] = 0;
    /* The element-wise kernel moves three elements for each of its width. */
    seconds[LIMIT_MEMORY] =
        curve_at(&curves->by_precision[data].elementwise, moved_elements(layer, planned) / 3) *
        (layer->kind == LAYER_TRANSPOSE && !scenario->on_cpu ? GPU_TRANSPOSE_PASSES
                                                             : passes[layer->kind].elementwise);
    seconds[LIMIT_LAUNCH] = launches ? launch_seconds(scenario, overlaps ? 0 : host_us) : 0;
    seconds[LIMIT_CONVERSION] = conversions_into(plan, layer, planned);
    if (layer_is_gemm(layer)) {
        seconds[LIMIT_WEIGHTS] = weight_seconds(plan, layer, planned) * curves->slowdown_streaming;
        scale_gemm(coefficients, curves, layer, planned, seconds);
        const double fixed = gemm_curves_for(scenario, layer, planned)->fixed_seconds;
        seconds[LIMIT_COMPUTE] += layer->kind == LAYER_DEPTHWISE ? 0 : fixed;
        seconds[LIMIT_WEIGHTS] += fixed;
    } else {
        const double slowdown =
            planned->fused ? curves->slowdown
                           : slowdown_of(coefficients, kernel_class_of(coefficients, layer)) *
                                 threads_slowdown(curves, coefficients->serial_share);
        seconds[LIMIT_COMPUTE] *= slowdown;
        seconds[LIMIT_MEMORY] *= slowdown;
    }
    if (overlaps)
        overlap_launch(plan, layer, host_seconds(scenario, host_us), seconds);
}
