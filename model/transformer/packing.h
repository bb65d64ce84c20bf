/* How a config, or a quantizer's file beside it, says that its weights are stored. */
#pragma once

#include "model/transformer/config.h"

/* GPTQ and its like pack the weights, and compute in floats. */
struct weight_packing {
    const char *method; /* NULL for plain floats */
    const struct json *settings;
    double value_bits;
    double bits; /* for each packed weight, with its share of the scales */
    bool knows_bits;
    bool is_uniform; /* A packed tensor's bytes say how many weights it holds. */
    bool is_mlx;     /* which packs the embeddings and the head too */
    bool only_experts;
};

/* `outer` is the whole config.json. This may go on to another file. */
struct weight_packing packing_of(const struct config *config, const struct json *outer);

/* Returns the bits that some settings give as a number, or 0. */
double packing_stated_bits(const struct json *scheme);

/* In packed_modules.c. Sets each weight's `packed_share`. */
void packing_mark(const struct config *config, const struct weight_packing *packing);

struct packed_size {
    double packed_elements, other_bytes;
};

/* Gives each weight the plan's precision, and its bytes. */
struct packed_size packing_apply(const struct weight_packing *packing, struct transformer *plan);
