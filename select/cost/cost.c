#include "select/cost/cost.h"

#include "select/cost/layer_cost.h"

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

/* The slowest of computing, streaming weights and moving data; then the launch and conversions. */
static inline __attribute__((always_inline)) void add_layer(const struct pass *pass,
                                                            const struct layer *layer,
                                                            const struct step *step,
                                                            struct cost *cost)
{
    const struct scenario *scenario = pass->scenario;
    double seconds[LIMIT_COUNT];
    layer_seconds(pass, layer, step, seconds);
    int bound = LIMIT_COMPUTE;
    for (int limit = LIMIT_WEIGHTS; limit <= LIMIT_MEMORY; limit++)
        bound = seconds[limit] > seconds[bound] ? limit : bound;

    struct layer_cost own = {layer->name, layer->op, step->arithmetic, bound, 0};
    for (int limit = 0; limit < LIMIT_COUNT; limit++) {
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
        block->ms[layer->phase] += own.ms;
        block->weight_bytes += layer->phase == PHASE_FORWARD ? step->weight_bytes : 0;
    }
    keep_if_costly(&cost->breakdown, own);
}

double cost_of_layer(const struct pass *pass, size_t at)
{
    struct cost cost = {0};
    add_layer(pass, &pass->scenario->workload->layers[at], &pass->steps[at], &cost);
    return cost.ms;
}

static double transfer_ms(const struct scenario *scenario)
{
    const struct accel_workload *workload = scenario->workload;
    const struct speeds *speeds = scenario->speeds;
    double seconds = speeds->round_trip_seconds;
    for (size_t i = 0; i < workload->input_count; i++)
        seconds += curve_at(&speeds->upload, workload->inputs[i].bytes) + speeds->launch_seconds;
    for (size_t i = 0; i < workload->output_count; i++)
        seconds += curve_at(&speeds->download, workload->outputs[i].bytes) + speeds->launch_seconds;
    return seconds * 1000;
}

/* Each result that the other side needs is sent once, and the host waits for those that it gets. */
static void add_crossings(const struct pass *pass, struct cost *cost)
{
    const struct scenario *scenario = pass->scenario;
    const struct speeds *speeds = scenario->speeds;
    const struct layer *layers = scenario->workload->layers;
    for (size_t i = 0; i < scenario->workload->layer_count; i++) {
        FOR_EACH(input, layers[i].inputs, layers[i].input_count) {
            if (scenario->on_host[*input] == scenario->on_host[i] || pass->steps[*input].crossed)
                continue;
            pass->steps[*input].crossed = true;
            const double bytes = layers[*input].output_bytes;
            const double seconds =
                scenario->on_host[i]
                    ? curve_at(&speeds->download, bytes) + speeds->round_trip_seconds
                    : curve_at(&speeds->upload, bytes) + speeds->launch_seconds;
            const double ms = seconds * layers[*input].repeats * 1000;
            cost->ms_by_phase[layers[i].phase] += ms;
            cost->breakdown.transfer_ms += ms;
        }
    }
}

/* Each token that is generated is a call of its own. */
static void add_calls(const struct scenario *scenario, struct cost *cost)
{
    const double tokens = scenario->workload->language.generate;
    const double host = scenario->behaviour->run_us / 1000,
                 transfer = scenario->on_cpu ? 0 : transfer_ms(scenario);
    cost->ms_by_phase[PHASE_FORWARD] += host + transfer;
    cost->ms_by_phase[PHASE_GENERATE] += (host + transfer) * tokens;
    cost->breakdown.ms_by_limit[LIMIT_LAUNCH] += host * (1 + tokens);
    cost->breakdown.transfer_ms += transfer * (1 + tokens);
    cost->ms += host * (1 + tokens);
}

bool cost_of(const struct scenario *scenario, struct cost *cost)
{
    const struct accel_workload *workload = scenario->workload;
    struct pass pass;
    *cost = (struct cost){0};
    if (!steps_make(&pass, scenario, cost))
        return false;
    for (size_t i = 0; i < workload->layer_count; i++)
        if (!scenario->on_host || scenario->on_host[i] == scenario->on_cpu)
            add_layer(&pass, &workload->layers[i], &pass.steps[i], cost);
    if (!scenario->on_cpu && scenario->on_host)
        add_crossings(&pass, cost);
    add_calls(scenario, cost);
    /* Even an empty graph is launched. */
    cost->ms =
        fmax(cost->ms + cost->breakdown.transfer_ms, scenario->speeds->launch_seconds * 1000);
    free(pass.steps);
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
