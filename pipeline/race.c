/* A race runs the leading candidates through the caller, and ranks by what came of it. */
#include "base/base.h"
#include "base/option_names.h"
#include "os/os.h"
#include "pipeline/pipeline.h"
#include "report/report.h"
#include "store/results.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { DEFAULT_TOP = 4, DEFAULT_ROUNDS = 3 };

/* What the runs of one entrant gave, besides the latencies that they reported. */
struct entry_times {
    double wall_ms[MAX_ROUNDS], startup_ms[MAX_ROUNDS];
    int startup_count;
};

struct race {
    struct select_context *context;
    accel_run_fn run;
    void *run_context;
    struct race_log *log;
    struct entry_times *times_by_entry;
    bool some_reported;
};

/* Without stored results, so that a failure gets another try; and without the latency limit, which
 * a prediction may miss and a run meet. */
static int predict(struct race *race, struct accel_error *error)
{
    struct accel_options *options = &race->context->options;
    const double limit = options->max_latency_ms;
    options->max_latency_ms = 0;
    const int status = select_context_rank(race->context, &race->log->predicted, error);
    options->max_latency_ms = limit;
    return status;
}

static bool enter(struct race *race, const struct candidate *candidate)
{
    struct race_log *log = race->log;
    const uint32_t top = race->context->options.top;
    if (!candidate || candidate_conversion(candidate) || candidate->last_resort ||
        candidate->withheld.code || log->entry_count == (top ? top : DEFAULT_TOP))
        return false;
    FOR_EACH(entry, log->entries, log->entry_count)
        if (entry->candidate == candidate)
            return true;
    struct race_entry *entry = &log->entries[log->entry_count++];
    entry->candidate = candidate;
    return result_init(&entry->result, race->context->profile, candidate);
}

/* The CPU always has a place: where it runs and no GPU does, the fault is not the command's.
 * False when memory is short. */
static bool pick_entrants(struct race *race)
{
    struct race_log *log = race->log;
    const struct accel_ranking *predicted = log->predicted;
    log->entry_count = 0;
    log->entries = calloc(predicted->ranked_count, sizeof *log->entries);
    race->times_by_entry = calloc(predicted->ranked_count, sizeof *race->times_by_entry);
    if (!log->entries || !race->times_by_entry)
        return false;
    enter(race, predicted->choice);
    FOR_EACH(candidate, predicted->candidates, predicted->ranked_count)
        if (candidate->api == ACCEL_API_NATIVE && enter(race, candidate))
            break;
    FOR_EACH(candidate, predicted->candidates, predicted->ranked_count)
        enter(race, candidate);
    return true;
}

static int run_once(struct race *race, size_t position, struct accel_error *error)
{
    const struct accel_ranking *predicted = race->log->predicted;
    struct race_entry *entry = &race->log->entries[position];
    struct entry_times *times = &race->times_by_entry[position];
    struct accel_choice choice = candidate_to_choice(predicted, entry->candidate);
    struct accel_run run = {.size = sizeof run};
    char *variables = candidate_variables(predicted, entry->candidate);
    if (!variables)
        return error_no_memory(error);
    const double started = os_now();
    const int cancelled = race->run(race->run_context, &choice, variables, &run);
    const double wall_ms = (os_now() - started) * 1000;
    free(variables);
    if (cancelled)
        return error_set(error, ACCEL_ERROR_CANCELLED, REASON_CANCELLED, "cancelled");

    result_copy_run_text(&entry->result, &run);
    if (entry->result.failure[0])
        return ACCEL_OK;
    race->some_reported |= is_valid_duration(run.latency_ms);
    times->wall_ms[entry->run_count] = fmax(wall_ms, 1e-6);
    entry->runs_ms[entry->run_count++] = run.latency_ms;
    if (is_valid_duration(run.startup_ms))
        times->startup_ms[times->startup_count++] = run.startup_ms;
    return ACCEL_OK;
}

