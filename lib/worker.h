/* One run of the worker, under a deadline. See core/protocol.h. */
#ifndef LIB_WORKER_H
#define LIB_WORKER_H

#include "core/error.h"
#include "core/os.h"

#include <jansson.h>

enum ending {
    WORKER_FINISHED,
    WORKER_NOT_STARTED,
    WORKER_DIED, /* or sent something that is no record */
    WORKER_TIMED_OUT,
    WORKER_CANCELLED,
};

enum verdict { CARRY_ON, FINISHED, NONSENSE, CANCEL };

struct errand {
    const char *path;
    double deadline;
    /* Called for each record, and with NULL now and then while there is none. */
    enum verdict (*receive)(void *context, const json_t *record);
    void *context;
};

/* Takes over `request`. Leaves no process behind. `reason` is set unless the worker finished. */
enum ending worker_run(const struct errand *errand, json_t *request, struct reason *reason);

/* In worker_path.c. An option or variable is taken at its word, even if nothing is there. */
void worker_locate(const struct accel_options *options, char path[PATH_BYTES]);

#endif
