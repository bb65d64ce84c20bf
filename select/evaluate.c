#include "select/evaluate.h"

#include "base/option_names.h"
#include "base/text.h"
#include "select/adapters.h"
#include "select/cost/memory.h"
#include "select/cost/thread_scaling.h"
#include "select/cpu_fallback.h"
#include "select/fp16_risks.h"
#include "select/settings.h"
#include "select/threads_choice.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The range around a latency, as a factor either way. */
#define RANGE_PREDICTED 1.4
#define RANGE_ESTIMATED 2.0
#define RANGE_FROM_ATTRIBUTES 2.5
#define RANGE_FROM_KIND 4.0
#define RANGE_WIDER_WHEN_GUESSED 1.5
#define RANGE_WIDER_WITHOUT_GRAPH 2.0

void appraisal_turn_to(struct appraisal *appraisal, const struct device *device, size_t route_at)
{
    estimate_release(&appraisal->estimate);
    appraisal->out_of_memory |= !estimate_make(&appraisal->estimate, appraisal->question->profile,
                                               device, &device->routes[route_at]);
    appraisal->device = device;
    appraisal->route_at = route_at;
    appraisal->route = &appraisal->estimate.route;
    appraisal->has_speeds = false;
}

void appraisal_make_speeds(struct appraisal *appraisal, int threads)
{
    speeds_make(&appraisal->speeds, appraisal->device, appraisal->route, threads);
    speeds_move_to_threads(&appraisal->speeds, appraisal->device, appraisal->route, threads);
    appraisal->has_speeds = true;
}

void appraisal_release(struct appraisal *appraisal)
{
    estimate_release(&appraisal->estimate);
    free(appraisal->host_speeds);
}

const char *keep_text(struct appraisal *appraisal, const char *text)
{
    const char *copy = text ? arena_copy(&appraisal->ranking->arena, text, strlen(text) + 1) : "";
    appraisal->out_of_memory |= !copy;
    return copy ? copy : "";
}

static double room_on(struct appraisal *appraisal)
{
    const struct device *device = appraisal->device,
                        *cpu = profile_cpu(appraisal->question->profile);
    double room = device->available_bytes;
    if (isnan(room) && !isnan(device->memory_bytes)) {
        room = device->memory_bytes * (1 - RESERVED_SHARE);
        note(&appraisal->ranking->assumptions, "memory_reserve", "%.0f%% of memory is in use",
             RESERVED_SHARE * 100);
    }
    return device->shares_host_memory && cpu ? fmin(room, cpu->available_bytes) : room;
}

static void check_limits(struct appraisal *appraisal, struct candidate *candidate,
                         double largest_buffer)
{
    const struct accel_options *options = appraisal->options;
    struct reason *rejection = &candidate->rejection;
    struct label needed = show_bytes(candidate->memory_bytes);
    double room = room_on(appraisal), largest_allowed = appraisal->route->max_allocation_bytes;
    if (candidate->memory_bytes > room)
        reason_set(rejection, "out_of_memory", "needs %s of memory, and %s is free", needed.text,
                   show_bytes(room).text);
    else if (largest_allowed > 0 && largest_buffer > largest_allowed)
        reason_set(rejection, "allocation_too_large", "needs a buffer of %s, and the limit is %s",
                   show_bytes(largest_buffer).text, show_bytes(largest_allowed).text);
    else if (options->max_memory_bytes &&
             candidate->memory_bytes > (double)options->max_memory_bytes)
        reason_set(rejection, "over_max_memory", "needs %s of memory, more than the %s allowed",
                   needed.text, show_bytes((double)options->max_memory_bytes).text);
    else if (options->max_latency_ms && isnan(candidate->latency_ms))
        reason_set(rejection, "unmeasured", "not measured, so the latency limit cannot be checked");
    else if (options->max_latency_ms && candidate->latency_ms > options->max_latency_ms)
        reason_set(rejection, "over_max_latency", "takes about %s, more than the %s allowed",
                   show_duration(candidate->latency_ms).text,
                   show_duration(options->max_latency_ms).text);
    if (!candidate_lacks_memory(candidate))
        return;
    if (candidate->max_batch >= 1)
        ADD_TEXT(rejection->message, "; %s fits",
                 option_with(OPTION(options, batch), "%.0f", candidate->max_batch).text);
    if (candidate->fitting_context > 0)
        ADD_TEXT(rejection->message, "; %s fits",
                 option_with(OPTION(options, context), "%.0f", candidate->fitting_context).text);
    if (candidate->fitting_weights)
        ADD_TEXT(rejection->message, "; %s fits",
                 option_with(OPTION(options, weights), "%s", candidate->fitting_weights).text);
}

