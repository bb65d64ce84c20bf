/* A config's plan: its front, its stacks, and the head that its class names. */
#include "base/text.h"
#include "model/transformer/config.h"

#include <math.h>

enum task {
    TASK_BARE,
    TASK_GENERATE,
    TASK_FILL,
    TASK_CLASSIFY,
    TASK_TAG,
    TASK_ANSWER,
    TASK_DETECT,
    TASK_PROJECT
};

static enum task task_of(const struct config *config)
{
    static const struct {
        const char *ending;
        enum task task;
    } classes[] = {
        {"LMHeadModel", TASK_GENERATE},    {"ForCausalLM", TASK_GENERATE},
        {"MTModel", TASK_GENERATE},        {"ForConditionalGeneration", TASK_GENERATE},
        {"ForMaskedLM", TASK_FILL},        {"ElectraForPreTraining", TASK_DETECT},
        {"ForPreTraining", TASK_FILL},     {"ForTokenClassification", TASK_TAG},
        {"Classification", TASK_CLASSIFY}, {"WithTeacher", TASK_CLASSIFY},
        {"WithProjection", TASK_PROJECT},  {"ForQuestionAnswering", TASK_ANSWER},
    };
    if (config->pools || config->is_causal)
        return config->pools ? TASK_BARE : TASK_GENERATE;
    FOR_EACH(class, classes, LENGTH(classes))
        if (ends_with(config->class, class->ending))
            return class->task;
    return !config->class[0] && config->traits & DECODER ? TASK_GENERATE : TASK_BARE;
}

static void add_to_head(const struct config *config, const char *name, double k, double n,
                        bool biased)
{
    config_add_linear(config, &config->plan->back, name, ROLE_HEAD, k, n, biased);
}

static void add_dense(const struct config *config, double outputs)
{
    add_to_head(config, "dense", config->plan->width, outputs,
                config_flag(config, "classifier_bias", !(config->traits & NORMED_HEAD)));
}

static void add_back_norm(const struct config *config, double width)
{
    config_add_small(config, &config->plan->back, width * (config->traits & SHIFTED_NORMS ? 2 : 1));
}

static void add_vocabulary(const struct config *config)
{
    struct transformer *plan = config->plan;
    config_add_linear(config, &plan->back, "output", ROLE_HEAD, config_table_width(config),
                      plan->vocabulary, false)
        ->tied = config->traits & TIED;
    config_add_small(config, &plan->back, config->traits & OUTPUT_BIAS ? plan->vocabulary : 0);
}

static void add_classifier(const struct config *config, enum task task)
{
    struct transformer *plan = config->plan;
    const unsigned traits = config->traits;
    const size_t named = json_member_count(json_get(config->json, "id2label"));
    const double labels = task == TASK_ANSWER   ? 2
                          : task == TASK_DETECT ? 1
                          : named               ? (double)named
                                  : config_size_or(config, "num_labels,_num_labels", 2);
    const bool only_decodes = !(traits & ENCODER);
    if (traits & NORMED_HEAD || task == TASK_DETECT ||
        (plan->pooled && plan->medium == MEDIUM_TEXT && !only_decodes))
        add_dense(config, plan->width);
    if (traits & NORMED_HEAD)
        add_back_norm(config, plan->width);
    const double features =
        only_decodes ? config_table_width(config) : plan->width * (traits & PATCH_MEAN ? 2 : 1);
    add_to_head(config, "classifier", features, labels, !(plan->pooled && only_decodes));
    if (ends_with(config->class, "WithTeacher"))
        config_add_small(config, &plan->back, (features + 1) * labels);
}

/* A learnt query, and one more block for it alone. */
static void add_attention_pool(const struct config *config)
{
    struct transformer *plan = config->plan;
    const double width = plan->width, wide = config_size_or(config, "intermediate_size", 4 * width);
    config_add_small(config, &plan->back,
                     width + 4 * (width + 1) * width + (width + 1) * wide + (wide + 1) * width);
    add_back_norm(config, width);
}

