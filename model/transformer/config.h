/* A config.json of the transformers library. */
#pragma once

#include "model/transformer/families.h"

/* The names that families give to the same size. */
#define WIDTH_KEYS "hidden_size,n_embd,d_model,dim,n_embed,emb_dim"
#define DEPTH_KEYS "num_hidden_layers,n_layer,n_layers,num_layers,decoder_layers"
#define HEAD_KEYS "num_attention_heads,n_head,n_heads,attention_heads"
/* Parts of the names of modules for images or sound. */
#define TOWER_NAMES                                                                                \
    "vision,visual,vit.,audio,image,multi_modal,mm_proj,speech,vqmodel,whisper,talker,2wav,.vpm.," \
    "resampler"

enum { DOUBT_BYTES = 160 };

struct config {
    struct reading *reading;
    const struct json *json; /* of the text part alone, with its defaults */
    const char *class;       /* the first of "architectures", or empty */
    const struct model_family *family;
    unsigned traits; /* the family's, as the config changes them */
    bool is_causal;  /* its class generates with a decoder alone */
    bool is_exact;   /* the family's plan has every parameter */
    bool is_listed;  /* the family is known, though its plan may lack the smallest weights */
    bool pools;      /* it is a sentence-transformers model, whatever its class */
    char *doubt;     /* why its sizes are an estimate; empty if they are not */
    double depth;    /* the blocks of the stack in hand */
    bool has_towers; /* for images or sound, which the plan leaves out */
    int block;       /* which item counts in a list of sizes; UNKNOWN outside the blocks */
    const struct json *overrides; /* of that block, or NULL */
    struct transformer *plan;
};

/* What a checkpoint's tensors show, for a config that has other names for these. 0 is unknown. */
struct seen_sizes {
    double width, vocabulary, depth;
};

/* In config.c. False if it describes no transformer that we know. `see` is called with `context`,
 * and only if the config lacks those sizes. */
bool config_open(struct config *config, struct reading *reading, const struct json *json,
                 struct seen_sizes (*see)(const void *context), const void *context);
const char *config_text(const struct json *json, const char *key);
/* `keys` is a list of the names that families give it. Without any, config_size fails. */
double config_size(const struct config *config, const char *keys);
double config_size_or(const struct config *config, const char *keys, double otherwise);
bool config_flag(const struct config *config, const char *keys, bool otherwise);

/* These three never fail, since other families may use the same names for other things. A key may
 * name a member of a member, as in ffn_config.moe_top_k. A hint is a number or a flag, or the
 * block's in a list, and is 0 for anything else. */
const struct json *config_find(const struct config *config, const char *keys);
double config_hint(const struct config *config, const char *keys);
bool config_lists(const struct config *config, const char *keys, int number);
/* Whether it is anything but null, false, 0 or empty. */
bool config_is_set(const struct json *value);
/* Whether the name holds any item of the list. */
bool name_has_part(const char *name, const char *parts);
/* Keeps the first reason that it is given. */
PRINTF(2) void config_doubt(const struct config *config, const char *format, ...);
/* Returns the config as that block sees it. */
struct config config_of_block(const struct config *config, size_t block);

/* In config_geometry.c. The first sets all of a block but its weights. */
void config_describe_block(const struct config *config, struct block *block, bool decodes);
/* Whether its mixers and its MLPs are blocks of their own. */
bool config_splits_sublayers(const struct config *config);
/* For an unknown family, any setting that sounds as if it changed the KV cache is a doubt. */
void config_doubt_unread_keys(const struct config *config);

/* In config_mixers.c. A mixer widens each token to `projected`, and narrows it from `inner`. */
struct mixer {
    double projected, inner, other_elements, state_elements;
};

struct mixer config_mixer(const struct config *config);

/* In config_feed_forward.c. */
double config_experts(const struct config *config);
void config_add_feed_forward(const struct config *config, struct block *block, bool decodes);

/* In config_blocks.c. These add weights in fp32. */
struct weight *config_add_linear(const struct config *config, struct block *block, const char *name,
                                 enum weight_role role, double k, double n, bool biased);
void config_add_small(const struct config *config, struct block *block, double elements);
void config_add_norms(const struct config *config, struct block *block, int count);
double config_depth(const struct config *config, bool decodes);
void config_add_stack(const struct config *config, struct stack *stack, bool decodes);

/* In config_front.c. */
void config_add_front(const struct config *config);
/* Of a row of embeddings, which may be narrower than the blocks. */
double config_table_width(const struct config *config);
double config_image_bias_rows(const struct config *config);

/* In config_plan.c. The first sets all of the plan but its weights, and the second adds those. */
void config_start_plan(struct config *config, struct transformer *plan);
void config_add_weights(const struct config *config);
/* Returns 0 if the config does not say. */
double config_active_experts(const struct config *config);
/* Returns roughly how many parameters its towers have. `outer` is the whole config.json. */
double config_tower_elements(const struct config *config, const struct json *outer);
