/* One question, put to every machine of a fleet. */
#ifndef LIB_FLEET_H
#define LIB_FLEET_H

#include "lib/context.h"

/* As accel_select. */
int rank_fleet(struct select_context *context, const struct accel_model *models,
               struct accel_ranking **ranking, struct accel_error *error);

#endif