static void add_head(const struct config *config, enum task task)
{
    struct transformer *plan = config->plan;
    const double width = plan->width, narrow = config_table_width(config),
                 pooler = width * width + width;
    if (config->traits & DECODER && narrow != width)
        add_to_head(config, "embd_out", width, narrow, false);
    if (task == TASK_FILL || (config->is_causal && config->traits & SEGMENTS && narrow == width)) {
        add_dense(config, narrow);
        add_back_norm(config, narrow);
    }
    if (task == TASK_GENERATE || task == TASK_FILL) {
        add_vocabulary(config);
    } else if (task == TASK_PROJECT) {
        plan->pooled = true;
        add_to_head(config, "projection", width, config_size_or(config, "projection_dim", 512),
                    false);
    } else if (task != TASK_BARE) {
        add_classifier(config, task);
    }
    /* These work on one token, beside the main result. */
    if (task == TASK_BARE && config->traits & POOLER)
        config_add_small(config, &plan->back, pooler);
    if (config->traits & ATTENTION_POOL && config_flag(config, "vision_use_head", true))
        add_attention_pool(config);
    if (list_has("BertForPreTraining,AlbertForPreTraining", config->class))
        config_add_small(config, &plan->back, pooler + 2 * width + 2);
}

static void add_stack(const struct config *config, struct stack *stack, bool decodes)
{
    const unsigned traits = config->traits;
    struct block *back = &config->plan->back;
    config_add_stack(config, stack, decodes);
    if (traits & FIRST_NORM)
        add_back_norm(config, config_table_width(config));
    if (traits & LAST_NORM)
        add_back_norm(config, config->plan->width);
    if (traits & RELATIVE)
        config_add_small(config, back,
                         config_size_or(config, "relative_attention_num_buckets", 32) *
                             stack->blocks->heads);
    if (config_flag(config, "use_shared_relative_position_bias", false))
        config_add_small(config, back, config_image_bias_rows(config) * stack->blocks->heads);
}

double config_active_experts(const struct config *config)
{
    return config_hint(config, "num_experts_per_tok,experts_per_token,num_experts_per_token,"
                               "top_k_experts,moe_topk,moe_top_k,moe_k,ffn_config.moe_top_k");
}

double config_tower_elements(const struct config *config, const struct json *outer)
{
    double elements = 0;
    for (const char *const *key = (const char *[]){"vision_config", "audio_config", NULL}; *key;
         key++) {
        const struct json *thinker = json_get(outer, "thinker_config");
        const struct config tower = {.json = json_get(thinker ? thinker : outer, *key)};
        const double width = config_hint(&tower, "embed_dim," WIDTH_KEYS),
                     wide = config_hint(&tower, "intermediate_size");
        const double depth = config_hint(
            &tower, "depth,encoder_layers,num_blocks,conf_num_hidden_layers," DEPTH_KEYS);
        if (config->has_towers && width && !depth)
            config_doubt(config, "the size of the model in its %s is unknown", *key);
        elements += depth * width * (4 * width + 2 * (wide ? wide : 4 * width));
    }
    return config->has_towers ? fmin(elements, 1e12) : 0;
}

void config_start_plan(struct config *config, struct transformer *plan)
{
    const bool reads_text = config->family->medium != MEDIUM_IMAGE;
    config->plan = plan;
    *plan = (struct transformer){
        .medium = config->is_causal ? MEDIUM_TEXT : config->family->medium,
        .width = config_size(config, WIDTH_KEYS),
        .active_experts = config_active_experts(config) ? config_active_experts(config) : 2,
        .generates = task_of(config) == TASK_GENERATE,
        .pooled = task_of(config) == TASK_CLASSIFY,
        .rotary = config->traits & ROTARY,
        .drops_out =
            config_size_or(config, "hidden_dropout_prob,resid_pdrop,dropout,dropout_rate", 0) > 0,
        .drops_attention =
            config_size_or(config,
                           "attention_probs_dropout_prob,attn_pdrop,attention_dropout,dropout_rate",
                           0) > 0,
    };
    plan->vocabulary = reads_text ? config_size(config, "vocab_size") : 0;
    plan->longest =
        !reads_text
            ? 0
            : config_size_or(config,
                             "max_target_positions,max_position_embeddings,n_positions,max_seq_len",
                             0);
    config->depth = config_depth(config, config->traits & DECODER);
}

void config_add_weights(const struct config *config)
{
    config_add_front(config);
    if (config->traits & ENCODER)
        add_stack(config, &config->plan->encoder, false);
    if (config->traits & DECODER && !ends_with(config->class, "EncoderModel"))
        add_stack(config, &config->plan->decoder, true);
    add_head(config, task_of(config));
}
