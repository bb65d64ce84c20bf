/* A candidate's time and memory, and whether they are within the limits. */
#ifndef SELECT_EVALUATE_H
#define SELECT_EVALUATE_H

#include "select/candidates.h"
#include "select/cost/cost.h"
#include "select/cost/estimate.h"

/* What a desktop and other programs are taken to hold of a GPU whose free memory is unknown. */
#define RESERVED_SHARE 0.1

struct appraisal {
    const struct question *question;
    const struct accel_options *options;
    struct accel_ranking *ranking;
    bool out_of_memory;

    int runtime;
    const struct device *device;
    size_t route_at;           /* among the device's */
    const struct route *route; /* the estimate's copy of that one */
    struct estimate estimate;
    struct speeds speeds;
    bool has_speeds;
    struct speeds *host_speeds; /* made when work is first left to the host; for free() */
    bool host_is_estimated;     /* from its attributes */
};

void appraisal_turn_to(struct appraisal *appraisal, const struct device *device, size_t route_at);
void appraisal_release(struct appraisal *appraisal);

/* A copy that lasts as long as the ranking; empty for NULL. */
const char *keep_text(struct appraisal *appraisal, const char *text);
/* Of the route that the appraisal has turned to. */
void appraisal_make_speeds(struct appraisal *appraisal, int threads);

struct scenario scenario_for(const struct appraisal *appraisal, const struct engine *engine,
                             const struct candidate *candidate);
void price(struct appraisal *appraisal, const struct engine *engine, struct candidate *candidate);

#endif
