/* Ranks the ways to run a model. A ranking is a pure function of its query: nothing here reads a
 * file, a clock or a driver. */
#pragma once

#include "core/ranking.h"
#include "core/workload.h"
#include "select/request.h"

struct rank_query {
    const struct accel_profile *profile;
    struct accel_workload *const *workloads; /* the model's variants */
    size_t count;
    const struct rank_request *request;
};

/* Prices every candidate and chooses one. With ACCEL_ERROR_NO_CANDIDATE there is a ranking too,
 * which holds the rejections. */
int select_rank(const struct rank_query *query, struct accel_ranking **ranking,
                struct accel_error *error);
/* Makes the same choice sooner, by leaving out the conversions that could only be offers. */
int select_choose(const struct rank_query *query, struct accel_ranking **ranking,
                  struct accel_error *error);

/* The lowest of these is chosen. */
double select_cost_with_margins(const struct candidate *candidate);

/* These add to a finished ranking, and change nothing in it. They return false when memory is
 * short.
 */

/* Finds out whether another runtime would be much faster. */
bool select_compare_runtimes(const struct rank_query *query, struct accel_ranking *ranking);
/* Keeps the machine and the layers' rooflines, for the reports. It does not read the request. */
bool select_keep_rooflines(const struct rank_query *query, struct accel_ranking *ranking);
