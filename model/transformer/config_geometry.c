/* What each block of a config is, apart from its weights: how it mixes tokens, and what it caches.
 * Families name these things in many ways, and no name here belongs to only one of them. */
#include "base/text.h"
#include "model/transformer/config.h"
#include "os/file.h"

#include <math.h>
#include <string.h>

#define TYPE_LISTS "layer_types,layers_block_type,block_types"
#define WINDOW_KEYS "sliding_window,sliding_window_size,attention_window_size"

static const struct {
    const char *names;
    unsigned kind;
} block_types[] = {
    {"full_attention,attention,*", ATTENDS},
    {"sliding_attention", ATTENDS | SLIDES},
    {"chunked_attention", ATTENDS | CHUNKS},
    {"indexed_attention,deepseek_sparse_attention,qwen_sparse_attention,minimax_m3_sparse",
     ATTENDS | INDEXES},
    {"compressed_sparse_attention", ATTENDS | SLIDES | INDEXES},
    {"heavily_compressed_attention", ATTENDS | SLIDES},
    {"linear_attention,mamba,conv,recurrent,M", RECURS},
    {"hybrid", ATTENDS | RECURS},
    {"hybrid_sliding", ATTENDS | SLIDES | RECURS},
    {"mlp,-", ONLY_MLP},
    {"moe,E", ONLY_MLP | ONLY_EXPERTS},
};

/* Returns the name of the block's type, or NULL. A short list repeats. */
static const char *stated_type(const struct config *config, char letter[2])
{
    const struct json *list = config_find(config, TYPE_LISTS);
    const char *pattern = config_text(config->json, "hybrid_override_pattern");
    if (json_length(list))
        return json_text(json_item(list, (size_t)config->block % json_length(list)));
    if (strnlen(pattern, MAX_BLOCKS) <= (size_t)config->block)
        return NULL;
    letter[0] = pattern[config->block];
    return letter;
}

/* Older hybrids list the blocks that attend, or give their period. */
static bool attends_by_position(const struct config *config)
{
    const int at = config->block;
    const double interval = config_hint(config, "full_attention_interval,layer_group_size"),
                 period = config_hint(config, "attn_layer_period");
    if (config_find(config, "attn_layer_indices,full_attn_idxs"))
        return config_lists(config, "attn_layer_indices,full_attn_idxs", at);
    if (config_find(config, "linear_attn_config.full_attn_layers"))
        return config_lists(config, "linear_attn_config.full_attn_layers", at + 1);
    if (config_find(config, "attn_type_list"))
        return config_hint(config, "attn_type_list");
    return period     ? fmod(at, period) == config_hint(config, "attn_layer_offset")
           : interval ? !fmod(at + 1, interval)
                      : !(config->traits & RECURRENT);
}

/* A bare sliding_window is often left over from another model, so the family must be known to use
 * it. */
static bool slides_by_position(const struct config *config)
{
    const char *pattern = config_text(config->json, "sliding_window_pattern");
    const double stated = config_hint(config, "sliding_window_pattern,global_attn_every_n_layers");
    const double period = stated ? stated : config->family->period;
    if (pattern[0])
        return pattern[(size_t)config->block % strnlen(pattern, MAX_BLOCKS)] == 'L';
    if (config_find(config, "hybrid_layer_pattern"))
        return config_hint(config, "hybrid_layer_pattern");
    if (config_find(config, "use_sliding_window"))
        return config_hint(config, "use_sliding_window") &&
               config->block >= config_hint(config, "max_window_layers");
    return period && fmod(config->block + 1, period);
}

static unsigned kind_of(const struct config *config)
{
    char letter[2] = "";
    const char *type = stated_type(config, letter);
    FOR_EACH(row, block_types, type ? LENGTH(block_types) : 0)
        if (list_has(row->names, type))
            return row->kind | (config_hint(config, "attention_window_size") ? SLIDES : 0);
    if (type) {
        config_doubt(config, "it has blocks of the type '%.60s', which is unknown", type);
        return ATTENDS;
    }
    if (!attends_by_position(config))
        return RECURS;
    const bool is_listed = json_length(config_find(config, "no_rope_layers"));
    if (config_hint(config, "attention_chunk_size") &&
        (is_listed ? config_hint(config, "no_rope_layers") != 0 : (config->block + 1) % 4 != 0))
        return ATTENDS | CHUNKS;
    const bool compresses = config_hint(config, "compress_ratios");
    return ATTENDS | (slides_by_position(config) ? SLIDES : 0) |
           (config_hint(config, "index_topk") && !compresses ? INDEXES : 0) |
           (config_hint(config, "parallel_mixer") ? RECURS : 0);
}

bool config_splits_sublayers(const struct config *config)
{
    JSON_FOR_ITEMS(type, config_find(config, TYPE_LISTS))
        if (json_text(type) && list_has("mlp,moe", json_text(type)))
            return true;
    return config_text(config->json, "hybrid_override_pattern")[0];
}

static bool shares_cache(const struct config *config)
{
    const char *mode =
        json_text(json_item(config_find(config, "kv_sharing_modes"), (size_t)config->block));
    return config->block >= config->depth - config_hint(config, "num_kv_shared_layers") ||
           (mode && strcmp(mode, "reuse") == 0) ||
           (config_find(config, "kv_source_layers") &&
            config_hint(config, "kv_source_layers") != config->block);
}

