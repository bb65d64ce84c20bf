#include "core/quantization.h"

#include "base/text.h"

#include <math.h>
#include <string.h>

#define TYPE(name_, elements, bytes)                                                               \
    {                                                                                              \
        .name = (name_), .block_elements = (elements), .block_bytes = (bytes)                      \
    }
#define MIX(usual_, output_, finer_, all)                                                          \
    {                                                                                              \
        .usual = (usual_), .output = (output_), .finer = (finer_), .throughout = (all)             \
    }

/* The name, the elements in a block and its bytes, by ggml's type number (December 2026). */
static const struct weight_type types[] = {
    TYPE("fp32", 1, 4),       TYPE("fp16", 1, 2),           TYPE("q4_0", 32, 18),
    TYPE("q4_1", 32, 20),     [6] = TYPE("q5_0", 32, 22),   TYPE("q5_1", 32, 24),
    TYPE("q8_0", 32, 34),     TYPE("q8_1", 32, 36),         TYPE("q2_k", 256, 84),
    TYPE("q3_k", 256, 110),   TYPE("q4_k", 256, 144),       TYPE("q5_k", 256, 176),
    TYPE("q6_k", 256, 210),   TYPE("q8_k", 256, 292),       TYPE("iq2_xxs", 256, 66),
    TYPE("iq2_xs", 256, 74),  TYPE("iq3_xxs", 256, 98),     TYPE("iq1_s", 256, 50),
    TYPE("iq4_nl", 32, 18),   TYPE("iq3_s", 256, 110),      TYPE("iq2_s", 256, 82),
    TYPE("iq4_xs", 256, 136), TYPE("int8", 1, 1),           TYPE("int16", 1, 2),
    TYPE("int32", 1, 4),      TYPE("int64", 1, 8),          TYPE("fp64", 1, 8),
    TYPE("iq1_m", 256, 56),   TYPE("bf16", 1, 2),           [34] = TYPE("tq1_0", 256, 54),
    TYPE("tq2_0", 256, 66),   [39] = TYPE("mxfp4", 32, 17), TYPE("nvfp4", 64, 36),
    TYPE("q1_0", 128, 18),    TYPE("q2_0", 64, 18),         TYPE("f8_e4m3", 1, 1),
};

static const char *const file_types[] = {
    "fp32",    "fp16",   "q4_0",   "q4_1",   [7] = "q8_0", "q5_0",   "q5_1",         "q2_k",
    "q3_k_s",  "q3_k_m", "q3_k_l", "q4_k_s", "q4_k_m",     "q5_k_s", "q5_k_m",       "q6_k",
    "iq2_xxs", "iq2_xs", "q2_k_s", "iq3_xs", "iq3_xxs",    "iq1_s",  "iq4_nl",       "iq3_s",
    "iq3_m",   "iq2_s",  "iq2_m",  "iq4_xs", "iq1_m",      "bf16",   [36] = "tq1_0", "tq2_0",
    "mxfp4",   "nvfp4",  "q1_0",   "q2_0",   "f8_e4m3",
};

const char *const weight_format_words[] = {
    "fp32",   "bf16",   "fp16",   "q8_0",   "q6_k",    "q5_k_m", "q5_k_s", "q5_0",    "q4_k_m",
    "q4_k_s", "q4_0",   "iq4_xs", "q3_k_l", "q3_k_m",  "q3_k_s", "q2_k",   "mxfp4",   "q5_1",
    "q4_1",   "iq4_nl", "iq3_m",  "iq3_s",  "iq3_xxs", "iq2_m",  "iq2_xs", "iq2_xxs", "iq1_m",
    "iq1_s",  "tq2_0",  "tq1_0",  "q2_0",   "q1_0",    NULL,
};

/* The types that each of those formats uses, in the same order. The finer type is for the most
 * sensitive matrices: in every block with `throughout`, or else in half of the blocks. */
