#include "tools/fit/fit.h"

#include "base/hash.h"
#include "base/least_squares.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LINEARIZATIONS = 4, FOLDS = 4, FEWEST_FOR_A_RANGE = 8, MAX_PARAMETERS = 1024 };
_Static_assert(2 * COEFFICIENT_COUNT <= MAX_TERMS, "a timing has the terms of two sets");

/* These are standard deviations of logarithms. A timing's is wider than its noise, since the
 * timings of one model err together. */
#define TIMING_DEVIATION 0.3
#define PUBLISHED_DEVIATION 0.55
#define FACTOR_DEVIATION 0.5
#define TIME_DEVIATION 1.0
#define FAMILY_DEVIATION 0.25
#define VENDOR_DEVIATION 0.6
/* An unseen machine differs by this much more than the recorded ones. */
#define MACHINE_DEVIATION 0.25

#define NUDGE 1.05
/* An instruction set keeps a value of its own only if that differs by more than this. */
#define LEAST_DIFFERENCE 0.1
/* A term of a layer's work is dropped if it is no larger a share than this of any timing. The
 * host's times stay, since they grow with the number of threads. */
#define LEAST_SHARE 0.12
#define SHARE_IN_RANGE 0.85

/* The runtimes share no coefficients, so each is a problem of its own. */
struct runtime_fit {
    struct least_squares equations;
    const struct recorded_timing **timings; /* one for each observation */
    double parameters[MAX_PARAMETERS], deviations[MAX_PARAMETERS];
};

struct fitter {
    struct runtime_fit runtimes[RUNTIME_COUNT];
    struct set_fit {
        struct runtime_fit *runtime;
        bool on_gpu;
        unsigned families; /* that have timings */
        int shared[COEFFICIENT_COUNT], own[COEFFICIENT_COUNT][ISA_FAMILY_COUNT];
        double largest_share[COEFFICIENT_COUNT];
        bool is_dropped[COEFFICIENT_COUNT];
    } sets[FITTED_SET_COUNT];
};

static struct fitted_coefficients table[FITTED_SET_COUNT];

const struct fitted_coefficients *fitted_coefficients(enum fitted_set set)
{
    return &table[set];
}

static double two_digits(double value)
{
    const double unit = pow(10, floor(log10(value)) - 1);
    return round(value / unit) * unit;
}

static int add_parameter(struct runtime_fit *runtime, double deviation)
{
    require(runtime->equations.parameter_count < MAX_PARAMETERS, "too many coefficients");
    runtime->deviations[runtime->equations.parameter_count] = deviation;
    return (int)runtime->equations.parameter_count++;
}

static void add_parameters(struct set_fit *set, const struct prior *prior)
{
    for (enum coefficient each = 0; each < COEFFICIENT_COUNT; each++) {
        if (!prior->values[each])
            continue;
        const bool is_factor = each <= REDUCING_FACTOR || coefficient_is_factor(each);
        set->shared[each] =
            add_parameter(set->runtime, is_factor ? FACTOR_DEVIATION : TIME_DEVIATION);
        for (enum isa_family family = 0; family < ISA_FAMILY_COUNT; family++)
            set->own[each][family] =
                set->families & BIT(family) && set->families != BIT(family)
                    ? add_parameter(set->runtime, set->on_gpu ? VENDOR_DEVIATION : FAMILY_DEVIATION)
                    : UNKNOWN;
    }
}

/* The final table is rounded. */
static void fill_table(const struct fitter *fitter, bool is_final)
{
    for (enum fitted_set id = NOT_FITTED + 1; id < FITTED_SET_COUNT; id++) {
        const struct set_fit *set = &fitter->sets[id];
        const double *parameters = set->runtime->parameters;
        for (enum coefficient each = 0; each < RANGE; each++) {
            for (enum isa_family family = 0; family < ISA_FAMILY_COUNT; family++) {
                double *value = &table[id].values[each][family];
                *value = 0;
                if (!priors[id].values[each] || set->is_dropped[each] ||
                    (family == FAMILY_OTHER && priors[id].x86_only[each]))
                    continue;
                double own =
                    set->own[each][family] == UNKNOWN ? 0 : parameters[set->own[each][family]];
                own = is_final && fabs(own) < LEAST_DIFFERENCE ? 0 : own;
                *value = priors[id].values[each] * exp(parameters[set->shared[each]] + own);
                *value = each >= SERIAL_CONV_SHARE ? fmin(*value, 1 / NUDGE) : *value;
                *value = is_final ? two_digits(*value) : *value;
            }
        }
    }
}

