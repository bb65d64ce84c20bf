/* The library's side of runners/protocol.h. */
#pragma once

#include "profiler/worker.h"
#include "race/race.h"

struct runner_reply {
    /* It is NULL if there is a failure, and lasts as long as the race. */
    const struct json *answer;
    char failure[256];
    bool is_transient;  /* Something is not installed, or memory ran short. */
    bool was_impatient; /* It was stopped before the caller's timeout. */
};

/* Returns a request with what every job has. */
struct json *request_new(const struct race *race, const char *job, const char *runtime);
void request_put_path(struct json *request, const char *key, const char *path);

/* Returns the seconds that the caller allows for one request. */
double request_timeout(const struct race *race);
/* Sends the request, which it takes over, to the worker, and starts one if that is zeroed. It waits
 * for the caller's timeout, or for `patience` seconds if that is less. After a failure the worker
 * has ended. Only a cancellation, a lack of memory or a missing worker is an error. */
int request_ask(struct race *race, struct worker *worker, struct json *request, double patience,
                struct runner_reply *reply);

/* The same for a worker that serves only this request. */
int request_ask_once(struct race *race, struct json *request, struct runner_reply *reply);

/* Asks what the installed runtime has, and puts that into the race's builds. */
int request_ask_build(struct race *race, struct worker *worker, enum runtime_id runtime,
                      double patience, struct runner_reply *reply);

/* Adds "model". One that is in memory is shared through *file, which the caller closes. */
int request_put_model(const struct race *race, struct json *request,
                      const struct candidate *candidate, int *file);