static void set_times(struct appraisal *appraisal, const struct scenario *scenario,
                      const struct cost *cost, const struct precision_speeds *speeds,
                      struct candidate *candidate)
{
    const struct accel_workload *workload = scenario->workload;
    candidate->basis = speeds->estimated || workload->estimated || candidate->from_attributes
                           ? ACCEL_BASIS_ESTIMATED
                           : ACCEL_BASIS_PREDICTED;
    const struct route *route = appraisal->route;
    const bool is_partial = route->postponed_parts & ~route->finished_parts;
    double range = speeds->estimated || scenario->behaviour->rough || !route->complete ||
                           is_partial || appraisal->speeds.disturbed
                       ? RANGE_ESTIMATED
                       : RANGE_PREDICTED;
    if (candidate->from_attributes)
        range = appraisal->estimate.is_guess ? RANGE_FROM_KIND : RANGE_FROM_ATTRIBUTES;
    else if (!scenario->on_cpu && candidate->cpu_share > 0 && appraisal->host_is_estimated)
        range = RANGE_FROM_ATTRIBUTES;
    range *= workload->estimated ? RANGE_WIDER_WITHOUT_GRAPH
             : workload->guessed ? RANGE_WIDER_WHEN_GUESSED
                                 : 1;
    candidate->latency_ms = candidate->cost_ms = cost->ms;
    candidate->low_ms = cost->ms / range;
    candidate->high_ms = cost->ms * range;
    if (workload->language.context) {
        const double sequences = 1000 * workload_batch(workload);
        candidate->prompt_tokens_per_s =
            sequences * workload->language.prompt / cost->ms_by_phase[PHASE_FORWARD];
        candidate->generate_tokens_per_s =
            sequences * workload->language.generate / cost->ms_by_phase[PHASE_GENERATE];
    }
    if (appraisal->options->runs)
        candidate->cost_ms += candidate->startup_ms / (double)appraisal->options->runs;

    candidate->breakdown = cost->breakdown;
    for (size_t i = 0; i < cost->breakdown.costliest_count; i++) {
        struct layer_cost *layer = &candidate->breakdown.costliest[i];
        layer->name = keep_text(appraisal, layer->name);
        layer->op = keep_text(appraisal, layer->op);
    }
    if (appraisal->speeds.disturbed)
        note(&appraisal->ranking->warnings, "disturbed",
             "other programs were busy while %s was timed, so it may be faster; %s times it again",
             candidate->device, OPTION_REFRESH(appraisal->options));
    if (is_partial && route->complete)
        note(&appraisal->ranking->assumptions, "partial_scores",
             "that %s's remaining tests, which accel-probe bench runs, agree with the others",
             candidate->device);
    if (route_lacks_library(route) && !scenario->behaviour->takes_fastest &&
        scenario->behaviour->library_precisions & BIT(candidate->precision))
        note(&appraisal->ranking->warnings, "library_not_found",
             "no %s was found for %s, so our own kernels stand in for it; activate the runtime's "
             "environment, or name the library's folder in ACCEL_PROBE_LIBRARY_PATH",
             candidate->api == ACCEL_API_CUDA ? "cuBLAS" : "rocBLAS", candidate->device);
    if (appraisal->speeds.assumed_bandwidth || appraisal->estimate.assumes_memory)
        note(&appraisal->ranking->assumptions, "assumed_bandwidth",
             "a usual memory bandwidth for %s", candidate->device);
}

static void price_scenario(struct appraisal *appraisal, const struct engine *engine,
                           const struct scenario *scenario, const struct precision_speeds *speeds,
                           struct candidate *candidate)
{
    const struct runtime *runtime = runtimes[appraisal->runtime];
    const double limit =
        appraisal->options->max_memory_bytes ? (double)appraisal->options->max_memory_bytes : NAN;
    struct cost cost;
    candidate->cpu_share = scenario->on_cpu;
    if (!cost_with_fallback(appraisal, engine, scenario, &cost, candidate))
        return;
    if (scenario->on_cpu && speeds->matmul.count)
        take_best_threads(appraisal, scenario, &cost, candidate);
    candidate->room_bytes = fmin(room_on(appraisal), limit);
    const struct fitting fitting = {scenario, &cost, engine->base_memory_bytes,
                                    candidate->room_bytes,
                                    appraisal->question->request->runtime == UNKNOWN};
    const double left = fit(&fitting, scenario->blocks && host_speeds(appraisal), candidate);
    if (candidate_is_split(candidate))
        leave_to_host(appraisal, scenario, left, &cost, candidate);

    candidate->startup_ms = engine->startup_ms + fmax(appraisal->route->startup_ms, 0);
    if (runtime->load_gbytes_per_s)
        candidate->startup_ms += cost.weight_bytes / runtime->load_gbytes_per_s / 1e6;
    if (!scenario->on_cpu)
        candidate->startup_ms += curve_at(&appraisal->speeds.upload, cost.weight_bytes) * 1000;
    candidate->widened = engine->behaviour->widens;
    candidate->saturates = speeds->saturates && !scenario->workload->keeps_weights &&
                           !engine->behaviour->never_saturates;
    candidate->rounds_angles = rounds_angles(scenario);
    char risk[256];
    candidate->overflows =
        overflow_risk(scenario, risk, sizeof risk) ? keep_text(appraisal, risk) : NULL;
    candidate->spreads = engine->spreads && candidate_is_split(candidate) && isnan(limit) &&
                         has_gpus_to_share(appraisal->question, appraisal->runtime,
                                           appraisal->device, appraisal->route);
    settings_set(appraisal, engine, candidate);
    if (speeds->matmul.count)
        set_times(appraisal, scenario, &cost, speeds, candidate);
    if (!candidate->rejection.code[0])
        check_limits(appraisal, candidate, cost.largest_buffer_bytes);
}

