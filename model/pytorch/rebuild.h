/* What the calls by which PyTorch rebuilds its tensors say of them. */
#ifndef MODEL_PYTORCH_REBUILD_H
#define MODEL_PYTORCH_REBUILD_H

#include "base/text.h"
#include "model/pytorch/pickle.h"
#include "model/weights.h"

/* False if `value` is no tensor. Otherwise sets all but the name and `tied`, and `identity`, which
 * is the same for two tensors of one pickle if they have the same data. */
bool rebuild_tensor(struct reading *reading, const struct pickled *value,
                    struct stored_tensor *tensor, struct label *identity);

/* The name under which a persistent value's data is stored, or NULL if it is no storage. */
const char *rebuild_storage(struct reading *reading, const struct pickled *persistent,
                            uint64_t *bytes);

#endif
