#include "select/cost/layer_cost.h"

#include <math.h>

/* A layer that is no product costs passes of the softmax kernel over its input, and of the
 * element-wise kernel over all that it moves. */
static const struct passes {
    double softmax, elementwise;
    enum work work;
} passes[LAYER_KIND_COUNT] = {
    [LAYER_CONV] = {0, 1, WORK_CONV},
    [LAYER_DEPTHWISE] = {0, 1, WORK_DEPTHWISE},
    [LAYER_MATMUL] = {0, 1, WORK_LINEAR},
    [LAYER_CLAMP] = {0, 1, WORK_SIMPLE},
    [LAYER_ACTIVATION] = {0, 1, WORK_ACTIVATION},
    [LAYER_MATH] = {1, 1, WORK_MATH},
    [LAYER_ELEMENTWISE] = {0, 1, WORK_SIMPLE},
    [LAYER_BATCH_NORM] = {0, 1, WORK_SIMPLE},
    [LAYER_NORM] = {0.7, 1, WORK_NORM},
    [LAYER_SOFTMAX] = {1, 1, WORK_SOFTMAX},
    [LAYER_POOL] = {0, 1, WORK_POOL},
    [LAYER_REDUCE] = {0, 1.5, WORK_REDUCE},
    [LAYER_COPY] = {0, 1, WORK_COPY},
    [LAYER_GATHER] = {0, 1, WORK_COPY},
    [LAYER_TRANSPOSE] = {0, 4, WORK_TRANSPOSE},
    [LAYER_CONVERT] = {0, 1, WORK_CONVERT},
    [LAYER_VIEW] = {0, 0, WORK_COPY},
    [LAYER_UNKNOWN] = {1, 1, WORK_MATH},
};

/* A GPU transposes tiles in local memory, so that it reads and writes whole lines. */
#define GPU_TRANSPOSE_PASSES 1

enum { CHANNELS_AT_ONCE = 8, FEW_CHANNELS = 16, WIDEST_SLIDING_WINDOW = 25 };

static double slowdown_of(const struct behaviour *behaviour, enum work work)
{
    return behaviour->slowdown[work] ? behaviour->slowdown[work] : 1;
}

static double threads_slowdown(const struct speeds *speeds, double serial_share)
{
    return serial_share * speeds->slowdown_alone + (1 - serial_share) * speeds->slowdown;
}

static double host_seconds(const struct scenario *scenario, double host_us)
{
    return host_us * 1e-6 * scenario->speeds->throttling;
}

/* For a launch that no queued work hides. A GPU's launch time includes the driver's own. */
static double launch_seconds(const struct scenario *scenario, double host_us)
{
    const double host = host_seconds(scenario, host_us), launch = scenario->speeds->launch_seconds;
    return scenario->on_cpu ? host + launch : fmax(host, launch);
}

static double layer_host_us(const struct scenario *scenario, const struct behaviour *behaviour,
                            const struct layer *layer)
{
    if (behaviour->step_us && layer->repeats > 1 && layer->phase == PHASE_FORWARD)
        return behaviour->step_us;
    const double more = layer->kind == LAYER_MATMUL ? behaviour->matmul_us
                        : layer_is_product(layer)   ? behaviour->conv_us
                                                    : 0;
    return behaviour->dispatch_us + more + behaviour->join_us * scenario->speeds->thread_doublings;
}

/* The host launches a layer while the GPU works through the earlier ones, so its time counts only
 * as far as the queue runs empty. Each token and each pass starts with an empty queue. */
static void overlap_launch(const struct pass *pass, const struct layer *layer, double host,
                           double seconds[LIMIT_COUNT])
{
    const size_t at = (size_t)(layer - pass->scenario->workload->layers);
    const double queued =
        at && layer[-1].phase == layer->phase ? pass->steps[at - 1].queued_seconds : 0;
    const double work =
        fmax(fmax(seconds[LIMIT_COMPUTE], seconds[LIMIT_WEIGHTS]), seconds[LIMIT_MEMORY]) +
        seconds[LIMIT_CONVERSION];
    const double busy = queued + (work + seconds[LIMIT_LAUNCH]) * layer->repeats;
    const double end = fmax(busy, host * layer->repeats + work);
    seconds[LIMIT_LAUNCH] += (end - busy) / fmax(layer->repeats, 1);
    pass->steps[at].queued_seconds = end - host * layer->repeats;
}

static double convert_seconds(const struct scenario *scenario, int from, int to, double elements)
{
    const int narrower = precision_bytes[from] < precision_bytes[to] ? from : to;
    return curve_at(&scenario->speeds->by_precision[narrower].convert, elements) *
               slowdown_of(scenario->behaviour, WORK_CONVERT) *
               threads_slowdown(scenario->speeds, scenario->behaviour->serial_share) +
           launch_seconds(scenario, scenario->behaviour->dispatch_us);
}

