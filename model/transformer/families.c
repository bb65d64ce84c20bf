#include "model/transformer/families.h"

#include "base/text.h"

#include <string.h>

enum {
    CLASSIC = BIASES | SHIFTED_NORMS,
    LLAMA = DECODER | GATED | ROTARY | LAST_NORM,
    BERT = ENCODER | CLASSIC | POSITIONS | FIRST_NORM | TIED | OUTPUT_BIAS,
    GPT = DECODER | CLASSIC | LAST_NORM,
    BOTH = ENCODER | DECODER | TIED,
    ALL_SLIDE = MAX_BLOCKS + 1,
    VIT = ENCODER | CLASSIC | POSITIONS | LAST_NORM,
};

static const struct model_family families[] = {
    {"llama,granite,deepseek_v2,deepseek_v3", LLAMA, 2, MEDIUM_TEXT, 0},
    {"mistral,mixtral,phi3", LLAMA, 2, MEDIUM_TEXT, ALL_SLIDE},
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
    {"starcoder2", GPT | ROTARY | TIED, 2, MEDIUM_TEXT, ALL_SLIDE},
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

/* tests/real/test_causal_models.py compares each with the library's class. */
static const struct model_family decoders[] = {
    {"afmoe,aria_text,axk1,axk2,bailing_hybrid,beam,bitnet,cpmant,cwm,dbrx,deepseek_v32,"
     "diffllama,doge,dory,dots1,dots3_note_text,emu3_text_model,ernie4_5_moe,exaone4,"
     "exaone_moe,falcon_h1,flex_olmo,flint,glm,glm4,glm4_moe,glm4_moe_lite,glm_moe_dsa,"
     "granite_swa,granitemoe,granitemoe_swa,granitemoehybrid,granitemoeshared,helium,"
     "hunyuan_v1_dense,hunyuan_v1_moe,hy_v3,hy_v4,hyperclovax,inkling_text,inkling2_text,"
     "inkling2_loop_text,jamba,kimi_linear,kolibri1,kolibri1_1,laguna,lara_mini,"
     "llama4_text,longcat_flash,mellum,mimo_v2_flash,minicpm3,minicpm5_moe,minimax,"
     "minimax_m2,minimax_m3_vl_text,ministral3,mllama_text_model,olmo,olmo2,olmo3,"
     "olmo_hybrid,olmoe,qwen3_next,qwen3_5_text,qwen3_5_moe_text,qwen3_vl_moe_text,"
     "qwen4_text,qwen4_moe_text,qwen4_exp_text,seed_oss,solar_open,stablelm,youtu",
     LLAMA, 2, MEDIUM_TEXT, 0},
    {"deepseek_v4,ministral,moshi,phimoe", LLAMA, 2, MEDIUM_TEXT, ALL_SLIDE},
    {"cohere,ernie4_5,lfm2,lfm2_moe,lfm3,modernbert-decoder,recurrent_gemma,zaya", LLAMA | TIED, 2,
     MEDIUM_TEXT, 0},
    {"vaultgemma", LLAMA | TIED, 2, MEDIUM_TEXT, 2},
    {"cohere2,cohere2_moe,cohere_compass_text", LLAMA | TIED, 2, MEDIUM_TEXT, 4},
    {"gemma3n_text", LLAMA | TIED, 2, MEDIUM_TEXT, 5},
    {"gemma4_text,gemma4_unified_text", LLAMA | TIED, 2, MEDIUM_TEXT, 6},
    {"apertus,apertus1p5_text,arcee,codegen,ergo,gpt_neox_japanese,jais2,nanochat,nemotron,"
     "nemotron_h,persimmon",
     LLAMA & ~GATED, 2, MEDIUM_TEXT, 0},
    {"bamba,xlstm", LLAMA | RECURRENT, 2, MEDIUM_TEXT, 0},
    {"falcon_mamba,mamba,mamba2", DECODER | LAST_NORM | RECURRENT | TIED, 2, MEDIUM_TEXT, 0},
    {"rwkv", DECODER | LAST_NORM | RECURRENT, 2, MEDIUM_TEXT, 0},
    {"ctrl,xglm", GPT | TIED, 2, MEDIUM_TEXT, 0},
    {"biogpt,git,openai-gpt", GPT | POSITIONS | TIED, 2, MEDIUM_TEXT, 0},
    {"bert-generation,xlm", BERT, 2, MEDIUM_TEXT, 0},
    {"big_bird,data2vec-text,ernie,megatron-bert,roberta-prelayernorm,roformer,xlm-roberta-xl",
     BERT | SEGMENTS, 2, MEDIUM_TEXT, 0},
    {"blenderbot,blenderbot-small,mvp,pegasus,plbart,trocr", BOTH | CLASSIC | POSITIONS, 2,
     MEDIUM_TEXT, 0},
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
    {"afmoe,axk2,beam,dory,hy_v4,qwen3_next,qwen3_5_text,qwen3_5_moe_text,qwen4_text,qwen4_moe_"
     "text,"
     "qwen4_exp_text",
     "attn_output_gate=1"},
    {"inkling2_text,inkling2_loop_text", "attn_output_gate=1,mixer_matrices=0"},
    {"inkling_text,zaya", "mixer_matrices=0"},
    {"llama4_text", "n_shared_experts=1"},
    {"longcat_flash", "blocks_per_layer=2,expert_layer_period=2,use_mixed_mlp_moe=1"},
    {"falcon_h1", "parallel_mixer=1"},
    {"falcon_mamba,mamba,mamba2", "mixer_alone=1"},
    {"minimax,rwkv", "mixer_matrices=5"},
    {"xlstm", "mixer_matrices=4,state_rows=256"},
    {"recurrent_gemma", "mixer_matrices=3,counts_both_halves=1"},
    {"moshi", "counts_both_halves=1"},
};

const char *family_type_of_class(const char *class)
{
    static const char *const types[][2] = {
        {"LlamaForCausalLM", "llama"},           {"MistralForCausalLM", "mistral"},
        {"Qwen2ForCausalLM", "qwen2"},           {"Qwen3ForCausalLM", "qwen3"},
        {"Qwen3MoeForCausalLM", "qwen3_moe"},    {"DeepseekV2ForCausalLM", "deepseek_v2"},
        {"DeepseekV3ForCausalLM", "deepseek_v3"}};
    FOR_EACH(pair, types, LENGTH(types))
        if (strcmp((*pair)[0], class) == 0)
            return (*pair)[1];
    return NULL;
}

const char *family_defaults(const char *type)
{
    FOR_EACH(row, defaults, LENGTH(defaults))
        if (list_has(row->types, type))
            return row->values;
    return "";
}

static const struct model_family *find_in(const struct model_family *table, size_t count,
                                          const char *type)
{
    FOR_EACH(family, table, count)
        if (list_has(family->types, type))
            return family;
    return NULL;
}

const struct model_family *family_of(const char *type)
{
    return find_in(families, LENGTH(families), type);
}

const struct model_family *decoder_family_of(const char *type)
{
    return find_in(decoders, LENGTH(decoders), type);
}
