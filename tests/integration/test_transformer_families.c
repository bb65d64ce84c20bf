/* Small configs of the transformer families. The counts are those of Hugging Face Transformers 5.27
 * for the same configs: its parameters, its cache, and what PyTorch's FlopCounterMode finds in a
 * pass. What is subtracted there is work beside the main result, which a workload leaves out. */
#include "tests/support/json_text.h"
#include "tests/support/workloads.h"

#define SIZES                                                                                      \
    "'hidden_size': 48, 'intermediate_size': 80, 'num_hidden_layers': 3, 'num_attention_heads': 4"
#define TEXT SIZES ", 'vocab_size': 100, 'max_position_embeddings': 64"
#define IMAGE SIZES ", 'image_size': 32, 'patch_size': 8"
#define LATENT                                                                                     \
    "'num_key_value_heads': 4, 'kv_lora_rank': 16, 'qk_nope_head_dim': 10, 'qk_rope_head_dim': "   \
    "6, 'v_head_dim': 14, 'n_routed_experts': 8, 'n_shared_experts': 2, 'num_experts_per_tok': "   \
    "3, 'moe_intermediate_size': 24, 'first_k_dense_replace': 1, 'n_group': 1, 'topk_group': 1, "

struct example {
    const char *type, *class, *settings;
    double parameters, macs;
};

static struct accel_model config_of(const char *type, const char *class, const char *sizes,
                                    const char *settings)
{
    char *text = double_quoted(formatted("{'model_type': '%s', 'architectures': ['%s'], %s%s%s}",
                                         type, class, sizes, *settings ? ", " : "", settings));
    return (struct accel_model){"config.json", text, strlen(text)};
}

static void assert_counts(const struct example *example, const char *sizes,
                          struct accel_options options)
{
    json_t *json =
        inspect_model(config_of(example->type, example->class, sizes, example->settings), options);
    const double parameters = json_number_at(json, "parameters");
    double macs = 0;
    for (size_t i = 0; i < json_array_size(json_at(json, "layers")); i++) {
        json_t *layer = json_array_get(json_at(json, "layers"), i);
        const char *phase = json_string_value(json_object_get(layer, "phase"));
        macs += phase && strcmp(phase, "generate") == 0 ? 0 : json_number_at(layer, "macs");
    }
    if (parameters != example->parameters || macs != example->macs)
        fail_msg("%s with {%s} has %.0f parameters and %.0f multiply-adds, not %.0f and %.0f",
                 example->class, example->settings, parameters, macs, example->parameters,
                 example->macs);
    assert_json(json, "warnings", "[]");
}

TEST(text_models_have_their_parameters_and_their_work)
{
    static const struct example examples[] = {
        {"deepseek_v3", "DeepseekV3ForCausalLM", LATENT "'q_lora_rank': 20", 114012, 734880},
        {"deepseek_v2", "DeepseekV2ForCausalLM", LATENT "'q_lora_rank': null", 116448, 759840},
        {"qwen2_moe", "Qwen2MoeForCausalLM",
         "'num_key_value_heads': 2, 'num_experts': 8, 'num_experts_per_tok': 3, "
         "'moe_intermediate_size': 24, 'shared_expert_intermediate_size': 40",
         132480, 737760},
        {"falcon", "FalconForCausalLM", "'ffn_hidden_size': 80", 45504, 436800},
        {"falcon", "FalconForCausalLM",
         "'ffn_hidden_size': 80, 'new_decoder_architecture': true, 'num_kv_heads': 2", 49248,
         471360},
        {"falcon", "FalconForCausalLM",
         "'ffn_hidden_size': 80, 'new_decoder_architecture': true, 'num_kv_heads': 2, "
         "'num_ln_in_parallel_attn': 1",
         48960, 471360},
        {"falcon", "FalconForCausalLM",
         "'ffn_hidden_size': 80, 'parallel_attn': false, 'multi_query': false, 'bias': true", 57120,
         540480},
        {"opt", "OPTForCausalLM",
         "'ffn_dim': 80, 'word_embed_proj_dim': 24, 'do_layer_norm_before': false", 60096,
         561120 - 9 * 48 * 24},
        {"llama", "LlamaForSequenceClassification", "'num_key_value_heads': 2, 'num_labels': 5",
         60672, 584160 - 9 * 48 * 5},
        {"deberta-v2", "DebertaV2Model",
         "'relative_attention': true, 'pos_att_type': 'p2c|c2p', 'position_buckets': 8, "
         "'share_att_key': true, 'norm_rel_ebd': 'layer_norm', 'position_biased_input': false",
         57984, 802944},
        {"deberta-v2", "DebertaV2Model",
         "'relative_attention': true, 'pos_att_type': 'p2c|c2p', 'max_relative_positions': 12, "
         "'conv_kernel_size': 3",
         82512, 1005696},
        {"deberta-v2", "DebertaV2ForSequenceClassification",
         "'relative_attention': true, 'pos_att_type': 'p2c|c2p', 'max_relative_positions': -1, "
         "'pooler_hidden_size': 48",
         82898, 2676192},
        {"bert", "BertForSequenceClassification", "'id2label': {'0': 'a', '1': 'b', '2': 'c'}",
         62787, 538128},
        {"bert", "BertForTokenClassification", "'num_labels': 7", 60631, 539040},
        {"bert", "BertForQuestionAnswering", "", 60386, 536640},
        {"bert", "BertForMaskedLM", "", 62836, 606720},
        {"bert", "BertForPreTraining", "", 65286, 609120 - 48 * (48 + 2)},
        {"electra", "ElectraForPreTraining", "'embedding_size': 24", 59857, 570720},
        {"modernbert", "ModernBertForSequenceClassification", "'pad_token_id': 0", 69794, 653280},
        {"t5", "T5EncoderModel",
         "'d_model': 48, 'd_ff': 80, 'd_kv': 12, 'num_layers': 3, 'num_heads': 4, "
         "'feed_forward_proj': 'gated-gelu'",
         67472, 650880},
        {"clip_text_model", "CLIPTextModelWithProjection", "'projection_dim': 20", 61152, 536640},
    };
    FOR_EACH(example, examples, LENGTH(examples))
        assert_counts(example, TEXT, OPTIONS(.prompt = 10));
}