static const struct weight_mix {
    const char *usual, *output, *finer, *experts;
    bool throughout;
} mixes[] = {
    MIX("fp32", "fp32", "fp32", false),
    MIX("bf16", "bf16", "bf16", false),
    MIX("fp16", "fp16", "fp16", false),
    MIX("q8_0", "q8_0", "q8_0", false),
    MIX("q6_k", "q6_k", "q6_k", false),
    MIX("q5_k", "q6_k", "q6_k", false),
    MIX("q5_k", "q6_k", "q5_k", false),
    MIX("q5_0", "q6_k", "q5_0", false),
    MIX("q4_k", "q6_k", "q6_k", false),
    MIX("q4_k", "q6_k", "q4_k", false),
    MIX("q4_0", "q6_k", "q4_0", false),
    MIX("iq4_xs", "q6_k", "iq4_xs", false),
    MIX("q3_k", "q6_k", "q5_k", true),
    MIX("q3_k", "q6_k", "q4_k", true),
    MIX("q3_k", "q6_k", "q3_k", false),
    MIX("q2_k", "q6_k", "q3_k", true),
    {.usual = "q8_0", .output = "q8_0", .finer = "q8_0", .experts = "mxfp4"},
    MIX("q5_1", "q6_k", "q5_1", false),
    MIX("q4_1", "q6_k", "q4_1", false),
    MIX("iq4_nl", "q6_k", "iq4_nl", false),
    MIX("iq3_s", "q6_k", "q4_k", false),
    MIX("iq3_s", "q6_k", "iq3_s", false),
    MIX("iq3_xxs", "q5_k", "iq3_xxs", false),
    MIX("iq2_s", "q5_k", "iq3_s", false),
    MIX("iq2_xs", "q5_k", "q2_k", false),
    MIX("iq2_xxs", "q5_k", "q2_k", false),
    MIX("iq1_m", "q5_k", "q2_k", false),
    MIX("iq1_s", "q5_k", "q2_k", false),
    MIX("tq2_0", "q6_k", "tq2_0", false),
    MIX("tq1_0", "q6_k", "tq1_0", false),
    MIX("q2_0", "q6_k", "q2_0", false),
    MIX("q1_0", "q6_k", "q1_0", false),
};

const struct weight_type *weight_type_numbered(uint64_t number)
{
    return number < LENGTH(types) && types[number].name ? &types[number] : NULL;
}

enum precision weight_type_precision(const char *name)
{
    const int precision = word_find(precision_words, name);
    return precision != UNKNOWN                       ? precision
           : list_has("fp64,int16,int32,int64", name) ? FP32
                                                      : INT8;
}

const char *precision_name(enum precision precision, const char *weight_format)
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

/* A type with short blocks replaces one whose blocks do not divide a row. */
static const struct weight_type *type_for_rows(const char *name, double length)
{
    const struct weight_type *type = type_named(name);
    if (fmod(length, type->block_elements))
        type = type_named(strcmp(name, "q6_k") == 0   ? "q8_0"
                          : strcmp(name, "q5_k") == 0 ? "q5_1"
                          : strcmp(name, "q4_k") == 0 ? "q5_0"
                                                      : "iq4_nl");
    return fmod(length, type->block_elements) ? type_named("fp16") : type;
}

static bool is_finer(const struct weight_mix *mix, const struct layer *layer, int blocks)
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
    const struct weight_mix *mix = &mixes[format];
    const bool is_table = ends_with(layer->name, "token_embd");
    if (!layer->weight_elements || !(is_table || layer_is_gemm(layer)) ||
        strstr(layer->name, "ffn_gate_inp"))
        return layer->weight_elements * sizeof(float);
    const bool is_output = is_table ? workload->language.tied && layer->name[0] == 't'
                                    : strcmp(layer->name, "output") == 0;
    const bool is_coarse =
        type_named(mix->usual)->block_bytes * 8 < type_named(mix->usual)->block_elements * 2.6;
    const char *name = layer->experts && mix->experts                    ? mix->experts
                       : is_table && !is_output && is_coarse             ? "q3_k"
                       : is_output                                       ? mix->output
                       : is_finer(mix, layer, workload->language.blocks) ? mix->finer
                                                                         : mix->usual;
    const struct weight_type *type = type_for_rows(name, layer->k);
    return ceil(layer->weight_elements / type->block_elements * type->block_bytes);
}