/* In turn, so that heat and other programs weigh on all alike. */
static int run_rounds(struct race *race, struct accel_error *error)
{
    const struct accel_options *options = &race->context->options;
    const struct race_log *log = race->log;
    const size_t total = log->rounds * log->entry_count;
    int status = ACCEL_OK;
    for (size_t step = 0; step < total && !status; step++) {
        const struct race_entry *entry = &log->entries[step % log->entry_count];
        const struct candidate *candidate = entry->candidate;
        char activity[96];
        if (entry->result.failure[0])
            continue;
        SET_TEXT(activity, "running %s, %s, %s", candidate->device, api_words[candidate->api],
                 candidate_precision_name(candidate));
        if (options->progress &&
            options->progress(options->progress_context, (double)step / (double)total, activity))
            return error_set(error, ACCEL_ERROR_CANCELLED, REASON_CANCELLED, "cancelled");
        status = run_once(race, step % log->entry_count, error);
    }
    return status;
}

static bool lacks_a_latency(const struct race_log *log)
{
    FOR_EACH(entry, log->entries, log->entry_count)
        for (int i = 0; i < entry->run_count; i++)
            if (!entry->result.failure[0] && !is_valid_duration(entry->runs_ms[i]))
                return true;
    return false;
}

static void sum_up(struct race_entry *entry, struct entry_times *times, bool wall_time)
{
    struct result *result = &entry->result;
    double sorted[MAX_ROUNDS];
    result->measured_at = (double)time(NULL);
    if (result->failure[0]) {
        entry->run_count = 0;
        return;
    }
    if (wall_time)
        memcpy(entry->runs_ms, times->wall_ms, sizeof entry->runs_ms);
    memcpy(sorted, entry->runs_ms, sizeof sorted);
    result->wall_time = wall_time;
    result->latency_ms = median(sorted, entry->run_count);
    result->low_ms = sorted[0];
    result->high_ms = sorted[entry->run_count - 1];
    if (times->startup_count)
        result->startup_ms = median(times->startup_ms, times->startup_count);
}

/* Whether it ran from a file with the same graph, whose stored results the two share. */
static bool twin_ran(const struct race *race, const struct result *result)
{
    struct accel_workload *const *workloads = race->context->variants.workloads;
    FOR_EACH(entry, race->log->entries, race->log->entry_count) {
        struct result twin = entry->result;
        const char *digest = workloads[twin.variant]->digest;
        twin.variant = result->variant;
        if (!twin.failure[0] && result_same_candidate(&twin, result) &&
            strcmp(digest, workloads[result->variant]->digest) == 0)
            return true;
    }
    return false;
}

static void store(struct race *race, struct accel_error *problem)
{
    const struct select_context *context = race->context;
    struct race_log *log = race->log;
    struct results fresh = {.items = calloc(log->entry_count, sizeof *fresh.items), .count = 0};
    if (!fresh.items) {
        error_no_memory(problem);
        return;
    }
    FOR_EACH(entry, log->entries, log->entry_count)
        if (!entry->result.failure[0] || !twin_ran(race, &entry->result))
            fresh.items[fresh.count++] = entry->result;
    log->stored = !results_store(&context->options, context->profile, context->variants.workloads,
                                 context->variants.count, &fresh, problem);
    free(fresh.items);
}

/* This race's results come from memory, so that the answer holds where they cannot be stored. */
static int rank_again(struct race *race, struct accel_ranking **ranking, struct accel_error *error)
{
    struct results *results = &race->context->results;
    const int status = select_context_load_results(race->context, error);
    if (status)
        return status;
    FOR_EACH(entry, race->log->entries, race->log->entry_count) {
        struct result *place = APPEND(results->items, results->count);
        if (!place)
            return error_no_memory(error);
        *place = entry->result;
    }
    race->context->request.just_raced = true;
    return select_context_rank(race->context, ranking, error);
}

