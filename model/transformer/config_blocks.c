/* The weights of a config's blocks. */
#include "model/transformer/config.h"

#include <math.h>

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

/* Queries may go through a narrow layer. */
static void add_queries(const struct config *config, struct block *block, bool biased)
{
    const double width = config->plan->width, rank = config_hint(config, "q_lora_rank");
    if (rank)
        config_add_linear(config, block, "attn_q_a", ROLE_ATTENTION_IN, width, rank, false);
    config_add_linear(config, block, "attn_q", ROLE_ATTENTION_IN, rank ? rank : width,
                      block->heads * block->key_width, biased);
    config_add_small(config, block, rank);
}

/* DeepSeek's: the keys and values go through a narrow layer, whose result is cached. */
static void add_latent_attention(const struct config *config, struct block *block)
{
    const double width = config->plan->width, heads = block->heads;
    const double latent = config_size(config, "kv_lora_rank");
    add_queries(config, block, false);
    config_add_linear(config, block, "attn_kv_a", ROLE_ATTENTION_IN, width, block->cached_width,
                      false);
    config_add_linear(config, block, "attn_kv_b", ROLE_ATTENTION_IN, latent,
                      heads * (config_size(config, "qk_nope_head_dim") + block->value_width),
                      false);
    config_add_linear(config, block, "attn_output", ROLE_ATTENTION_OUT, heads * block->value_width,
                      width, false);
    config_add_small(config, block, latent);
}

static void add_attention(const struct config *config, struct block *block)
{
    const unsigned traits = config->traits;
    const double width = config->plan->width, values = block->heads * block->value_width;
    const double rank = config_hint(config, "o_lora_rank"),
                 grouped = rank * config_hint(config, "o_groups");
    const bool biased = traits & QKV_BIASES,
               has_keys = !block->shares_cache || config_find(config, "cross_attention_layers");
    add_queries(config, block, biased);
    if (has_keys)
        config_add_linear(config, block, "attn_k", ROLE_ATTENTION_IN, width,
                          block->key_heads * block->key_width, biased && !(traits & NO_KEY_BIAS));
    if (has_keys && !rank && (block->window || !config_hint(config, "attention_k_eq_v")))
        config_add_linear(config, block, "attn_v", ROLE_ATTENTION_IN, width,
                          block->key_heads * block->value_width, biased);
    if (grouped)
        config_add_linear(config, block, "attn_output_a", ROLE_MIXER, values, rank, false);
    config_add_linear(config, block, "attn_output", ROLE_ATTENTION_OUT, grouped ? grouped : values,
                      width, traits & OUT_BIAS);
    config_add_small(config, block,
                     (traits & HEAD_NORMS ? 2 * block->key_width : 0) +
                         (traits & SINKS ? block->heads : 0));
}

/* A decoder that is used without its encoder still has these weights, but does not run them. */
static void add_cross_attention(const struct config *config, struct block *block)
{
    static const struct {
        const char *name;
        enum weight_role role;
    } parts[] = {{"cross_attn_q", ROLE_CROSS_QUERY},
                 {"cross_attn_k", ROLE_CROSS_KEYS},
                 {"cross_attn_v", ROLE_CROSS_KEYS},
                 {"cross_attn_o", ROLE_CROSS_OUT}};
    const unsigned traits = config->traits;
    const double width = config->plan->width, inner = block->heads * block->key_width;
    const bool biased[] = {traits & QKV_BIASES, traits & QKV_BIASES && !(traits & NO_KEY_BIAS),
                           traits & QKV_BIASES, traits & OUT_BIAS};
    for (int i = 0; i < 4; i++)
        config_add_linear(config, block, parts[i].name,
                          config->is_causal ? ROLE_SMALL : parts[i].role, i < 3 ? width : inner,
                          i < 3 ? inner : width, biased[i]);
}

static void add_side_branch(const struct config *config, struct block *block, const char *name,
                            double outputs)
{
    if (outputs >= 1)
        config_add_linear(config, block, name, ROLE_MIXER, config->plan->width, floor(outputs),
                          false);
}

/* Each of these is costed as one matmul of the token, with as many weights as it has in all. */
static void add_side_branches(const struct config *config, struct block *block)
{
    const double width = config->plan->width, rank = config_hint(config, "q_lora_rank");
    const double indexer =
        config_hint(config, "index_head_dim,indexer_head_dim") *
        (config_hint(config, "index_n_heads,indexer_n_heads") * (rank ? rank / width : 1) + 1);
    const struct mixer mixer = block->kind & RECURS ? config_mixer(config) : (struct mixer){0};
    if (config_hint(config, "attn_output_gate,use_attention_gate"))
        add_side_branch(config, block, "attn_gate", block->heads * block->value_width);
    add_side_branch(config, block, "indexer", block->summary_width ? indexer : 0);
    add_side_branch(config, block, "ssm_in", mixer.projected);
    if (mixer.inner) {
        config_add_linear(config, block, "ssm_out", ROLE_MIXER, mixer.inner, width, false);
        config_add_small(config, block, mixer.other_elements);
    }
    add_side_branch(config, block, "hyper_connection",
                    4 * config_hint(config, "hc_count") * config_hint(config, "hc_lowrank"));
    add_side_branch(config, block, "per_layer_proj",
                    3 * config_hint(config, "hidden_size_per_layer_input"));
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

static void add_block(const struct config *config, struct block *block, bool decodes, bool has_mlp)
{
    const double width = config->plan->width;
    const unsigned both = ENCODER | DECODER;
    const bool crosses = decodes && (config->family->traits & both) == both;
    config_describe_block(config, block, decodes);
    config_add_norms(config, block, count_norms(config) + crosses);
    config_add_small(config, block, config->traits & LAYER_SCALES ? 2 * width : 0);
    if (config_flag(config, "use_relative_position_bias", false))
        config_add_small(config, block, config_image_bias_rows(config) * block->heads);
    if (block->kind & ATTENDS)
        (config_size_or(config, "kv_lora_rank", 0) ? add_latent_attention : add_attention)(config,
                                                                                           block);
    add_side_branches(config, block);
    if (config->plan->distances)
        add_distances(config, block);
    if (crosses)
        add_cross_attention(config, block);
    if (has_mlp || block->kind & ONLY_MLP)
        config_add_feed_forward(config, block, decodes);
    if (config->traits & SHARED_BLOCKS &&
        config->block >= config_size_or(config, "num_hidden_groups", 1))
        FOR_EACH(weight, block->weights, block->count)
            weight->tied = true;
}

double config_depth(const struct config *config, bool decodes)
{
    const double own_count =
        config_size_or(config, decodes ? "decoder_layers,num_decoder_layers" : "encoder_layers", 0);
    const size_t listed = json_length(config_find(config, "layers_block_type"));
    if (config_hint(config, "blocks_per_layer"))
        return floor(config_hint(config, "blocks_per_layer")) * config_size(config, "num_layers");
    return own_count >= 1 ? floor(own_count)
           : listed       ? (double)listed
                          : config_size(config, DEPTH_KEYS);
}

void config_add_stack(const struct config *config, struct stack *stack, bool decodes)
{
    const double depth = config_depth(config, decodes);
    const bool has_mlp = !config_splits_sublayers(config) && !config_hint(config, "mixer_alone");
    plan_make_stack(config->reading, stack, depth);
    for (size_t i = 0; i < stack->count; i++) {
        struct config each = config_of_block(config, i);
        each.depth = depth;
        add_block(&each, &stack->blocks[i], decodes, has_mlp);
    }
}