static double conversions_into(const struct pass *pass, const struct layer *layer,
                               const struct step *step)
{
    const struct scenario *scenario = pass->scenario;
    double seconds = 0;
    /* Find the input's range, quantize it, and scale the result back. */
    if (step->dynamic && !scenario->behaviour->quantizes_inline)
        seconds += 2 * convert_seconds(scenario, FP32, step->arithmetic, layer->input_elements);
    if (step->data == INT8 && !layer->input_count && layer->kind != LAYER_GATHER)
        seconds += convert_seconds(scenario, FP32, INT8, layer->input_elements);
    for (int i = 0; i < layer->input_count && step->data != UNKNOWN; i++) {
        struct step *before = &pass->steps[layer->inputs[i]];
        if (before->data == UNKNOWN || before->data == step->data ||
            before->converted_to & BIT(step->data))
            continue;
        before->converted_to |= BIT(step->data);
        seconds += convert_seconds(scenario, before->data, step->data,
                                   scenario->workload->layers[layer->inputs[i]].output_elements);
    }
    return seconds;
}

static const struct products *products_for(const struct scenario *scenario,
                                           const struct layer *layer, const struct step *step)
{
    return speeds_products(scenario->speeds, scenario->behaviour, step->arithmetic, layer->kind);
}

/* The softmax kernel stands for costly functions. On a GPU it mostly waits for memory, and a layer
 * that is fused does not. */
static double function_seconds(const struct scenario *scenario, const struct layer *layer,
                               const struct step *step)
{
    const struct precision_speeds *speeds = &scenario->speeds->by_precision[step->arithmetic];
    double seconds = curve_at(&speeds->softmax, layer->output_elements);
    if (step->fused && !scenario->on_cpu)
        seconds = fmax(seconds - curve_at(&speeds->elementwise, layer->output_elements * 2 / 3), 0);
    return seconds * passes[layer->kind].softmax;
}

static double compute_seconds(const struct scenario *scenario, const struct layer *layer,
                              const struct step *step)
{
    const struct precision_speeds *speeds = &scenario->speeds->by_precision[step->arithmetic];
    if (layer->kind == LAYER_POOL)
        return curve_at(&speeds->depthwise, layer->output_elements * layer->k / 9) * 9;
    if (!layer_is_product(layer))
        return passes[layer->kind].softmax ? function_seconds(scenario, layer, step) : 0;
    const double outputs = layer->groups * layer->m * layer->n;
    const struct products *products = products_for(scenario, layer, step);
    const struct curve *matmul = &products->matmul;
    const bool has_few_rows = layer->phase == PHASE_GENERATE ||
                              (!scenario->on_cpu && layer->kind == LAYER_MATMUL && layer->m == 1);
    /* Kernels for few rows split the depth too, so they leave no unit idle. */
    if (has_few_rows && matmul->count) {
        const struct point *widest = &matmul->points[matmul->count - 1];
        return outputs * layer->k * widest->seconds / widest->width;
    }
    if (layer->kind == LAYER_DEPTHWISE)
        return curve_at(&speeds->depthwise, outputs) * layer->k;
    return curve_at(layer->window > 1 ? &products->conv : matmul, outputs) * layer->k;
}

/* Each row picks one of the experts. */
static double share_read(const struct layer *layer)
{
    return layer->experts > 1 ? fmin(layer->m / layer->experts, 1) : 1;
}

/* A layer that repeats by itself finds its weights in whatever cache holds them alone. */
static double weight_seconds(const struct pass *pass, const struct layer *layer,
                             const struct step *step)
{
    double first = step->weight_bytes * share_read(layer) * pass->seconds_per_weight_byte;
    if (layer->repeats <= 1 || layer->phase != PHASE_FORWARD)
        return first;
    double later =
        curve_at(&products_for(pass->scenario, layer, step)->weights, step->weight_bytes);
    return (first + fmin(first, later) * (layer->repeats - 1)) / layer->repeats;
}

static double moved_elements(const struct layer *layer, const struct step *step)
{
    if (step->fused)
        return fmax(layer->input_elements - layer->output_elements, 0);
    if (layer->kind == LAYER_GATHER || layer->kind == LAYER_COPY)
        return 2 * layer->output_elements;
    return layer->input_elements + layer->output_elements;
}

double layer_bytes(const struct layer *layer, const struct step *step)
{
    const int data = step->data == UNKNOWN ? step->arithmetic : step->data;
    return moved_elements(layer, step) * precision_bytes[data] +
           (layer_is_product(layer) ? step->weight_bytes * share_read(layer) : 0);
}

