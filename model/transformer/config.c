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

static const struct json *member(const struct json *json, char *key)
{
    char *dot = strchr(key, '.');
    if (!dot)
        return json_get(json, key);
    *dot = '\0';
    json = json_get(json_get(json, key), dot + 1);
    *dot = '.';
    return json;
}

static const struct json *find(const struct config *config, const char *keys, char key[48])
{
    while (list_next(&keys, key, 48)) {
        const struct json *own = json_get(config->overrides, key);
        const struct json *value = own ? own : member(config->json, key);
        if (json_is_given(value))
            return value;
    }
    return NULL;
}

const struct json *config_find(const struct config *config, const char *keys)
{
    char key[48];
    return find(config, keys, key);
}

double config_hint(const struct config *config, const char *keys)
{
    const struct json *value = config_find(config, keys);
    value =
        json_is(value, JSON_TYPE_ARRAY) ? json_item(value, (size_t)MAX(config->block, 0)) : value;
    const double number = json_is(value, JSON_TYPE_TRUE) ? 1 : json_number(value);
    return number > 0 && number <= MAX_SIZE ? number : 0;
}

bool config_lists(const struct config *config, const char *keys, int number)
{
    const struct json *list = config_find(config, keys);
    reading_spend(config->reading, json_length(list) * sizeof *list);
    JSON_FOR_ITEMS(item, list)
        if (json_number(item) == number)
            return true;
    return false;
}

bool config_is_set(const struct json *value)
{
    return json_is(value, JSON_TYPE_TRUE) || json_number(value) > 0 || json_length(value) ||
           json_member_count(value) || (json_text(value) && json_text(value)[0]);
}

bool name_has_part(const char *name, const char *parts)
{
    const size_t name_length = strlen(name);
    for (size_t length; *parts; parts += length + (parts[length] == ',')) {
        length = strcspn(parts, ",");
        if (memmem(name, name_length, parts, length))
            return true;
    }
    return false;
}

void config_doubt(const struct config *config, const char *format, ...)
{
    char doubt[DOUBT_BYTES];
    SET_TEXT_FROM_ARGUMENTS(doubt, format);
    if (!config->doubt[0])
        memcpy(config->doubt, doubt, sizeof doubt);
}

/* The keys of per_layer_config are numbers with leading zeros. */
struct config config_of_block(const struct config *config, size_t block)
{
    struct config each = *config;
    char key[16];
    each.block = (int)block;
    for (int digits = 1; digits <= 4 && !each.overrides; digits++)
        each.overrides = json_get(json_get(config->json, "per_layer_config"),
                                  SET_TEXT(key, "%0*d", digits, each.block));
    return each;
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
        if (config_find(config, row->keys))
            config->traits = config_flag(config, row->keys, false) ? config->traits | row->traits
                                                                   : config->traits & ~row->traits;
    }
    if (starts_with(config_text(config->json, "feed_forward_proj"), "gated"))
        config->traits |= GATED;
}

static const char *class_of(const struct json *json)
{
    const char *class = json_text(json_item(json_get(json, "architectures"), 0));
    return class ? class : "";
}

/* A copy of `part`, in which the outer config and then the family fill the gaps. */
static const struct json *completed(struct reading *reading, const struct json *part,
                                    const struct json *outer)
{
    struct json *json = json_new(JSON_TYPE_OBJECT, &reading->documents);
    json_put_members(json, part);
    const char *type = config_text(part, "model_type");
    if (!family_of(type) && !decoder_family_of(type) && family_type_of_class(class_of(part)))
        json_put_string(json, "model_type", type = family_type_of_class(class_of(part)));
    if (json_get(part, "padded_vocab_size"))
        json_put(json, "vocab_size", json_get(part, "padded_vocab_size"));
    char key[48];
    for (const char *keys = "vocab_size,tie_word_embeddings"; list_next(&keys, key, sizeof key);)
        if (!json_is_given(json_get(json, key)) && json_get(outer, key))
            json_put(json, key, json_get(outer, key));
    if (json_is(json_get(outer, "tie_word_embeddings"), JSON_TYPE_TRUE))
        json_put_bool(json, "tie_word_embeddings", true);
    for (const char *pairs = family_defaults(type); list_next(&pairs, key, sizeof key);) {
        char *equals = key + strcspn(key, "=");
        *equals = '\0';
        if (!json_get(json, key))
            json_put_integer(json, key, strtol(equals + 1, NULL, 10));
    }
    if (reading->documents.exhausted || !json_index(json, &(const char *){NULL}))
        reading_fail_memory(reading);
    return json;
}

