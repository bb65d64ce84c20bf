/* A candidate's time and memory, and whether they are within the limits. */
#ifndef SELECT_EVALUATE_H
#define SELECT_EVALUATE_H

#include "select/candidates.h"
#include "select/cost/cost.h"
#include "select/cost/estimate.h"

/* What a desktop and other programs are taken to hold of a GPU whose free memory is unknown. */
#define RESERVED_SHARE 0.1

struct cost_context {
    const struct rank_input *input;
    const struct accel_options *options;
    struct accel_ranking *ranking;
    bool out_of_memory;

    enum runtime_id runtime;
    const struct device *device;
    size_t route_index;        /* among the device's */
    const struct route *route; /* the estimate's copy of that one */
    struct route_estimate estimate;
    struct route_curves curves;
    bool has_curves;
    struct route_curves *cpu_curves; /* made when work is first left to the host; for free() */
    bool cpu_is_estimated;           /* from its attributes */
};

void cost_context_set_route(struct cost_context *context, const struct device *device,
                            size_t route_index);
void cost_context_release(struct cost_context *context);

/* A copy that lasts as long as the ranking; empty for NULL. */
const char *cost_context_copy_text(struct cost_context *context, const char *text);
/* Of the route that the appraisal has turned to. */
void cost_context_init_curves(struct cost_context *context, int threads);

struct cost_scenario cost_context_scenario(const struct cost_context *context,
                                           const struct execution_provider *provider,
                                           const struct candidate *candidate);
void candidate_evaluate(struct cost_context *context, const struct execution_provider *provider,
                        struct candidate *candidate);

#endif
