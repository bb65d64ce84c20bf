/* A transformer as its weights, which a config or a GGUF file lists and pass.c strings together. */
#pragma once

#include "model/reading.h"

enum { MAX_BLOCKS = 1024 };

enum weight_role {
    ROLE_SMALL, /* scales and the like, which go with a norm */
    ROLE_TABLE,
    ROLE_STEM, /* a convolution before the first block */
    ROLE_ATTENTION_IN,
    ROLE_DISTANCES, /* makes keys or queries of a table of distances */
    ROLE_ATTENTION_OUT,
    ROLE_CROSS_QUERY,
    ROLE_CROSS_KEYS,
    ROLE_CROSS_OUT,
    ROLE_UP,
    ROLE_DOWN,
    ROLE_OTHER, /* any other matmul with each token */
    ROLE_HEAD,
};

struct weight {
    const char *name; /* in GGUF's words, without the block: attn_q */
    enum weight_role role;
    double k, n;    /* of one matrix; for a table, k is a row's length */
    double experts; /* 0 unless there are several such matrices, of which a token uses some */
    double elements, bytes;
    enum precision precision;
    bool tied;
};

/* Also what comes before the first block, and after the last. */
struct block {
    struct weight *weights;
    size_t count;
    double heads, key_width, value_width;
    double cached_width; /* elements that each token leaves in the cache */
    double window;       /* how far back attention looks; 0 for all the way */
};

struct stack {
    struct block *blocks;
    size_t count;
};

enum medium { MEDIUM_TEXT, MEDIUM_IMAGE, MEDIUM_SPEECH };

struct transformer {
    enum medium medium;
    enum precision precision; /* of all but the quantized matmuls */
    double width, vocabulary;
    double longest; /* tokens; 0 if it has no limit */
    double active_experts, distances;
    double channels, side, patch, extra_tokens; /* of an image; for speech, `side` is its frames */
    bool generates, rotary, pooled;
    bool drops_out, drops_attention; /* while it is trained */
    struct block front, back;
    struct stack encoder, decoder;
};

/* The same weight is first set up, as fp32 without a bias; the caller may change it. */
struct weight *plan_add(struct reading *reading, struct block *block, const char *name,
                        enum weight_role role, double k, double n);
void plan_make_stack(struct reading *reading, struct stack *stack, double count);
/* Calls `visit` with each weight. */
void plan_visit(struct transformer *plan, void (*visit)(struct weight *weight, void *context),
                void *context);
/* The elements that it stores. */
double plan_parameters(struct transformer *plan);

/* Sets the prompt, the generated tokens and the context, from the options or the defaults. */
void plan_count_tokens(struct reading *reading, const struct transformer *plan,
                       struct language *language);
/* Fills the workload, all but `weight_format`. */
void plan_build(struct reading *reading, struct transformer *plan);
