/* All that a ranking is made from, gathered for one call. */
#ifndef LIB_INQUIRY_H
#define LIB_INQUIRY_H

#include "core/results.h"
#include "core/workload.h"
#include "select/request.h"

enum { MAX_VARIANTS = 64 };

struct inquiry {
    struct accel_options options;
    struct request request;
    struct accel_workload *workloads[MAX_VARIANTS];
    size_t count;
    struct accel_profile *profile;
    struct results results;
};

/* Checks the arguments and sets *ranking to NULL. Close the inquiry whatever this returns. */
int inquiry_open(struct inquiry *inquiry, const struct accel_options *options, const void *variants,
                 size_t count, struct accel_ranking **ranking, struct accel_error *error);
int inquiry_read_models(struct inquiry *inquiry, const struct accel_model *models,
                        struct accel_error *error);
/* Reads the models, then obtains the profile. */
int inquiry_gather(struct inquiry *inquiry, const struct accel_model *models,
                   struct accel_error *error);
int inquiry_load_results(struct inquiry *inquiry, struct accel_error *error);
int inquiry_rank(const struct inquiry *inquiry, struct accel_ranking **ranking,
                 struct accel_error *error);
void inquiry_close(struct inquiry *inquiry);

#endif