static enum work work_of(const struct behaviour *behaviour, const struct layer *layer)
{
    if (layer->kind == LAYER_DEPTHWISE && behaviour->slowdown[WORK_IRREGULAR] &&
        (layer->dilated || fmod(layer->groups, CHANNELS_AT_ONCE)))
        return WORK_IRREGULAR;
    if (layer->kind == LAYER_MATMUL && !layer->weight_elements)
        return WORK_ATTENTION;
    if (layer->kind == LAYER_POOL && layer->k > WIDEST_SLIDING_WINDOW)
        return WORK_REDUCE;
    if (layer->kind == LAYER_CONV && layer->k < FEW_CHANNELS * layer->window)
        return WORK_NARROW;
    return layer->kind == LAYER_CONV && layer->window <= 1 ? WORK_POINTWISE
                                                           : passes[layer->kind].work;
}

static void scale_product(const struct behaviour *behaviour, const struct speeds *speeds,
                          const struct layer *layer, const struct step *step,
                          double seconds[LIMIT_COUNT])
{
    const bool is_matmul = layer->kind == LAYER_MATMUL;
    const bool doubles = behaviour->never_saturates && layer->kind != LAYER_DEPTHWISE &&
                         speeds->by_precision[step->arithmetic].saturates;
    const double threads = threads_slowdown(speeds, is_matmul ? 0 : behaviour->serial_conv_share);
    const double data_passes = is_matmul ? behaviour->matmul_passes : behaviour->conv_passes,
                 weight_passes =
                     is_matmul ? behaviour->matmul_weight_passes : behaviour->conv_weight_passes;
    seconds[LIMIT_CONVERSION] +=
        seconds[LIMIT_MEMORY] * data_passes * threads_slowdown(speeds, behaviour->serial_share) +
        seconds[LIMIT_WEIGHTS] * weight_passes;
    seconds[LIMIT_COMPUTE] *=
        slowdown_of(behaviour, work_of(behaviour, layer)) * (doubles ? 2 : 1) * threads;
    seconds[LIMIT_WEIGHTS] *= slowdown_of(behaviour, WORK_WEIGHTS);
    seconds[LIMIT_MEMORY] *= threads;
}

void layer_seconds(const struct pass *pass, const struct layer *layer, const struct step *step,
                   double seconds[LIMIT_COUNT])
{
    const struct scenario *scenario = pass->scenario;
    const struct behaviour *behaviour = step->arithmetic == FP32 && scenario->behaviour->in_fp32
                                            ? scenario->behaviour->in_fp32
                                            : scenario->behaviour;
    const struct speeds *speeds = scenario->speeds;
    const int data = step->data == UNKNOWN ? step->arithmetic : step->data;
    const bool launches = !step->fused && layer->kind != LAYER_VIEW;
    const double host_us = launches ? layer_host_us(scenario, behaviour, layer) : 0;
    const bool overlaps = !scenario->on_cpu && !behaviour->records_first;
    seconds[LIMIT_COMPUTE] = compute_seconds(scenario, layer, step);
    seconds[LIMIT_WEIGHTS] = 0;
    /* The element-wise kernel moves three elements for each of its width. */
    seconds[LIMIT_MEMORY] =
        curve_at(&speeds->by_precision[data].elementwise, moved_elements(layer, step) / 3) *
        (layer->kind == LAYER_TRANSPOSE && !scenario->on_cpu ? GPU_TRANSPOSE_PASSES
                                                             : passes[layer->kind].elementwise);
    seconds[LIMIT_LAUNCH] = launches ? launch_seconds(scenario, overlaps ? 0 : host_us) : 0;
    seconds[LIMIT_CONVERSION] = conversions_into(pass, layer, step);
    if (layer_is_product(layer)) {
        seconds[LIMIT_WEIGHTS] = weight_seconds(pass, layer, step) * speeds->slowdown_streaming;
        scale_product(behaviour, speeds, layer, step, seconds);
        const double fixed = products_for(scenario, layer, step)->fixed_seconds;
        seconds[LIMIT_COMPUTE] += layer->kind == LAYER_DEPTHWISE ? 0 : fixed;
        seconds[LIMIT_WEIGHTS] += fixed;
    } else {
        const double slowdown = step->fused ? speeds->slowdown
                                            : slowdown_of(behaviour, work_of(behaviour, layer)) *
                                                  threads_slowdown(speeds, behaviour->serial_share);
        seconds[LIMIT_COMPUTE] *= slowdown;
        seconds[LIMIT_MEMORY] *= slowdown;
    }
    if (overlaps)
        overlap_launch(pass, layer, host_seconds(scenario, host_us), seconds);
}
