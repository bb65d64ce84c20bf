/* This file computes the five terms of the cost equation for one layer: our kernels' times, scaled
 * by the runtime's coefficients. */
#include "select/cost/plan.h"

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

/* Without AMX, an int8 instruction does this many times the work of an fp32 one. */
#define VNNI_GAIN 4
/* glibc maps a larger block afresh each time, so that every page of it faults. */
#define LARGEST_HEAP_BLOCK_BYTES (32 * MIB)
/* Smaller blocks mostly reuse one another's memory, even in a heap that is trimmed after each run.
 */
#define FRESH_SHARE_OF_HEAP 0.25
/* Many threads spend a smaller test mostly on waiting, so it says little about one thread. */
#define SHAREABLE_ELEMENTS (1 << 18)

static const double lanes_of[ISA_FAMILY_COUNT] = {
    [FAMILY_OTHER] = 4, [FAMILY_AVX2] = 8, [FAMILY_AVX512] = 16};

static double host_seconds(const struct cost_scenario *scenario, double host_us)
{
    return host_us * 1e-6 * scenario->curves->throttling * scenario->curves->host_slowdown;
}

/* Returns the time of scalar code that takes so long on one thread of the reference CPU. */
static double scalar_seconds(const struct route_curves *curves, double ns, double serial_share)
{
    return ns * 1e-9 * curves->host_slowdown * route_curves_slowdown(curves, serial_share) /
           curves->thread_gain;
}

/* Returns the time of a launch that no queued work hides. A GPU's launch time includes the
 * driver's. */
static double launch_seconds(const struct cost_scenario *scenario, double host_us)
{
    const double host = host_seconds(scenario, host_us), launch = scenario->curves->launch_seconds;
    return scenario->on_cpu ? host + launch : fmax(host, launch);
}

static double gemm_host_us(const struct runtime_kernels *kernels, const double *coefficients,
                           const struct layer *layer, const struct planned_layer *planned)
{
    const bool is_half = precision_bytes[planned->arithmetic] == 2;
    if (layer->kind == LAYER_MATMUL || (kernels->convolves_small_as_matmul && layer->groups == 1 &&
                                        layer->input_elements < kernels->grain))
        return coefficients[MATMUL_US] + is_half * coefficients[HALF_MATMUL_US];
    return coefficients[CONV_US] + is_half * coefficients[HALF_CONV_US] +
           (layer->kind == LAYER_CONV ? coefficients[GROUP_US] * layer->groups : 0);
}