/* Llama's heirs keep its name for the wide layer, and GPT's do not. A gate makes the larger model,
 * so it is assumed unless the activation is one that goes without. */
static const struct model_family *guess_family(const struct config *config)
{
    const bool is_gated =
        config_find(config, "intermediate_size,ffn_hidden_size,moe_intermediate_size") &&
        !list_has("relu2,xielu", config_text(config->json, "hidden_act"));
    return family_of(is_gated ? "llama" : "gpt_neox");
}

static bool has_usual_sizes(const struct config *config)
{
    return config_find(config, WIDTH_KEYS) && config_find(config, DEPTH_KEYS) &&
           config_find(config, HEAD_KEYS ",decoder_attention_heads") &&
           config_find(config, "vocab_size");
}

static void find_family(struct config *config)
{
    const char *type = config_text(config->json, "model_type");
    const struct model_family *exact = family_of(type), *listed = decoder_family_of(type);
    const bool generates = config->is_causal || config->has_towers;
    config->is_exact = exact && !(config->is_causal && exact->traits & ENCODER);
    config->family = exact                                                  ? exact
                     : listed && (generates || !(listed->traits & ENCODER)) ? listed
                                                                            : NULL;
    config->is_listed = config->family;
    if (!config->family && generates && has_usual_sizes(config))
        config->family = guess_family(config);
}

static void put_missing(struct config *config, const char *keys, double size)
{
    char key[48];
    if (!config_find(config, keys) && list_next(&keys, key, sizeof key))
        json_put_rounded((struct json *)config->json, key, size);
}

static void take_seen_sizes(struct config *config, struct seen_sizes seen)
{
    if (!seen.width || !seen.depth)
        return;
    put_missing(config, WIDTH_KEYS, seen.width);
    put_missing(config, DEPTH_KEYS, seen.depth);
    put_missing(config, "vocab_size", seen.vocabulary);
    put_missing(config, HEAD_KEYS, 1);
    if (config->reading->documents.exhausted)
        reading_fail_memory(config->reading);
    config_doubt(config, "the model type '%.60s' is unknown, and so is the size of its KV cache",
                 config_text(config->json, "model_type"));
    config->family = guess_family(config);
}

bool config_open(struct config *config, struct reading *reading, const struct json *json,
                 struct seen_sizes (*see)(const void *context), const void *context)
{
    /* A model that speaks has its language model in a part of its own. */
    const struct json *thinker = json_get(json, "thinker_config"),
                      *outer = thinker ? thinker : json;
    const struct json *text_part =
        config_find(&(struct config){.json = outer}, "text_config,llm_config,language_config");
    const char *class = class_of(json);
    *config = (struct config){.reading = reading, .class = class, .block = UNKNOWN};
    if (!json_is(json, JSON_TYPE_OBJECT))
        return false;
    config->doubt = reading_alloc(reading, DOUBT_BYTES, 1);
    /* A repository with code of its own calls its class what it likes, and lists its uses. */
    const bool is_mapped = json_get(json_get(json, "auto_map"), "AutoModelForCausalLM") &&
                           (!strstr(class, "For") || ends_with(class, "Generation")) &&
                           !family_of(config_text(json, "model_type"));
    const bool is_named =
        ends_with(class, "ForCausalLM") || ends_with(class, "ForConditionalGeneration");
    config->is_causal = ends_with(class, "ForCausalLM") || strstr(class, "LMHead") ||
                        ends_with(class, "GenerationDecoder") || thinker ||
                        (is_mapped && !config_is_set(json_get(json, "is_encoder_decoder")));
    const bool generates = config->is_causal || is_named,
               is_nested = generates && json_is(text_part, JSON_TYPE_OBJECT);
    config->has_towers = is_nested || (generates && json_get(json, "vision_config"));
    config->json = completed(reading, is_nested ? text_part : outer, outer);
    const struct model_family *exact = family_of(config_text(json, "model_type"));
    if (config->is_causal && exact && exact->traits & ENCODER &&
        reading_counts_as_results1(reading))
        config->is_causal = false;
    find_family(config);
    const bool was_read = exact || (is_named && has_usual_sizes(config) &&
                                    (config->has_towers || ends_with(class, "ForCausalLM")));
    if (!config->family && config->is_causal)
        take_seen_sizes(config, see(context));
    if (!config->family || (!was_read && reading_counts_as_results1(reading)))
        return false;
    config->traits = config->family->traits;
    if (config->is_causal) /* An encoder's family can be trained as a decoder too. */
        config->traits = (config->traits & ~ENCODER) | DECODER;
    if (config->is_causal && config->family->medium == MEDIUM_IMAGE)
        return false;
    apply_switches(config);
    return true;
}
