/* Signs that a model will not survive fp16, whose largest value is 65504. */
#ifndef SELECT_FP16_RISKS_H
#define SELECT_FP16_RISKS_H

#include "select/cost/cost.h"

/* Writes the reason, with the layer, if there is one. A file that is fp16 already is taken to have
 * been tested so. */
bool fp16_overflow_risk(const struct cost_scenario *scenario, char *reason, size_t size);
/* Whether the change to 16 bits would round an input of which the model then takes sines. A
 * timestep of 999 or a fine coordinate loses the very digits that such an encoding is made of. */
bool fp16_rounds_angles(const struct cost_scenario *scenario);

#endif
