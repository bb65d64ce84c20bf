/* The caller's models in, the variants of one model out. A folder can be several. */
#ifndef MODEL_VARIANTS_H
#define MODEL_VARIANTS_H

#include "core/workload.h"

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

#endif
