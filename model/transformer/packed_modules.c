/* Which weights a quantizer has packed, going by the names of modules in its settings. */
#include "base/text.h"
#include "model/transformer/packing.h"
#include "os/file.h"

#include <stdlib.h>
#include <string.h>

enum { PATTERN_BYTES = 256 };

/* What Transformers' families call the modules that llama.cpp's names stand for. */
static const char *const module_names[][2] = {
    {"attn_q*", "self_attn.q_proj"},
    {"attn_k*", "self_attn.k_proj"},
    {"attn_v", "self_attn.v_proj"},
    {"attn_*", "self_attn.o_proj"},
    {"ffn_gate_exps",
     "mlp.experts.0.gate_proj,feed_forward.experts.0.gate_proj,block_sparse_moe.experts.0.w1"},
    {"ffn_up_exps",
     "mlp.experts.0.up_proj,feed_forward.experts.0.up_proj,block_sparse_moe.experts.0.w3"},
    {"ffn_down_exps",
     "mlp.experts.0.down_proj,feed_forward.experts.0.down_proj,block_sparse_moe.experts.0.w2"},
    {"ffn_gate", "mlp.gate_proj,feed_forward.gate_proj"},
    {"ffn_up", "mlp.up_proj,feed_forward.up_proj"},
    {"ffn_down", "mlp.down_proj,feed_forward.down_proj"},
    {"ssm_*", "linear_attn.out_proj,mamba.out_proj,mixer.out_proj"},
    {"*", "other"},
};

struct marking {
    const struct config *config;
    double packed_share; /* for the weights that match */
    bool has_matched;
};

