#include "base/least_squares.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { STEPS = 12 };

/* Residuals beyond this count less and less, as in a Cauchy distribution. */
#define OUTLIER_RESIDUAL 0.35
/* A Gauss-Newton step may overshoot where the time is far from linear in the parameters. */
#define LONGEST_STEP 0.5
#define LEAST_TIME 0.02

static double scaled_share(const struct term *term, const double *parameters)
{
    const double own = term->own == UNKNOWN ? 0 : parameters[term->own];
    return term->share * exp(parameters[term->shared] + own - term->origin);
}

static double relative_time(const struct observation *observation, const double *parameters)
{
    double time = 1;
    FOR_EACH(term, observation->terms, observation->term_count)
        time += scaled_share(term, parameters) - term->share;
    return fmax(time, LEAST_TIME);
}

double least_squares_residual(const struct observation *observation, const double *parameters)
{
    return observation->residual + log(relative_time(observation, parameters));
}

/* Adds one observation to the lower triangle of the normal equations. */
static void accumulate(const struct least_squares *equations, const struct observation *observation,
                       double *matrix, double *gradient)
{
    const double time = relative_time(observation, equations->parameters);
    const double residual = observation->residual + log(time);
    const double weight = observation->weight / (1 + pow(residual / OUTLIER_RESIDUAL, 2));
    size_t indices[2 * MAX_TERMS], count = 0;
    double slopes[2 * MAX_TERMS];
    FOR_EACH(term, observation->terms, observation->term_count) {
        const double slope = scaled_share(term, equations->parameters) / time;
        const int both[] = {term->shared, term->own};
        for (size_t i = 0; i < LENGTH(both) && both[i] != UNKNOWN; i++) {
            indices[count] = (size_t)both[i];
            slopes[count++] = slope;
        }
    }
    for (size_t i = 0; i < count; i++) {
        gradient[indices[i]] += weight * slopes[i] * residual;
        for (size_t j = 0; j <= i; j++)
            matrix[MAX(indices[i], indices[j]) * equations->parameter_count +
                   MIN(indices[i], indices[j])] += weight * slopes[i] * slopes[j];
    }
}

/* Solves in place by Cholesky's method. The priors make the matrix positive definite. */
static void solve_linear(double *matrix, double *vector, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        double *row = matrix + i * size;
        for (size_t j = 0; j <= i; j++) {
            const double *earlier = matrix + j * size;
            for (size_t k = 0; k < j; k++)
                row[j] -= row[k] * earlier[k];
            row[j] = i == j ? sqrt(row[j]) : row[j] / earlier[j];
            vector[i] = i == j ? vector[i] / row[j] : vector[i] - row[j] * vector[j];
        }
    }
    for (size_t i = size; i--;) {
        for (size_t j = i + 1; j < size; j++)
            vector[i] -= matrix[j * size + i] * vector[j];
        vector[i] /= matrix[i * size + i];
    }
}

bool least_squares_solve(struct least_squares *equations)
{
    const size_t size = equations->parameter_count;
    double *matrix = calloc(size * size + size + 1, sizeof *matrix);
    if (!matrix)
        return false;
    double *step = matrix + size * size;
    for (int round = 0; round < STEPS; round++) {
        memset(matrix, 0, size * size * sizeof *matrix);
        for (size_t i = 0; i < size; i++) {
            matrix[i * size + i] = pow(equations->deviations[i], -2);
            step[i] = equations->parameters[i] * matrix[i * size + i];
        }
        FOR_EACH(observation, equations->observations, equations->count)
            if (observation->weight)
                accumulate(equations, observation, matrix, step);
        solve_linear(matrix, step, size);
        for (size_t i = 0; i < size; i++)
            equations->parameters[i] -= fmin(fmax(step[i], -LONGEST_STEP), LONGEST_STEP);
    }
    free(matrix);
    return true;
}
