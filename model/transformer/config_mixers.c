/* The sizes of the mixers that carry a state of fixed size in place of a KV cache. */
#include "model/transformer/config.h"

#include <math.h>

/* Qwen's Gated DeltaNet, and Kimi's variant of it, whose values are as wide as its keys. */
static struct mixer linear_attention(const struct config *config, double value_heads)
{
    const double width = config->plan->width,
                 head = config_hint(config, "linear_head_dim,linear_attn_config.head_dim");
    const double key_width = head ? head : config_hint(config, "linear_key_head_dim");
    const double values =
        value_heads * (head ? head : config_hint(config, "linear_value_head_dim"));
    const double keys = head ? values : config_hint(config, "linear_num_key_heads") * key_width;
    const double gates = head ? 2 * head * (1 + values / width) : values + value_heads;
    return (struct mixer){.projected = floor(2 * keys + values + gates + value_heads),
                          .inner = values,
                          .other_elements = 4 * (2 * keys + values),
                          .state_elements = values * key_width + 4 * (2 * keys + values)};
}

/* Mamba 2 has heads, and projects everything at once. Mamba derives its step from the inner width.
 */
static struct mixer state_space(const struct config *config, double state)
{
    const double width = config->plan->width,
                 heads = config_hint(config, "mamba_n_heads,mamba_num_heads,num_heads"),
                 head = config_hint(config, "mamba_head_dim");
    const double stated = head && heads ? head * heads : config_hint(config, "mamba_d_ssm");
    const double inner = stated ? stated : width * config_size_or(config, "mamba_expand,expand", 2);
    const double groups = config_hint(config, "mamba_n_groups,mamba_ngroups,n_groups");
    const double convolved = inner + 2 * groups * state,
                 kernel = config_size_or(config, "mamba_d_conv,conv_kernel", 4);
    const double stated_rank = config_hint(config, "mamba_dt_rank,time_step_rank"),
                 rank = stated_rank ? stated_rank : ceil(width / 16);
    return (struct mixer){.projected = inner + convolved + (groups ? heads : 0),
                          .inner = inner,
                          .other_elements = (kernel + 1) * convolved + inner +
                                            (groups ? 0 : inner * (2 * rank + 3 * state + 1)),
                          .state_elements = inner * state + kernel * convolved};
}

struct mixer config_mixer(const struct config *config)
{
    const double width = config->plan->width;
    const double value_heads =
        config_hint(config, "linear_num_value_heads,linear_num_heads,linear_attn_config.num_heads");
    const double state = config_hint(config, "mamba_d_state,ssm_state_size,state_size");
    const double kernel = config_hint(config, "conv_L_cache");
    if (value_heads)
        return linear_attention(config, value_heads);
    if (state)
        return state_space(config, state);
    if (kernel) /* It is a gated short convolution. */
        return (struct mixer){.projected = 3 * width,
                              .inner = width,
                              .other_elements = kernel * width,
                              .state_elements = kernel * width};
    /* Other mixers, such as RWKV's and lightning attention, are a few square matrices. */
    const double matrices = config_hint(config, "mixer_matrices");
    if (!config_find(config, "mixer_matrices"))
        config_doubt(config, "the size of its recurrent state is unknown");
    return (struct mixer){.projected = width * fmax(matrices - 1, 0),
                          .inner = matrices ? width : 0,
                          .state_elements = width * fmax(config_hint(config, "state_rows"), 128)};
}
