#include "select/cost/plan.h"

#include <math.h>
#include <stdlib.h>

static int available(const struct scenario *scenario, int precision)
{
    const int preferred[] = {precision, scenario->precision, scenario->on_cpu ? FP32 : FP16, FP32};
    FOR_EACH(each, preferred, LENGTH(preferred))
        if (scenario->speeds->by_precision[*each].matmul.count)
            return *each;
    return scenario->precision;
}

static void choose_precision(const struct scenario *scenario, const struct layer *layer,
                             struct step *step)
{
    const struct behaviour *behaviour = scenario->behaviour;
    int precision = layer->precision;
    step->dynamic = layer->dynamic;
    if (scenario->changes_precision && precision != UNKNOWN) {
        step->dynamic = scenario->dynamic && behaviour->dynamic_kinds & BIT(layer->kind) &&
                        layer->weight_elements;
        precision = scenario->dynamic && !step->dynamic ? FP32 : scenario->precision;
    }
    if (precision == INT8 && behaviour->float_operators &&
        layer_is_among(layer, behaviour->float_operators)) {
        precision = FP32;
        step->dynamic = false;
    }
    if ((precision == INT8 && !step->dynamic && !(behaviour->int8_kinds & BIT(layer->kind))) ||
        (behaviour->widens && (precision == FP16 || precision == BF16)) ||
        (scenario->fp16_at_fp32_speed && precision == FP16))
        precision = FP32;
    step->arithmetic = available(scenario, precision == UNKNOWN ? FP32 : precision);
    step->data = precision == UNKNOWN ? UNKNOWN
                 : step->dynamic      ? available(scenario, FP32)
                                      : step->arithmetic;

    bool resized = scenario->changes_precision || behaviour->widens;
    int stored =
        layer->kind == LAYER_GATHER && scenario->precision == INT8 ? INT8 : step->arithmetic;
    step->weight_bytes =
        resized ? layer->weight_elements * precision_bytes[stored] : layer->weight_bytes;
}

/* A layer joins the product before it when nothing else needs the product's own result. */
static void fuse(const struct pass *pass, const struct layer *layer, struct step *step)
{
    const struct behaviour *behaviour = pass->scenario->behaviour;
    const unsigned kind = BIT(layer->kind);
    step->host_kind = layer_is_product(layer) ? layer->kind : UNKNOWN;
    for (int i = 0; i < layer->input_count && step->host_kind == UNKNOWN; i++) {
        const struct step *before = &pass->steps[layer->inputs[i]];
        unsigned fusable = before->host_kind == LAYER_MATMUL ? behaviour->fused_after_matmul
                                                             : behaviour->fused_after_conv;
        if (before->host_kind != UNKNOWN && before->consumers == 1 && fusable & kind &&
            pass->scenario->workload->layers[layer->inputs[i]].output_elements ==
                layer->output_elements) {
            step->fused = true;
            step->host_kind = before->host_kind;
            step->data = before->data;
        }
    }
}

/* Sets each step's precision and the sizes that follow. Returns the bytes of weights that a run
 * reads, which decide the cache that they come from. */
static double size_up(const struct pass *pass, struct cost *cost)
{
    const struct accel_workload *workload = pass->scenario->workload;
    double streamed = 0, weights = 0, weights_in_file = 0, outputs = 0, outputs_in_file = 0;
    for (size_t i = 0; i < workload->layer_count; i++) {
        const struct layer *layer = &workload->layers[i];
        struct step *step = &pass->steps[i];
        choose_precision(pass->scenario, layer, step);
        for (int j = 0; j < layer->input_count; j++)
            pass->steps[layer->inputs[j]].consumers++;
        double output = step->data == UNKNOWN
                            ? layer->output_bytes
                            : layer->output_elements * precision_bytes[step->data];
        streamed += layer_is_product(layer) ? step->weight_bytes : 0;
        weights += step->weight_bytes;
        weights_in_file += layer->weight_bytes;
        outputs += output;
        outputs_in_file += layer->output_bytes;
        cost->largest_buffer_bytes =
            fmax(cost->largest_buffer_bytes, fmax(output, step->weight_bytes));
    }
    /* As ratios, since layers share weights and take turns with memory. */
    cost->weight_bytes = workload->weight_bytes * (weights_in_file ? weights / weights_in_file : 1);
    cost->activation_bytes =
        workload->activation_bytes * (outputs_in_file ? outputs / outputs_in_file : 1);
    return fmax(fmin(streamed, cost->weight_bytes), 1);
}

bool steps_make(struct pass *pass, const struct scenario *scenario, struct cost *cost)
{
    const struct accel_workload *workload = scenario->workload;
    *pass = (struct pass){scenario, calloc(workload->layer_count + 1, sizeof *pass->steps), 0};
    if (!pass->steps)
        return false;
    const double streamed = size_up(pass, cost);
    const int precision =
        available(scenario, scenario->behaviour->widens ? FP32 : scenario->precision);
    const struct products *products =
        speeds_products(scenario->speeds, scenario->behaviour, precision, LAYER_MATMUL);
    pass->seconds_per_weight_byte = curve_at(&products->weights, streamed) / streamed;
    for (size_t i = 0; i < workload->layer_count; i++)
        fuse(pass, &workload->layers[i], &pass->steps[i]);
    return true;
}
