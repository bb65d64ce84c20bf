#include "model/transformer/packing.h"

#include "base/text.h"
#include "model/files.h"
#include "os/file.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* NVIDIA's ModelOpt writes its settings here, and not into the config. */
#define SIDECAR "hf_quant_config.json"

enum { PATTERN_BYTES = 256 };

/* What Transformers calls the modules that llama.cpp's names stand for. */
static const char *const module_names[][2] = {
    {"attn_q*", "self_attn.q_proj"},
    {"attn_k*", "self_attn.k_proj"},
    {"attn_v", "self_attn.v_proj"},
    {"attn_*", "self_attn.o_proj"},
    {"ffn_gate_exps", "mlp.experts.0.gate_proj"},
    {"ffn_up_exps", "mlp.experts.0.up_proj"},
    {"ffn_down_exps", "mlp.experts.0.down_proj"},
    {"ffn_gate", "mlp.gate_proj"},
    {"ffn_up", "mlp.up_proj"},
    {"ffn_down", "mlp.down_proj"},
    {"ssm_*", "linear_attn.out_proj"},
    {"*", "other"},
};

static bool is_packable(const struct weight *weight)
{
    return weight->role >= ROLE_ATTENTION_IN && weight->role <= ROLE_DOWN;
}

static double number_in(const struct json *json, const char *key)
{
    return json_number_or(json_get(json, key), 0);
}

/* Where the bits are stated: compressed-tensors and HQQ keep them further in. */
static const struct json *scheme_of(const struct json *settings)
{
    const struct json *first_group = json_first_member(json_get(settings, "config_groups"));
    const struct json *inner =
        first_group ? json_get(first_group, "weights")
                    : json_get(json_get(settings, "quant_config"), "weight_quant_params");
    return inner ? inner : settings;
}

static double bits_of(const struct json *scheme, const char *method)
{
    static const char *const keys[] = {"bits", "num_bits", "nbits", "w_bit"};
    FOR_EACH(key, keys, LENGTH(keys))
        if (number_in(scheme, *key) >= 1 && number_in(scheme, *key) <= 16)
            return number_in(scheme, *key);
    return json_is(json_get(scheme, "load_in_4bit"), JSON_TYPE_TRUE) || strchr(method, '4') ? 4 : 8;
}

static const struct json *settings_of(const struct config *config, const struct json *outer)
{
    struct reading *reading = config->reading;
    const struct json *own = json_get(outer, "quantization_config"),
                      *nested = json_get(config->json, "quantization_config");
    if (json_is(own, JSON_TYPE_OBJECT) ||
        !(json_is_given(nested) || files_have(reading, SIDECAR)) ||
        reading_counts_as_results1(reading))
        return own;
    if (json_is_given(nested))
        return nested;
    files_switch(reading, SIDECAR);
    const struct json *sidecar = reading_json(reading, 0, reading->size);
    reading->part = NULL;
    return json_get(sidecar, "quantization") ? json_get(sidecar, "quantization") : sidecar;
}

/* The 4-bit floats have a scale of one byte, MLX has an offset beside each scale, and bitsandbytes
 * has fp32 scales unless it quantizes those too. */
static double scale_bits(const struct json *settings, const char *kind, double value_bits)
{
    const double group = number_in(scheme_of(settings), "group_size");
    if (strcasestr(kind, "mxfp"))
        return 8.0 / 32;
    if (strcasestr(kind, "nvfp4"))
        return 8.0 / 16;
    if (strcmp(kind, "bitsandbytes") == 0 && value_bits == 4)
        return config_is_set(json_get(settings, "bnb_4bit_use_double_quant")) ? 8.0 / 64
                                                                              : 32.0 / 64;
    return group >= 1 ? (strcmp(kind, "mlx") == 0 ? 32 : 16) / group : 0;
}

struct weight_packing packing_of(const struct config *config, const struct json *outer)
{
    const struct json *mlx = json_get(outer, "quantization");
    const bool is_mlx = json_get(mlx, "bits");
    const struct json *settings = is_mlx ? mlx : settings_of(config, outer);
    if (!json_is(settings, JSON_TYPE_OBJECT))
        return (struct weight_packing){0};
    const char *algorithm = config_text(settings, "quant_algo"),
               *format = config_text(settings, "format");
    const char *stated = is_mlx ? "mlx" : config_text(settings, "quant_method"),
               *method = stated[0]      ? stated
                         : algorithm[0] ? "modelopt"
                                        : "quantized";
    const char *kind = algorithm[0] ? algorithm : strstr(format, "fp4") ? format : method;
    const double value_bits = bits_of(scheme_of(settings), kind);
    return (struct weight_packing){
        .method = method,
        .value_bits = value_bits,
        .bits = value_bits + scale_bits(settings, kind, value_bits),
        .is_mlx = is_mlx,
        .only_experts = strcmp(method, "mxfp4") == 0 && config_experts(config),
        .ignored = config_find(&(struct config){.json = settings},
                               "modules_to_not_convert,ignore,exclude_modules,ignored_layers,"
                               "llm_int8_skip_modules,exclude"),
        .groups = json_get(settings, "config_groups")};
}

/* Turns the plain kind of regular expression that these lists hold into a shell's pattern. Returns
 * false for any other kind. */