static int withdraw_choice(struct accel_ranking *ranking, struct accel_error *error)
{
    const struct race_entry *first = ranking->race->entries;
    ranking->choice = ranking->if_converted = ranking->offer = NULL;
    error_set(&ranking->error, ACCEL_ERROR_NO_CANDIDATE, REASON_RACE_FAILED,
              "every run failed, so nothing is stored (%s, %s, %s: %s)", first->candidate->device,
              api_words[first->result.api], candidate_precision_name(first->candidate),
              first->result.failure);
    if (error)
        *error = ranking->error;
    return ACCEL_ERROR_NO_CANDIDATE;
}

static int conclude(struct race *race, struct accel_ranking **ranking, struct accel_error *error)
{
    struct race_log *log = race->log;
    struct accel_error unstored = {0};
    bool some_ran = false;
    log->wall_time = lacks_a_latency(log);
    for (size_t i = 0; i < log->entry_count; i++) {
        sum_up(&log->entries[i], &race->times_by_entry[i], log->wall_time);
        some_ran |= log->entries[i].run_count > 0;
    }
    /* A failure of all says more about the command than about the candidates. */
    if (some_ran && race->context->options.cache_mode != ACCEL_CACHE_OFF)
        store(race, &unstored);
    const int status = rank_again(race, ranking, error);
    if (!*ranking)
        return status;
    (*ranking)->race = log;
    race->log = NULL;
    if (!some_ran)
        return withdraw_choice(*ranking, error);

    struct notes *warnings = &(*ranking)->warnings;
    const struct candidate *choice = (*ranking)->choice;
    if (unstored.status)
        notes_add(warnings, REASON_NOT_STORED, "%s", unstored.message);
    if (log->wall_time && race->some_reported)
        notes_add(warnings, REASON_MIXED_TIMING,
                  "only some runs gave a latency_ms, so wall time counts");
    const bool unraced = choice && choice->basis != ACCEL_BASIS_MEASURED;
    if (unraced && candidate_conversion(choice))
        notes_add(warnings, REASON_NOT_RACED,
                  "the choice did not run: make its copy, and race that as another model");
    else if (unraced)
        notes_add(warnings, REASON_NOT_RACED, "the choice did not run: a larger %s includes it",
                  OPTION(&race->context->options, top));
    return status;
}

static int check(const struct race *race, struct accel_error *error)
{
    const struct accel_options *options = &race->context->options;
    if (!race->run)
        return error_set(error, ACCEL_ERROR_USAGE, REASON_USAGE,
                         "the function that runs a model is NULL");
    if (options->profile_paths)
        return error_set(error, ACCEL_ERROR_USAGE, REASON_USAGE,
                         "a race runs on this machine, so it excludes %s",
                         OPTION(options, profile_paths));
    if (options->rounds > MAX_ROUNDS)
        return error_set(error, ACCEL_ERROR_USAGE, REASON_USAGE, "a race has at most %d rounds",
                         MAX_ROUNDS);
    return ACCEL_OK;
}

static int run_race(struct race *race, struct accel_ranking **ranking, struct accel_error *error)
{
    const uint32_t rounds = race->context->options.rounds;
    if (!(race->log = calloc(1, sizeof *race->log)))
        return error_no_memory(error);
    race->log->rounds = rounds ? (int)rounds : DEFAULT_ROUNDS;
    int status = predict(race, error);
    if (status) { /* its rejections say why there is nothing to race */
        *ranking = race->log->predicted;
        race->log->predicted = NULL;
        return status;
    }
    if (!pick_entrants(race))
        return error_no_memory(error);
    if (!race->log->entry_count)
        return error_set(error, ACCEL_ERROR_NO_CANDIDATE, REASON_NO_CANDIDATE,
                         "every candidate needs a converted copy; make it, and race that file");
    status = run_rounds(race, error);
    return status ? status : conclude(race, ranking, error);
}

int pipeline_race(struct select_context *context, const struct accel_model *models,
                  accel_run_fn run, void *run_context, struct accel_ranking **ranking,
                  struct accel_error *error)
{
    struct race race = {.context = context, .run = run, .run_context = run_context};
    int status = check(&race, error);
    if (!status)
        status = select_context_load(context, models, error);
    if (!status)
        status = run_race(&race, ranking, error);
    free(race.times_by_entry);
    race_log_free(race.log);
    return status;
}
