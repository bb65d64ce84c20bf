/* The tensors of a file that has no graph. */
#pragma once

#include "model/graph/tensor.h"

struct stored_tensor {
    const char *name; /* layer1.0.conv1.weight */
    const char *type; /* fp32, fp16, bf16, fp64, fp8, int8, uint8, int32, int64, bool, ... */
    struct shape shape;
    double elements, bytes;
    bool tied; /* an earlier one has the same data, so it is used again and not stored again */
};

/* In the file's order, which for safetensors is the alphabet's. */
struct stored_tensors {
    struct stored_tensor *items;
    size_t count;
    bool in_model_order;
};

enum { MAX_STORED_TENSORS = 200000 };

/* Fails unless `more` can be added. */
static inline void weights_require_room(struct reading *reading,
                                        const struct stored_tensors *tensors, uint64_t more)
{
    if (more > MAX_STORED_TENSORS - tensors->count)
        reading_fail_limit(reading, "tensors", MAX_STORED_TENSORS);
}

static inline struct stored_tensor *weights_add(struct reading *reading,
                                                struct stored_tensors *tensors)
{
    weights_require_room(reading, tensors, 1);
    return READING_APPEND(reading, tensors->items, tensors->count);
}

/* Makes up a graph that such weights would belong to. It sets the layers, the ports, `parameters`,
 * `weight_bytes`, `weight_format` and `estimated`, and notes what it assumed. */
void weights_estimate(struct reading *reading, const struct stored_tensors *tensors);
