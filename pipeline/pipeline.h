/* The steps behind the public functions that choose: read the models, obtain a profile, load the
 * stored results and rank. The same steps serve a fleet and a race. */
#pragma once

#include "core/results.h"
#include "model/model.h"
#include "select/rank.h"

/* Makes a whole, checked copy of options that may be NULL or come from another version. */
int options_adopt(const struct accel_options *given, struct accel_options *options,
                  struct accel_error *error);

/* All that a ranking is made from, gathered for one call. */
struct select_context {
    struct accel_options options;
    struct rank_request request;
    size_t model_count;
    bool needs_weights; /* The models will run, so their headers on the hub will not do. */
    struct variants variants;
    struct accel_profile *profile;
    struct results results;
};

/* Checks the arguments and sets *ranking to NULL. Close the context whatever this returns. */
int select_context_open(struct select_context *context, const struct accel_options *options,
                        const void *variants, size_t count, struct accel_ranking **ranking,
                        struct accel_error *error);
void select_context_close(struct select_context *context);

/* Takes all the steps, for this machine or a fleet. `select` is select_rank or select_choose. */
typedef int select_fn(const struct rank_query *query, struct accel_ranking **ranking,
                      struct accel_error *error);
int select_context_run(struct select_context *context, const struct accel_model *models,
                       select_fn *select, struct accel_ranking **ranking,
                       struct accel_error *error);
/* Completes a ranking for the caller, if there is one: it is compared with other runtimes, and
 * takes over the profile and the workloads. Returns `status`, unless memory is short. */
int select_context_hand_over(struct select_context *context, int status,
                             struct accel_ranking **ranking, struct accel_error *error);

/* These are the single steps. Loading reads the models and then obtains the profile. */
int select_context_read_models(struct select_context *context, const struct accel_model *models,
                               struct accel_error *error);
int select_context_load(struct select_context *context, const struct accel_model *models,
                        struct accel_error *error);
int select_context_load_results(struct select_context *context, struct accel_error *error);
struct rank_query select_context_query(const struct select_context *context,
                                       const struct accel_profile *profile);
int select_context_rank(const struct select_context *context, struct accel_ranking **ranking,
                        struct accel_error *error);

/* Frees the ranking, and reports a lack of memory. */
int pipeline_drop_ranking(struct accel_ranking **ranking, struct accel_error *error);
/* Reads the model, or the first of a folder's variants, for a call that takes one workload. */
int pipeline_read_first(const struct accel_model *model, const struct accel_options *options,
                        struct accel_workload **workload, struct accel_error *error);
int pipeline_rank_fleet(struct select_context *context, const struct accel_model *models,
                        struct accel_ranking **ranking, struct accel_error *error);