/* Where a route lacks the file's precision, some still read the file, and compute in another. */
static int arithmetic_for(const struct appraisal *appraisal, const struct behaviour *behaviour,
                          const struct accel_workload *workload, const struct candidate *candidate)
{
    const bool reads_any = behaviour->like_llama_cpp && !candidate->changes_precision &&
                           (workload->keeps_weights || workload->language.context);
    const bool is_cpus_float = candidate->api == ACCEL_API_NATIVE && candidate->precision != INT8 &&
                               !candidate->changes_precision;
    const bool is_absent = appraisal->route->precisions[candidate->precision] == SUPPORT_ABSENT;
    return behaviour->widens || (is_absent && (reads_any || is_cpus_float)) ? FP32
                                                                            : candidate->precision;
}

struct scenario scenario_for(const struct appraisal *appraisal, const struct engine *engine,
                             const struct candidate *candidate)
{
    return (struct scenario){
        .workload = appraisal->question->workloads[candidate->variant],
        .speeds = &appraisal->speeds,
        .behaviour = engine->behaviour,
        .on_cpu = appraisal->route->api == ACCEL_API_NATIVE,
        .precision = candidate->precision,
        .changes_precision = candidate->changes_precision,
        .fp16_at_fp32_speed = engine->behaviour->sums_widely &&
                              appraisal->route->precisions[FP16] == SUPPORT_NATIVE &&
                              strcmp(appraisal->device->arch, "x86_64") == 0,
        .dynamic = candidate->conversion == ACCEL_CONVERSION_INT8_DYNAMIC,
    };
}

static bool is_symmetric_qdq(const struct accel_workload *workload)
{
    FOR_EACH(layer, workload->layers, workload->layer_count)
        if (layer_is_among(layer, "QLinearConv,QLinearMatMul,QGemm"))
            return false;
    return !workload->asymmetric;
}

/* Whether no line would run this file on this device. */
static bool is_refused(const struct appraisal *appraisal, const struct engine *engine,
                       const struct accel_workload *workload, struct candidate *candidate)
{
    const struct device *other = gpu_taken_instead(appraisal->question->profile, engine,
                                                   appraisal->device, appraisal->route);
    if (other)
        reason_set(&candidate->rejection, "runtime_picks_device",
                   "%s picks its own GPU, and would take %s", candidate->runtime_title, other->id);
    else if (engine->symmetric_only && !candidate->conversion && !is_symmetric_qdq(workload))
        reason_set(&candidate->rejection, "runtime_lacks_precision",
                   "%s needs signed int8 in the QDQ format, with zero points of 0 "
                   "(ActivationSymmetric)",
                   engine->needs);
    else if (candidate->conversion == ACCEL_CONVERSION_INT8_STATIC &&
             runtimes[appraisal->runtime]->calibrates_main_graph &&
             workload->subgraph_macs > 0.1 * workload->macs)
        reason_set(&candidate->rejection, "runtime_lacks_precision",
                   "%s's static quantizer does not reach the layers inside If, Loop and Scan",
                   candidate->runtime_title);
    else
        return false;
    return true;
}

void price(struct appraisal *appraisal, const struct engine *engine, struct candidate *candidate)
{
    const struct route *route = appraisal->route;
    const struct behaviour *behaviour = engine->behaviour;
    const struct accel_workload *workload = appraisal->question->workloads[candidate->variant];
    const int arithmetic = arithmetic_for(appraisal, behaviour, workload, candidate);
    const struct precision_speeds *speeds = &appraisal->speeds.by_precision[arithmetic];
    struct scenario scenario = scenario_for(appraisal, engine, candidate);
    candidate->engine = engine;
    candidate->route = appraisal->route_at;
    if (is_refused(appraisal, engine, workload, candidate))
        return;
    candidate->from_attributes =
        speeds->matmul.count && appraisal->estimate.precisions & BIT(arithmetic);
    /* The CPU can run the file in hand, whether or not anything is known of its speed. */
    if (!speeds->matmul.count && !(scenario.on_cpu && !candidate->changes_precision)) {
        if (route->precisions[arithmetic] == SUPPORT_ABSENT && route->complete)
            reason_set(&candidate->rejection, "precision_absent", "the route has no %s",
                       precision_words[arithmetic]);
        else
            reason_set(&candidate->rejection, "unmeasured", "not measured yet");
        return;
    }
    const int blocks =
        behaviour->splits && !scenario.on_cpu ? scenario.workload->language.blocks : 0;
    /* For the GPU, and then for the CPU. */
    scenario.blocks = blocks ? calloc(2 * ((size_t)blocks + 2), sizeof *scenario.blocks) : NULL;
    appraisal->out_of_memory |= blocks && !scenario.blocks;
    price_scenario(appraisal, engine, &scenario, speeds, candidate);
    free(scenario.blocks);
}
