/* What torch.save and TorchScript write: a zip archive of pickles, or, before 1.6, bare pickles. */
#ifndef MODEL_PYTORCH_PYTORCH_H
#define MODEL_PYTORCH_PYTORCH_H

#include "model/weights.h"
#include "model/zip.h"

bool pytorch_recognizes_zip(const struct zip *zip);
/* True of any pickle, so that one without tensors can be called what it is. */
bool pytorch_recognizes_legacy(const uint8_t *head, size_t length);

/* Appends the model's tensors, and fails if there are none. `zip` is NULL for bare pickles. */
void pytorch_list_tensors(struct reading *reading, const struct zip *zip,
                          struct stored_tensors *tensors);

#endif
