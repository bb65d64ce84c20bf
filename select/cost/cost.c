/* This file evaluates the cost equation of cost.h. */
#include "select/cost/cost.h"

#include "select/cost/plan.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static void keep_if_costly(struct breakdown *breakdown, struct layer_cost cost)
{
    size_t at = breakdown->costliest_count;
    while (at && breakdown->costliest[at - 1].ms < cost.ms)
        at--;
    if (at == COSTLIEST_LAYERS || cost.ms == 0)
        return;
    breakdown->costliest_count = MIN(breakdown->costliest_count + 1, COSTLIEST_LAYERS);
    memmove(breakdown->costliest + at + 1, breakdown->costliest + at,
            (breakdown->costliest_count - 1 - at) * sizeof cost);
    breakdown->costliest[at] = cost;
}

/* A layer takes the longest of its compute, weights and memory terms, plus its launch and its
 * conversions. */
static inline __attribute__((always_inline)) void add_layer(const struct execution_plan *plan,
                                                            const struct layer *layer,
                                                            const struct planned_layer *planned,
                                                            struct cost *cost)
{
    const struct cost_scenario *scenario = plan->scenario;
    double seconds[LIMIT_COUNT];
    layer_cost_seconds(plan, layer, planned, seconds);
    enum limit bound = LIMIT_COMPUTE;
    for (enum limit limit = LIMIT_WEIGHTS; limit <= LIMIT_MEMORY; limit++)
        bound = seconds[limit] > seconds[bound] ? limit : bound;

    struct layer_cost own = {
        .name = layer->name, .op = layer->op, .precision = planned->arithmetic, .limit = bound};
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++) {
        if (limit != bound && limit <= LIMIT_MEMORY)
            continue;
        double ms = seconds[limit] * layer->repeats * 1000;
        cost->breakdown.ms_by_limit[limit] += ms;
        own.ms += ms;
        own.limit = seconds[limit] > seconds[own.limit] ? limit : own.limit;
    }
    cost->ms += own.ms;
    cost->ms_by_phase[layer->phase] += own.ms;
    if (scenario->blocks && layer->block <= scenario->workload->language.blocks + 1) {
        struct block_cost *block = &scenario->blocks[layer->block];
        const double bytes = layer->phase == PHASE_FORWARD ? planned->weight_bytes : 0;
        block->ms[layer->phase] += own.ms;
        block->weight_bytes += bytes;
        block->expert_ms[layer->phase] += layer->experts ? own.ms : 0;
        block->expert_bytes += layer->experts ? bytes : 0;
    }
    keep_if_costly(&cost->breakdown, own);
}

double layer_cost_ms(const struct execution_plan *plan, size_t index)
{
    struct cost cost = {0};
    add_layer(plan, &plan->scenario->workload->layers[index], &plan->layers[index], &cost);
    return cost.ms;
}

static double transfer_ms(const struct cost_scenario *scenario)
{
    const struct accel_workload *workload = scenario->workload;
    const struct route_curves *curves = scenario->curves;
    double seconds = curves->round_trip_seconds;
    for (size_t i = 0; i < workload->input_count; i++)
        seconds += curve_at(&curves->upload, workload->inputs[i].bytes) + curves->launch_seconds;
    FOR_EACH(output, workload->outputs, workload->output_count) {
        const bool is_halved = scenario->kernels->keeps_output_type && !workload->training.batch &&
                               precision_bytes[scenario->precision] == 2 &&
                               strcmp(output->type, "fp32") == 0;
        seconds += curve_at(&curves->download, output->bytes / (is_halved ? 2 : 1)) +
                   curves->launch_seconds;
    }
    return seconds * 1000;
}

/* Each tensor that crosses between the device and the CPU is sent once. The host must also wait for
 * those that it receives. */
static void add_fallback_transfers(const struct execution_plan *plan, struct cost *cost)
{
    const struct cost_scenario *scenario = plan->scenario;
    const struct route_curves *curves = scenario->curves;
    const struct layer *layers = scenario->workload->layers;
    for (size_t i = 0; i < scenario->workload->layer_count; i++) {
        FOR_EACH(input, layers[i].inputs, layers[i].input_count) {
            if (scenario->on_host[*input] == scenario->on_host[i] ||
                plan->layers[*input].transferred)
                continue;
            plan->layers[*input].transferred = true;
            const double bytes = layers[*input].output_bytes;
            const double seconds =
                scenario->on_host[i]
                    ? curve_at(&curves->download, bytes) + curves->round_trip_seconds
                    : curve_at(&curves->upload, bytes) + curves->launch_seconds;
            const double ms = seconds * layers[*input].repeats * 1000;
            cost->ms_by_phase[layers[i].phase] += ms;
            cost->breakdown.transfer_ms += ms;
        }
    }
}

/* Each token that is generated is a call of its own. */
static void add_calls(const struct execution_plan *plan, struct cost *cost)
{
    const struct cost_scenario *scenario = plan->scenario;
    const double tokens = scenario->workload->language.generate;
    const double host_us = plan->coefficients[RUN_US] + (tokens ? plan->coefficients[TOKEN_US] : 0);
    const double host = host_us * scenario->curves->host_slowdown / 1000,
                 transfer = scenario->on_cpu ? 0 : transfer_ms(scenario);
    cost->ms_by_phase[PHASE_FORWARD] += host + transfer;
    cost->ms_by_phase[PHASE_GENERATE] += (host + transfer) * tokens;
    cost->breakdown.ms_by_limit[LIMIT_LAUNCH] += host * (1 + tokens);
    cost->breakdown.transfer_ms += transfer * (1 + tokens);
    cost->ms += host * (1 + tokens);
}

bool cost_compute(const struct cost_scenario *scenario, struct cost *cost)
{
    const struct accel_workload *workload = scenario->workload;
    struct execution_plan plan;
    *cost = (struct cost){0};
    if (!execution_plan_init(&plan, scenario, cost))
        return false;
    for (size_t i = 0; i < workload->layer_count; i++)
        if (!scenario->on_host || scenario->on_host[i] == scenario->on_cpu)
            add_layer(&plan, &workload->layers[i], &plan.layers[i], cost);
    if (!scenario->on_cpu && scenario->on_host)
        add_fallback_transfers(&plan, cost);
    add_calls(&plan, cost);
    /* Even an empty graph is launched. */
    cost->ms =
        fmax(cost->ms + cost->breakdown.transfer_ms, scenario->curves->launch_seconds * 1000);
    free(plan.layers);
    return true;
}

void cost_add(struct cost *cost, const struct cost *more)
{
    cost->ms += more->ms;
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        cost->ms_by_phase[phase] += more->ms_by_phase[phase];
    for (int limit = 0; limit < LIMIT_COUNT; limit++)
        cost->breakdown.ms_by_limit[limit] += more->breakdown.ms_by_limit[limit];
    FOR_EACH(layer, more->breakdown.costliest, more->breakdown.costliest_count)
        keep_if_costly(&cost->breakdown, *layer);
}
