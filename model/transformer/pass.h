/* One pass of some tokens through a transformer's blocks. */
#pragma once

#include "model/transformer/plan.h"

struct forward_pass {
    struct reading *reading;
    const struct transformer *plan;
    enum layer_phase phase;
    double repeats;
    double batch, tokens;
    double seen, encoded; /* the tokens that it attends to: its own kind, and the encoder's */
    bool reuses_weights;
    int block;       /* as a layer's */
    char prefix[24]; /* of the layers' names */
};

/* Each takes the layer that feeds it, or UNKNOWN, and returns its last. */
int pass_front(struct forward_pass *pass, bool through_stem);
int pass_stack(struct forward_pass *pass, const struct stack *stack, const char *name, int x);
int pass_back(struct forward_pass *pass, int x);
/* In cache.c. Sets the caches of the workload's language, and their totals. */
void pass_size_caches(const struct forward_pass *pass, bool for_llama_cpp);
/* What the decoder's blocks make of the encoder's result, once. */
void pass_cross_keys(struct forward_pass *pass, int encoded);
