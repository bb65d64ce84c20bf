/* Robust least squares for times that are sums of terms, each proportional to one coefficient. */
#pragma once

#include "base/base.h"

/* A coefficient's logarithm is its prior's, plus a parameter that all instruction sets share, plus
 * one for its own. */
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

/* Moves the parameters to the minimum. */
void solver_solve(struct least_squares *equations);
double solver_residual(const struct observation *observation, const double *parameters);
