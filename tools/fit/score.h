/* This judges the current coefficients against recorded timings. */
#pragma once

#include "tools/fit/recordings.h"

/* A row covers one kind of work in one recording. */
struct score_table_row {
    char title[128];
    const char *recording;
    bool published;
    /* A case has several alternatives. A wrong pick is over 10% slower than the fastest. The rule
     * takes the GPU, then the lowest precision, and then the most threads. */
    int cases, wrong_picks, wrong_by_rule;
    double mean_loss;
    int timings;
    double median_error, share_in_range;
    double median_error_from_files; /* NAN if no converted file was read */
    /* The gains over fp32 that `select` would promise. A right one is within 1.3 times the truth.
     */
    int gains, right_gains, lost_gains;
};

/* Returns the rows for the held-out timings, or for the fitted ones, for free(). `recording` limits
 * them to one, unless it is NULL. */
struct score_table_row *score_recordings(const struct recordings *recordings, bool held_out,
                                         const char *recording, size_t *count);
/* Prints those rows in Markdown. */
void score_print(const struct recordings *recordings, bool held_out, const char *recording);
