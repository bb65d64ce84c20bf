/* Fits a calibration to the timings of small graphs. */
#pragma once

#include "select/cost/cost.h"
#include "select/runtimes.h"

struct calibration_sample {
    struct cost_scenario scenario;
    double ms; /* what it took */
};

/* Returns the row of a calibration's factors that is for this provider's kernels. */
static inline int calibration_row(const struct execution_provider *provider,
                                  enum precision precision)
{
    return provider->dynamic ? DYNAMIC_INT8 : (int)precision;
}

/* Whether the candidate is worth timing, beside the one in fp32 on the same route. */
bool calibration_wants(const struct candidate *candidate, const struct candidate *in_fp32);
/* Sets all but the runtime's version. Returns false when memory is short. */
bool calibration_fit(struct calibration *calibration, enum runtime_id runtime,
                     const struct calibration_sample *samples, size_t count);
/* Whether it was fitted with the coefficients that this build has. */
bool calibration_is_current(const struct calibration *calibration, enum runtime_id runtime);
