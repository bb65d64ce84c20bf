#include "profiler/mission.h"

#include "core/fields.h"

bool mission_needs(struct mission *mission, bool succeeded)
{
    mission->out_of_memory |= !succeeded;
    mission->cancelled |= !succeeded;
    return succeeded;
}

static void take_note_of(struct mission *mission, const struct worker *worker)
{
    mission_needs(mission, !worker->out_of_memory);
    mission->not_the_machine |= worker->phase == WORKER_NOT_STARTED;
}

bool mission_report(struct mission *mission, const char *activity)
{
    const struct accel_options *options = mission->options;
    if (options->progress && !mission->cancelled)
        mission->cancelled =
            options->progress(options->progress_context, mission->fraction, activity);
    return !mission->cancelled;
}

void mission_send(struct mission *mission, struct worker *worker, json_t *request, int api,
                  const struct environment *environment, double seconds)
{
    request = json_with(request, "api", json_string(api_words[api]));
    request = json_with(request, "environment", json_string(environment->lines));
    worker_start(worker, mission->worker, json_with(request, "seconds", json_real(seconds)));
    take_note_of(mission, worker);
}

bool mission_serve(struct mission *mission, struct worker *const *workers, size_t count,
                   double deadline, const char *activity)
{
    /* This process was suspended, and a worker that was too would seem to have hung. */
    mission->not_the_machine |= workers_serve(workers, count, deadline) > HANG_SECONDS;
    for (size_t i = 0; i < count; i++)
        take_note_of(mission, workers[i]);
    return mission_report(mission, activity) && os_now() < deadline;
}
