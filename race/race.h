/* A race runs the leading candidates, and ranks by what came of it.
 *
 *     race.c       predicts, stores the results and ranks again
 *     callback.c   runs candidates through the caller's function
 *     heats.c      runs them through our own runners, by the rules of rules.h
 *     outputs.c    checks their outputs
 *     requests.h   talks to those runners; inputs.c and convert.c prepare their work
 *     calibrate.h  times small graphs through the same runners, to correct the predictions */
#pragma once

#include "pipeline/pipeline.h"

/* This is accel_race, for a context that is open. */
int race_run(struct select_context *context, const struct accel_model *models, accel_run_fn run,
             void *run_context, struct accel_ranking **ranking, struct accel_error *error);

enum { MAX_TUNINGS = 6, MAX_CONVERSIONS = 3 };

struct converted_model {
    const char *path;
    const struct json *files; /* the names of all its files */
    bool lacks_calibration;
};

struct race {
    struct select_context *context;
    struct accel_error *error;
    struct race_log *log;
    struct notes warnings;
    bool is_suspect; /* so its results are not stored */

    /* The rest is for our own runners. */
    const struct accel_model *models; /* the caller's, and then the converted ones */
    size_t given_count;
    struct converted_model converted[MAX_CONVERSIONS];
    struct runtime_build builds[RUNTIME_COUNT];
    const struct json *arrays; /* of the input file */
    double fraction;
    char activity[128];
    struct arena arena;
};

/* Ranks by prediction alone, and makes room for an entry for each candidate. */
int race_predict(struct race *race);
/* Returns whether it can run as it is, with the files in hand. */
bool race_can_enter(const struct candidate *candidate);
/* Returns the candidate's entry, which is new unless it had one. */
struct race_entry *race_enter(struct race *race, const struct candidate *candidate);
/* Enters the predicted choice, the CPU's fastest and then the next fastest, up to `top` in all, of
 * those that are `wanted`. */
void race_pick_entrants(struct race *race, size_t top,
                        bool (*wanted)(const struct race_log *log,
                                       const struct candidate *candidate));
/* Tells the caller of `fraction` and `activity`. Fails if they cancel. */
int race_report_progress(const struct race *race);
void race_describe_run(struct race *race, const struct candidate *candidate);

/* These two fill the log's entries. */
int callback_race(struct race *race, accel_run_fn run, void *run_context);
int heats_race(struct race *race);

/* In inputs.c. Reads the models, with the shapes of the caller's input file if there is one. */
int inputs_read_models(struct race *race);
/* Made-up floats from 0 to 1 lie within every usual way to scale an image or a sound. But a
 * quantized model is right only on values like those that it was calibrated on, which are often
 * normalized. */
enum distribution { DISTRIBUTION_UNIFORM, DISTRIBUTION_NORMAL };

/* Adds "inputs" to a request. */
void inputs_put(struct json *request, const struct race *race,
                const struct accel_workload *workload, enum distribution distribution);
/* Returns how many samples the caller's file has, or 1. */
size_t inputs_sample_count(const struct race *race);
/* Whether the model's outputs are worth checking on the normal distribution too. */
bool inputs_need_both_distributions(const struct race *race);

/* In convert.c. Makes the converted models, and reads them as further variants. */
int convert_models(struct race *race);
/* Returns NULL for one of the caller's own models. */
const struct converted_model *convert_model_of(const struct race *race,
                                               const struct candidate *candidate);
/* Removes the converted models' files, except those of `choice`, which may be NULL. */
void convert_keep_only(struct race *race, const struct candidate *choice);
