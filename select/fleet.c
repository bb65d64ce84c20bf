#include "select/fleet.h"

#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Machines of one make differ by less. One that is slower still, say from heat, stands apart. */
#define ALIKE 1.3

enum { SKIPS_SHOWN = 5 };

static const char *keep(struct fleet *fleet, const char *text)
{
    return arena_copy(&fleet->arena, text, strlen(text) + 1);
}

static void explain_rejection(struct reason *reason, const struct accel_ranking *ranking,
                              const struct accel_error *error)
{
    if (!ranking)
        reason_set(reason, "device_excluded", "%s", error->message);
    else if (!ranking->closest)
        reason_set(reason, "route_not_ready", "the profile has no route");
    else
        *reason = *ranking_obstacle(ranking);
    if (ranking && ranking->if_converted)
        ADD_TEXT(reason->message, "; a copy in %s would do (%s)",
                 precision_words[ranking->if_converted->precision], ranking->names.convert);
}

struct member *fleet_add(struct fleet *fleet, const char *name, const char *path,
                         const struct accel_ranking *ranking, const struct accel_error *error)
{
    struct member *member = APPEND(fleet->members, fleet->count);
    if (!member || !(member->name = keep(fleet, name)))
        return NULL;
    member->path = path;
    member->complete = !ranking || ranking->complete;
    if (ranking && ranking->choice)
        fleet->fit_count++;
    else
        explain_rejection(&member->rejection, ranking, error);
    if (!ranking)
        return member;
    const struct candidate *candidate = ranking->choice ? ranking->choice : ranking->closest;
    if (candidate && !(member->candidate = candidate_copy(candidate, &fleet->arena)))
        return NULL;
    member->warning_count = ranking->warnings.count;
    member->warnings = arena_copy(&fleet->arena, ranking->warnings.items,
                                  member->warning_count * sizeof *member->warnings);
    return member->warnings ? member : NULL;
}

static double cost_of(const struct member *member)
{
    return member->candidate ? fmin(member->candidate->cost_ms, INFINITY) : INFINITY;
}

int member_compare(const struct member *a, const struct member *b)
{
    const int differences[] = {
        !b->rejection.code[0] - !a->rejection.code[0],
        !a->candidate - !b->candidate,
        (cost_of(a) > cost_of(b)) - (cost_of(a) < cost_of(b)),
        (int)strlen(a->path) - (int)strlen(b->path), /* edge2 before edge10 */
        strcmp(a->path, b->path),
    };
    return first_difference(differences, LENGTH(differences));
}

/* 0 for machines that run the model in the same way on the same kind of device, or fail alike. */
static int compare_kinds(const struct member *left, const struct member *right)
{
    const struct candidate *a = left->candidate, *b = right->candidate;
    const int rejections = strcmp(left->rejection.code, right->rejection.code);
    if (!rejections && ends_with(left->rejection.code, "_excluded"))
        return 0;
    if (rejections || !a || !b)
        return rejections ? rejections : !a - !b;
    const int differences[] = {
        strcmp(a->name, b->name),
        strcmp(a->device, b->device),
        strcmp(a->runtime, b->runtime),
        a->api - b->api,
        a->precision - b->precision,
        a->conversion - b->conversion,
        a->variant - b->variant,
        a->gpu_layers - b->gpu_layers,
        (a->threads > b->threads) - (a->threads < b->threads),
    };
    return first_difference(differences, LENGTH(differences));
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct member *)a)->name, ((const struct member *)b)->name);
}

static int by_merit(const void *a, const void *b)
{
    return member_compare(a, b);
}

static int by_kind(const void *left, const void *right)
{
    const struct member *a = *(struct member *const *)left, *b = *(struct member *const *)right;
    const int kinds = compare_kinds(a, b);
    return kinds ? kinds : (a > b) - (a < b);
}

static const char *stem_of(struct fleet *fleet, const char *path)
{
    const char *slash = strrchr(path, '/'), *file = slash ? slash + 1 : path;
    const char *dot = strrchr(file, '.');
    char stem[128];
    return keep(fleet,
                SET_TEXT(stem, "%.*s",
                         (int)(dot && dot > file ? (size_t)(dot - file) : strlen(file)), file));
}

/* Boards from one image all have one host name, so their files name them. */
static bool rename_doubles(struct fleet *fleet, bool by_whole_path)
{
    qsort(fleet->members, fleet->count, sizeof *fleet->members, by_name);
    const char *before = "";
    for (size_t i = 0; i < fleet->count; i++) {
        struct member *member = &fleet->members[i];
        const bool is_double = strcmp(member->name, before) == 0 ||
                               (i + 1 < fleet->count && by_name(member, member + 1) == 0);
        before = member->name;
        if (is_double &&
            !(member->name = by_whole_path ? member->path : stem_of(fleet, member->path)))
            return false;
        if (member->candidate)
            member->candidate->host = member->name;
    }
    return true;
}

static bool group(struct fleet *fleet)
{
    struct member **sorted = calloc(fleet->count, sizeof(struct member *)), *leader = NULL;
    if (!sorted)
        return false;
    for (size_t i = 0; i < fleet->count; i++)
        sorted[i] = &fleet->members[i];
    qsort(sorted, fleet->count, sizeof(struct member *), by_kind);
    for (size_t i = 0; i < fleet->count; i++) {
        sorted[i]->leads = !leader || compare_kinds(leader, sorted[i]) ||
                           cost_of(sorted[i]) > cost_of(leader) * ALIKE;
        if (sorted[i]->leads)
            leader = sorted[i];
        else
            sorted[i - 1]->next = sorted[i];
    }
    free(sorted);
    int groups = 0;
    FOR_EACH(member, fleet->members, fleet->count) {
        if (member->leads)
            member->group = groups++;
        if (member->next)
            fleet->members[member->next - fleet->members].group = member->group;
    }
    return true;
}

bool fleet_arrange(struct fleet *fleet)
{
    if (!rename_doubles(fleet, false) || !rename_doubles(fleet, true))
        return false;
    qsort(fleet->members, fleet->count, sizeof *fleet->members, by_merit);
    return group(fleet);
}

static void warn_of_fleet(const struct fleet *fleet, struct notes *warnings)
{
    for (size_t i = 0; i < MIN(fleet->skipped_count, SKIPS_SHOWN); i++)
        note(warnings, "skipped_profile", "skipped %s", fleet->skipped[i].reason.message);
    if (fleet->skipped_count > SKIPS_SHOWN)
        note(warnings, "skipped_profile", "skipped %zu profiles in all; the JSON lists them",
             fleet->skipped_count);
    size_t incomplete = 0;
    const char *example = "";
    FOR_EACH(member, fleet->members, fleet->count)
        if (!member->complete && !incomplete++)
            example = member->name;
    if (incomplete)
        note(warnings, "incomplete",
             "%zu of the profiles %s incomplete, such as %s's, so a faster choice may exist",
             incomplete, incomplete == 1 ? "is" : "are", example);
}

void fleet_attach(struct fleet *fleet, struct accel_ranking *ranking)
{
    const struct member *first = fleet->members;
    ranking->fleet = fleet;
    FOR_EACH(member, fleet->members, fleet->count)
        ranking->complete &= member->complete;
    warn_of_fleet(fleet, &ranking->warnings);
    if (!ranking->choice)
        fail(&ranking->error, ACCEL_ERROR_NO_CANDIDATE, "no_candidate",
             "no host can run the model as asked (%s: %s)", first->name, first->rejection.message);
}
