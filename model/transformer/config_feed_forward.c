/* A block's MLP, or its mixture of experts. */
#include "model/transformer/config.h"

#include <math.h>
#include <string.h>

static void add_mlp(const struct config *config, struct block *block, double wide, double experts)
{
    static const char *const names[2][3] = {{"ffn_gate", "ffn_up", "ffn_down"},
                                            {"ffn_gate_exps", "ffn_up_exps", "ffn_down_exps"}};
    const double latent = experts ? config_hint(config, "moe_latent_size") : 0;
    const double width = latent ? latent : config->plan->width;
    if (latent)
        config_add_linear(config, block, "ffn_latent", ROLE_OTHER, config->plan->width, 2 * latent,
                          false);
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
    const double wide = config_size_or(
        config, decodes ? "decoder_ffn_dim" : "encoder_ffn_dim",
        config_size_or(config,
                       "block_ff_dim,intermediate_size,d_ff,n_inner,hidden_dim,ffn_dim,"
                       "ffn_hidden_size,ffn_config.ffn_hidden_size,dff,dim_ff,d_inner",
                       config->traits & GATED ? gated : usual));
    if (!config_hint(config, "block_auto_adjust_ff_dim"))
        return config_hint(config, "counts_both_halves") ? floor(wide / 2) : wide;
    const double step = fmax(config_hint(config, "block_multiple_of"), 1),
                 factor = config_size_or(config, "block_ffn_dim_multiplier", 1);
    return ceil(floor(factor * floor(wide * 2 / 3)) / step) * step;
}

static bool has_experts(const struct config *config, const struct block *block)
{
    const int at = config->block;
    const char *type = json_text(json_item(config_find(config, "mlp_layer_types"), (size_t)at));
    const struct json *enabled = config_find(config, "enable_moe_block,is_moe");
    const double period = config_hint(config, "expert_layer_period"),
                 step = config_hint(config, "decoder_sparse_step,interleave_moe_layer_step,"
                                            "moe_layer_interval");
    if (config_experts(config) < 2 || (enabled && !config_is_set(enabled)))
        return false;
    if (type || block->kind & ONLY_MLP)
        return type ? strcmp(type, "dense") != 0 : block->kind & ONLY_EXPERTS;
    if (config_find(config, "moe_layers"))
        return config_lists(config, "moe_layers", at);
    if (json_length(config_find(config, "moe_layer_freq")))
        return config_hint(config, "moe_layer_freq");
    return at >= config_hint(config,
                             "first_k_dense_replace,num_dense_layers,moe_layer_start_index") &&
           !config_lists(config, "mlp_only_layers", at) && (!step || !fmod(at + 1, step)) &&
           (!period || fmod(at, period) == config_hint(config, "expert_layer_offset"));
}

double config_experts(const struct config *config)
{
    return floor(config_size_or(config,
                                "num_local_experts,num_experts,n_routed_experts,moe_num_experts,"
                                "ffn_config.moe_num_experts",
                                0));
}

static double shared_width(const struct config *config, double dense, double each)
{
    const double count =
        config_hint(config, "n_shared_experts,num_shared_experts,moe_num_shared_experts");
    const double stated =
        config_hint(config, "shared_expert_intermediate_size,shared_intermediate_size,"
                            "moe_shared_expert_intermediate_size,shared_experts_intermediate_size");
    return config_hint(config, "enable_moe_block,use_mixed_mlp_moe") ? dense
           : stated                                                  ? stated
                                                                     : each * count;
}

void config_add_feed_forward(const struct config *config, struct block *block, bool decodes)
{
    const double wide = mlp_width(config, decodes), experts = config_experts(config);
    const double stated = config_hint(
        config, "intermediate_size_mlp,dense_intermediate_size,first_dense_intermediate_size,"
                "mlp_only_intermediate_size,prefix_dense_intermediate_size");
    /* Without experts, what would be the shared one is the whole MLP. */
    const double alone = experts ? 0 : config_hint(config, "shared_intermediate_size");
    const double dense =
        (stated  ? stated
         : alone ? alone
                 : wide) *
        (block->shares_cache && config_hint(config, "use_double_wide_mlp") ? 2 : 1);
    if (!has_experts(config, block)) {
        add_mlp(config, block, dense, 0);
        return;
    }
    const double each =
        config_size_or(config, "moe_intermediate_size,expert_ffn_hidden_size", wide);
    const bool gates_shared = config_hint(config, "shared_expert_intermediate_size");
    config_add_linear(config, block, "ffn_gate_inp", ROLE_OTHER, config->plan->width,
                      experts + gates_shared, config->traits & MLP_BIASES);
    add_mlp(config, block, each, experts);
    if (shared_width(config, dense, each))
        add_mlp(config, block, shared_width(config, dense, each), 0);
}
