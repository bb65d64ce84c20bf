#include "pipeline/pipeline.h"

#include "core/hub_name.h"
#include "hub/resolve.h"
#include "model/one_run.h"
#include "os/os.h"
#include "profiler/profiler.h"
#include "select/runtimes.h"
#include "store/fleet_files.h"
#include "store/results.h"

#include <stdlib.h>

int select_context_open(struct select_context *context, const struct accel_options *options,
                        const void *variants, size_t count, struct accel_ranking **ranking,
                        struct accel_error *error)
{
    *context = (struct select_context){.model_count = count};
    if (ranking)
        *ranking = NULL;
    if (!ranking || !variants || count < 1 || count > MAX_VARIANTS)
        return error_set(error, ACCEL_ERROR_USAGE, REASON_USAGE,
                         "give 1 to %d models, and a place for the result", MAX_VARIANTS);
    int status = options_adopt(options, &context->options, error);
    if (!status)
        status = rank_request_parse(&context->options, &context->request, error);
    for (int filter = 0; filter < ENV_FILTER_COUNT; filter++)
        context->request.env_filters[filter] = os_variable(env_filter_variables[filter]);
    context->request.results = &context->results;
    context->request.has_add_on = installed_add_on;
    context->request.installed_version = installed_version;
    return status;
}

static const char *runtime_named(const struct accel_options *options)
{
    const int runtime = options->runtime ? word_meant(runtime_words, options->runtime) : UNKNOWN;
    return runtime == UNKNOWN ? NULL : runtime_words[runtime];
}

int select_context_read_models(struct select_context *context, const struct accel_model *models,
                               struct accel_error *error)
{
    struct variants *variants = &context->variants;
    struct resolved_models resolved;
    context->request.arguments = variants->arguments;
    int status = resolve_begin(&resolved, models, context->model_count, &context->options,
                               context->needs_weights, error);
    if (!status)
        status = variants_read(resolved.models, context->model_count, &resolved.options,
                               runtime_named(&context->options), variants, error);
    return resolve_end(&resolved, status, variants->workloads, variants->count, error);
}

int pipeline_read_first(const struct accel_model *model, const struct accel_options *options,
                        struct accel_workload **workload, struct accel_error *error)
{
    struct resolved_models resolved;
    *workload = NULL;
    int status = resolve_begin(&resolved, model, 1, options, false, error);
    if (!status)
        status = variants_read_first(resolved.models, &resolved.options, runtime_named(options),
                                     workload, error);
    return resolve_end(&resolved, status, workload, !status, error);
}

/* It does if the choice is a card, or a card may have lost for the memory that it is taken to have.
 * A stored race result can make any candidate the choice. */
static bool free_memory_matters(const void *data, const struct accel_profile *profile)
{
    const struct select_context *context = data;
    struct rank_request request = context->request;
    struct results results = {0};
    struct accel_ranking *ranking = NULL;
    request.results = &results;
    struct rank_query query = select_context_query(context, profile);
    query.request = &request;
    results_load(&context->options, profile, context->variants.workloads, context->variants.count,
                 &results, NULL);
    select_rank(&query, &ranking, NULL);
    bool matters = !ranking || !ranking->choice || ranking->choice->kind == KIND_DGPU ||
                   (ranking->if_converted && ranking->if_converted->kind == KIND_DGPU);
    for (size_t i = 0; ranking && i < ranking->count; i++)
        matters |= ranking->candidates[i].kind == KIND_DGPU &&
                   (ranking->candidates[i].rejection.code == REASON_OUT_OF_MEMORY ||
                    ranking->candidates[i].host_memory_bytes > 0);
    accel_ranking_free(ranking);
    free(results.items);
    return matters;
}

