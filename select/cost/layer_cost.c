/* This file computes the five terms of the cost equation for one layer: our kernels' times, scaled
 * by the runtime's coefficients. */
#include "select/cost/plan.h"

#include <math.h>

/* A layer that is no GEMM costs so many passes of the softmax kernel over its output, and of the
 * element-wise kernel over all that it moves. */
static const struct kernel_passes {
    double softmax, elementwise;
    enum kernel_class kernel_class;
} passes[LAYER_KIND_COUNT] = {
    [LAYER_CONV] = {.kernel_class = CLASS_CONV, .elementwise = 1},
    [LAYER_DEPTHWISE] = {.kernel_class = CLASS_DEPTHWISE, .elementwise = 1},
    [LAYER_MATMUL] = {.kernel_class = CLASS_LINEAR, .elementwise = 1},
    [LAYER_CLAMP] = {.kernel_class = CLASS_SIMPLE, .elementwise = 1},
    [LAYER_ACTIVATION] = {.kernel_class = CLASS_ACTIVATION, .elementwise = 1},
    [LAYER_MATH] = {.kernel_class = CLASS_MATH, .elementwise = 1, .softmax = 1},
    [LAYER_ELEMENTWISE] = {.kernel_class = CLASS_SIMPLE, .elementwise = 1},
    [LAYER_BATCH_NORM] = {.kernel_class = CLASS_SIMPLE, .elementwise = 1},
    [LAYER_NORM] = {.kernel_class = CLASS_NORM, .elementwise = 1, .softmax = 0.7},
    [LAYER_SOFTMAX] = {.kernel_class = CLASS_SOFTMAX, .elementwise = 1, .softmax = 1},
    [LAYER_POOL] = {.kernel_class = CLASS_POOL, .elementwise = 1},
    [LAYER_REDUCE] = {.kernel_class = CLASS_REDUCE, .elementwise = 1.5},
    [LAYER_COPY] = {.kernel_class = CLASS_COPY, .elementwise = 1},
    [LAYER_GATHER] = {.kernel_class = CLASS_COPY, .elementwise = 1},
    [LAYER_TRANSPOSE] = {.kernel_class = CLASS_TRANSPOSE, .elementwise = 4},
    [LAYER_CONVERT] = {.kernel_class = CLASS_CONVERT, .elementwise = 1},
    [LAYER_VIEW] = {.kernel_class = CLASS_COPY},
    [LAYER_UNKNOWN] = {.kernel_class = CLASS_MATH, .elementwise = 1, .softmax = 1},
};

/* A GPU transposes tiles in local memory, so that it reads and writes whole lines. */
#define GPU_TRANSPOSE_PASSES 1

enum { CHANNELS_AT_ONCE = 8, FEW_CHANNELS = 16, WIDEST_SLIDING_WINDOW = 25 };

static double slowdown_of(const struct cost_coefficients *coefficients,
                          enum kernel_class kernel_class)
{
    return coefficients->slowdown[kernel_class] ? coefficients->slowdown[kernel_class] : 1;
}

static double host_seconds(const struct cost_scenario *scenario, double host_us)
{
    return host_us * 1e-6 * scenario->curves->throttling;
}

/* Returns the time of a launch that no queued work hides. A GPU's launch time includes the
 * driver's. */
static double launch_seconds(const struct cost_scenario *scenario, double host_us)
{
    const double host = host_seconds(scenario, host_us), launch = scenario->curves->launch_seconds;
    return scenario->on_cpu ? host + launch : fmax(host, launch);
}

static double layer_host_us(const struct cost_scenario *scenario,
                            const struct cost_coefficients *coefficients, const struct layer *layer)
{
    if (layer->kind == LAYER_VIEW)
        return coefficients->view_us;
    if (coefficients->step_us && layer->repeats > 1 && layer->phase == PHASE_FORWARD)
        return coefficients->step_us;
    const double more = layer->kind == LAYER_MATMUL ? coefficients->matmul_us
                        : layer_is_gemm(layer)      ? coefficients->conv_us
                                                    : 0;
    return coefficients->dispatch_us + more +
           coefficients->join_us * scenario->curves->thread_doublings;
}

static double calls_per_layer(const struct cost_scenario *scenario)
{
    const struct accel_workload *workload = scenario->workload;
    const double calls = workload->training.batch     ? scenario->coefficients->training_calls
                         : workload->language.context ? scenario->coefficients->language_calls
                                                      : 0;
    return calls ? calls : 1;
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
               route_curves_slowdown(scenario->curves, scenario->coefficients->serial_share) +
           launch_seconds(scenario, scenario->coefficients->dispatch_us);
}

static double conversions_into(const struct execution_plan *plan, const struct layer *layer,
                               const struct planned_layer *planned)
{
    const struct cost_scenario *scenario = plan->scenario;
    double seconds = 0;
    /* Dynamic quantization finds the input's range, quantizes it, and scales the result back. */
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

/* In a mixture of experts, each row reads the weights of only one expert. */
static double weight_share_read(const struct layer *layer)
{
    return layer->experts > 1 ? fmin(layer->m / layer->experts, 1) : 1;
}

/* After its first repeat, a layer in a loop reads its weights from whichever cache they fit in. */
static double weight_seconds(const struct execution_plan *plan, const struct layer *layer,
                             const struct planned_layer *planned)
{
    double first = planned->weight_bytes * weight_share_read(layer) * plan->seconds_per_weight_byte;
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
           (layer_is_gemm(layer) ? planned->weight_bytes * weight_share_read(layer) : 0);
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
                                                           : passes[layer->kind].kernel_class;
}

static void scale_gemm(const struct cost_coefficients *coefficients,
                       const struct route_curves *curves, const struct layer *layer,
                       const struct planned_layer *planned, double seconds[LIMIT_COUNT])
{
    const bool is_matmul = layer->kind == LAYER_MATMUL;
    const bool is_doubled = coefficients->never_saturates && layer->kind != LAYER_DEPTHWISE &&
                            curves->by_precision[planned->arithmetic].saturates;
    const double threads =
        route_curves_slowdown(curves, is_matmul ? 0 : coefficients->serial_conv_share);
    const double data_passes = is_matmul ? coefficients->matmul_passes : coefficients->conv_passes,
                 weight_passes = is_matmul ? coefficients->matmul_weight_passes
                                           : coefficients->conv_weight_passes;
    seconds[LIMIT_CONVERSION] += seconds[LIMIT_MEMORY] * data_passes *
                                     route_curves_slowdown(curves, coefficients->serial_share) +
                                 seconds[LIMIT_WEIGHTS] * weight_passes;
    seconds[LIMIT_COMPUTE] *= slowdown_of(coefficients, kernel_class_of(coefficients, layer)) *
                              (is_doubled ? 2 : 1) * threads;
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
    const double host_us =
        planned->fused ? 0
                       : layer_host_us(scenario, coefficients, layer) * calls_per_layer(scenario);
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
                                 route_curves_slowdown(curves, coefficients->serial_share);
        seconds[LIMIT_COMPUTE] *= slowdown;
        seconds[LIMIT_MEMORY] *= slowdown;
    }
    if (overlaps)
        overlap_launch(plan, layer, host_seconds(scenario, host_us), seconds);
}
