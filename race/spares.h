/* Workers that have loaded their runtime, and wait for a candidate. */
#pragma once

#include "race/requests.h"

enum { MOST_SPARES = 8 };

/* A runtime's first spare is the worker that was asked for its providers. */
struct spares {
    struct worker workers[RUNTIME_COUNT][MOST_SPARES];
    bool have_preloaded;
};

/* Moves a spare that suits the candidate into *worker, if there is one. `waiting` counts the
 * entrants that have yet to start, with this one. */
int spares_take(struct race *race, struct spares *spares, const struct candidate *candidate,
                size_t waiting, struct worker *worker);
void spares_stop(struct spares *spares);
