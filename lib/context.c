#include "lib/context.h"

#include "lib/options.h"
#include "os/os.h"
#include "profiler/profiler.h"
#include "select/rank.h"
#include "select/runtimes.h"
#include "store/installed.h"
#include "store/results.h"

#include <stdlib.h>
#include <string.h>

int inquiry_open(struct inquiry *inquiry, const struct accel_options *options, const void *variants,
                 size_t count, struct accel_ranking **ranking, struct accel_error *error)
{
    *inquiry = (struct inquiry){.model_count = count};
    if (ranking)
        *ranking = NULL;
    if (!ranking || !variants || count < 1 || count > MAX_VARIANTS)
        return fail(error, ACCEL_ERROR_USAGE, "usage",
                    "give 1 to %d models, and a place for the result", MAX_VARIANTS);
    int status = options_adopt(options, &inquiry->options, error);
    if (!status)
        status = request_parse(&inquiry->options, &inquiry->request, error);
    for (int wish = 0; wish < WISH_COUNT; wish++)
        inquiry->request.wishes[wish] = os_variable(wish_variables[wish]);
    inquiry->request.results = &inquiry->results;
    inquiry->request.has_add_on = installed_add_on;
    return status;
}

static const char *runtime_named(const struct accel_options *options)
{
    const int runtime = options->runtime ? word_meant(runtime_words, options->runtime) : UNKNOWN;
    return runtime == UNKNOWN ? NULL : runtime_words[runtime];
}

int inquiry_read_models(struct inquiry *inquiry, const struct accel_model *models,
                        struct accel_error *error)
{
    inquiry->request.arguments = inquiry->variants.arguments;
    return variants_read(models, inquiry->model_count, &inquiry->options,
                         runtime_named(&inquiry->options), &inquiry->variants, error);
}

int read_first_variant(const struct accel_model *model, const struct accel_options *options,
                       struct accel_workload **workload, struct accel_error *error)
{
    return variants_read_first(model, options, runtime_named(options), workload, error);
}

/* It does if the choice is a card, or a card may have lost for the memory that it is taken to have.
 * A stored race result can make any candidate the choice. */
static bool free_memory_matters(const void *context, const struct accel_profile *profile)
{
    const struct inquiry *inquiry = context;
    struct request request = inquiry->request;
    struct results results = {0};
    struct accel_ranking *ranking = NULL;
    request.choice_only = true;
    request.results = &results;
    results_load(&inquiry->options, profile, inquiry->variants.workloads, inquiry->variants.count,
                 &results, NULL);
    rank(profile, inquiry->variants.workloads, inquiry->variants.count, &request, &ranking, NULL);
    bool matters = !ranking || !ranking->choice || ranking->choice->kind == KIND_DGPU ||
                   (ranking->if_converted && ranking->if_converted->kind == KIND_DGPU);
    for (size_t i = 0; ranking && i < ranking->count; i++)
        matters |= ranking->candidates[i].kind == KIND_DGPU &&
                   (strcmp(ranking->candidates[i].rejection.code, "out_of_memory") == 0 ||
                    ranking->candidates[i].host_memory_bytes > 0);
    accel_ranking_free(ranking);
    free(results.items);
    return matters;
}

int inquiry_gather(struct inquiry *inquiry, const struct accel_model *models,
                   struct accel_error *error)
{
    const double started = os_now();
    /* In this order, so that a mistake is reported before any time goes into measuring. */
    const int status = inquiry_read_models(inquiry, models, error);
    const struct profile_request request = {
        .purpose = PURPOSE_CHOOSE,
        .options = &inquiry->options,
        .started = started,
        .workloads = inquiry->variants.workloads,
        .workload_count = inquiry->variants.count,
        .free_memory_matters = free_memory_matters,
        .context = inquiry,
    };
    return status ? status : profile_obtain(&request, &inquiry->profile, error);
}

int inquiry_load_results(struct inquiry *inquiry, struct accel_error *error)
{
    return results_load(&inquiry->options, inquiry->profile, inquiry->variants.workloads,
                        inquiry->variants.count, &inquiry->results, error);
}

int inquiry_rank(const struct inquiry *inquiry, struct accel_ranking **ranking,
                 struct accel_error *error)
{
    return rank(inquiry->profile, inquiry->variants.workloads, inquiry->variants.count,
                &inquiry->request, ranking, error);
}

void inquiry_close(struct inquiry *inquiry)
{
    free(inquiry->results.items);
    accel_profile_free(inquiry->profile);
    variants_release(&inquiry->variants);
}
