/* All that a ranking is made from, gathered for one call. */
#ifndef PIPELINE_PIPELINE_H
#define PIPELINE_PIPELINE_H

#include "core/results.h"
#include "model/variants.h"
#include "select/request.h"

struct select_context {
    struct accel_options options;
    struct rank_request request;
    size_t model_count;
    struct variants variants;
    struct accel_profile *profile;
    struct results results;
};

/* Checks the arguments and sets *ranking to NULL. Close the inquiry whatever this returns. */
int select_context_open(struct select_context *context, const struct accel_options *options,
                        const void *variants, size_t count, struct accel_ranking **ranking,
                        struct accel_error *error);
int select_context_read_models(struct select_context *context, const struct accel_model *models,
                               struct accel_error *error);
/* Reads the models, then obtains the profile. */
int select_context_load(struct select_context *context, const struct accel_model *models,
                        struct accel_error *error);
int select_context_load_results(struct select_context *context, struct accel_error *error);
int select_context_rank(const struct select_context *context, struct accel_ranking **ranking,
                        struct accel_error *error);
void select_context_close(struct select_context *context);

/* For a call that takes one workload: the model, or the first of a folder's variants. */
int pipeline_read_first(const struct accel_model *model, const struct accel_options *options,
                        struct accel_workload **workload, struct accel_error *error);

#endif
