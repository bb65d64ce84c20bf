#include "select/cpu_fallback.h"

#include "base/text.h"
#include "select/cost/memory.h"
#include "select/cost/partition.h"
#include "select/threads_choice.h"

#include <math.h>
#include <stdlib.h>

const struct speeds *host_speeds(struct appraisal *appraisal)
{
    const struct device *cpu = profile_cpu(appraisal->question->profile);
    if (!appraisal->host_speeds && cpu && cpu->route_count &&
        cpu->routes->api == ACCEL_API_NATIVE) {
        appraisal->host_speeds = malloc(sizeof *appraisal->host_speeds);
        struct estimate estimate;
        appraisal->out_of_memory |=
            !estimate_make(&estimate, appraisal->question->profile, cpu, cpu->routes) ||
            !appraisal->host_speeds;
        appraisal->host_is_estimated = estimate.precisions & BIT(FP32);
        if (appraisal->host_speeds)
            speeds_make(appraisal->host_speeds, cpu, &estimate.route,
                        most_threads(appraisal, cpu, cpu->routes));
        estimate_release(&estimate);
    }
    const struct speeds *speeds = appraisal->host_speeds;
    return speeds && speeds->by_precision[FP32].matmul.count ? speeds : NULL;
}

/* A setting of the device's does not reach the CPU, which runs the file as it is. */
static struct scenario on_the_host(struct appraisal *appraisal, const struct scenario *scenario,
                                   const struct candidate *candidate)
{
    const struct device *cpu = profile_cpu(appraisal->question->profile);
    struct scenario host = *scenario;
    host.speeds = host_speeds(appraisal);
    host.on_cpu = true;
    host.changes_precision = candidate->conversion;
    host.precision = candidate->conversion ? scenario->precision : scenario->workload->precision;
    const struct engine *engine =
        engine_find(appraisal->runtime, cpu, cpu->routes, host.precision, host.dynamic);
    host.behaviour = engine ? engine->behaviour : scenario->behaviour;
    return host;
}

static bool cost_in_parts(struct appraisal *appraisal, const struct scenario *scenario,
                          const struct partition *partition, struct cost *cost,
                          struct candidate *candidate)
{
    struct scenario device = *scenario, host = on_the_host(appraisal, scenario, candidate);
    struct cost whole, part;
    const bool has_whole = cost_of(&host, &whole);
    device.on_host = host.on_host = partition->on_host;
    if (!has_whole || !cost_of(&host, &part) || !cost_of(&device, cost))
        return false;
    cost_add(cost, &part);
    candidate->cpu_share = fmin(part.ms / whole.ms, 1);
    candidate->fallback_operator = keep_text(appraisal, partition->cause);
    return true;
}

bool cost_with_fallback(struct appraisal *appraisal, const struct engine *engine,
                        const struct scenario *scenario, struct cost *cost,
                        struct candidate *candidate)
{
    const struct runtime *runtime = runtimes[appraisal->runtime];
    struct partition partition;
    bool done = partition_make(&partition, scenario->workload, engine->coverage,
                               list_has(runtime->formats, scenario->workload->format));
    if (done && !partition.on_host)
        done = cost_of(scenario, cost);
    else if (done && !partition.kept)
        reason_set(&candidate->rejection, "runtime_lacks_operator",
                   "%s would leave all of it to the CPU, starting with %.60s", runtime->title,
                   partition.cause);
    else if (done && !host_speeds(appraisal))
        reason_set(&candidate->rejection, "unmeasured",
                   "%.60s would run on the CPU, which is not measured", partition.cause);
    else if (done)
        done = cost_in_parts(appraisal, scenario, &partition, cost, candidate);
    free(partition.on_host);
    appraisal->out_of_memory |= !done;
    return done && !candidate->rejection.code[0];
}

void leave_to_host(struct appraisal *appraisal, const struct scenario *scenario, double bytes,
                   struct cost *cost, struct candidate *candidate)
{
    const struct device *cpu = profile_cpu(appraisal->question->profile);
    const double room = isnan(cpu->available_bytes) ? cpu->memory_bytes * (1 - RESERVED_SHARE)
                                                    : cpu->available_bytes;
    const double limit = (double)appraisal->options->max_memory_bytes;
    const bool shared = appraisal->device->shares_host_memory;
    struct scenario host = on_the_host(appraisal, scenario, candidate);
    struct cost unused;
    host.blocks = scenario->blocks + scenario->workload->language.blocks + 2;
    appraisal->out_of_memory |= !cost_of(&host, &unused);
    split_cost(scenario, host.blocks, candidate, cost);
    candidate->host_memory_bytes = ceil(bytes);
    bytes += shared ? candidate->memory_bytes : 0;
    if (bytes > room)
        reason_set(&candidate->rejection, "out_of_memory",
                   "needs %s of the host's memory too, and %s is free", show_bytes(bytes).text,
                   show_bytes(room).text);
    else if (shared && limit && bytes > limit)
        reason_set(&candidate->rejection, "over_max_memory",
                   "needs %s of memory, more than the %s allowed", show_bytes(bytes).text,
                   show_bytes(limit).text);
}
