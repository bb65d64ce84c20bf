#include "model/transformer/families.h"

#include "base/text.h"

enum {
    CLASSIC = BIASES | SHIFTED_NORMS,
    LLAMA = DECODER | GATED | ROTARY | LAST_NORM,
    BERT = ENCODER | CLASSIC | POSITIONS | FIRST_NORM | TIED | OUTPUT_BIAS,
    GPT = DECODER | CLASSIC | LAST_NORM,
    BOTH = ENCODER | DECODER | TIED,
    VIT = ENCODER | CLASSIC | POSITIONS | LAST_NORM,
};

static const struct model_family families[] = {
    {"llama,mistral,mixtral,phi3,granite,deepseek_v2,deepseek_v3", LLAMA, 2, MEDIUM_TEXT, 0},
    {"smollm3,gemma", LLAMA | TIED, 2, MEDIUM_TEXT, 0},
    {"qwen2,qwen2_moe", LLAMA | QKV_BIASES, 2, MEDIUM_TEXT, 0},
    {"qwen2_vl,qwen2_vl_text,qwen2_5_vl,qwen2_5_vl_text", LLAMA | QKV_BIASES, 2, MEDIUM_TEXT, 0},
    {"qwen3,qwen3_moe,qwen3_vl_text", LLAMA | HEAD_NORMS, 2, MEDIUM_TEXT, 0},
    {"gemma2", LLAMA | TIED, 4, MEDIUM_TEXT, 2},
    {"gemma3_text", LLAMA | TIED | HEAD_NORMS, 4, MEDIUM_TEXT, 6},
    {"gpt_oss", LLAMA | BIASES | SINKS, 2, MEDIUM_TEXT, 2},
    {"gpt2", GPT | POSITIONS | TIED, 2, MEDIUM_TEXT, 0},
    {"gpt_bigcode", GPT | POSITIONS | TIED | MULTI_QUERY, 2, MEDIUM_TEXT, 0},
    {"gpt_neo", (GPT & ~QKV_BIASES) | POSITIONS | TIED, 2, MEDIUM_TEXT, 0},
    {"falcon", (GPT & ~BIASES) | ROTARY | TIED | MULTI_QUERY, 1, MEDIUM_TEXT, 0},
    {"mpt", DECODER | LAST_NORM | TIED, 2, MEDIUM_TEXT, 0},
    {"opt", GPT | POSITIONS | TWO_MORE_POSITIONS | TIED, 2, MEDIUM_TEXT, 0},
    {"bloom", GPT | FIRST_NORM | TIED, 2, MEDIUM_TEXT, 0},
    {"gpt_neox", GPT | ROTARY, 2, MEDIUM_TEXT, 0},
    {"starcoder2", GPT | ROTARY | TIED, 2, MEDIUM_TEXT, 0},
    {"phi", GPT | ROTARY | OUTPUT_BIAS, 1, MEDIUM_TEXT, 0},
    {"gptj", (GPT & ~(QKV_BIASES | OUT_BIAS)) | ROTARY | OUTPUT_BIAS, 1, MEDIUM_TEXT, 0},

    {"bert,roberta,xlm-roberta,camembert", BERT | POOLER | SEGMENTS, 2, MEDIUM_TEXT, 0},
    {"mpnet", BERT | POOLER | RELATIVE, 2, MEDIUM_TEXT, 0},
    {"distilbert", BERT, 2, MEDIUM_TEXT, 0},
    {"electra,deberta-v2", BERT | SEGMENTS, 2, MEDIUM_TEXT, 0},
    {"albert", BERT | POOLER | SEGMENTS | SHARED_BLOCKS, 2, MEDIUM_TEXT, 0},
    {"modernbert", ENCODER | GATED | ROTARY | LAST_NORM | TIED | OUTPUT_BIAS | NORMED_HEAD, 2,
     MEDIUM_TEXT, 0},
    {"siglip_text_model", ENCODER | CLASSIC | POSITIONS | LAST_NORM | POOLER, 2, MEDIUM_TEXT, 0},
    {"clip_text_model", ENCODER | CLASSIC | POSITIONS | LAST_NORM, 2, MEDIUM_TEXT, 0},

    {"t5,mt5", BOTH | RELATIVE | LAST_NORM, 2, MEDIUM_TEXT, 0},
    {"bart", BOTH | CLASSIC | POSITIONS | TWO_MORE_POSITIONS | FIRST_NORM, 2, MEDIUM_TEXT, 0},
    {"mbart", BOTH | CLASSIC | POSITIONS | TWO_MORE_POSITIONS | FIRST_NORM | LAST_NORM, 2,
     MEDIUM_TEXT, 0},
    {"marian", BOTH | CLASSIC | POSITIONS, 2, MEDIUM_TEXT, 0},
    {"m2m_100", BOTH | CLASSIC | LAST_NORM, 2, MEDIUM_TEXT, 0},
    {"whisper", BOTH | CLASSIC | POSITIONS | LAST_NORM | NO_KEY_BIAS, 2, MEDIUM_SPEECH, 0},

    {"vit", VIT | POOLER, 2, MEDIUM_IMAGE, 0},
    {"deit", VIT | POOLER | TEACHER_TOKEN, 2, MEDIUM_IMAGE, 0},
    {"beit", (VIT & ~POSITIONS) | LAYER_SCALES | NO_KEY_BIAS, 2, MEDIUM_IMAGE, 0},
    {"dinov2", VIT | LAYER_SCALES | MASK_TOKEN | PATCH_MEAN, 2, MEDIUM_IMAGE, 0},
    {"siglip_vision_model", VIT | ATTENTION_POOL, 2, MEDIUM_IMAGE, 0},
    {"clip_vision_model", VIT | FIRST_NORM | NO_PATCH_BIAS, 2, MEDIUM_IMAGE, 0},
};

#define SIZES(vocabulary, width, wide, blocks, heads, longest)                                     \
    "vocab_size=" #vocabulary ",hidden_size=" #width ",intermediate_size=" #wide                   \
    ",num_hidden_layers=" #blocks ",num_attention_heads=" #heads                                   \
    ",max_position_embeddings=" #longest

/* A config inside another is saved without the values that its class has anyway. */
static const struct {
    const char *types, *values;
} defaults[] = {
    {"llama", SIZES(32000, 4096, 11008, 32, 32, 2048)},
    {"mistral", SIZES(32000, 4096, 14336, 32, 32, 131072) ",num_key_value_heads=8"},
    {"gemma", SIZES(256000, 3072, 24576, 28, 16, 8192) ",num_key_value_heads=16,head_dim=256"},
    {"gemma2", SIZES(256000, 2304, 9216, 26, 8,
                     8192) ",num_key_value_heads=4,head_dim=256,sliding_window=4096"},
    {"gemma3_text", SIZES(262208, 2304, 9216, 26, 8,
                          131072) ",num_key_value_heads=4,head_dim=256,sliding_window=4096"},
    {"qwen2", SIZES(151936, 4096, 22016, 32, 32, 32768) ",num_key_value_heads=32"},
    {"qwen3", SIZES(151936, 4096, 22016, 32, 32, 32768) ",num_key_value_heads=32,head_dim=128"},
    {"deberta-v2", "type_vocab_size=0"},
    {"albert,electra", "embedding_size=128"},
};

const char *family_defaults(const char *type)
{
    FOR_EACH(row, defaults, LENGTH(defaults))
        if (list_has(row->types, type))
            return row->values;
    return "";
}

const struct model_family *family_of(const char *type)
{
    FOR_EACH(family, families, LENGTH(families))
        if (list_has(family->types, type))
            return family;
    return NULL;
}
