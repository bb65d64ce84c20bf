/* A profile, workloads and a request in; a ranking out. No I/O, no clock, no driver. */
#ifndef SELECT_RANK_H
#define SELECT_RANK_H

#include "core/ranking.h"
#include "core/workload.h"
#include "select/request.h"

/* As accel_rank. */
int select_rank(const struct accel_profile *profile, struct accel_workload *const *workloads,
                size_t count, const struct rank_request *request, struct accel_ranking **ranking,
                struct accel_error *error);

#endif