static bool translate(const char *expression, char pattern[PATTERN_BYTES])
{
    static const char *const pieces[][2] = {{".*", "*"},  {".+", "*"},        {"[.]", "."},
                                            {"\\.", "."}, {"\\d+", "[0-9]*"}, {"[0-9]+", "[0-9]*"},
                                            {"^", ""},    {"$", "."}};
    for (pattern[0] = '\0'; *expression;) {
        const char *const(*piece)[2] = pieces;
        while (piece < pieces + LENGTH(pieces) && !starts_with(expression, (*piece)[0]))
            piece++;
        const bool is_plain = piece == pieces + LENGTH(pieces);
        if (is_plain && strchr("()[]{}|?+*\\", *expression))
            return false;
        text_add(pattern, PATTERN_BYTES, "%.*s", is_plain ? 1 : PATTERN_BYTES,
                 is_plain ? expression : (*piece)[1]);
        expression += is_plain ? 1 : strlen((*piece)[0]);
    }
    return true;
}

/* Sets `is_packed` of the weights whose modules the pattern fits. Checkpoints differ in what comes
 * before "layers", so that part is dropped. */
static void mark_matches(const struct config *config, const char *pattern, bool is_packed)
{
    const struct stack *stack =
        config->plan->decoder.count ? &config->plan->decoder : &config->plan->encoder;
    const char *layers = strstr(pattern, "layers.");
    char whole[PATTERN_BYTES + 8], name[96], *end = NULL;
    SET_TEXT(whole, "*%s*", layers ? layers : pattern);
    const size_t named = layers ? strtoul(layers + strlen("layers."), &end, 10) : 0;
    const bool names_block = layers && end > layers + strlen("layers.") && *end == '.';
    for (size_t i = names_block ? named : 0; i < stack->count && (!names_block || i == named);
         i++) {
        FOR_EACH(weight, stack->blocks[i].weights, stack->blocks[i].count) {
            if (!is_packable(weight))
                continue;
            size_t row = 0;
            while (!os_matches(module_names[row][0], weight->name, 0))
                row++;
            reading_spend(config->reading, PATTERN_BYTES);
            if (os_matches(whole, SET_TEXT(name, ".model.layers.%zu.%s.", i, module_names[row][1]),
                           0))
                weight->is_packed = is_packed;
        }
    }
}

/* A choice such as (q|k)_proj stands for each of its alternatives. */
static void mark_expression(const struct config *config, const char *expression, bool is_packed)
{
    const char *open = strchr(expression, '('), *close = open ? strpbrk(open + 1, "()") : NULL;
    char pattern[PATTERN_BYTES];
    reading_spend(config->reading, 16 * PATTERN_BYTES);
    if (close && *close == ')') {
        for (const char *at = open + 1 + 2 * starts_with(open, "(?:"); at <= close;
             at += strcspn(at, "|)") + 1)
            mark_expression(config,
                            SET_TEXT(pattern, "%.*s%.*s%s", (int)(open - expression), expression,
                                     (int)strcspn(at, "|)"), at, close + 1),
                            is_packed);
    } else if (translate(expression, pattern)) {
        mark_matches(config, pattern, is_packed);
    } else {
        config_doubt(config, "it is unknown which modules its pattern '%.60s' means", expression);
    }
}

static void mark_modules(const struct config *config, const struct json *list, bool is_packed)
{
    JSON_FOR_ITEMS(item, list) {
        const char *name = json_text(item) ? json_text(item) : "";
        char pattern[PATTERN_BYTES];
        if (!name[0] || strlen(name) >= PATTERN_BYTES - 8 || name_has_part(name, TOWER_NAMES))
            continue;
        if (starts_with(name, "re:"))
            mark_expression(config, name + strlen("re:"), is_packed);
        else
            mark_matches(config, strcmp(name, "Linear") == 0 ? "" : SET_TEXT(pattern, ".%s.", name),
                         is_packed);
    }
}

static void mark_usual(struct weight *weight, void *context)
{
    const struct weight_packing *packing = context;
    const bool has_targets = json_length(json_get(json_first_member(packing->groups), "targets"));
    weight->is_packed = packing->is_mlx ? weight->role != ROLE_SMALL
                                        : is_packable(weight) && !has_targets &&
                                              (weight->experts || !packing->only_experts);
}

void packing_mark(const struct config *config, const struct weight_packing *packing)
{
    if (!packing->method)
        return;
    struct weight_packing usual = *packing;
    const bool is_partial =
        packing->only_experts || packing->groups || json_length(packing->ignored);
    if (is_partial && reading_counts_as_results1(config->reading))
        usual = (struct weight_packing){.is_mlx = packing->is_mlx};
    plan_visit(config->plan, mark_usual, &usual);
    JSON_FOR_MEMBERS(group, usual.groups)
        mark_modules(config, json_get(group, "targets"), true);
    mark_modules(config, usual.ignored, false);
}

struct sizing {
    const struct weight_packing *packing;
    enum precision precision;
    struct packed_size size;
};

static void size_weight(struct weight *weight, void *context)
{
    struct sizing *sizing = context;
    const struct weight_packing *packing = sizing->packing;
    const bool is_packed = weight->is_packed;
    weight->precision = sizing->precision;
    weight->bytes = round(weight->elements *
                          (is_packed ? packing->bits / 8 : precision_bytes[sizing->precision]));
    if (weight->tied)
        return;
    sizing->size.packed_elements += is_packed ? weight->elements : 0;
    sizing->size.other_bytes += is_packed ? 0 : weight->bytes;
}

struct packed_size packing_apply(const struct weight_packing *packing, struct transformer *plan)
{
    struct sizing sizing = {.packing = packing, .precision = plan->precision};
    plan_visit(plan, size_weight, &sizing);
    return sizing.size;
}
