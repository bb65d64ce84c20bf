#include "lib/mission.h"

#include "core/fields.h"

bool mission_report(struct mission *mission, const char *activity)
{
    const struct accel_options *options = mission->options;
    if (options->progress && !mission->cancelled)
        mission->cancelled =
            options->progress(options->progress_context, mission->fraction, activity);
    return !mission->cancelled;
}

void mission_send(const struct mission *mission, struct worker *worker, json_t *request, int api,
                  const struct environment *environment, double seconds)
{
    request = json_with(request, "api", json_string(api_words[api]));
    request = json_with(request, "environment", json_string(environment->lines));
    worker_start(worker, mission->worker, json_with(request, "seconds", json_real(seconds)));
}

bool mission_serve(struct mission *mission, struct worker *const *workers, size_t count,
                   double deadline, const char *activity)
{
    workers_serve(workers, count, deadline);
    return mission_report(mission, activity) && os_now() < deadline;
}
