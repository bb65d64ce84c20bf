/* A decoder's plan from the tensors of its checkpoint, whatever its family. The config gives only
 * what their shapes cannot: the heads, the windows and how many experts a token uses. */
#pragma once

#include "model/transformer/config.h"
#include "model/transformer/packing.h"
#include "model/weights.h"

/* What the checkpoint holds beside the plan, for images or sound. */
struct towers {
    double elements, bytes;
};

/* `tensors` points to a struct stored_tensors. */
struct seen_sizes tensor_plan_sizes(const void *tensors);

/* Returns false, and leaves `plan` unusable, if the tensors have no embeddings or no blocks. */
bool tensor_plan_make(struct config *config, const struct stored_tensors *tensors,
                      const struct weight_packing *packing, struct transformer *plan,
                      struct towers *towers);
