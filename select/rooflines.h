/* What a ranking keeps of the machine and of the layers, for the reports that draw them. */
#ifndef SELECT_ROOFLINES_H
#define SELECT_ROOFLINES_H

#include "select/candidates.h"

/* Sets `model`, `machine` and `rooflines`, once the choice is made. It reads only the question's
 * profile and workloads. False when memory is short. */
bool rooflines_keep(const struct rank_input *input, struct accel_ranking *ranking);

#endif
