/* Every file, route and precision: priced, or rejected with a reason. */
#ifndef SELECT_CANDIDATES_H
#define SELECT_CANDIDATES_H

#include "core/ranking.h"
#include "core/workload.h"
#include "select/request.h"

struct rank_input {
    const struct accel_profile *profile;
    struct accel_workload *const *workloads;
    size_t workload_count;
    const struct rank_request *request;
    unsigned runtimes;           /* a set */
    enum runtime_id own_runtime; /* for which the model is in hand; the others need an export */
    /* If the variants are for different runtimes, those: each is then in hand for its own. */
    unsigned mixed_runtimes;
};

/* Appends them to the ranking, unsorted. False when memory is short. */
bool candidates_list(const struct rank_input *input, struct accel_ranking *ranking);

static inline bool rank_input_may_convert(const struct rank_input *input)
{
    return input->request->options->convert || input->request->precisions ||
           input->workloads[0]->convertible;
}

#endif
