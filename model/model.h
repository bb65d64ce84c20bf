/* A model in, a workload out. */
#pragma once

#include "base/text.h"
#include "core/workload.h"

/* `options` is whole, and not NULL. For a folder, see model/variants.h. */
int model_read(const struct accel_model *model, const struct accel_options *options,
               struct accel_workload **workload, struct accel_error *error);

/* In variants.c. */
enum { MAX_VARIANTS = 64 };

struct variants {
    struct accel_workload *workloads[MAX_VARIANTS];
    int arguments[MAX_VARIANTS]; /* which of the caller's models each is from */
    size_t count;
};

/* `runtime` is the request's own word or NULL, and picks among a folder's formats. `variants`
 * starts zeroed; release it whatever this returns. */
int variants_read(const struct accel_model *models, size_t count,
                  const struct accel_options *options, const char *runtime,
                  struct variants *variants, struct accel_error *error);
void variants_release(struct variants *variants);

/* The first that variants_read would give for this model. */
int variants_read_first(const struct accel_model *model, const struct accel_options *options,
                        const char *runtime, struct accel_workload **workload,
                        struct accel_error *error);

/* Fails with not_variants unless they can all be one model. */
int variants_check(struct accel_workload *const *workloads, size_t count,
                   struct accel_error *error);

/* In similarity.c. Why they cannot, such as "they have 8.2 M and 30 M parameters"; empty if they
 * can. */
struct label similarity_objection(const struct accel_workload *a, const struct accel_workload *b);

/* Why `other` cannot be fed what `model` is fed; empty if it can. An anchor's dynamic dimensions
 * count too.
 */
struct label similarity_of_inputs(const struct accel_workload *model,
                                  const struct accel_workload *other, bool is_anchor);