int select_context_load(struct select_context *context, const struct accel_model *models,
                        struct accel_error *error)
{
    double started = os_now();
    /* In this order, so that a mistake is reported before any time goes into measuring. */
    const int status = select_context_read_models(context, models, error);
    /* A slow network must not use up the default time for benchmarks. */
    FOR_EACH(variant, context->variants.workloads, context->variants.count)
        if (hub_name_is((*variant)->path) && !context->options.budget_ms)
            started = os_now();
    const struct profile_request request = {
        .purpose = PURPOSE_CHOOSE,
        .options = &context->options,
        .started = started,
        .workloads = context->variants.workloads,
        .workload_count = context->variants.count,
        .free_memory_matters = free_memory_matters,
        .context = context,
    };
    return status ? status : profiler_obtain(&request, &context->profile, error);
}

int select_context_load_results(struct select_context *context, struct accel_error *error)
{
    return results_load(&context->options, context->profile, context->variants.workloads,
                        context->variants.count, &context->results, error);
}

struct rank_query select_context_query(const struct select_context *context,
                                       const struct accel_profile *profile)
{
    return (struct rank_query){.profile = profile,
                               .workloads = context->variants.workloads,
                               .count = context->variants.count,
                               .request = &context->request};
}

int pipeline_drop_ranking(struct accel_ranking **ranking, struct accel_error *error)
{
    accel_ranking_free(*ranking);
    *ranking = NULL;
    return error_no_memory(error);
}

int select_context_hand_over(struct select_context *context, int status,
                             struct accel_ranking **ranking, struct accel_error *error)
{
    if (!ranking || !*ranking)
        return status;
    struct accel_ranking *result = *ranking;
    const struct rank_query query = select_context_query(context, context->profile);
    const size_t bytes = query.count * sizeof *query.workloads;
    const bool has_failed_race = result->race && !result->choice;
    if (!(has_failed_race || select_compare_runtimes(&query, result)) ||
        !(result->own_workloads = arena_copy(&result->arena, query.workloads, bytes)))
        return pipeline_drop_ranking(ranking, error);
    result->model = query.workloads[0]->name;
    result->machine = result->own_profile = context->profile;
    context->variants.count = 0;
    context->profile = NULL;
    return status;
}

int select_context_rank(const struct select_context *context, struct accel_ranking **ranking,
                        struct accel_error *error)
{
    const struct rank_query query = select_context_query(context, context->profile);
    return select_rank(&query, ranking, error);
}

/* A race has timed one run of an ONNX decoder. What was measured comes before a prediction, so the
 * answer is then about that run too, unless the options count tokens. */
static int prefer_raced_run(struct select_context *context, const struct accel_model *models,
                            struct accel_error *error)
{
    bool differs = false;
    FOR_EACH(workload, context->variants.workloads, context->variants.count)
        differs |= one_run_differs(*workload);
    if (!differs || context->profile->replayed || context->results.count)
        return ACCEL_OK;
    struct select_context raced = *context;
    struct accel_error problem;
    raced.variants = (struct variants){0};
    raced.results = (struct results){0};
    if (!one_run_ask(&raced.options))
        return ACCEL_OK;
    int status = select_context_read_models(&raced, models, &problem);
    if (!status)
        status = select_context_load_results(&raced, &problem);
    const bool was_raced = !status && raced.results.count;
    struct select_context *unwanted = was_raced ? context : &raced;
    variants_release(&unwanted->variants);
    free(unwanted->results.items);
    if (was_raced) {
        context->variants = raced.variants;
        context->results = raced.results;
    }
    if (status == ACCEL_ERROR_SYSTEM && error)
        *error = problem;
    return status == ACCEL_ERROR_SYSTEM ? status : ACCEL_OK;
}

int select_context_run(struct select_context *context, const struct accel_model *models,
                       select_fn *select, struct accel_ranking **ranking, struct accel_error *error)
{
    if (fleet_files_is_fleet(context->options.profile_paths))
        return pipeline_rank_fleet(context, models, ranking, error);
    int status = select_context_load(context, models, error);
    if (!status)
        status = select_context_load_results(context, error);
    if (!status)
        status = prefer_raced_run(context, models, error);
    const struct rank_query query = select_context_query(context, context->profile);
    return status ? status : select(&query, ranking, error);
}

void select_context_close(struct select_context *context)
{
    free(context->results.items);
    accel_profile_free(context->profile);
    variants_release(&context->variants);
}
