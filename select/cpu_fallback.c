/* The part of a device's work that is left to the CPU. */
#include "select/evaluate.h"

#include "select/cost/calibrate.h"
#include "select/cost/plan.h"

#include <math.h>
#include <stdlib.h>

const struct route_curves *cpu_curves(struct cost_context *context)
{
    const struct device *cpu = profile_cpu(context->input->profile);
    if (!context->cpu_curves && cpu && cpu->route_count && cpu->routes->api == ACCEL_API_NATIVE) {
        context->cpu_curves = malloc(sizeof *context->cpu_curves);
        struct route_estimate estimate;
        context->out_of_memory |=
            !route_estimate_init(&estimate, context->input->profile, cpu, cpu->routes) ||
            !context->cpu_curves;
        context->cpu_is_estimated = estimate.precisions & BIT(FP32);
        if (context->cpu_curves)
            route_curves_init(context->cpu_curves, cpu, cpu, &estimate.route,
                              threads_limit(context, cpu, cpu->routes));
        route_estimate_release(&estimate);
    }
    const struct route_curves *curves = context->cpu_curves;
    return curves && curves->by_precision[FP32].matmul.count ? curves : NULL;
}

/* A setting of the device's does not reach the CPU, which runs the file as it is. */
static struct cost_scenario on_the_host(struct cost_context *context,
                                        const struct cost_scenario *scenario,
                                        const struct candidate *candidate)
{
    const struct device *cpu = profile_cpu(context->input->profile);
    struct cost_scenario host = *scenario;
    host.curves = cpu_curves(context);
    host.calibration = cost_context_calibration(context, cpu->routes);
    host.on_cpu = true;
    host.changes_precision = candidate->conversion;
    host.precision = candidate->conversion ? scenario->precision : scenario->workload->precision;
    const struct execution_provider *provider =
        runtime_find_provider(context->runtime, cpu, cpu->routes, host.precision, host.dynamic);
    host.calibration_row = provider ? calibration_row(provider, host.precision) : FP32;
    host.kernels = provider ? provider->kernels : scenario->kernels;
    return host;
}

static bool cost_in_parts(struct cost_context *context, const struct cost_scenario *scenario,
                          const struct partition *partition, struct cost *cost,
                          struct candidate *candidate)
{
    struct cost_scenario device = *scenario, host = on_the_host(context, scenario, candidate);
    struct cost whole, part;
    const bool has_whole = cost_compute(&host, &whole);
    device.on_host = host.on_host = partition->on_host;
    if (!has_whole || !cost_compute(&host, &part) || !cost_compute(&device, cost))
        return false;
    cost_add(cost, &part);
    candidate->cpu_share = fmin(part.ms / whole.ms, 1);
    candidate->fallback_operator = cost_context_copy_text(context, partition->cause);
    return true;
}

bool cpu_fallback_cost(struct cost_context *context, const struct execution_provider *provider,
                       const struct cost_scenario *scenario, struct cost *cost,
                       struct candidate *candidate)
{
    const struct runtime *runtime = runtimes[context->runtime];
    struct partition partition;
    bool done = partition_init(&partition, scenario->workload, provider->operators,
                               list_has(runtime->formats, scenario->workload->format));
    if (done && !partition.on_host)
        done = cost_compute(scenario, cost);
    else if (done && !partition.on_device)
        reason_set(&candidate->rejection, REASON_RUNTIME_LACKS_OPERATOR,
                   "%s would leave all of it to the CPU, starting with %.60s", runtime->title,
                   partition.cause);
    else if (done && !cpu_curves(context))
        reason_set(&candidate->rejection, REASON_UNMEASURED,
                   "%.60s would run on the CPU, which is not measured", partition.cause);
    else if (done)
        done = cost_in_parts(context, scenario, &partition, cost, candidate);
    free(partition.on_host);
    context->out_of_memory |= !done;
    return done && !candidate->rejection.code;
}

bool cpu_fallback_blocks(struct cost_context *context, const struct cost_scenario *scenario,
                         const struct candidate *candidate, struct block_cost *blocks)
{
    if (!cpu_curves(context))
        return false;
    struct cost_scenario host = on_the_host(context, scenario, candidate);
    struct cost unused;
    host.blocks = blocks;
    context->out_of_memory |= !cost_compute(&host, &unused);
    return true;
}
