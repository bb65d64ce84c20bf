#include "model/transformer/config.h"

#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MAX_SIZE 0x1p31

const char *config_text(const struct json *json, const char *key)
{
    const char *text = json_text(json_get(json, key));
    return text ? text : "";
}

static const struct json *find(const struct config *config, const char *keys, char key[48])
{
    while (list_next(&keys, key, 48)) {
        const struct json *value = json_get(config->json, key);
        if (json_is_given(value))
            return value;
    }
    return NULL;
}

/* A list has a size for each block, or repeats one, as for a square's sides. */
static const struct json *item_of(const struct config *config, const char *key,
                                  const struct json *list)
{
    const struct json *item = json_item(list, (size_t)MAX(config->block, 0));
    if (!item ||
        (config->block == UNKNOWN && !json_same(item, json_item(list, json_length(list) - 1))))
        reading_fail(config->reading, ACCEL_ERROR_INPUT, REASON_UNSUPPORTED_FORMAT,
                     "%s: a list that is neither one size repeated nor a size for each block", key);
    return item;
}

double config_size_or(const struct config *config, const char *keys, double otherwise)
{
    char key[48];
    const struct json *value = find(config, keys, key);
    value = json_is(value, JSON_TYPE_ARRAY) ? item_of(config, key, value) : value;
    const double size = json_number(value);
    if (value && !(size >= 0 && size <= MAX_SIZE))
        reading_fail(config->reading, ACCEL_ERROR_INPUT, REASON_DAMAGED_FILE,
                     "%s: expected a number from 0 to %.0f, without quotes", key, MAX_SIZE);
    return value ? size : otherwise;
}

double config_size(const struct config *config, const char *keys)
{
    const double size = floor(config_size_or(config, keys, 0));
    if (!size)
        reading_fail(config->reading, ACCEL_ERROR_INPUT, REASON_DAMAGED_FILE,
                     "\"%.*s\" is missing or 0", (int)strcspn(keys, ","), keys);
    return size;
}

bool config_flag(const struct config *config, const char *keys, bool otherwise)
{
    char key[48];
    const struct json *value = find(config, keys, key);
    if (value && !json_is_bool(value))
        reading_fail(config->reading, ACCEL_ERROR_INPUT, REASON_DAMAGED_FILE,
                     "%s: expected true or false, without quotes", key);
    return value ? json_is(value, JSON_TYPE_TRUE) : otherwise;
}

static void apply_switches(struct config *config)
{
    static const struct {
        const char *keys;
        unsigned traits;
    } switches[] = {
        {"attention_bias", QKV_BIASES | OUT_BIAS},
        {"qkv_bias", QKV_BIASES},
        {"mlp_bias", MLP_BIASES},
        {"use_bias,enable_bias,bias", BIASES},
        {"tie_word_embeddings", TIED},
        {"use_swiglu_ffn,is_gated_act", GATED},
        {"multi_query", MULTI_QUERY},
        {"norm_bias", SHIFTED_NORMS},
        {"do_layer_norm_before", LAST_NORM},
        {"position_biased_input,use_absolute_position_embeddings", POSITIONS},
        {"relative_attention", DISTANCES},
        {"use_mask_token", MASK_TOKEN},
    };
    FOR_EACH(row, switches, LENGTH(switches)) {
        char key[48];
        if (find(config, row->keys, key))
            config->traits = config_flag(config, row->keys, false) ? config->traits | row->traits
                                                                   : config->traits & ~row->traits;
    }
    if (starts_with(config_text(config->json, "feed_forward_proj"), "gated"))
        config->traits |= GATED;
}

/* A copy of `part`, in which the outer config and then the family fill the gaps. */
static const struct json *completed(struct reading *reading, const struct json *part,
                                    const struct json *outer)
{
    struct json *json = json_new(JSON_TYPE_OBJECT, &reading->documents);
    json_put_members(json, part);
    char key[48];
    for (const char *keys = "vocab_size,tie_word_embeddings"; list_next(&keys, key, sizeof key);)
        if (!json_get(json, key) && json_get(outer, key))
            json_put(json, key, json_get(outer, key));
    for (const char *pairs = family_defaults(config_text(part, "model_type"));
         list_next(&pairs, key, sizeof key);) {
        char *equals = key + strcspn(key, "=");
        *equals = '\0';
        if (!json_get(json, key))
            json_put_integer(json, key, strtol(equals + 1, NULL, 10));
    }
    if (reading->documents.exhausted || !json_index(json, &(const char *){NULL}))
        reading_fail_memory(reading);
    return json;
}

/* Llama's heirs keep its name for the wide layer, and GPT's do not. NULL without attention. */
static const struct model_family *guess_family(const struct config *config)
{
    char key[48];
    if (!find(config, WIDTH_KEYS, key) || !find(config, DEPTH_KEYS, key) ||
        !find(config, HEAD_KEYS, key) || !find(config, "vocab_size", key))
        return NULL;
    return family_of(find(config, "intermediate_size,ffn_hidden_size", key) ? "llama" : "gpt_neox");
}

bool config_open(struct config *config, struct reading *reading, const struct json *json)
{
    const char *class = json_text(json_item(json_get(json, "architectures"), 0));
    const struct json *text_part = json_get(json, "text_config");
    *config = (struct config){.reading = reading, .class = class ? class : "", .block = UNKNOWN};
    if (!json_is(json, JSON_TYPE_OBJECT))
        return false;
    const bool is_causal = ends_with(config->class, "ForCausalLM"),
               generates = is_causal || ends_with(config->class, "ForConditionalGeneration"),
               is_nested = generates && json_is(text_part, JSON_TYPE_OBJECT);
    config->has_towers = is_nested || (generates && json_get(json, "vision_config"));
    config->json = completed(reading, is_nested ? text_part : json, json);
    config->family = family_of(config_text(config->json, "model_type"));
    config->is_guess = !config->family && (is_causal || config->has_towers);
    config->family = config->is_guess ? guess_family(config) : config->family;
    if (!config->family)
        return false;
    config->traits = config->family->traits;
    apply_switches(config);
    return true;
}
