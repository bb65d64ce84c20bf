/* A config.json of the transformers library. */
#pragma once

#include "model/transformer/families.h"

/* The names that families give to the same size. */
#define WIDTH_KEYS "hidden_size,n_embd,d_model,dim,n_embed"
#define DEPTH_KEYS "num_hidden_layers,n_layer,n_layers,num_layers"
#define HEAD_KEYS "num_attention_heads,n_head,n_heads,attention_heads"

struct config {
    struct reading *reading;
    const struct json *json; /* of the text part alone, with its defaults */
    const char *class;       /* the first of "architectures", or empty */
    const struct model_family *family;
    unsigned traits; /* the family's, as the config changes them */
    bool is_guess;   /* an unknown family that is taken for a usual decoder */
    bool has_towers; /* for images or sound, which the plan leaves out */
    int block;       /* which item counts in a list of sizes; UNKNOWN outside the blocks */
    struct transformer *plan;
};

/* In config.c. False if it describes no transformer that we know. */
bool config_open(struct config *config, struct reading *reading, const struct json *json);
const char *config_text(const struct json *json, const char *key);
/* `keys` is a list of the names that families give it. Without any, config_size fails. */
double config_size(const struct config *config, const char *keys);
double config_size_or(const struct config *config, const char *keys, double otherwise);
bool config_flag(const struct config *config, const char *keys, bool otherwise);

/* In config_blocks.c. These add weights in fp32. */
struct weight *config_add_linear(const struct config *config, struct block *block, const char *name,
                                 enum weight_role role, double k, double n, bool biased);
void config_add_small(const struct config *config, struct block *block, double elements);
void config_add_norms(const struct config *config, struct block *block, int count);
void config_add_stack(const struct config *config, struct stack *stack, bool decodes);

/* In config_front.c. */
void config_add_front(const struct config *config);
/* Of a row of embeddings, which may be narrower than the blocks. */
double config_table_width(const struct config *config);
double config_image_bias_rows(const struct config *config);

/* In config_plan.c: the head, and the whole plan. */
void config_make_plan(struct config *config, struct transformer *plan);
