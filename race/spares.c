#include "race/spares.h"

#include "os/os.h"

#include <math.h>

/* This leaves each room for its model too. */
#define BYTES_FOR_A_SPARE (2 * GIB)

static enum record_status take_answer(void *context, const struct json *record)
{
    (void)context;
    const struct json *answer = json_get(record, "answer");
    return answer && !json_get(answer, "failure") ? RECORD_LAST : RECORD_INVALID;
}

static bool any_runs(const struct worker *workers)
{
    FOR_EACH(worker, workers, MOST_SPARES)
        if (worker->phase == WORKER_RUNNING)
            return true;
    return false;
}

/* PyTorch and Transformers take up to ten seconds to import, so several workers do that at once,
 * while nothing is being timed. One that fails is dropped, and its candidate meets the fault
 * itself. */
static int preload(struct race *race, struct worker *workers, const struct candidate *candidate,
                   size_t waiting)
{
    const struct device *cpu = profile_cpu(race->context->profile);
    const size_t count =
        (size_t)fmax(fmin(fmin(cpu->threads, cpu->available_bytes / BYTES_FOR_A_SPARE),
                          (double)MIN(waiting, MOST_SPARES)),
                     1);
    const double deadline = os_now() + request_timeout(race);
    struct worker *each[MOST_SPARES];
    char path[PATH_BYTES];
    int status = ACCEL_OK;
    SET_TEXT(race->activity, "starting %s", candidate->runtime_title);
    worker_locate(&race->context->options, path);
    for (size_t i = 0; i < count; i++) {
        struct json *request = request_new(race, "preload", candidate->runtime);
        json_put_string(request, "format",
                        race->context->variants.workloads[candidate->variant]->format);
        json_put_bool(request, "train", candidate->trains);
        each[i] = &workers[i];
        workers[i].receive = take_answer;
        workers[i].persistent = workers[i].has_state = true;
        worker_start(each[i], path, request);
    }
    while (any_runs(workers) && os_now() < deadline && !(status = race_report_progress(race)))
        workers_serve(each, count, deadline);
    FOR_EACH(worker, workers, count) {
        worker->path = NULL;
        if (worker->phase == WORKER_FINISHED)
            continue;
        worker_stop(worker);
        *worker = (struct worker){0};
    }
    return status;
}

static struct worker *first_alive(struct worker *workers)
{
    FOR_EACH(worker, workers, MOST_SPARES)
        if (worker->is_alive)
            return worker;
    return NULL;
}

int spares_take(struct race *race, struct spares *spares, const struct candidate *candidate,
                size_t waiting, struct worker *worker)
{
    const enum runtime_id runtime = word_find(runtime_words, candidate->runtime);
    struct worker *workers = spares->workers[runtime];
    int status = ACCEL_OK;
    /* Variables and CPUs must be set before the runtime loads. */
    if (candidate->environment[0] || candidate->cpus[0])
        return ACCEL_OK;
    if (runtime == PYTORCH_RUNTIME &&
        (!spares->have_preloaded || (waiting > 1 && !first_alive(workers)))) {
        status = preload(race, workers, candidate, waiting);
        spares->have_preloaded = true;
    }
    struct worker *spare = first_alive(workers);
    if (spare) {
        *worker = *spare;
        *spare = (struct worker){0};
    }
    return status;
}

void spares_stop(struct spares *spares)
{
    for (int runtime = 0; runtime < RUNTIME_COUNT; runtime++)
        FOR_EACH(worker, spares->workers[runtime], MOST_SPARES)
            worker_stop(worker);
}
