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
    ROLE_MIXER, /* of a recurrent mixer, an indexer or the like */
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
    double packed_share; /* its bits over those that its quantizer mostly gives; 0 if it is not
                            packed */
    bool tied;
};

enum block_kind {
    ATTENDS = 1 << 0,
    SLIDES = 1 << 1,
    CHUNKS = 1 << 2,
    INDEXES = 1 << 3, /* an indexer picks the tokens that it attends to */
    RECURS = 1 << 4,  /* it has a state-space, linear-attention or convolution mixer */
    ONLY_MLP = 1 << 5,
    ONLY_EXPERTS = 1 << 6,
};

/* Also what comes before the first block, and after the last. */
struct block {
    struct weight *weights;
    size_t count;
    unsigned kind;
    double heads, key_heads, key_width, value_width;
    double cached_width;   /* elements that each token leaves in the cache */
    double window;         /* how far back attention looks; 0 for all the way */
    double summary_width;  /* elements for each token that stay beyond the window */
    bool shares_cache;     /* it attends to another block's keys and values */
    double state_elements; /* of its recurrent mixer, for each sequence */
    double passes;         /* how often it runs for each token; 0 stands for 1 */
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
/* Returns the first with that role and name, or NULL. */
struct weight *plan_find(const struct block *block, const char *name, enum weight_role role);
/* Files list a block's tensors in any order. This puts each matrix down after its matrices up. */
void plan_sort_block(struct block *block);
/* Adds an output matrix that is the table of embeddings. */
void plan_tie_head(struct reading *reading, struct transformer *plan, const struct weight *table);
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
