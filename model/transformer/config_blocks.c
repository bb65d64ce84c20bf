/* The weights of a config's blocks. */
#include "model/transformer/config.h"

#include <math.h>
#include <string.h>

#define EXPERTS "num_local_experts,num_experts,n_routed_experts"

struct weight *config_add_linear(const struct config *config, struct block *block, const char *name,
                                 enum weight_role role, double k, double n, bool biased)
{
    struct weight *weight = plan_add(config->reading, block, name, role, k, n);
    weight->elements += biased ? n : 0;
    return weight;
}

void config_add_small(const struct config *config, struct block *block, double elements)
{
    plan_add(config->reading, block, "", ROLE_SMALL, elements, 1);
}

void config_add_norms(const struct config *config, struct block *block, int count)
{
    config_add_small(config, block,
                     count * config->plan->width * (config->traits & SHIFTED_NORMS ? 2 : 1));
}

/* DeepSeek's: queries, and keys with values, each go through a narrow layer. */
static void add_latent_attention(const struct config *config, struct block *block)
{
    const double width = config->plan->width, heads = block->heads;
    const double query = config_size_or(config, "q_lora_rank", 0),
                 latent = config_size(config, "kv_lora_rank");
    const double plain = config_size(config, "qk_nope_head_dim"),
                 turned = config_size(config, "qk_rope_head_dim");
    block->key_width = plain + turned;
    block->value_width = config_size(config, "v_head_dim");
    block->cached_width = latent + turned;
    if (query)
        config_add_linear(config, block, "attn_q_a", ROLE_ATTENTION_IN, width, query, false);
    config_add_linear(config, block, "attn_q", ROLE_ATTENTION_IN, query ? query : width,
                      heads * block->key_width, false);
    config_add_linear(config, block, "attn_kv_a", ROLE_ATTENTION_IN, width, latent + turned, false);
    config_add_linear(config, block, "attn_kv_b", ROLE_ATTENTION_IN, latent,
                      heads * (plain + block->value_width), false);
    config_add_linear(config, block, "attn_output", ROLE_ATTENTION_OUT, heads * block->value_width,
                      width, false);
    config_add_small(config, block, query + latent);
}

/* Falcon's later layout overrides its multi_query. */
static double key_heads(const struct config *config, const struct block *block)
{
    if (config_flag(config, "new_decoder_architecture", false))
        return config_size_or(config, "num_kv_heads", block->heads);
    return config->traits & MULTI_QUERY
               ? 1
               : config_size_or(config, "num_key_value_heads", block->heads);
}

static void add_attention(const struct config *config, struct block *block, bool crosses)
{
    static const struct {
        const char *name;
        enum weight_role role;
    } parts[2][4] = {
        {{"attn_q", ROLE_ATTENTION_IN},
         {"attn_k", ROLE_ATTENTION_IN},
         {"attn_v", ROLE_ATTENTION_IN},
         {"attn_output", ROLE_ATTENTION_OUT}},
        {{"cross_attn_q", ROLE_CROSS_QUERY},
         {"cross_attn_k", ROLE_CROSS_KEYS},
         {"cross_attn_v", ROLE_CROSS_KEYS},
         {"cross_attn_o", ROLE_CROSS_OUT}},
    };
    const unsigned traits = config->traits;
    const double width = config->plan->width, head = block->key_width, inner = block->heads * head;
    const double shared = key_heads(config, block) * head;
    const double sizes[][2] = {{width, inner}, {width, shared}, {width, shared}, {inner, width}};
    const bool biased[] = {traits & QKV_BIASES, traits & QKV_BIASES && !(traits & NO_KEY_BIAS),
                           traits & QKV_BIASES, traits & OUT_BIAS};
    for (int i = 0; i < 4; i++)
        config_add_linear(config, block, parts[crosses][i].name, parts[crosses][i].role,
                          sizes[i][0], sizes[i][1], biased[i]);
    block->cached_width = 2 * shared;
    config_add_small(config, block,
                     (traits & HEAD_NORMS ? 2 * head : 0) + (traits & SINKS ? block->heads : 0));
}

static void add_mlp(const struct config *config, struct block *block, double wide, double experts)
{
    static const char *const names[2][3] = {{"ffn_gate", "ffn_up", "ffn_down"},
                                            {"ffn_gate_exps", "ffn_up_exps", "ffn_down_exps"}};
    const double width = config->plan->width;
    for (int i = config->traits & GATED ? 0 : 1; i < 3; i++) {
        const bool down = i == 2;
        struct weight *weight = config_add_linear(config, block, names[experts > 0][i],
                                                  down ? ROLE_DOWN : ROLE_UP, down ? wide : width,
                                                  down ? width : wide, config->traits & MLP_BIASES);
        weight->experts = experts;
        weight->elements *= fmax(experts, 1);
    }
}