static bool is_packable(const struct weight *weight)
{
    return weight->role >= ROLE_ATTENTION_IN && weight->role <= ROLE_DOWN;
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

static bool fits_module(const char *pattern, size_t block, const struct weight *weight)
{
    char module[48], name[96];
    size_t row = 0;
    while (!os_matches(module_names[row][0], weight->name, 0))
        row++;
    for (const char *names = module_names[row][1]; list_next(&names, module, sizeof module);)
        if (os_matches(pattern, SET_TEXT(name, ".model.layers.%zu.%s.", block, module), 0))
            return true;
    return false;
}

/* Checkpoints differ in what comes before "layers", so that part of the pattern is dropped. */
static void mark_matches(struct marking *marking, const char *pattern)
{
    const struct transformer *plan = marking->config->plan;
    const struct stack *stack = plan->decoder.count ? &plan->decoder : &plan->encoder;
    const char *layers = strstr(pattern, "layers.");
    char whole[PATTERN_BYTES + 8], *end = NULL;
    SET_TEXT(whole, "*%s*", layers ? layers : pattern);
    const size_t named = layers ? strtoul(layers + strlen("layers."), &end, 10) : 0;
    const bool names_block = layers && end > layers + strlen("layers.") && *end == '.';
    for (size_t i = names_block ? named : 0; i < stack->count && (!names_block || i == named);
         i++) {
        FOR_EACH(weight, stack->blocks[i].weights, stack->blocks[i].count) {
            reading_spend(marking->config->reading, PATTERN_BYTES / 2);
            if (is_packable(weight) && fits_module(whole, i, weight)) {
                weight->packed_share = marking->packed_share;
                marking->has_matched = true;
            }
        }
    }
}

/* A choice such as (q|k)_proj stands for each of its alternatives. */
static void mark_expression(struct marking *marking, const char *expression)
{
    const char *open = strchr(expression, '('), *close = open ? strpbrk(open + 1, "()") : NULL;
    char pattern[PATTERN_BYTES];
    reading_spend(marking->config->reading, (size_t)16 * PATTERN_BYTES);
    if (close && *close == ')') {
        for (const char *at = open + (starts_with(open, "(?:") ? 3 : 1); at <= close;
             at += strcspn(at, "|)") + 1)
            mark_expression(marking, SET_TEXT(pattern, "%.*s%.*s%s", (int)(open - expression),
                                              expression, (int)strcspn(at, "|)"), at, close + 1));
    } else if (translate(expression, pattern)) {
        mark_matches(marking, pattern);
    } else {
        config_doubt(marking->config, "it is unknown which modules its pattern '%.60s' means",
                     expression);
    }
}

static void mark_module(struct marking *marking, const char *name, bool is_expression)
{
    char pattern[PATTERN_BYTES];
    if (!name || !name[0] || strlen(name) >= PATTERN_BYTES - 8 || name_has_part(name, TOWER_NAMES))
        return;
    if (is_expression || starts_with(name, "re:"))
        mark_expression(marking, name + (is_expression ? 0 : strlen("re:")));
    else
        mark_matches(marking, strcmp(name, "Linear") == 0 ? "" : SET_TEXT(pattern, ".%s.", name));
}

static double share_of(const struct weight_packing *packing, const struct json *scheme)
{
    const double bits = packing_stated_bits(scheme),
                 group = config_hint(&(struct config){.json = scheme}, "group_size");
    const bool has_own_scales =
        group >= 1 && strcmp(config_text(packing->settings, "format"), "mixed-precision") == 0;
    const double scales = has_own_scales ? 16 / group : packing->bits - packing->value_bits;
    return bits ? (bits + scales) / packing->bits : 1;
}

/* compressed-tensors has groups of targets, of which a name overrides a class. */
static void mark_groups(const struct config *config, const struct weight_packing *packing)
{
    for (int by_name = 0; by_name < 2; by_name++) {
        JSON_FOR_MEMBERS(group, json_get(packing->settings, "config_groups")) {
            const struct json *targets = json_get(group, "targets");
            const char *first = json_text(json_first_item(targets));
            struct marking marking = {config, share_of(packing, json_get(group, "weights")), false};
            if (!first || by_name == (strcmp(first, "Linear") == 0))
                continue;
            JSON_FOR_ITEMS(target, targets)
                mark_module(&marking, json_text(target), false);
            if (!marking.has_matched)
                config_doubt(config, "it is unknown which modules '%.60s' packs", first);
        }
    }
}

/* GPTQModel's `dynamic` maps patterns to settings, where "-:" leaves a module out. MLX has a member
 * for each module that differs. */
static void mark_exceptions(const struct config *config, const struct weight_packing *packing)
{
    JSON_FOR_MEMBERS(rule,
                     packing->is_mlx ? packing->settings : json_get(packing->settings, "dynamic")) {
        const bool leaves_out = starts_with(rule->key, "-:") || json_is(rule, JSON_TYPE_FALSE);
        struct marking marking = {config, leaves_out ? 0 : share_of(packing, rule), false};
        if (leaves_out || json_is(rule, JSON_TYPE_OBJECT))
            mark_module(&marking, rule->key + (rule->key[0] && rule->key[1] == ':' ? 2 : 0),
                        !packing->is_mlx);
    }
}

static void mark_usual(struct weight *weight, void *context)
{
    const struct weight_packing *packing = context;
    const struct json *group = json_first_member(json_get(packing->settings, "config_groups"));
    weight->packed_share = packing->is_mlx
                               ? weight->role != ROLE_SMALL
                               : is_packable(weight) && !json_length(json_get(group, "targets")) &&
                                     (weight->experts || !packing->only_experts);
}

void packing_mark(const struct config *config, const struct weight_packing *packing)
{
    if (!packing->method)
        return;
    struct weight_packing usual = *packing;
    if (reading_counts_as_results1(config->reading))
        usual = (struct weight_packing){.is_mlx = packing->is_mlx};
    if (!packing->knows_bits)
        config_doubt(config,
                     "it is unknown how many bits %.60s gives a weight, so they are taken to be 8",
                     packing->method);
    plan_visit(config->plan, mark_usual, &usual);
    mark_groups(config, &usual);
    mark_exceptions(config, &usual);
    JSON_FOR_ITEMS(name, config_find(&(struct config){.json = usual.settings},
                                     "modules_to_not_convert,ignore,exclude_modules,ignored_layers,"
                                     "llm_int8_skip_modules,exclude"))
        mark_module(&(struct marking){.config = config}, json_text(name), false);
}
