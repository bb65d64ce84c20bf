/* How much memory a step of training needs, and which other ways of training would fit. */
#pragma once

#include "select/cost/memory.h"

/* Sets the candidate's `memory_bytes` and `max_batch`. */
void training_memory_fit(const struct memory_model *memory, struct candidate *candidate);

/* Sets `fitting_training` for a step that does not fit. Returns false when memory is short. */
bool training_memory_suggest(const struct memory_model *memory, const struct accel_options *options,
                             struct candidate *candidate);
