/* The fitter finds the coefficients that explain the recorded timings best. README.md has the
 * method. It links its own fitted_coefficients(), so the cost model uses its latest result. */
#pragma once

#include "tools/fit/recordings.h"

/* A prior is what we expect without timings. Only the coefficients that it names are fitted. */
struct prior {
    double values[COEFFICIENT_COUNT];
    /* These describe a slow path that the runtime has only on x86. */
    bool x86_only[COEFFICIENT_COUNT];
};

/* In priors.c. */
extern const struct prior priors[FITTED_SET_COUNT];

struct fitter;

/* Returns a fitter for all the timings that are not held out. */
struct fitter *fitter_new(const struct recordings *recordings);
void fitter_free(struct fitter *fitter);
/* Fits the coefficients and their ranges. `left_out` names a recording to do without, or is NULL.
 */
void fitter_fit(struct fitter *fitter, const char *left_out);
