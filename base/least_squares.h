/* Robust least squares for times that are sums of terms, each proportional to one coefficient. */
#pragma once

#include "base/base.h"

enum { MAX_TERMS = 256 }; /* in one observation */

/* A coefficient's logarithm is its prior's, plus a parameter that all instruction sets share, plus
 * one for its own. No two terms of an observation have the same parameter. */
struct term {
    int shared, own; /* the parameters' indices; `own` may be UNKNOWN */
    double share;    /* of the predicted time, where the parameters add up to `origin` */
    double origin;
};

struct observation {
    double residual; /* the logarithm of the predicted over the true time, at the origins */
    double weight;   /* 0 leaves it out */
    struct term *terms;
    size_t term_count;
};

struct least_squares {
    struct observation *observations;
    size_t count;
    double *parameters;
    const double *deviations; /* the standard deviation of each parameter's prior, around 0 */
    size_t parameter_count;
};

/* Moves the parameters to the minimum. Returns false when memory is short. */
bool least_squares_solve(struct least_squares *equations);
double least_squares_residual(const struct observation *observation, const double *parameters);
