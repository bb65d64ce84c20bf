/* What a config has before its blocks. Its small weights go with the last norm. */
#include "model/transformer/config.h"

#include <math.h>
#include <string.h>

double config_table_width(const struct config *config)
{
    return config_size_or(config, "embedding_size,word_embed_proj_dim", config->plan->width);
}

static void add_table(const struct config *config, const char *name, double width, double rows)
{
    plan_add(config->reading, &config->plan->front, name, ROLE_TABLE, width, rows);
}

static void add_positions(const struct config *config, double width)
{
    struct transformer *plan = config->plan;
    const double positions = plan->longest + (config->traits & TWO_MORE_POSITIONS ? 2 : 0);
    add_table(config, "position_embd", width, positions);
    if (config->traits & ENCODER && config->traits & DECODER) /* the encoder has its own */
        config_add_small(config, &plan->back,
                         config_size_or(config, "max_source_positions", positions) * width);
}

/* A limit of -1 stands for none. */
static void add_distance_table(const struct config *config)
{
    struct transformer *plan = config->plan;
    const double buckets = json_number_or(json_get(config->json, "position_buckets"), 0),
                 limit = json_number_or(json_get(config->json, "max_relative_positions"), 0);
    plan->distances = 2 * (buckets >= 1 ? config_size(config, "position_buckets")
                           : limit >= 1 ? config_size(config, "max_relative_positions")
                                        : plan->longest);
    config_add_small(config, &plan->back, plan->distances * plan->width);
    config_add_norms(config, &plan->back,
                     strstr(config_text(config->json, "norm_rel_ebd"), "layer_norm") != NULL);
}

static void add_text_front(const struct config *config)
{
    struct transformer *plan = config->plan;
    const unsigned traits = config->traits;
    const double narrow = config_table_width(config);
    const double per_layer = config_hint(config, "hidden_size_per_layer_input");
    add_table(config, "token_embd", narrow, plan->vocabulary);
    if (per_layer)
        add_table(config, "per_layer_token_embd", per_layer * config->depth,
                  config_size_or(config, "vocab_size_per_layer_input", plan->vocabulary));
    const double segments = traits & SEGMENTS ? config_size_or(config, "type_vocab_size", 2) : 0;
    if (segments)
        add_table(config, "token_types", narrow, segments);
    /* An encoder widens the sum of its tables, and a decoder only its tokens. */
    if (traits & POSITIONS)
        add_positions(config, traits & DECODER ? plan->width : narrow);
    if (narrow != plan->width || traits & SHARED_BLOCKS)
        config_add_linear(config, &plan->front, "embd_in", ROLE_OTHER, narrow, plan->width,
                          !(traits & DECODER));
    if (traits & DISTANCES)
        add_distance_table(config);
}

static void add_speech_front(const struct config *config)
{
    struct transformer *plan = config->plan;
    plan->channels = config_size(config, "num_mel_bins");
    plan->side = 2 * config_size(config, "max_source_positions");
    config_add_linear(config, &plan->front, "conv1", ROLE_STEM, 3 * plan->channels, plan->width,
                      true);
    config_add_linear(config, &plan->front, "conv2", ROLE_STEM, 3 * plan->width, plan->width, true);
}

/* BEiT has a bias for each offset between two patches, and three for the class token. */
double config_image_bias_rows(const struct config *config)
{
    const struct transformer *plan = config->plan;
    return plan->patch ? pow(2 * floor(plan->side / plan->patch) - 1, 2) + 3 : 0;
}

static void add_image_front(const struct config *config)
{
    struct transformer *plan = config->plan;
    const unsigned traits = config->traits;
    plan->channels = config_size_or(config, "num_channels", 3);
    plan->side = config_size(config, "image_size");
    plan->patch = config_size(config, "patch_size");
    plan->extra_tokens = traits & TEACHER_TOKEN ? 2 : traits & ATTENTION_POOL ? 0 : 1;
    const double positions =
        traits & POSITIONS ? pow(floor(plan->side / plan->patch), 2) + plan->extra_tokens : 0;
    const double tokens = plan->extra_tokens + (traits & MASK_TOKEN ? 1 : 0);
    config_add_linear(config, &plan->front, "patch_embd", ROLE_STEM,
                      plan->channels * plan->patch * plan->patch, plan->width,
                      !(traits & NO_PATCH_BIAS));
    config_add_small(config, &plan->back, (positions + tokens) * plan->width);
}

void config_add_front(const struct config *config)
{
    (config->plan->medium == MEDIUM_IMAGE ? add_image_front : add_text_front)(config);
    if (config->plan->medium == MEDIUM_SPEECH)
        add_speech_front(config);
}