static void add_terms(struct fitter *fitter, enum fitted_set id,
                      const struct recorded_timing *timing, double ms,
                      struct observation *observation)
{
    struct set_fit *set = &fitter->sets[id];
    const enum isa_family family = timing->scenario.curves->family;
    for (enum coefficient each = 0; id != NOT_FITTED && each < RANGE; each++) {
        double *value = &table[id].values[each][family];
        const double before = *value;
        if (!before)
            continue;
        *value *= NUDGE;
        const double share = (timing_predict_ms(timing) / ms - 1) / (NUDGE - 1);
        *value = before;
        if (fabs(share) < 1e-4)
            continue;
        set->largest_share[each] = fmax(set->largest_share[each], fabs(share));
        require(APPEND(observation->terms, observation->term_count), "out of memory");
        observation->terms[observation->term_count - 1] =
            (struct term){.shared = set->shared[each],
                          .own = set->own[each][family],
                          .share = share,
                          .origin = log(before / priors[id].values[each])};
    }
}

/* The cost model is piecewise linear in each coefficient. Its slopes make a stand-in that is far
 * quicker to evaluate, and nearly exact around the current values. */
static void linearize(struct fitter *fitter)
{
    fill_table(fitter, false);
    FOR_EACH(set, fitter->sets, FITTED_SET_COUNT)
        memset(set->largest_share, 0, sizeof set->largest_share);
    FOR_EACH(runtime, fitter->runtimes, RUNTIME_COUNT) {
        for (size_t i = 0; i < runtime->equations.count; i++) {
            const struct recorded_timing *timing = runtime->timings[i];
            const struct runtime_kernels *kernels = timing->scenario.kernels;
            const double ms = timing_predict_ms(timing);
            struct observation *observation = &runtime->equations.observations[i];
            free(observation->terms);
            *observation = (struct observation){.residual = log(ms / timing->ms)};
            add_terms(fitter, kernels->fitted, timing, ms, observation);
            if (kernels->in_fp32)
                add_terms(fitter, kernels->in_fp32->fitted, timing, ms, observation);
        }
    }
}

/* A factor that is dropped is 1. */
static void drop_minor_terms(struct fitter *fitter)
{
    fill_table(fitter, false);
    for (enum fitted_set id = NOT_FITTED + 1; id < FITTED_SET_COUNT; id++) {
        struct set_fit *set = &fitter->sets[id];
        for (enum coefficient each = 0; each < RUN_US; each++) {
            double widest = 0;
            FOR_EACH(value, table[id].values[each], ISA_FAMILY_COUNT)
                widest = *value ? fmax(widest, fabs(log(*value))) : widest;
            set->is_dropped[each] =
                coefficient_is_factor(each)
                    ? widest < LEAST_DIFFERENCE
                    : each > REDUCING_FACTOR && set->largest_share[each] < LEAST_SHARE;
        }
    }
}

static int fold_of(const struct recorded_timing *timing)
{
    uint64_t hash = 0;
    hash_mix_text(&hash, timing->model);
    return (int)((hash >> 24) % FOLDS);
}

/* A CPU's other recordings have its name before a comma. */
static bool is_left_out(const struct recorded_timing *timing, const char *left_out)
{
    return left_out && starts_with(timing->recording, left_out);
}

