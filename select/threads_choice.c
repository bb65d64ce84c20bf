#include "select/threads_choice.h"

#include "base/cpu_list.h"
#include "core/results.h"
#include "select/cost/thread_scaling.h"

#include <math.h>

/* Predictions that differ by less could change places when the CPU is benchmarked again. */
#define AS_GOOD 1.1

int most_threads(const struct appraisal *appraisal, const struct device *device,
                 const struct route *route)
{
    if (route->api != ACCEL_API_NATIVE)
        return UNKNOWN;
    /* A result counts only for its own number of threads, so that number stays. */
    const int raced = results_best_threads(appraisal->question->request->results);
    int threads = raced > 0                 ? MIN(raced, device->threads)
                  : route->best_threads > 0 ? route->best_threads
                                            : device->threads;
    uint32_t limit = appraisal->options->threads;
    return limit && limit < (uint32_t)threads ? (int)MIN(limit, INT32_MAX) : threads;
}

static void move_to(struct appraisal *appraisal, int threads)
{
    speeds_move_to_threads(&appraisal->speeds, appraisal->device, appraisal->route, threads);
}

/* Of the layers that gain least from threads. */
static double least_slowdown(const struct scenario *scenario)
{
    const struct behaviour *own = scenario->behaviour, *fp32 = own->in_fp32 ? own->in_fp32 : own;
    const double serial = fmax(fmax(own->serial_share, own->serial_conv_share),
                               fmax(fp32->serial_share, fp32->serial_conv_share));
    return serial * scenario->speeds->slowdown_alone + (1 - serial) * scenario->speeds->slowdown;
}

/* Fewer threads save only on launches. So the search ends once the work alone would take longer
 * than the best so far, which for most models is before anything is priced again. */
static int predicted_best(struct appraisal *appraisal, const struct scenario *scenario, int best,
                          struct cost *cost)
{
    const struct cpu_layout *cpu = &appraisal->device->cpu;
    struct cost last = *cost;
    for (int threads = best; (threads = threads_below(cpu, threads)) > 0;) {
        const double *ms = last.breakdown.ms_by_limit;
        const double work_ms = (ms[LIMIT_COMPUTE] + ms[LIMIT_MEMORY]) / least_slowdown(scenario),
                     weights_ms = ms[LIMIT_WEIGHTS] / scenario->speeds->slowdown_streaming;
        move_to(appraisal, threads);
        if (work_ms * least_slowdown(scenario) +
                weights_ms * scenario->speeds->slowdown_streaming >=
            cost->ms)
            break;
        if (!cost_of(scenario, &last)) {
            appraisal->out_of_memory = true;
            break;
        }
        if (last.ms < cost->ms) {
            *cost = last;
            best = threads;
        }
    }
    return best;
}

/* A count that has really run the model stays, so that its result is still found: unless it ran
 * only because of a limit that is gone, and another is clearly better. */
static int keep_raced(struct appraisal *appraisal, const struct scenario *scenario,
                      const struct candidate *candidate, int best, struct cost *cost)
{
    const struct results *results = appraisal->question->request->results;
    const double predicted_ms = cost->ms;
    const struct result *kept = NULL;
    struct result wanted;
    if (!results || !results->count ||
        !result_begin(&wanted, appraisal->question->profile, candidate))
        return best;
    FOR_EACH(result, results->items, results->count) {
        struct cost own;
        wanted.threads = result->threads;
        if (result->threads < 1 || result->threads > candidate->threads ||
            !result_same_candidate(result, &wanted) ||
            (kept &&
             (result->failure[0] || (!kept->failure[0] && kept->latency_ms <= result->latency_ms))))
            continue;
        move_to(appraisal, result->threads);
        if (!cost_of(scenario, &own)) {
            appraisal->out_of_memory = true;
        } else if (result->threads == candidate->threads || own.ms <= predicted_ms * AS_GOOD) {
            kept = result;
            *cost = own;
        }
    }
    return kept ? kept->threads : best;
}

void take_best_threads(struct appraisal *appraisal, const struct scenario *scenario,
                       struct cost *cost, struct candidate *candidate)
{
    const int most = candidate->threads;
    const int best = predicted_best(appraisal, scenario, most, cost);
    candidate->threads = keep_raced(appraisal, scenario, candidate, best, cost);
    move_to(appraisal, most);
    char cpus[CPU_LIST_BYTES];
    if (candidate->threads != most)
        candidate->cpus = keep_text(
            appraisal, cpus_for_threads(&appraisal->device->cpu, candidate->threads, cpus));
}
