#include "pipeline/pipeline.h"

#include "os/os.h"
#include "pipeline/options.h"
#include "profiler/profiler.h"
#include "select/rank.h"
#include "select/runtimes.h"
#include "store/installed.h"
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
    context->request.arguments = context->variants.arguments;
    return variants_read(models, context->model_count, &context->options,
                         runtime_named(&context->options), &context->variants, error);
}

int pipeline_read_first(const struct accel_model *model, const struct accel_options *options,
                        struct accel_workload **workload, struct accel_error *error)
{
    return variants_read_first(model, options, runtime_named(options), workload, error);
}

/* It does if the choice is a card, or a card may have lost for the memory that it is taken to have.
 * A stored race result can make any candidate the choice. */
static bool free_memory_matters(const void *data, const struct accel_profile *profile)
{
    const struct select_context *context = data;
    struct rank_request request = context->request;
    struct results results = {0};
    struct accel_ranking *ranking = NULL;
    request.choice_only = true;
    request.results = &results;
    results_load(&context->options, profile, context->variants.workloads, context->variants.count,
                 &results, NULL);
    select_rank(profile, context->variants.workloads, context->variants.count, &request, &ranking,
                NULL);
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
    const double started = os_now();
    /* In this order, so that a mistake is reported before any time goes into measuring. */
    const int status = select_context_read_models(context, models, error);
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

int select_context_rank(const struct select_context *context, struct accel_ranking **ranking,
                        struct accel_error *error)
{
    return select_rank(context->profile, context->variants.workloads, context->variants.count,
                       &context->request, ranking, error);
}

void select_context_close(struct select_context *context)
{
    free(context->results.items);
    accel_profile_free(context->profile);
    variants_release(&context->variants);
}
