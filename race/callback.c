/* A race through the caller's function, which runs one candidate once for each call. */
#include "race/race.h"

#include "os/os.h"
#include "report/report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_TOP = 4, DEFAULT_ROUNDS = 3 };

/* What the runs of one entrant gave, besides the latencies that they reported. */
struct entry_times {
    double wall_ms[MAX_ROUNDS], startup_ms[MAX_ROUNDS];
    int startup_count;
};

struct callback {
    accel_run_fn run;
    void *context;
    struct entry_times *times_by_entry;
    bool some_reported;
};

static bool is_not_withheld(const struct race_log *log, const struct candidate *candidate)
{
    (void)log;
    return !candidate->withheld.code;
}

static int run_once(struct race *race, struct callback *callback, size_t position)
{
    const struct accel_ranking *predicted = race->log->predicted;
    struct race_entry *entry = &race->log->entries[position];
    struct entry_times *times = &callback->times_by_entry[position];
    struct accel_choice choice = candidate_to_choice(predicted, entry->candidate);
    struct accel_run run = {.size = sizeof run};
    char *variables = candidate_variables(
        predicted, entry->candidate, race->context->variants.workloads[entry->candidate->variant]);
    if (!variables)
        return error_no_memory(race->error);
    const double started = os_now();
    const int cancelled = callback->run(callback->context, &choice, variables, &run);
    const double wall_ms = (os_now() - started) * 1000;
    free(variables);
    if (cancelled)
        return error_set(race->error, ACCEL_ERROR_CANCELLED, REASON_CANCELLED, "cancelled");

    result_copy_run_text(&entry->result, &run);
    if (entry->result.failure[0])
        return ACCEL_OK;
    if (run.suspicion[0] && !race->is_suspect)
        notes_add(&race->warnings, REASON_SUSPECT_TIMING, "nothing is stored, since %.*s",
                  (int)sizeof run.suspicion - 1, run.suspicion);
    race->is_suspect |= run.suspicion[0] != '\0';
    callback->some_reported |= is_valid_duration(run.latency_ms);
    times->wall_ms[entry->run_count] = fmax(wall_ms, 1e-6);
    entry->runs_ms[entry->run_count++] = run.latency_ms;
    if (is_valid_duration(run.startup_ms))
        times->startup_ms[times->startup_count++] = run.startup_ms;
    return ACCEL_OK;
}

/* In turn, so that heat and other programs weigh on all alike. */
static int run_rounds(struct race *race, struct callback *callback)
{
    const struct race_log *log = race->log;
    const size_t total = log->rounds * log->entry_count;
    int status = ACCEL_OK;
    for (size_t step = 0; step < total && !status; step++) {
        const struct race_entry *entry = &log->entries[step % log->entry_count];
        if (entry->result.failure[0])
            continue;
        race->fraction = (double)step / (double)total;
        race_describe_run(race, entry->candidate);
        if (!(status = race_report_progress(race)))
            status = run_once(race, callback, step % log->entry_count);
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

static void settle_times(struct race *race, const struct callback *callback)
{
    struct race_log *log = race->log;
    log->wall_time = lacks_a_latency(log);
    if (log->wall_time && callback->some_reported)
        notes_add(&race->warnings, REASON_MIXED_TIMING,
                  "only some runs gave a latency_ms, so wall time counts");
    FOR_EACH(entry, log->entries, log->entry_count) {
        struct entry_times *times = &callback->times_by_entry[entry - log->entries];
        if (entry->result.failure[0]) {
            entry->run_count = 0;
            continue;
        }
        if ((entry->result.wall_time = log->wall_time))
            memcpy(entry->runs_ms, times->wall_ms, sizeof entry->runs_ms);
        if (times->startup_count)
            entry->result.startup_ms = median(times->startup_ms, times->startup_count);
    }
}

int callback_race(struct race *race, accel_run_fn run, void *run_context)
{
    const struct accel_options *options = &race->context->options;
    struct race_log *log = race->log;
    struct callback callback = {.run = run, .context = run_context};
    int status = select_context_load(race->context, race->models, race->error);
    if (status || (status = race_predict(race)))
        return status;
    log->rounds = options->rounds ? (int)options->rounds : DEFAULT_ROUNDS;
    race_pick_entrants(race, options->top ? options->top : DEFAULT_TOP, is_not_withheld);
    if (!(callback.times_by_entry = calloc(log->entry_count + 1, sizeof *callback.times_by_entry)))
        return error_no_memory(race->error);
    if (!(status = run_rounds(race, &callback)))
        settle_times(race, &callback);
    free(callback.times_by_entry);
    return status;
}
