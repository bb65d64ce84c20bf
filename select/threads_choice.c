/* The number of threads on which a CPU runs one model fastest. */
#include "select/evaluate.h"

#include "base/cpu_list.h"
#include "core/results.h"
#include "select/cost/route_curves.h"

#include <math.h>

/* Predictions that differ by less could change places when the CPU is benchmarked again. */
#define AS_GOOD 1.1

int threads_limit(const struct cost_context *context, const struct device *device,
                  const struct route *route)
{
    if (route->api != ACCEL_API_NATIVE)
        return UNKNOWN;
    /* A result counts only for its own number of threads, so that number stays. */
    const int raced = results_best_threads(context->input->request->results);
    int threads = raced > 0                 ? MIN(raced, device->threads)
                  : route->best_threads > 0 ? route->best_threads
                                            : device->threads;
    uint32_t limit = context->options->threads;
    return limit && limit < (uint32_t)threads ? (int)MIN(limit, INT32_MAX) : threads;
}

static void move_to(struct cost_context *context, int threads)
{
    route_curves_rescale_threads(&context->curves, context->device, context->route, threads);
}

/* Of the layers that gain least from threads. */
static double least_slowdown(const struct cost_scenario *scenario)
{
    const struct runtime_kernels *own = scenario->kernels,
                                 *fp32 = own->in_fp32 ? own->in_fp32 : own;
    double serial = 0;
    for (enum coefficient share = SERIAL_CONV_SHARE; share <= SERIAL_SHARE; share++)
        serial = fmax(serial, fmax(kernels_coefficient(own, scenario->curves->family, share),
                                   kernels_coefficient(fp32, scenario->curves->family, share)));
    return route_curves_slowdown(scenario->curves, serial);
}

/* Fewer threads save only on launches. So the search ends once the work alone would take longer
 * than the best so far, which for most models is before anything is priced again. */
static int predicted_best(struct cost_context *context, const struct cost_scenario *scenario,
                          int best, struct cost *cost)
{
    const struct cpu_layout *cpu = &context->device->cpu;
    struct cost last = *cost;
    for (int threads = best; (threads = thread_scaling_next_lower(cpu, threads)) > 0;) {
        const double *ms = last.breakdown.ms_by_limit;
        const double work_ms = (ms[LIMIT_COMPUTE] + ms[LIMIT_MEMORY]) / least_slowdown(scenario),
                     weights_ms = ms[LIMIT_WEIGHTS] / scenario->curves->slowdown_streaming;
        move_to(context, threads);
        /* A model of mostly launches has layers so small that they never used the threads. */
        if (ms[LIMIT_LAUNCH] < last.ms / 2 &&
            work_ms * least_slowdown(scenario) +
                    weights_ms * scenario->curves->slowdown_streaming >=
                cost->ms)
            break;
        if (!cost_compute(scenario, &last)) {
            context->out_of_memory = true;
            break;
        }
        if (last.ms <= cost->ms * (1 + 1e-9)) { /* Threads that gain nothing are not started. */
            *cost = last;
            best = threads;
        }
    }
    return best;
}

/* The fastest count that has really run the model stays, so that its result is still found: unless
 * it ran only because of a limit that is gone, and one that has not run is clearly better. */
static int keep_raced(struct cost_context *context, const struct cost_scenario *scenario,
                      const struct candidate *candidate, int best, struct cost *cost)
{
    const struct results *results = context->input->request->results;
    const double predicted_ms = cost->ms;
    const struct result *kept = NULL;
    struct result wanted;
    if (!results || !results->count || !result_init(&wanted, context->input->profile, candidate))
        return best;
    wanted.threads = best;
    const bool best_has_run = results_find(results, &wanted);
    FOR_EACH(result, results->items, results->count) {
        struct cost own;
        wanted.threads = result->threads;
        if (result->threads < 1 || result->threads > candidate->threads ||
            results_find(results, &wanted) != result ||
            (kept &&
             (result->failure[0] || (!kept->failure[0] && kept->latency_ms <= result->latency_ms))))
            continue;
        move_to(context, result->threads);
        if (!cost_compute(scenario, &own)) {
            context->out_of_memory = true;
        } else if (best_has_run || result->threads == candidate->threads ||
                   own.ms <= predicted_ms * AS_GOOD) {
            kept = result;
            *cost = own;
        }
    }
    return kept ? kept->threads : best;
}

void threads_choose(struct cost_context *context, const struct cost_scenario *scenario,
                    struct cost *cost, struct candidate *candidate)
{
    const int most = candidate->threads;
    const int best = predicted_best(context, scenario, most, cost);
    candidate->threads = keep_raced(context, scenario, candidate, best, cost);
    move_to(context, most);
    char cpus[CPU_LIST_BYTES];
    if (candidate->threads != most)
        candidate->cpus = cost_context_copy_text(
            context, cpu_layout_fastest_cpus(&context->device->cpu, candidate->threads, cpus));
}
