/* Turns the names of models into paths that the readers open. An existing path is never taken for
 * a name, and only hf:// or a URL leads to the network. */
#pragma once

#include "model/model.h"

struct resolved_models {
    struct accel_model models[MAX_VARIANTS];
    struct accel_options options; /* to read them with */
    struct mirror *mirror;        /* NULL unless some are read from the hub */
    struct arena arena;
};

/* With `needs_weights`, a model that is not downloaded is refused. Whatever this returns, pass that
 * or the reading's status to resolve_end. */
int resolve_begin(struct resolved_models *resolved, const struct accel_model *models, size_t count,
                  const struct accel_options *options, bool needs_weights,
                  struct accel_error *error);
/* Gives the workloads and the error the names of the hub's files. Returns the final status. */
int resolve_end(struct resolved_models *resolved, int status,
                struct accel_workload *const *workloads, size_t count, struct accel_error *error);
