/* Real runs in place of predictions. */
#ifndef SELECT_MEASUREMENTS_H
#define SELECT_MEASUREMENTS_H

#include "select/candidates.h"

/* Gives each priced candidate its result from the request, and scales the predictions of the
 * others to match. A calibration that the ranking has already stands in where none of its own ran.
 */
void measurements_apply(const struct rank_input *input, struct accel_ranking *ranking);

#endif