TEST(image_models_have_their_parameters_and_their_work)
{
    static const struct example examples[] = {
        {"clip_vision_model", "CLIPVisionModelWithProjection", "", 87072, 1116960},
        {"siglip_vision_model", "SiglipVisionModel", "", 79712,
         1119744 - 48 * (2 * 48 + 2 * 16 * 48 + 2 * 16 + 2 * 80)},
        {"siglip_vision_model", "SiglipVisionModel", "'vision_use_head': false", 62352, 1032192},
        {"beit", "BeitForImageClassification", "'use_relative_position_bias': true", 62498,
         1092480},
        {"beit", "BeitForImageClassification", "'use_shared_relative_position_bias': true", 62082,
         1092480},
        {"deit", "DeiTForImageClassificationWithTeacher", "'num_labels': 7", 63230,
         1153824 - 48 * 7},
    };
    FOR_EACH(example, examples, LENGTH(examples))
        assert_counts(example, IMAGE, DEFAULTS);
}

#define WINDOW "'num_key_value_heads': 2, 'head_dim': 12, 'sliding_window': 16"

TEST(the_cache_grows_only_in_blocks_without_a_window)
{
    static const struct {
        const char *type, *settings;
        int blocks, elements; /* for a token in a block */
    } cases[] = {
        {"gemma2", WINDOW, 1, 48},
        {"gemma3_text", WINDOW, 0, 48},
        {"gemma3_text", WINDOW ", 'sliding_window_pattern': 2", 1, 48},
        {"gemma3_text",
         WINDOW ", 'layer_types': ['full_attention', 'sliding_attention', 'full_attention']", 2,
         48},
        {"deepseek_v3", LATENT "'q_lora_rank': 20", 3, 16 + 6},
        {"falcon", "", 3, 24},
    };
    FOR_EACH(row, cases, LENGTH(cases)) {
        json_t *json =
            inspect_model(config_of(row->type, "", TEXT, row->settings), OPTIONS(.context = 4096));
        assert_number(json_number_at(json, "language.kv_bytes_per_token"),
                      row->blocks * row->elements * sizeof(uint16_t));
    }
}

TEST(an_unknown_family_needs_the_sizes_of_a_transformer)
{
    assert_refused(config_of("newer", "NewerForCausalLM",
                             "'hidden_size': 48, 'num_hidden_layers': 3", "'vocab_size': 100"),
                   DEFAULTS, "unsupported_format", "'newer'");
    json_t *json =
        inspect_model(config_of("new", "NewForCausalLM", "'n_embd': 48, 'n_layer': 3, 'n_head': 4",
                                "'vocab_size': 100"),
                      DEFAULTS);
    assert_contains(json_shown(json, "warnings.0.message"), "like GPT's");
}

TEST(settings_and_sizes_that_make_no_sense_are_explained)
{
    assert_refused(config_of("llama", "", TEXT, "'mlp_bias': 'false'"), DEFAULTS, "damaged_file",
                   "mlp_bias: expected true or false");
    assert_refused(config_of("llama", "", TEXT, ""), OPTIONS(.shapes = "1x8"), "usage",
                   "sized with options.prompt");
    assert_refused(config_of("siglip_vision_model", "", IMAGE, ""), OPTIONS(.shapes = "1x3x4x4"),
                   "usage", "would be empty");
}

TEST(dropout_in_attention_costs_memory_in_training_on_the_cpu)
{
    const char *path = "training.cpu_extra_bytes";
    json_t *without = inspect_model(config_of("bert", "", TEXT, ""), OPTIONS(.train = true)),
           *with = inspect_model(config_of("bert", "", TEXT, "'attention_probs_dropout_prob': 0.1"),
                                 OPTIONS(.train = true));
    /* At least the scores of each head and block, which fused attention never holds. */
    assert_true(json_number_at(with, path) - json_number_at(without, path) >=
                3 * 4 * 64 * 64 * sizeof(float));
}

RUN_TESTS(T(text_models_have_their_parameters_and_their_work),
          T(image_models_have_their_parameters_and_their_work),
          T(the_cache_grows_only_in_blocks_without_a_window),
          T(an_unknown_family_needs_the_sizes_of_a_transformer),
          T(settings_and_sizes_that_make_no_sense_are_explained),
          T(dropout_in_attention_costs_memory_in_training_on_the_cpu))