static double layer_host_us(const struct runtime_kernels *kernels, const double *coefficients,
                            const struct layer *layer, const struct planned_layer *planned,
                            double thread_doublings)
{
    if (planned->fused)
        return 0;
    if (layer->kind == LAYER_VIEW)
        return coefficients[VIEW_US];
    if (coefficients[STEP_US] && layer->repeats > 1 && layer->phase == PHASE_FORWARD)
        return coefficients[STEP_US];
    return coefficients[DISPATCH_US] + coefficients[JOIN_US] * thread_doublings +
           (layer_is_gemm(layer) ? gemm_host_us(kernels, coefficients, layer, planned) : 0);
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
    const double *coefficients = plan->coefficients;
    const enum precision narrower = precision_bytes[from] < precision_bytes[to] ? from : to;
    return route_curves_moving_seconds(curves,
                                       curve_at(&curves->by_precision[narrower].convert, elements),
                                       elements * (precision_bytes[from] + precision_bytes[to]),
                                       coefficients[SERIAL_SHARE]) *
               coefficients[STREAMING_FACTOR] +
           scalar_seconds(curves, elements * coefficients[CONVERT_NS], coefficients[SERIAL_SHARE]) +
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

static const struct gemm_curves *gemm_curves_for(const struct cost_scenario *scenario,
                                                 const struct layer *layer,
                                                 const struct planned_layer *planned)
{
    return route_curves_gemm(scenario->curves, scenario->kernels, planned->arithmetic, layer->kind);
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

/* Kernels for few rows split the depth too, so they leave no unit idle. */
static double peak_seconds_per_mac(const struct curve *matmul)
{
    return matmul->count ? matmul->points[matmul->count - 1].seconds / curve_widest(matmul) : 0;
}

static double gemm_seconds(const struct cost_scenario *scenario, const struct layer *layer,
                           enum precision arithmetic, double columns, bool is_serial)
{
    const double outputs = layer->groups * layer->m * columns;
    const struct gemm_curves *gemm =
        route_curves_gemm(scenario->curves, scenario->kernels, arithmetic, layer->kind);
    const bool has_few_rows = (is_serial && layer->kind != LAYER_DEPTHWISE) ||
                              layer->phase == PHASE_GENERATE ||
                              (!scenario->on_cpu && layer->kind == LAYER_MATMUL && layer->m == 1);
    if (has_few_rows && gemm->matmul.count)
        return outputs * layer->k * peak_seconds_per_mac(&gemm->matmul);
    if (layer->kind == LAYER_DEPTHWISE)
        return curve_at(&scenario->curves->by_precision[arithmetic].depthwise, outputs) * layer->k;
    return curve_at(layer->window > 1 ? &gemm->conv : &gemm->matmul, outputs) * layer->k;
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

static double moved_bytes(const struct layer *layer, const struct planned_layer *planned)
{
    const enum precision data = planned->data == NO_PRECISION ? planned->arithmetic : planned->data;
    return moved_elements(layer, planned) * precision_bytes[data];
}

double layer_cost_bytes(const struct layer *layer, const struct planned_layer *planned)
{
    return moved_bytes(layer, planned) +
           (layer_is_gemm(layer) ? planned->weight_bytes * weight_share_read(layer) : 0);
}

/* Padding the input's channels is as much work as so many more columns. */
static double padded_columns(const struct runtime_kernels *kernels,
                             const struct route_curves *curves, const struct layer *layer)
{
    const double lanes = lanes_of[curves->family], channels = layer->k / MAX(layer->window, 1);
    const double tile = lanes * kernels->tile_vectors;
    const double columns = tile ? ceil(layer->n / tile) * tile : layer->n;
    return kernels->pads_channels && layer->kind == LAYER_CONV && channels > lanes
               ? columns * ceil(channels / lanes) * lanes / channels
               : columns;
}

static double gemm_compute_seconds(const struct cost_scenario *scenario,
                                   const struct runtime_kernels *kernels,
                                   const double *coefficients, const struct layer *layer,
                                   const struct planned_layer *planned, bool is_serial)
{
    const struct route_curves *curves = scenario->curves;
    const enum coefficient factor = kernel_class_factor(coefficients, layer, planned);
    const bool is_depthwise = layer->kind == LAYER_DEPTHWISE;
    const double columns =
        is_depthwise ? layer->n
                     : padded_columns(kernels, curves, layer) + coefficients[EXTRA_COLUMNS];
    const enum precision arithmetic =
        factor >= UNSIGNED_FACTOR && curves->by_precision[FP32].matmul.count ? FP32
                                                                             : planned->arithmetic;
    double seconds = gemm_seconds(scenario, layer, arithmetic, columns, is_serial);
    if (scenario->kernels->never_saturates && !is_depthwise &&
        curves->by_precision[arithmetic].saturates)
        seconds *= 2;
    if (scenario->kernels->convolves_without_amx && curves->has_amx && layer->kind == LAYER_CONV)
        seconds =
            fmax(seconds, gemm_seconds(scenario, layer, FP32, columns, is_serial) / VNNI_GAIN);
    if (curves->is_wide_amd && layer->kind == LAYER_MATMUL && arithmetic == FP32)
        seconds *= coefficients[NON_INTEL_FACTOR];
    const bool unpacks = factor == PACKED_FACTOR || layer->precision == INT8;
    return seconds * coefficients[factor] +
           unpacks * layer->weight_elements * weight_share_read(layer) * coefficients[UNPACK_MACS] *
               peak_seconds_per_mac(&curves->by_precision[FP32].matmul);
}

/* This takes the time to move the layer's data in `seconds`. */
static void set_gemm_seconds(const struct execution_plan *plan,
                             const struct runtime_kernels *kernels, const double *coefficients,
                             const struct layer *layer, const struct planned_layer *planned,
                             bool is_serial, double seconds[LIMIT_COUNT])
{
    const struct route_curves *curves = plan->scenario->curves;
    const bool is_matmul = layer->kind == LAYER_MATMUL;
    const double serial = is_serial ? 1 : is_matmul ? 0 : coefficients[SERIAL_CONV_SHARE];
    const double threads = route_curves_slowdown(curves, serial);
    const double weights = weight_seconds(plan, layer, planned) * curves->slowdown_streaming;
    const double fixed = gemm_curves_for(plan->scenario, layer, planned)->fixed_seconds;
    const double moving = seconds[LIMIT_MEMORY], bytes = moved_bytes(layer, planned);
    seconds[LIMIT_CONVERSION] +=
        route_curves_moving_seconds(curves, moving, bytes, coefficients[SERIAL_SHARE]) *
            coefficients[is_matmul ? MATMUL_PASSES : CONV_PASSES] +
        weights * coefficients[is_matmul ? MATMUL_WEIGHT_PASSES : CONV_WEIGHT_PASSES];
    seconds[LIMIT_COMPUTE] =
        gemm_compute_seconds(plan->scenario, kernels, coefficients, layer, planned, is_serial) *
            threads +
        scalar_seconds(curves, kernel_class_gemm_ns(coefficients, layer), serial) +
        (layer->kind == LAYER_DEPTHWISE ? 0 : fixed);
    seconds[LIMIT_WEIGHTS] = weights * coefficients[WEIGHTS_FACTOR] + fixed;
    seconds[LIMIT_MEMORY] = route_curves_moving_seconds(curves, moving, bytes, serial);
}

/* This does too. Scalar code does not overlap with moving the data, so their times add up. */
static void set_streaming_seconds(const struct execution_plan *plan, const double *coefficients,
                                  const struct layer *layer, const struct planned_layer *planned,
                                  double serial, double seconds[LIMIT_COUNT])
{
    const struct cost_scenario *scenario = plan->scenario;
    const struct route_curves *curves = scenario->curves;
    const bool reduces =
        layer->kind == LAYER_POOL || layer->kind == LAYER_REDUCE || layer->kind == LAYER_NORM;
    const double factor = planned->fused ? 1
                                         : coefficients[STREAMING_FACTOR] *
                                               (reduces ? coefficients[REDUCING_FACTOR] : 1);
    double compute = passes[layer->kind].softmax ? function_seconds(scenario, layer, planned) : 0;
    if (layer->kind == LAYER_POOL)
        compute = curve_at(&curves->by_precision[planned->arithmetic].depthwise,
                           layer->output_elements * layer->k / 9) *
                  9;
    seconds[LIMIT_COMPUTE] = compute * factor * route_curves_slowdown(curves, serial);
    seconds[LIMIT_WEIGHTS] = 0;
    seconds[LIMIT_MEMORY] =
        factor * route_curves_moving_seconds(
                     curves, seconds[LIMIT_MEMORY],
                     moved_bytes(layer, planned) * passes[layer->kind].elementwise, serial);
    const double ns = planned->fused || !scenario->on_cpu
                          ? 0
                          : kernel_class_streaming_ns(plan, coefficients, layer);
    if (ns)
        seconds[LIMIT_COMPUTE] =
            MAX(seconds[LIMIT_COMPUTE], seconds[LIMIT_MEMORY]) + scalar_seconds(curves, ns, serial);
}

void layer_cost_seconds(const struct execution_plan *plan, const struct layer *layer,
                        const struct planned_layer *planned, double seconds[LIMIT_COUNT])
{
    const struct cost_scenario *scenario = plan->scenario;
    const bool in_fp32 = planned->arithmetic == FP32 && scenario->kernels->in_fp32;
    const struct runtime_kernels *kernels =
        in_fp32 ? scenario->kernels->in_fp32 : scenario->kernels;
    const double *coefficients = in_fp32 ? plan->fp32_coefficients : plan->coefficients;
    const struct route_curves *curves = scenario->curves;
    const enum precision data = planned->data == NO_PRECISION ? planned->arithmetic : planned->data;
    const bool launches = !planned->fused && layer->kind != LAYER_VIEW;
    const bool is_serial = kernel_class_is_serial(kernels, curves->family, layer);
    const double host_us = layer_host_us(kernels, coefficients, layer, planned,
                                         is_serial ? 0 : curves->thread_doublings) *
                           calls_per_layer(scenario->workload, coefficients);
    const bool overlaps = !scenario->on_cpu && !kernels->records_before_submit;
    /* The element-wise kernel moves three elements for each of its width. */
    const struct curve *elementwise = &curves->by_precision[data].elementwise;
    const double width = moved_elements(layer, planned) / 3;
    seconds[LIMIT_MEMORY] = curve_at(elementwise, width);
    if (is_serial)
        seconds[LIMIT_MEMORY] =
            fmin(seconds[LIMIT_MEMORY],
                 curve_at(elementwise, SHAREABLE_ELEMENTS) * width / SHAREABLE_ELEMENTS);
    seconds[LIMIT_MEMORY] *=
        (layer->kind == LAYER_TRANSPOSE && !scenario->on_cpu ? GPU_TRANSPOSE_PASSES
                                                             : passes[layer->kind].elementwise);
    seconds[LIMIT_LAUNCH] = launches && !is_serial
                                ? launch_seconds(scenario, overlaps ? 0 : host_us)
                            : overlaps ? 0
                                       : host_seconds(scenario, host_us);
    seconds[LIMIT_CONVERSION] = conversions_into(plan, layer, planned);
    if (layer_is_gemm(layer))
        set_gemm_seconds(plan, kernels, coefficients, layer, planned, is_serial, seconds);
    else
        set_streaming_seconds(plan, coefficients, layer, planned,
                              planned->fused ? 0
                              : is_serial    ? 1
                                             : coefficients[SERIAL_SHARE],
                              seconds);
    const double result_bytes = layer->output_elements * precision_bytes[data];
    const double fresh =
        result_bytes >= LARGEST_HEAP_BLOCK_BYTES ? 1 : plan->trims_heap * FRESH_SHARE_OF_HEAP;
    if (fresh && launches && !layer->transient)
        seconds[LIMIT_CONVERSION] += scalar_seconds(
            curves, fresh * result_bytes * coefficients[PAGE_FAULT_NS], coefficients[SERIAL_SHARE]);
    if (layer->phase == PHASE_BACKWARD) {
        seconds[LIMIT_COMPUTE] *= coefficients[BACKWARD_FACTOR];
        seconds[LIMIT_MEMORY] *= coefficients[BACKWARD_FACTOR];
    }
    if (overlaps)
        overlap_launch(plan, layer, host_seconds(scenario, host_us), seconds);
}
