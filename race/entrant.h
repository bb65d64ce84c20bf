/* One candidate in a worker of its own, so that a crash or a hang costs only that candidate. */
#pragma once

#include "race/requests.h"

enum { MOST_SAMPLES = 8 };

struct entrant {
    struct race_entry *entry;
    struct worker worker;
    /* Those for each sample; for the first one again; and for normally distributed inputs. Each may
     * be NULL. */
    const struct json *outputs[MOST_SAMPLES], *repeated_outputs, *normal_outputs;
    double load_seconds, round_seconds; /* of wall time */
};

/* Returns the job "open" for the candidate, without its model. */
struct json *entrant_request_to_open(const struct race *race, const struct candidate *candidate);

/* These put a failure into the entry, and the worker has then ended. See request_ask for
 * `patience` and for the errors. */

/* Loads the model and runs it once, in the entrant's worker if it has one already. */
int entrant_open(struct race *race, struct entrant *entrant, double patience);
/* Times one round. */
int entrant_time(struct race *race, struct entrant *entrant, double patience);
/* Runs it once on other inputs, which later rounds keep. It does nothing after a failure. */
int entrant_run(struct race *race, struct entrant *entrant, enum distribution distribution,
                size_t sample, const struct json **outputs);

/* In outputs.c. Rejects an entrant that has run if its outputs are wrong. The first whose outputs
 * are finite becomes *known, the reference. */
int outputs_check(struct race *race, struct entrant *entrant, const struct entrant **known);

PRINTF(2) void entrant_reject(struct entrant *entrant, const char *format, ...);
