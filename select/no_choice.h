/* Why a ranking has no choice. */
#ifndef SELECT_NO_CHOICE_H
#define SELECT_NO_CHOICE_H

#include "core/ranking.h"

/* Sets its `closest` and its `error`, whose message is "CAUSE (DETAILS)". */
void ranking_explain_no_choice(struct accel_ranking *ranking, bool converts);

#endif
