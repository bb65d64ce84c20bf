/* The public functions on rankings and choices. */
#include "core/fleet.h"
#include "os/host.h"
#include "pipeline/fleet.h"
#include "pipeline/options.h"
#include "pipeline/pipeline.h"
#include "report/report.h"
#include "select/rank.h"
#include "store/fleet_files.h"
#include "store/results.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

int accel_rank(const struct accel_profile *profile, struct accel_workload *const *workloads,
               size_t count, const struct accel_options *options, struct accel_ranking **ranking,
               struct accel_error *error)
{
    PUBLIC_CALL;
    struct select_context context;
    int status = select_context_open(&context, options, workloads, count, ranking, error);
    for (size_t i = 0; i < count && !status; i++)
        if (!profile || !workloads[i])
            status = error_set(error, ACCEL_ERROR_USAGE, REASON_USAGE,
                               "the profile or a workload is NULL");
    if (!status)
        status = variants_check(workloads, count, error);
    if (!status)
        status = results_load(&context.options, profile, workloads, count, &context.results, error);
    if (!status)
        status = select_rank(profile, workloads, count, &context.request, ranking, error);
    select_context_close(&context);
    return status;
}

static int rank_machine(struct select_context *context, const struct accel_model *models,
                        struct accel_ranking **ranking, struct accel_error *error)
{
    int status = select_context_load(context, models, error);
    if (!status)
        status = select_context_load_results(context, error);
    if (status)
        return status;
    /* The real run of a converted copy corrects the other predictions too. */
    context->request.without_offers = context->request.choice_only && !context->results.count;
    return select_context_rank(context, ranking, error);
}

static bool hand_over(struct select_context *context, struct accel_ranking *ranking)
{
    const size_t bytes = context->variants.count * sizeof(struct accel_workload *);
    ranking->own_workloads = arena_copy(&ranking->arena, context->variants.workloads, bytes);
    if (!ranking->own_workloads)
        return false;
    ranking->model = context->variants.workloads[0]->name;
    ranking->machine = ranking->own_profile = context->profile;
    context->variants.count = 0;
    context->profile = NULL;
    return true;
}

static int read_and_rank(const struct accel_model *models, size_t count,
                         const struct accel_options *options, bool choice_only,
                         struct accel_ranking **ranking, struct accel_error *error)
{
    PUBLIC_CALL;
    struct select_context context;
    int status = select_context_open(&context, options, models, count, ranking, error);
    context.request.choice_only = choice_only;
    context.request.draws_later = true;
    if (!status)
        status = (fleet_files_is_fleet(context.options.profile_paths) ? rank_fleet : rank_machine)(
            &context, models, ranking, error);
    if (ranking && *ranking && !choice_only && !hand_over(&context, *ranking)) {
        accel_ranking_free(*ranking);
        *ranking = NULL;
        status = error_no_memory(error);
    }
    select_context_close(&context);
    return status;
}

int accel_select(const struct accel_model *models, size_t count,
                 const struct accel_options *options, struct accel_ranking **ranking,
                 struct accel_error *error)
{
    return read_and_rank(models, count, options, false, ranking, error);
}

static bool has_size(const struct accel_choice *choice)
{
    return choice && choice->size >= offsetof(struct accel_choice, variant);
}

/* The caller's struct may be older or newer than ours. */
static void deliver(struct accel_choice *whole, struct accel_choice *choice)
{
    whole->size = choice->size;
    memcpy(choice, whole, MIN(choice->size, sizeof *whole));
}

static int deliver_candidate(const struct accel_ranking *ranking, const struct candidate *candidate,
                             struct accel_choice *choice)
{
    PUBLIC_CALL;
    if (!ranking || !has_size(choice))
        return ACCEL_ERROR_USAGE;
    if (!candidate)
        return ACCEL_ERROR_NO_CANDIDATE;
    struct accel_choice whole = {
        .api = candidate->api,
        .index = candidate->index,
        .platform_index = candidate->platform_index,
        .precision = candidate->precision,
        .threads = MAX(candidate->threads, 0),
        .variant = candidate->argument,
        .conversion = candidate_conversion(candidate),
        .basis = candidate->basis,
        .complete = ranking->complete,
        .warning_count = (int32_t)ranking->warnings.count,
        .latency_ms = fmax(candidate->latency_ms, 0),
        .latency_low_ms = fmax(candidate->low_ms, 0),
        .latency_high_ms = fmax(candidate->high_ms, 0),
        .startup_ms = fmax(candidate->startup_ms, 0),
        .memory_bytes = (uint64_t)fmin(fmax(candidate->memory_bytes, 0), 0x1p63),
        .prompt_tokens_per_s = fmax(candidate->prompt_tokens_per_s, 0),
        .generate_tokens_per_s = fmax(candidate->generate_tokens_per_s, 0),
        .gpu_layers = MAX(candidate->gpu_layers, 0),
        .loss_scaling = candidate->loss_scaling,
        .max_batch = (uint64_t)fmin(fmax(candidate->max_batch, 0), 0x1p63),
        .cpu_share = fmax(candidate->cpu_share, 0),
        .break_even_runs = (uint64_t)fmin(fmax(candidate->break_even_runs, 0), 0x1p63),
    };
    SET_TEXT(whole.host, "%s", candidate->host);
    SET_TEXT(whole.device, "%s", candidate->device);
    SET_TEXT(whole.name, "%s", candidate->name);
    SET_TEXT(whole.driver, "%s", candidate->driver);
    SET_TEXT(whole.pci, "%s", candidate->pci);
    SET_TEXT(whole.uuid, "%s", candidate->uuid);
    SET_TEXT(whole.runtime, "%s", candidate->runtime);
    candidate_summary(ranking, candidate, whole.message, sizeof whole.message);
    SET_TEXT(whole.withheld, "%s", reason_text(&candidate->withheld));
    snprintf(whole.path, sizeof whole.path, "%s", candidate->path);
    SET_TEXT(whole.cpus, "%s", candidate->cpus);
    SET_TEXT(whole.needs, "%s", candidate->needs);
    SET_TEXT(whole.fallback_operator, "%s",
             candidate->fallback_operator ? candidate->fallback_operator : "");
    SET_TEXT(whole.settings, "%s", candidate->settings);
    snprintf(whole.environment, sizeof whole.environment, "%s", candidate->environment);
    if (candidate->needs[0])
        ADD_TEXT(whole.message, "; needs %s", candidate->needs);
    if (ranking->warnings.count) {
        SET_TEXT(whole.code, "%s", reason_text(&ranking->warnings.items[0]));
        ADD_TEXT(whole.message, "; %s", ranking->warnings.items[0].message);
    }
    deliver(&whole, choice);
    return ACCEL_OK;
}

