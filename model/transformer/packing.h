/* How a config says that its weights are stored. */
#pragma once

#include "model/transformer/plan.h"

/* GPTQ and its like pack the weights, and compute in floats. */
struct weight_packing {
    const char *method; /* NULL for plain floats */
    double bits;        /* for each packed weight, with its share of the scales */
    bool is_mlx;        /* which packs the embeddings and the head too */
};

struct weight_packing packing_of(const struct json *config);

struct packed_size {
    double packed_elements, other_bytes;
};

/* Gives each weight the plan's precision, and its bytes. */
struct packed_size packing_apply(const struct weight_packing *packing, struct transformer *plan);
