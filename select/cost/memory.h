/* The memory model says how much of a device's memory a candidate needs, and what would fit if that
 * is too much. */
#pragma once

#include "select/cost/cost.h"

struct memory_model {
    const struct cost_scenario *scenario;
    const struct cost *cost;
    double base_bytes; /* what the runtime needs for itself */
    double available;  /* NAN if it is unknown */
    bool any_runtime;  /* the request names none, so advice may assume llama.cpp */
    struct cache_policy cache_policy;
};

/* Sets the candidate's `memory_bytes` for the whole model. For training it also sets `max_batch`,
 * and for a language model `gpu_layers`. */
void memory_fit(const struct memory_model *memory, struct candidate *candidate);
/* Sets the context, weight format and KV cache type with which all of a language model would fit.
 */
void memory_suggest_smaller(const struct memory_model *memory, struct candidate *candidate);

/* Returns the factor by which the weights are taken to be larger than the workload says. */
double memory_weights_factor(const struct accel_workload *workload);

/* These are for dividing a language model. A GPU's working memory is larger if it computes the
 * logits, or borrows weights from the host. */
double memory_working_bytes(const struct memory_model *memory, bool has_head,
                            double borrowed_bytes);
/* Returns the KV cache and the state of a block, counted from 1. It is 0 for the head. */
double memory_block_bytes(const struct memory_model *memory, int block);
/* Returns the weights that come before the first block. */
double memory_front_bytes(const struct memory_model *memory);
