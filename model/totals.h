/* The steps that follow any reader. */
#pragma once

#include "model/reading.h"

/* Applies --batch, --weights and --train, and works out the totals and the file's precision. */
void totals_finish(struct reading *reading);
/* Returns the first option given that only a model which generates text can take, or NULL. */
const char *totals_generation_option(const struct accel_options *options);

void training_add(struct reading *reading);
void weights_requantize(struct reading *reading);