int accel_ranking_choice(const struct accel_ranking *ranking, struct accel_choice *choice)
{
    return deliver_candidate(ranking, ranking ? ranking->choice : NULL, choice);
}

int accel_ranking_if_converted(const struct accel_ranking *ranking, struct accel_choice *choice)
{
    return deliver_candidate(ranking, ranking ? ranking->if_converted : NULL, choice);
}

int accel_ranking_other_runtime(const struct accel_ranking *ranking, struct accel_choice *choice)
{
    const struct candidate *other = ranking ? ranking->other_runtime : NULL;
    return deliver_candidate(other ? ranking->other_runtimes : ranking, other, choice);
}

int accel_ranking_at(const struct accel_ranking *ranking, size_t position,
                     struct accel_choice *choice)
{
    bool exists = position < accel_ranking_count(ranking);
    return deliver_candidate(ranking, exists ? &ranking->candidates[position] : NULL, choice);
}

size_t accel_ranking_count(const struct accel_ranking *ranking)
{
    return ranking ? ranking->ranked_count : 0;
}

int accel_ranking_host_at(const struct accel_ranking *ranking, size_t position,
                          struct accel_choice *choice)
{
    if (position >= accel_ranking_host_count(ranking))
        return deliver_candidate(ranking, NULL, choice);
    if (position == 0)
        return accel_ranking_choice(ranking, choice);
    const struct fleet_host *member = &ranking->fleet->hosts[position];
    struct accel_ranking own = {.runtime = ranking->runtime,
                                .complete = member->complete,
                                .variant_count = ranking->variant_count,
                                .fleet = ranking->fleet};
    FOR_EACH(warning, member->warnings, member->warning_count)
        own.warnings.items[own.warnings.count++] = *warning;
    return deliver_candidate(&own, member->candidate, choice);
}

size_t accel_ranking_host_count(const struct accel_ranking *ranking)
{
    return !ranking ? 0 : ranking->fleet ? ranking->fleet->fit_count : ranking->choice != NULL;
}

/* Something that the application can always start with. */
static void deliver_fallback(const struct accel_model *model, const struct accel_options *given,
                             const struct accel_error *error, struct accel_choice *choice)
{
    PUBLIC_CALL;
    struct resource_limits limits;
    struct accel_options options;
    struct accel_workload *workload;
    resource_limits_read("", &limits);
    options_adopt(given, &options, NULL);
    /* Read without the options that size it, which may be what failed. */
    pipeline_read_first(model, &(struct accel_options){.runtime = options.runtime}, &workload,
                        NULL);
    struct accel_choice whole = {
        .api = ACCEL_API_NATIVE,
        .platform_index = UNKNOWN,
        .precision = workload ? workload->precision : FP32,
        .threads = threads_within_quota(limits.cpus, limits.cpu_quota),
        .cpu_share = 1,
        .device = "cpu0",
        .name = "CPU",
        .settings = "{}",
    };
    if (options.threads && options.threads < (uint32_t)whole.threads)
        whole.threads = (int32_t)options.threads;
    SET_TEXT(whole.runtime, "%s", workload ? workload->runtime : "");
    snprintf(whole.path, sizeof whole.path, "%s", workload ? workload->path : "");
    SET_TEXT(whole.code, "%s", error->code);
    SET_TEXT(whole.message, "%s", error->message);
    accel_workload_free(workload);
    deliver(&whole, choice);
}

int accel_choose_among(const struct accel_model *models, size_t count,
                       const struct accel_options *options, struct accel_choice *choice)
{
    if (!has_size(choice))
        return ACCEL_ERROR_USAGE;
    struct accel_ranking *ranking;
    struct accel_error error;
    int status = read_and_rank(models, count, options, true, &ranking, &error);
    if (status)
        deliver_fallback(count ? models : NULL, options, &error, choice);
    else
        accel_ranking_choice(ranking, choice);
    accel_ranking_free(ranking);
    return status;
}

int accel_choose(const char *path, const struct accel_options *options, struct accel_choice *choice)
{
    return accel_choose_among(&(struct accel_model){.path = path}, 1, options, choice);
}