/* `fold` names the models to leave out too, or is UNKNOWN. */
static void solve(struct runtime_fit *runtime, const char *left_out, int fold)
{
    for (size_t i = 0; i < runtime->equations.count; i++) {
        const struct recorded_timing *timing = runtime->timings[i];
        const bool is_used =
            !is_left_out(timing, left_out) && (timing_is_block(timing) || fold_of(timing) != fold);
        /* The same run is also predicted from the original file. */
        const double share = timing->from_own_file ? 0.5 : 1;
        runtime->equations.observations[i].weight =
            is_used * share * pow(timing->published ? PUBLISHED_DEVIATION : TIMING_DEVIATION, -2);
    }
    require(least_squares_solve(&runtime->equations), "out of memory");
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Returns the error that most of the set's timings on these families stay within, or 0. */
static double usual_error(const struct runtime_fit *runtime, const double *errors,
                          enum fitted_set set, unsigned families)
{
    double *own = calloc(runtime->equations.count + 1, sizeof *own);
    size_t count = 0;
    require(own, "out of memory");
    for (size_t i = 0; i < runtime->equations.count; i++) {
        const struct cost_scenario *scenario = &runtime->timings[i]->scenario;
        if (errors[i] && scenario->kernels->fitted == set &&
            families & BIT(scenario->curves->family))
            own[count++] = errors[i];
    }
    qsort(own, count, sizeof *own, ascending);
    const double error =
        count < FEWEST_FOR_A_RANGE ? 0 : own[(size_t)((double)count * SHARE_IN_RANGE)];
    free(own);
    return error;
}

/* A range comes from the errors on models that the coefficients were not fitted to. A family with
 * few machines would look too certain by itself, so the other two's errors count as well. */
static void cross_validate(const struct fitter *fitter, struct runtime_fit *runtime,
                           const char *left_out)
{
    double *errors = calloc(runtime->equations.count + 1, sizeof *errors);
    require(errors, "out of memory");
    for (int fold = 0; fold < FOLDS; fold++) {
        solve(runtime, left_out, fold);
        for (size_t i = 0; i < runtime->equations.count; i++) {
            const struct recorded_timing *timing = runtime->timings[i];
            if (fold_of(timing) == fold && !timing_is_block(timing) &&
                !is_left_out(timing, left_out))
                errors[i] = fabs(least_squares_residual(&runtime->equations.observations[i],
                                                        runtime->parameters));
        }
    }
    for (enum fitted_set set = NOT_FITTED + 1; set < FITTED_SET_COUNT; set++) {
        for (enum isa_family family = 0;
             fitter->sets[set].runtime == runtime && family < ISA_FAMILY_COUNT; family++) {
            const double own = usual_error(runtime, errors, set, BIT(family)),
                         usual = usual_error(runtime, errors, set, ~BIT(FAMILY_OTHER));
            table[set].values[RANGE][family] =
                own ? round(exp(hypot(fmax(own, usual), MACHINE_DEVIATION)) * 20) / 20 : 0;
        }
    }
    free(errors);
}

void fitter_fit(struct fitter *fitter, const char *left_out)
{
    FOR_EACH(runtime, fitter->runtimes, RUNTIME_COUNT) {
        cross_validate(fitter, runtime, left_out);
        solve(runtime, left_out, UNKNOWN);
    }
    fill_table(fitter, true);
}

static void add_timing(struct fitter *fitter, const struct recorded_timing *timing)
{
    struct runtime_fit *runtime = &fitter->runtimes[timing->runtime];
    const struct runtime_kernels *kernels = timing->scenario.kernels;
    struct set_fit *set = &fitter->sets[kernels->fitted];
    size_t count = runtime->equations.count;
    require(APPEND(runtime->timings, count) &&
                APPEND(runtime->equations.observations, runtime->equations.count),
            "out of memory");
    runtime->timings[count - 1] = timing;
    runtime->equations.parameters = runtime->parameters;
    runtime->equations.deviations = runtime->deviations;
    set->runtime = runtime;
    set->on_gpu = !timing->scenario.on_cpu;
    set->families |= BIT(timing->scenario.curves->family);
}

struct fitter *fitter_new(const struct recordings *recordings)
{
    struct fitter *fitter = calloc(1, sizeof *fitter);
    require(fitter, "out of memory");
    FOR_EACH(timing, recordings->timings, recordings->count)
        if (!timing->held_out)
            add_timing(fitter, timing);
    for (enum fitted_set set = NOT_FITTED + 1; set < FITTED_SET_COUNT; set++) {
        require(fitter->sets[set].runtime, "set %d of FOR_EACH_FITTED_SET has no timings", set);
        add_parameters(&fitter->sets[set], &priors[set]);
    }
    for (int round = 0; round < LINEARIZATIONS; round++) {
        if (round == LINEARIZATIONS - 1)
            drop_minor_terms(fitter);
        linearize(fitter);
        FOR_EACH(runtime, fitter->runtimes, RUNTIME_COUNT)
            solve(runtime, NULL, UNKNOWN);
    }
    return fitter;
}

void fitter_free(struct fitter *fitter)
{
    FOR_EACH(runtime, fitter->runtimes, RUNTIME_COUNT) {
        FOR_EACH(observation, runtime->equations.observations, runtime->equations.count)
            free(observation->terms);
        free(runtime->equations.observations);
        free((void *)runtime->timings);
    }
    free(fitter);
}
