/* Candidates that are only offered: they need an add-on, or put the model's outputs at risk. */
#ifndef SELECT_OPT_IN_H
#define SELECT_OPT_IN_H

#include "select/candidates.h"

/* Sets `withheld` on each that the caller has not asked for by name. */
void opt_in_mark_candidates(const struct rank_input *input, struct accel_ranking *ranking);

#endif
