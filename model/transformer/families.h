/* How the transformers library's families differ, beyond what their configs say. */
#pragma once

#include "model/transformer/plan.h"

enum trait {
    ENCODER = 1 << 0,
    DECODER = 1 << 1,
    GATED = 1 << 2, /* two matrices up */
    QKV_BIASES = 1 << 3,
    OUT_BIAS = 1 << 4,
    MLP_BIASES = 1 << 5,
    SHIFTED_NORMS = 1 << 6, /* LayerNorm, not RMSNorm */
    ROTARY = 1 << 7,
    POSITIONS = 1 << 8, /* a learnt table */
    TWO_MORE_POSITIONS = 1 << 9,
    RELATIVE = 1 << 10, /* a bias for each head and distance */
    FIRST_NORM = 1 << 11,
    LAST_NORM = 1 << 12,
    HEAD_NORMS = 1 << 13, /* on queries and keys */
    TIED = 1 << 14,       /* unless the config says otherwise */
    OUTPUT_BIAS = 1 << 15,
    POOLER = 1 << 16, /* in the bare model */
    SEGMENTS = 1 << 17,
    NO_KEY_BIAS = 1 << 18,
    LAYER_SCALES = 1 << 19,
    SINKS = 1 << 20,
    MULTI_QUERY = 1 << 21,   /* one head of keys and values */
    SHARED_BLOCKS = 1 << 22, /* one set of weights runs again and again */
    DISTANCES = 1 << 23,     /* tokens also attend to a table of distances */
    NORMED_HEAD = 1 << 24,   /* every head starts with a dense layer and a norm */
    MASK_TOKEN = 1 << 25,
    TEACHER_TOKEN = 1 << 26, /* beside the class token */
    PATCH_MEAN = 1 << 27,    /* the classifier takes it beside the class token */
    NO_PATCH_BIAS = 1 << 28,
    ATTENTION_POOL = 1 << 29, /* in place of a class token */
    RECURRENT = 1 << 30,      /* no block attends, unless the config says which */
    BIASES = QKV_BIASES | OUT_BIAS | MLP_BIASES,
};

struct model_family {
    const char *types; /* a list of model_type */
    unsigned traits;
    int norms; /* in a block without cross-attention */
    enum medium medium;
    /* Of so many blocks, all but the last look only at a window. It is 0 if none do. */
    int period;
};

/* These return NULL for one that is not known. The plan of the first kind has every parameter. The
 * second kind is for generating alone, and its plan may lack small weights such as norms. */
const struct model_family *family_of(const char *type);
const struct model_family *decoder_family_of(const char *type);
/* Returns the model_type of a class that other publishers reuse under a type of their own, or NULL.
 */
const char *family_type_of_class(const char *class);
/* What the library takes for the keys that a config leaves out, as a list of key=value. A few keys
 * are our own, for what is fixed in the family's code. */
const char *family_defaults(const char *type);
