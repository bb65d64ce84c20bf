#include "model/variants.h"

#include "model/folder.h"
#include "model/likeness.h"
#include "model/model.h"

#include <string.h>

/* One folder on its way into `variants`, where its files begin at `start`. */
struct expansion {
    const char *path;
    const struct accel_options *options;
    bool first_only;
    struct variants *variants;
    size_t start;
    size_t skipped;
    struct accel_error first_skipped;
};

/* An earlier one that `workload` cannot be a variant of, or NULL. Files of one format can be
 * compared more closely, so the first of its format counts as well as the first of all. */
static const struct accel_workload *find_stranger(struct accel_workload *const *earlier,
                                                  size_t count,
                                                  const struct accel_workload *workload,
                                                  struct label *why)
{
    for (size_t i = 0; i < count; i++) {
        const bool same_format = strcmp(earlier[i]->format, workload->format) == 0;
        if ((i == 0 || same_format) && (*why = likeness_objection(earlier[i], workload)).text[0])
            return earlier[i];
        if (same_format)
            break;
    }
    return NULL;
}

int variants_check(struct accel_workload *const *workloads, size_t count, struct accel_error *error)
{
    for (size_t i = 1; i < count; i++) {
        struct label why;
        const struct accel_workload *stranger = find_stranger(workloads, i, workloads[i], &why);
        if (stranger)
            return fail(error, ACCEL_ERROR_USAGE, "not_variants",
                        "%s and %s cannot be variants of one model, since %s; ask about each "
                        "separately",
                        path_ending(stranger->name), path_ending(workloads[i]->name), why.text);
    }
    return ACCEL_OK;
}

static void keep_only(struct variants *variants, size_t count)
{
    while (variants->count > count) {
        accel_workload_free(variants->workloads[--variants->count]);
        variants->workloads[variants->count] = NULL;
    }
}

static int add_file(struct variants *variants, const struct accel_model *model,
                    const struct accel_options *options, struct accel_error *error)
{
    if (variants->count == MAX_VARIANTS)
        return fail(error, ACCEL_ERROR_USAGE, "usage", "%s: one call takes at most %d variants",
                    path_ending(model->path ? model->path : "(in memory)"), MAX_VARIANTS);
    const int status = model_read(model, options, &variants->workloads[variants->count], error);
    variants->count += !status;
    return status;
}

/* Two files with the same graph and types gain nothing over each other, so they are there for
 * their weights, as two voices or two fine-tunes are. Quantizers for different CPUs do write such
 * twins, so beside an anchor only its own count. */
static const struct accel_workload *find_twin(struct accel_workload *const *earlier, size_t count,
                                              const struct accel_workload *workload)
{
    FOR_EACH(other, earlier, count)
        if (strcmp((*other)->digest, workload->digest) == 0)
            return *other;
    return NULL;
}

static int fail_several(const struct expansion *expansion, const char *one, const char *other,
                        const char *why, struct accel_error *error)
{
    const size_t root = strlen(expansion->path) + !ends_with(expansion->path, "/");
    return fail(error, ACCEL_ERROR_INPUT, "missing_file",
                "%s: a folder with several models, such as %.80s and %.80s%s%s%s; name one",
                path_ending(expansion->path), one + root, other + root, why[0] ? " (" : "", why,
                why[0] ? ")" : "");
}

/* The set's files begin at `set_start`. */
static int add_member(struct expansion *expansion, const struct file_set *set, size_t set_start,
                      const char *path, struct accel_error *error)
{
    struct variants *variants = expansion->variants;
    const size_t position = variants->count, fellows = position - set_start;
    const int status =
        add_file(variants, &(struct accel_model){.path = path}, expansion->options, error);
    if (status)
        return status;
    const struct accel_workload *workload = variants->workloads[position];
    struct label why;
    const struct accel_workload *other = find_stranger(variants->workloads + expansion->start,
                                                       position - expansion->start, workload, &why);
    if (!other && (other = find_twin(variants->workloads + set_start,
                                     set->anchored ? MIN(fellows, 1) : fellows, workload)))
        SET_TEXT(why.text, "they can differ only in the values of their weights");
    if (!other)
        return ACCEL_OK;
    if (set->anchored || expansion->start != set_start)
        fail(error, ACCEL_ERROR_INPUT, "missing_file", "%s: no variant of %.80s, since %s",
             path_ending(path), file_name(other->name), why.text);
    else
        fail_several(expansion, other->path, path, why.text, error);
    keep_only(variants, position);
    return ACCEL_ERROR_INPUT;
}

