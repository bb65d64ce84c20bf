/* The models that a diffusers pipeline has in its subfolders. */
#pragma once

#include "model/weights.h"

/* Returns its config.json, or NULL if it has none, as a tokenizer or a scheduler does. */
const struct json *component_config(struct reading *reading, const char *component);
/* Appends the tensors that from_pretrained would load, or else those of a 16-bit variant. Returns
 * false if it has no such file. */
bool component_list_tensors(struct reading *reading, const char *component,
                            struct stored_tensors *tensors);
