/* A workload's digest: a hash of the file's own graph and types, without its weights' values.
 * Stored results are named by it, so a change to what is hashed loses them. It must not depend on
 * how we turn a file into layers. */
#pragma once

#include "base/hash.h"
#include "model/weights.h"

static inline void hash_mix_number(uint64_t *hash, int64_t number)
{
    hash_mix(hash, &number, sizeof number);
}

static inline void hash_mix_shape(uint64_t *hash, const struct shape *shape)
{
    for (int axis = 0; axis < shape->rank; axis++)
        hash_mix_number(hash, (int64_t)shape->dims[axis]);
}

/* These ignore the order of tensors and of keys, which depends on the writer. */
void digest_tensors(struct reading *reading, const struct stored_tensors *tensors);
/* `ignored` is a list of keys that say where the file came from. */
void digest_json(struct reading *reading, const struct json *json, const char *ignored);
