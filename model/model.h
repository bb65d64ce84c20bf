/* A model in, a workload out. */
#ifndef MODEL_MODEL_H
#define MODEL_MODEL_H

#include "core/workload.h"

/* `options` is whole, and not NULL. For a folder, see model/variants.h. */
int model_read(const struct accel_model *model, const struct accel_options *options,
               struct accel_workload **workload, struct accel_error *error);

#endif
