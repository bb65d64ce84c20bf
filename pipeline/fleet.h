/* One question, put to every machine of a fleet. */
#ifndef PIPELINE_FLEET_H
#define PIPELINE_FLEET_H

#include "pipeline/pipeline.h"

/* As accel_select. */
int rank_fleet(struct select_context *context, const struct accel_model *models,
               struct accel_ranking **ranking, struct accel_error *error);

#endif
