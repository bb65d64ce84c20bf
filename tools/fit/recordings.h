/* Recorded timings of real runtimes, each with the scenario that predicts it. README.md has the
 * format. These programs are tools for developers, so they exit on any fault. */
#pragma once

#include "base/json.h"
#include "select/cost/cost.h"
#include "select/runtimes.h"

#include <stdnoreturn.h>

struct recorded_timing {
    const char *recording, *model, *variant;
    const char *condition; /* under which its case was timed; usually empty */
    size_t case_number;    /* The timings of one case are alternatives, and lie together. */
    bool held_out;         /* Nothing may be fitted to it. */
    bool published;        /* by others, for a device of which only peaks are known */
    bool from_own_file;    /* It is predicted from the converted file, and is no alternative. */
    enum runtime_id runtime;
    enum accel_api api;
    int threads;
    int phase; /* enum layer_phase, or UNKNOWN for the whole run */
    double ms;
    const struct accel_profile *profile;
    struct cost_scenario scenario;
};

struct recordings {
    struct recorded_timing *timings;
    size_t count;
    struct named_workload *workloads;
    size_t workload_count;
    struct accel_profile **profiles;
    size_t profile_count;
    struct arena arena;
};

/* Reads the folder's workloads.txt, and each recording that its file `index` names. */
void recordings_read(struct recordings *recordings, const char *folder);
void recordings_release(struct recordings *recordings);

/* Both use the coefficients that are current. */
double timing_predict_ms(const struct recorded_timing *timing);
/* Returns the candidate as `select` prices it, but for the timing's own threads and phase. Only its
 * numbers are valid. */
struct candidate timing_candidate(const struct recorded_timing *timing);

/* Whether it is a stack of one kind of layer, which is fitted to but not scored. */
static inline bool timing_is_block(const struct recorded_timing *timing)
{
    return starts_with(timing->model, "block_");
}

PRINTF(1) noreturn void exit_with(const char *format, ...);
#define require(condition, ...) ((condition) ? (void)0 : exit_with(__VA_ARGS__))
