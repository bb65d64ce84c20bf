/* What came of running a model for real. */
#pragma once

#include "core/profile.h"
#include "core/ranking.h"

enum { MAX_ROUNDS = 100 };
/* What made a run fail, such as a missing package, is often mended in a way that we cannot see. */
enum { FAILURE_DAYS = 7 };

/* One candidate's timing or failure. */
struct result {
    /* Which candidate. The device is told by what it is, since ids and indices move. */
    int variant;
    char runtime[32], device[200], driver[168];
    enum accel_api api;
    enum precision precision;
    enum accel_conversion conversion;
    int threads, gpu_layers;
    char runtime_version[64]; /* empty if it was not known */
    int best_threads;         /* the CPU's at the time, which another measurement may change */

    double latency_ms, low_ms, high_ms, startup_ms;
    bool wall_time;     /* of a whole run, loading included */
    double measured_at; /* Unix time */
    char failure[256];  /* empty if it ran */
};

/* In the order of their times. Of two for one candidate, the later counts. */
struct results {
    struct result *items;
    size_t count;
};

/* Says which candidate, and leaves the times unknown. False if the profile lacks its route. */
bool result_init(struct result *result, const struct accel_profile *profile,
                 const struct candidate *candidate);
bool result_same_candidate(const struct result *a, const struct result *b);
/* True too where either version is unknown. */
bool result_is_of_version(const struct result *result, const char *version);
/* As it was when the CPU last ran the model, or UNKNOWN. `results` may be NULL. */
int results_best_threads(const struct results *results);
/* Takes the run's failure and version, where it has them, as clean text. */
void result_copy_run_text(struct result *result, const struct accel_run *run);

/* Whether a caller's number can be a time. */
static inline bool is_valid_duration(double ms)
{
    return ms >= 1e-9 && ms <= 1e12;
}

struct race_entry {
    const struct candidate *candidate; /* as it was predicted */
    struct result result;
    double runs_ms[MAX_ROUNDS];
    int run_count;
};

/* How the race went that led to a ranking. */
struct race_log {
    struct accel_ranking *predicted;
    struct race_entry *entries;
    size_t entry_count;
    int rounds;
    bool wall_time, stored;
};

void race_log_free(struct race_log *log);