static double mlp_width(const struct config *config, bool decodes)
{
    const double usual =
        floor(config->plan->width * config_size_or(config, "mlp_ratio,expansion_ratio", 4));
    const double gated = ceil(floor(usual * 2 / 3) / 8) * 8;
    return config_size_or(
        config, decodes ? "decoder_ffn_dim" : "encoder_ffn_dim",
        config_size_or(config, "intermediate_size,d_ff,n_inner,hidden_dim,ffn_dim,ffn_hidden_size",
                       config->traits & GATED ? gated : usual));
}

static void add_feed_forward(const struct config *config, struct block *block, bool decodes)
{
    const double wide = mlp_width(config, decodes), experts = config_size_or(config, EXPERTS, 0);
    if (experts < 2 || config->block < config_size_or(config, "first_k_dense_replace", 0)) {
        add_mlp(config, block, wide, 0);
        return;
    }
    const double width = config->plan->width,
                 each = config_size_or(config, "moe_intermediate_size", wide);
    const double gated_shared = config_size_or(config, "shared_expert_intermediate_size", 0);
    const double shared = gated_shared + each * config_size_or(config, "n_shared_experts", 0);
    config_add_linear(config, block, "ffn_gate_inp", ROLE_OTHER, width,
                      experts + (gated_shared > 0), config->traits & MLP_BIASES);
    add_mlp(config, block, each, experts);
    if (shared)
        add_mlp(config, block, shared, 0);
}

static double window_of(const struct config *config, size_t index)
{
    const char *type = json_text(json_item(json_get(config->json, "layer_types"), index));
    const int64_t stated = json_integer_or(json_get(config->json, "sliding_window_pattern"), 0);
    const size_t period =
        stated > 0 ? (size_t)MIN(stated, INT32_MAX) : (size_t)config->family->period;
    const bool slides =
        type ? strcmp(type, "sliding_attention") == 0 : period && (index + 1) % period;
    return slides ? config_size_or(config, "sliding_window", 0) : 0;
}

/* DeBERTa makes keys and queries of its distances, mostly with the weights that its tokens use. */
static void add_distances(const struct config *config, struct block *block)
{
    const double width = config->plan->width;
    const bool shares = config_flag(config, "share_att_key", false);
    config_add_linear(config, block, "attn_pos_k", ROLE_DISTANCES, width, width, true)->tied =
        shares;
    config_add_linear(config, block, "attn_pos_q", ROLE_DISTANCES, width, width, true)->tied =
        shares;
    const double kernel = config->block ? 0 : config_size_or(config, "conv_kernel_size", 0);
    if (kernel) {
        config_add_linear(config, block, "conv", ROLE_OTHER, kernel * width, width, true);
        config_add_norms(config, block, 1);
    }
}

/* Falcon's attention and MLP share a norm, or have one each. */
static int count_norms(const struct config *config)
{
    if (config_flag(config, "new_decoder_architecture", false))
        return config_size_or(config, "num_ln_in_parallel_attn", 2) > 1 ? 2 : 1;
    return config_flag(config, "parallel_attn", true) ? config->family->norms : 2;
}

static void add_block(const struct config *config, struct block *block, bool decodes)
{
    const double width = config->plan->width;
    const bool crosses = decodes && config->traits & ENCODER;
    const double own_heads =
        config_size_or(config, decodes ? "decoder_attention_heads" : "encoder_attention_heads", 0);
    block->heads = own_heads >= 1 ? floor(own_heads) : config_size(config, HEAD_KEYS ",num_heads");
    block->key_width = block->value_width =
        config_size_or(config, "head_dim,d_kv", floor(width / block->heads));
    block->window = window_of(config, (size_t)config->block);
    config_add_norms(config, block, count_norms(config) + crosses);
    config_add_small(config, block, config->traits & LAYER_SCALES ? 2 * width : 0);
    if (config_flag(config, "use_relative_position_bias", false))
        config_add_small(config, block, config_image_bias_rows(config) * block->heads);
    if (config_size_or(config, "kv_lora_rank", 0))
        add_latent_attention(config, block);
    else
        add_attention(config, block, false);
    if (config->plan->distances)
        add_distances(config, block);
    if (crosses)
        add_attention(config, block, true);
    add_feed_forward(config, block, decodes);
    if (config->traits & SHARED_BLOCKS &&
        config->block >= config_size_or(config, "num_hidden_groups", 1))
        FOR_EACH(weight, block->weights, block->count)
            weight->tied = true;
}

void config_add_stack(const struct config *config, struct stack *stack, bool decodes)
{
    const double own_count =
        config_size_or(config, decodes ? "decoder_layers,num_decoder_layers" : "encoder_layers", 0);
    plan_make_stack(config->reading, stack,
                    own_count >= 1 ? own_count : config_size(config, DEPTH_KEYS));
    struct config each = *config;
    for (each.block = 0; (size_t)each.block < stack->count; each.block++)
        add_block(&each, &stack->blocks[each.block], decodes);
}
