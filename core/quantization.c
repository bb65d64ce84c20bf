#include "core/quantization.h"

#include "base/text.h"

#include <math.h>
#include <string.h>

/* From ggml, December 2026. */
static const struct weight_type types[] = {
    {"fp32", 1, 4},       {"fp16", 1, 2},           {"q4_0", 32, 18},
    {"q4_1", 32, 20},     [6] = {"q5_0", 32, 22},   {"q5_1", 32, 24},
    {"q8_0", 32, 34},     {"q8_1", 32, 36},         {"q2_k", 256, 84},
    {"q3_k", 256, 110},   {"q4_k", 256, 144},       {"q5_k", 256, 176},
    {"q6_k", 256, 210},   {"q8_k", 256, 292},       {"iq2_xxs", 256, 66},
    {"iq2_xs", 256, 74},  {"iq3_xxs", 256, 98},     {"iq1_s", 256, 50},
    {"iq4_nl", 32, 18},   {"iq3_s", 256, 110},      {"iq2_s", 256, 82},
    {"iq4_xs", 256, 136}, {"int8", 1, 1},           {"int16", 1, 2},
    {"int32", 1, 4},      {"int64", 1, 8},          {"fp64", 1, 8},
    {"iq1_m", 256, 56},   {"bf16", 1, 2},           [34] = {"tq1_0", 256, 54},
    {"tq2_0", 256, 66},   [39] = {"mxfp4", 32, 17}, {"nvfp4", 64, 36},
    {"q1_0", 128, 18},
};

static const char *const file_types[] = {
    "fp32",   "fp16",   "q4_0",         "q4_1",   [7] = "q8_0", "q5_0",   "q5_1",
    "q2_k",   "q3_k_s", "q3_k_m",       "q3_k_l", "q4_k_s",     "q4_k_m", "q5_k_s",
    "q5_k_m", "q6_k",   "iq2_xxs",      "iq2_xs", "q2_k_s",     "iq3_xs", "iq3_xxs",
    "iq1_s",  "iq4_nl", "iq3_s",        "iq3_m",  "iq2_s",      "iq2_m",  "iq4_xs",
    "iq1_m",  "bf16",   [36] = "tq1_0", "tq2_0",  "mxfp4",      "nvfp4",  "q1_0",
};

const char *const weight_format_words[] = {
    "fp32",   "bf16", "fp16",   "q8_0",   "q6_k",   "q5_k_m", "q5_k_s", "q5_0", "q4_k_m",
    "q4_k_s", "q4_0", "iq4_xs", "q3_k_l", "q3_k_m", "q3_k_s", "q2_k",   NULL,
};

/* In the same order. The finer type is for the matrices that errors hurt most: with `throughout` in
 * every block, or else in half of them. */
static const struct mix {
    const char *usual, *output, *finer;
    bool throughout;
} mixes[] = {
    {"fp32", "fp32", "fp32", false}, {"bf16", "bf16", "bf16", false},
    {"fp16", "fp16", "fp16", false}, {"q8_0", "q8_0", "q8_0", false},
    {"q6_k", "q6_k", "q6_k", false}, {"q5_k", "q6_k", "q6_k", false},
    {"q5_k", "q6_k", "q5_k", false}, {"q5_0", "q6_k", "q5_0", false},
    {"q4_k", "q6_k", "q6_k", false}, {"q4_k", "q6_k", "q4_k", false},
    {"q4_0", "q6_k", "q4_0", false}, {"iq4_xs", "q6_k", "iq4_xs", false},
    {"q3_k", "q6_k", "q5_k", true},  {"q3_k", "q6_k", "q4_k", true},
    {"q3_k", "q6_k", "q3_k", false}, {"q2_k", "q6_k", "q3_k", true},
};

/* For rows that are no whole number of blocks. */
static const char *const fallbacks[][2] = {
    {"q2_k", "iq4_nl"}, {"q3_k", "iq4_nl"}, {"iq4_xs", "iq4_nl"},
    {"q4_k", "q5_0"},   {"q5_k", "q5_1"},   {"q6_k", "q8_0"},
};

const struct weight_type *weight_type_numbered(uint64_t number)
{
    return number < LENGTH(types) && types[number].name ? &types[number] : NULL;
}

int weight_type_precision(const char *name)
{
    const int precision = word_find(precision_words, name);
    return precision != UNKNOWN                       ? precision
           : list_has("fp64,int16,int32,int64", name) ? FP32
                                                      : INT8;
}

const char *precision_name(int precision, const char *weight_format)
{
    const bool is_packed = weight_format && weight_format[0] &&
                           word_find(precision_words, weight_format) == UNKNOWN &&
                           weight_type_precision(weight_format) == INT8;
    return is_packed ? weight_format : precision_words[precision];
}

const char *weight_format_numbered(uint64_t number)
{
    return number < LENGTH(file_types) ? file_types[number] : NULL;
}

static const struct weight_type *type_named(const char *name)
{
    const struct weight_type *type = types;
    while (!type->name || strcmp(type->name, name) != 0)
        type++;
    return type;
}

static const struct weight_type *type_for_rows(const char *name, double length)
{
    const struct weight_type *type = type_named(name);
    FOR_EACH(fallback, fallbacks, LENGTH(fallbacks))
        if (fmod(length, type->block_elements) && strcmp(name, (*fallback)[0]) == 0)
            type = type_named((*fallback)[1]);
    return fmod(length, type->block_elements) ? type_named("fp16") : type;
}

static bool is_finer(const struct mix *mix, const struct layer *layer, int blocks)
{
    const bool matters = strstr(layer->name, ".attn_v") || strstr(layer->name, ".ffn_down");
    const int block = layer->block - 1, eighth = blocks / 8;
    if (mix->throughout)
        return matters || strstr(layer->name, ".attn_output");
    return matters && (block < eighth || block >= 7 * blocks / 8 || (block - eighth) % 3 == 2);
}

double weight_format_bytes(int format, const struct accel_workload *workload,
                           const struct layer *layer)
{
    const struct mix *mix = &mixes[format];
    const bool is_table = strcmp(layer->name, "token_embd") == 0;
    if (!layer->weight_elements || !(is_table || layer_is_gemm(layer)) ||
        strstr(layer->name, "ffn_gate_inp"))
        return layer->weight_elements * sizeof(float);
    const bool is_output = is_table ? workload->language.tied : strcmp(layer->name, "output") == 0;
    const char *name = is_output                                         ? mix->output
                       : is_finer(mix, layer, workload->language.blocks) ? mix->finer
                                                                         : mix->usual;
    const struct weight_type *type = type_for_rows(name, layer->k);
    return ceil(layer->weight_elements / type->block_elements * type->block_bytes);
}
