/* The public functions on rankings and choices. */
#include "core/fleet.h"
#include "lib/public_call.h"
#include "os/host.h"
#include "pipeline/pipeline.h"
#include "race/race.h"
#include "report/report.h"
#include "store/results.h"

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
    const struct rank_query query = {
        .profile = profile, .workloads = workloads, .count = count, .request = &context.request};
    if (!status)
        status = select_rank(&query, ranking, error);
    /* The caller keeps the profile and the workloads, so the ranking copies what reports need. */
    if (ranking && *ranking &&
        !(select_compare_runtimes(&query, *ranking) && select_keep_rooflines(&query, *ranking)))
        status = pipeline_drop_ranking(ranking, error);
    select_context_close(&context);
    return status;
}

int accel_select(const struct accel_model *models, size_t count,
                 const struct accel_options *options, struct accel_ranking **ranking,
                 struct accel_error *error)
{
    PUBLIC_CALL;
    struct select_context context;
    int status = select_context_open(&context, options, models, count, ranking, error);
    if (!status)
        status = select_context_run(&context, models, select_rank, ranking, error);
    status = select_context_hand_over(&context, status, ranking, error);
    select_context_close(&context);
    return status;
}

int accel_race(const struct accel_model *models, size_t count, const struct accel_options *options,
               accel_run_fn run, void *run_context, struct accel_ranking **ranking,
               struct accel_error *error)
{
    PUBLIC_CALL;
    struct select_context context;
    int status = select_context_open(&context, options, models, count, ranking, error);
    if (!status)
        status = race_run(&context, models, run, run_context, ranking, error);
    status = select_context_hand_over(&context, status, ranking, error);
    select_context_close(&context);
    return status;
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
    struct accel_choice whole = candidate_to_choice(ranking, candidate);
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
    struct resource_limits limits;
    struct accel_options options;
    struct accel_workload *workload = NULL;
    resource_limits_read("", &limits);
    options_adopt(given, &options, NULL);
    /* Read without the options that size it, which may be what failed, and never from the hub. */
    if (!model || model->data || !model->path || !strstr(model->path, "://"))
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
    PUBLIC_CALL;
    if (!has_size(choice))
        return ACCEL_ERROR_USAGE;
    struct accel_ranking *ranking;
    struct accel_error error;
    struct select_context context;
    int status = select_context_open(&context, options, models, count, &ranking, &error);
    if (!status)
        status = select_context_run(&context, models, select_choose, &ranking, &error);
    select_context_close(&context);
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