/* A looped model runs some of its blocks several times, and each pass has a cache of its own. */
static double passes_of(const struct config *config)
{
    const double passes = config_hint(config, "total_ut_steps,num_loops,loop_num_passes,"
                                              "n_recurrent_loops");
    const double first = config_hint(config, "loop_layer_index_start,n_input_layers"),
                 end = config_hint(config, "loop_layer_index_end");
    const double last = end ? end : config->depth - config_hint(config, "n_output_layers");
    return passes > 1 && config->block >= first && config->block < last
               ? fmin(floor(passes), MAX_BLOCKS)
               : 1;
}

/* Returns the size that only a sliding block, or only a full one, has; or else `usual`. */
static double own_size(const struct config *config, unsigned kind, const char *sliding_keys,
                       const char *full_keys, double usual)
{
    const double size = config_hint(config, kind & SLIDES ? sliding_keys : full_keys);
    return size >= 1 ? size : usual;
}

/* Falcon's later layout overrides its multi_query. */
static double key_heads(const struct config *config, const struct block *block)
{
    if (config_flag(config, "new_decoder_architecture", false))
        return config_size_or(config, "num_kv_heads", block->heads);
    const double usual = config_size_or(
        config,
        "num_key_value_heads,attn_config.kv_n_heads,num_attention_groups,multi_query_group_num",
        block->heads);
    return config->traits & MULTI_QUERY
               ? 1
               : own_size(config, block->kind, "swa_num_key_value_heads",
                          config_hint(config, "attention_k_eq_v") ? "num_global_key_value_heads"
                                                                  : "",
                          usual);
}

/* Sparse attention keeps an indexer's keys, and compressed attention a summary of the tokens that
 * have left its window. */
static double summary_width(const struct config *config, const struct block *block)
{
    char letter[2] = "";
    const char *type = stated_type(config, letter);
    const char *indexer =
        json_text(json_item(config_find(config, "indexer_types"), (size_t)config->block));
    const double listed = config_hint(config, "compress_ratios"),
                 rate = json_number_or(
                     type ? json_get(config_find(config, "compress_rates"), type) : NULL, listed);
    const double pooled = config_hint(config, "indexer_compress_ratio,index_compression");
    const bool indexes = block->kind & INDEXES && !(indexer && strcmp(indexer, "shared") == 0);
    return (rate >= 1 ? block->key_width / rate : 0) +
           indexes * config_hint(config, "index_head_dim,indexer_head_dim") /
               fmax(fmax(rate, pooled), 1);
}

static void describe_attention(const struct config *config, struct block *block, bool decodes)
{
    const double width = config->plan->width;
    const double stack_heads =
        config_size_or(config, decodes ? "decoder_attention_heads" : "encoder_attention_heads", 0);
    block->heads = stack_heads >= 1 ? floor(stack_heads)
                                    : config_size(config, "num_attention_heads_per_layer," HEAD_KEYS
                                                          ",num_heads");
    block->heads = own_size(config, block->kind, "swa_num_attention_heads", "", block->heads);
    block->key_width =
        own_size(config, block->kind, "swa_head_dim", "global_head_dim",
                 config_size_or(config, "head_dim,d_kv,attention_head_dim,kv_channels,dim_head",
                                floor(width / block->heads)));
    block->value_width = config_size_or(config, "v_head_dim", block->key_width);
    block->key_heads = key_heads(config, block);
    block->cached_width = block->key_heads * (block->key_width + block->value_width);
    if (config_size_or(config, "kv_lora_rank", 0)) {
        const double rotated = config_size_or(config, "qk_rope_head_dim", 0);
        block->key_width = config_size(config, "qk_nope_head_dim") + rotated;
        block->cached_width = config_size(config, "kv_lora_rank") + rotated;
    } else if (config_hint(config, "o_lora_rank")) { /* Its keys are also its values. */
        block->cached_width /= 2;
    }
    block->window = block->kind & CHUNKS   ? config_hint(config, "attention_chunk_size")
                    : block->kind & SLIDES ? config_hint(config, WINDOW_KEYS)
                                           : 0;
    block->summary_width = summary_width(config, block);
    block->shares_cache =
        shares_cache(config) || config_lists(config, "cross_attention_layers", config->block);
}

void config_describe_block(const struct config *config, struct block *block, bool decodes)
{
    block->kind = kind_of(config);
    block->passes = passes_of(config);
    if (block->kind & ATTENDS)
        describe_attention(config, block, decodes);
    if (block->kind & RECURS)
        block->state_elements = config_mixer(config).state_elements;
}

void config_doubt_unread_keys(const struct config *config)
{
    static const char *const patterns[] = {
        "*window*",        "*loop*",    "*cycle*",       "*recurren*", "*compress*",
        "*kv*shar*",       "*shar*kv*", "*kv*source*",   "*kv*reuse*", "*attention*chunk*",
        "*layer*pattern*", "use_cla",   "*block_configs"};
    const bool is_listed =
        config_find(config, TYPE_LISTS ",sliding_window_pattern,use_sliding_window");
    JSON_FOR_MEMBERS(value, config->json) {
        const bool is_read =
            list_has("num_kv_shared_layers,kv_sharing_modes,kv_source_layers,max_window_layers,"
                     "use_sliding_window,sliding_window_pattern,_sliding_window_pattern,"
                     "attention_chunk_size,indexer_compress_ratio,hybrid_layer_pattern",
                     value->key) ||
            (is_listed && list_has(WINDOW_KEYS, value->key));
        FOR_EACH(pattern, patterns, is_read || !config_is_set(value) ? 0 : LENGTH(patterns))
            if (os_matches(*pattern, value->key, 0))
                config_doubt(config, "the effect of its %.60s on the KV cache is unknown",
                             value->key);
    }
}
