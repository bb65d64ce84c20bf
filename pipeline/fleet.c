/* Only the best profile so far stays in memory, in the context; it alone is then ranked in full. */
#include "pipeline/pipeline.h"

#include "base/text.h"
#include "select/fleet.h"
#include "store/fleet_files.h"

#include <stdlib.h>
#include <string.h>

struct fleet_scan {
    struct select_context *context;
    struct fleet *fleet;
    size_t best; /* the member whose profile the context holds */
};

static bool skip(struct fleet *fleet, const char *path, const struct accel_error *problem)
{
    struct skipped_profile *skipped = APPEND(fleet->skipped, fleet->skipped_count);
    if (!skipped)
        return false;
    skipped->path = path;
    reason_from_text(&skipped->reason, problem->code, problem->message);
    return true;
}

/* False when memory is short. */
static bool visit(struct fleet_scan *scan, const char *path)
{
    struct select_context *context = scan->context;
    struct fleet *fleet = scan->fleet;
    struct accel_profile *profile;
    struct accel_ranking *ranking;
    struct accel_error problem;
    char *shown = arena_copy(&fleet->arena, path, strlen(path) + 1);
    if (!shown)
        return false;
    text_clean(shown);
    int status = profile_read_file(path, &profile, &problem);
    if (status)
        return status == ACCEL_ERROR_INPUT && skip(fleet, shown, &problem);

    profile->replayed = true;
    const struct rank_query query = select_context_query(context, profile);
    status = select_rank(&query, &ranking, &problem);
    const struct fleet_host *member =
        status == ACCEL_ERROR_SYSTEM
            ? NULL
            : fleet_add(fleet, profile->host.name, shown, ranking, &problem);
    accel_ranking_free(ranking);
    if (member &&
        (!context->profile || fleet_host_compare(member, &fleet->hosts[scan->best]) < 0)) {
        accel_profile_free(context->profile);
        context->profile = profile;
        scan->best = fleet->count - 1;
    } else {
        accel_profile_free(profile);
    }
    return member;
}

static int visit_all(struct fleet_scan *scan, struct accel_error *error)
{
    struct fleet *fleet = scan->fleet;
    struct fleet_files files;
    int status = fleet_files_find(scan->context->options.profile_paths, &files, error);
    for (size_t i = 0; i < files.count && !status; i++)
        if (!visit(scan, files.paths[i]))
            status = error_no_memory(error);
    fleet_files_release(&files);
    if (!status && !fleet->hosts && fleet->skipped) {
        const struct reason *why = &fleet->skipped->reason;
        error_set(error, ACCEL_ERROR_INPUT, why->code, "no profile can be read; %s", why->message);
        return ACCEL_ERROR_INPUT;
    }
    return status || fleet_arrange(fleet) ? status : error_no_memory(error);
}

int pipeline_rank_fleet(struct select_context *context, const struct accel_model *models,
                        struct accel_ranking **ranking, struct accel_error *error)
{
    struct fleet_scan scan = {
        .context = context, .fleet = calloc(1, sizeof *scan.fleet), .best = 0};
    if (!scan.fleet)
        return error_no_memory(error);
    int status = select_context_read_models(context, models, error);
    if (!status)
        status = visit_all(&scan, error);
    if (!status) {
        SET_TEXT(context->profile->host.name, "%s", scan.fleet->hosts[0].name);
        status = select_context_rank(context, ranking, error);
    }
    if (!*ranking) {
        fleet_free(scan.fleet);
        return status;
    }
    fleet_attach(scan.fleet, *ranking);
    if (status && error)
        *error = (*ranking)->error;
    return status;
}