/* Only a fault of the file, or options that do not fit it, can be passed over. */
static int skip(struct expansion *expansion, int status, const struct accel_error *problem)
{
    if (status != ACCEL_ERROR_INPUT && status != ACCEL_ERROR_USAGE)
        return status;
    if (!expansion->skipped++)
        expansion->first_skipped = *problem;
    return ACCEL_OK;
}

static int add_set(struct expansion *expansion, const struct file_set *set,
                   struct accel_error *error)
{
    const size_t start = expansion->variants->count;
    if (!set->has_variants && set->count > 1)
        return fail_several(expansion, set->paths[0], set->paths[1], "", error);
    int status = add_member(expansion, set, start, set->paths[0], error);
    for (size_t i = 1; i < set->count && !status && !(set->anchored && expansion->first_only);
         i++) {
        status = add_member(expansion, set, start, set->paths[i], error);
        if (set->anchored)
            status = skip(expansion, status, error);
    }
    if (status)
        keep_only(expansion->variants, start);
    return status;
}

static int add_sets(struct expansion *expansion, const struct folder *folder, const char *runtime,
                    struct accel_error *error)
{
    const struct file_set *first = folder->sets;
    for (size_t i = folder->set_count; runtime && i-- > 0;)
        if (strcmp(folder->sets[i].runtime, runtime) == 0)
            first = &folder->sets[i];
    int status = add_set(expansion, first, error);
    const bool all = runtime && strcmp(runtime, "all") == 0 && !expansion->first_only;
    for (size_t i = 1; all && i < folder->set_count && !status; i++)
        status = skip(expansion, add_set(expansion, &folder->sets[i], error), error);
    return status;
}

static int add_folder(struct expansion *expansion, const char *runtime, struct accel_error *error)
{
    struct folder folder;
    struct accel_error problem;
    int status = folder_list(expansion->path, &folder, &problem);
    if (!status)
        status = add_sets(expansion, &folder, runtime, &problem);
    folder_release(&folder);
    if (status && error)
        *error = problem;
    if (status || !expansion->skipped)
        return status;
    char more[48] = "";
    if (expansion->skipped > 1)
        SET_TEXT(more, "%zu files of the folder, such as ", expansion->skipped);
    note(&expansion->variants->workloads[expansion->start]->warnings, "skipped_file",
         "left out %s%s", more, expansion->first_skipped.message);
    return ACCEL_OK;
}

int variants_read(const struct accel_model *models, size_t count,
                  const struct accel_options *options, const char *runtime,
                  struct variants *variants, struct accel_error *error)
{
    for (size_t i = 0; i < count; i++) {
        struct expansion expansion = {models[i].path, options, .variants = variants,
                                      .start = variants->count};
        const int status = is_folder(&models[i]) ? add_folder(&expansion, runtime, error)
                                                 : add_file(variants, &models[i], options, error);
        if (status)
            return status;
        for (size_t added = expansion.start; added < variants->count; added++)
            variants->arguments[added] = (int)i;
    }
    return variants_check(variants->workloads, variants->count, error);
}

void variants_release(struct variants *variants)
{
    keep_only(variants, 0);
}

int variants_read_first(const struct accel_model *model, const struct accel_options *options,
                        const char *runtime, struct accel_workload **workload,
                        struct accel_error *error)
{
    if (!is_folder(model))
        return model_read(model, options, workload, error);
    struct variants variants = {0};
    const int status = add_folder(
        &(struct expansion){model->path, options, .first_only = true, .variants = &variants},
        runtime, error);
    keep_only(&variants, !status);
    *workload = variants.workloads[0];
    return status;
}
