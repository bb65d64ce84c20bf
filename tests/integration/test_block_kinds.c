/* Decoders whose blocks differ, from a config and from a checkpoint's tensors. */
#include "tests/support/json_text.h"
#include "tests/support/rankings.h"
#include "tests/support/safetensors.h"
#include "tests/support/workloads.h"

#define SIZES                                                                                      \
    "'hidden_size': 512, 'intermediate_size': 1536, 'num_hidden_layers': 4, "                      \
    "'num_attention_heads': 8, 'num_key_value_heads': 2, 'vocab_size': 2000, "                     \
    "'max_position_embeddings': 8192, 'tie_word_embeddings': true"

/* `settings` replace those of SIZES. */
static const char *write_config(const char *type, const char *settings)
{
    json_t *config = parse_json(double_quoted(formatted(
        "{'model_type': '%s', 'architectures': ['AnyForCausalLM'], 'dtype': 'float16', " SIZES "}",
        type)));
    json_object_update(config, parse_json(double_quoted(formatted("{%s}", settings))));
    const char *path = write_text("model/config.json", "");
    assert_int_equal(json_dump_file(config, path, 0), 0);
    return path;
}

static json_t *inspect_config(const char *type, const char *settings)
{
    return inspect_model(AT_PATH(write_config(type, settings)), OPTIONS(.context = 4096));
}

/* The parameters and the caches are those of Hugging Face Transformers 5.27. */
static const struct example {
    const char *type, *settings;
    double parameters, cache_bytes;
} examples[] = {
    {"mistral", "'sliding_window': 256", 13087232, 524288},
    {"gemma4_text",
     "'head_dim': 64, 'global_head_dim': 128, 'layer_types': ['sliding_attention', "
     "'full_attention', 'sliding_attention', 'full_attention'], 'sliding_window': 256, "
     "'num_kv_shared_layers': 2, 'use_double_wide_mlp': true, 'hidden_size_per_layer_input': 32, "
     "'vocab_size_per_layer_input': 2000",
     19182688, 4325376},
    {"llama4_text",
     "'head_dim': 64, 'layer_types': ['chunked_attention', 'chunked_attention', "
     "'chunked_attention', 'full_attention'], 'attention_chunk_size': 512, 'num_local_experts': 4, "
     "'num_experts_per_tok': 1, 'interleave_moe_layer_step': 2, 'intermediate_size_mlp': 2048",
     33538560, 2883584},
    {"qwen3_next",
     "'head_dim': 64, 'full_attention_interval': 4, 'linear_num_key_heads': 4, "
     "'linear_num_value_heads': 8, 'linear_key_head_dim': 64, 'linear_value_head_dim': 64, "
     "'num_experts': 8, 'num_experts_per_tok': 2, 'moe_intermediate_size': 128, "
     "'shared_expert_intermediate_size': 128",
     12225392, 2097152},
    {"jamba",
     "'attn_layer_period': 4, 'attn_layer_offset': 2, 'expert_layer_period': 2, "
     "'expert_layer_offset': 1, 'num_experts': 4, 'mamba_d_state': 16, 'mamba_dt_rank': 'auto'",
     30365376, 2097152},
    {"nemotron_h",
     "'head_dim': 64, 'hybrid_override_pattern': 'M-*M', 'mamba_num_heads': 16, 'mamba_head_dim': "
     "64, 'ssm_state_size': 64, 'n_groups': 2, 'tie_word_embeddings': false",
     7717984, 2097152},
    {"falcon_h1",
     "'mamba_d_ssm': 512, 'mamba_n_heads': 8, 'mamba_n_groups': 1, 'mamba_d_state': 64", 16524384,
     8388608},
    {"lfm2",
     "'full_attn_idxs': [2], 'conv_L_cache': 3, 'block_auto_adjust_ff_dim': true, "
     "'block_multiple_of': 256",
     11125888, 2097152},
    {"mamba", "'state_size': 16", 7805440, 0},
    {"deepseek_v32",
     "'num_key_value_heads': 8, 'kv_lora_rank': 64, 'q_lora_rank': 128, 'qk_nope_head_dim': 32, "
     "'qk_rope_head_dim': 16, 'v_head_dim': 32, 'index_topk': 64, 'index_head_dim': 32, "
     "'index_n_heads': 4, 'n_routed_experts': 8, 'n_shared_experts': 1, 'num_experts_per_tok': 2, "
     "'n_group': 1, 'topk_group': 1, 'moe_intermediate_size': 128, 'first_k_dense_replace': 1",
     10126848, 3670016},
};

TEST(each_kind_of_block_has_the_librarys_sizes)
{
    FOR_EACH(example, examples, LENGTH(examples)) {
        json_t *json = inspect_config(example->type, example->settings);
        assert_near(json_number_at(json, "parameters"), example->parameters, 0.01);
        assert_number(json_number_at(json, "language.kv_cache_bytes"), example->cache_bytes);
        assert_json(json, "warnings", "[]");
        const bool recurs =
            strstr("qwen3_next jamba nemotron_h falcon_h1 lfm2 mamba", example->type);
        assert_int_equal(json_number_at(json, "language.state_bytes") > 0, recurs);
    }
}

static double cache_in_llama_cpp(const char *type, const char *settings)
{
    const struct accel_options options = OPTIONS(.context = 4096, .weights = "q8_0");
    return json_number_at(inspect_model(AT_PATH(write_config(type, settings)), options),
                          "language.kv_cache_bytes");
}

TEST(llama_cpp_pads_a_window_and_drops_one_that_every_block_has)
{
    const double each = 2 * 2 * 64 * 2;
    assert_number(cache_in_llama_cpp("mistral", "'sliding_window': 256"), 4 * 4096 * each);
    assert_number(cache_in_llama_cpp("gemma2", "'head_dim': 64, 'sliding_window': 128"),
                  2 * (4096 + 768) * each);
}

TEST(a_saved_workload_keeps_the_cache_of_each_block)
{
    const char *config = write_config("gemma2", "'head_dim': 64, 'sliding_window': 128");
    const char *saved =
        write_text("saved.json", shell("accel-probe inspect %s --json", config).out);
    const struct accel_options options = ON(LAPTOP, .runtime = "llama.cpp");
    assert_number(
        json_number_at(select_among(&AT_PATH(saved), 1, options), "choice.memory_bytes"),
        json_number_at(select_among(&AT_PATH(config), 1, options), "choice.memory_bytes"));
}

TEST(what_is_unsure_is_an_estimate_that_needs_more_memory)
{
    const char *config = write_config("llama", "'vocab_size': 200000");
    const struct accel_options options =
        ON(MEASURED, .precisions = "fp32", .prompt = 1, .context = 256);
    json_t *sure = json_at(select_among(&AT_PATH(config), 1, options), "choice");
    write_config("unheard_of", "'vocab_size': 200000");
    json_t *unsure = json_at(select_among(&AT_PATH(config), 1, options), "choice");
    assert_json(sure, "basis", "predicted");
    assert_json(unsure, "basis", "estimated");
    assert_true(json_number_at(unsure, "memory_bytes") >
                1.2 * json_number_at(sure, "memory_bytes"));
    assert_contains(json_shown(inspect_config("llama", "'layer_types': ['new_attention']"),
                               "warnings.0.message"),
                    "'new_attention'");
    assert_json(inspect_config("qwen4_moe_text", "'ple_layer_ids': [1]"), "estimated", "true");
}

#define TWO_AND_A_DRAFT "'num_hidden_layers': 2, 'num_nextn_predict_layers': 1"

/* A block that attends and has two experts, a recurrent one, a drafting one and a tower. */
static json_t *inspect_checkpoint(const char *settings)
{
    write_config("unheard_of", formatted("'layer_types': ['full_attention', 'conv'], "
                                         "'conv_L_cache': 3, 'num_experts_per_tok': 1, %s",
                                         settings));
    return inspect_model(
        AT_PATH(write_matrices("model/model.safetensors", {"model.embed_tokens.weight", 2000, 512},
                               {"model.layers.0.self_attn.q_proj.weight", 1024, 512},
                               {"model.layers.0.self_attn.k_proj.weight", 96, 512},
                               {"model.layers.0.self_attn.v_proj.weight", 64, 512},
                               {"model.layers.0.self_attn.o_proj.weight", 512, 512},
                               {"model.layers.0.mlp.experts.0.up_proj.weight", 300, 512},
                               {"model.layers.0.mlp.experts.1.up_proj.weight", 300, 512},
                               {"model.layers.0.mlp.experts.0.down_proj.weight", 512, 300},
                               {"model.layers.0.mlp.experts.1.down_proj.weight", 512, 300},
                               {"model.layers.1.novelty.weight", 700, 512},
                               {"model.layers.2.self_attn.q_proj.weight", 512, 512},
                               {"model.visual.blocks.0.fc.weight", 100, 512})),
        OPTIONS(.context = 4096));
}

TEST(an_unknown_family_has_the_sizes_of_its_tensors_and_no_warning)
{
    const double text = 512 * (2000 + 1024 + 96 + 64 + 512 + 4 * 300 + 700);
    json_t *json = inspect_checkpoint(TWO_AND_A_DRAFT);
    assert_json(json, "warnings", "[]");
    assert_number(json_number_at(json, "parameters"), text + 100 * 512);
    assert_number(json_number_at(json, "language.active_parameters"), text - 2 * 300 * 512);
    assert_number(json_number_at(json, "language.kv_cache_bytes"), 4096 * (96 + 64) * 2);
    assert_json(json, "language.blocks", "2");
    json = inspect_checkpoint(TWO_AND_A_DRAFT ", 'kv_reuse_factor': 2");
    assert_json(json, "estimated", "true");
    assert_contains(json_shown(json, "warnings.0.message"), "kv_reuse_factor");
    assert_contains(json_shown(inspect_checkpoint("'num_hidden_layers': 9"), "warnings.0.message"),
                    "9 blocks");
}

TEST(packed_tensors_count_as_the_weights_that_they_hold)
{
    write_config(
        "unheard_of",
        "'num_hidden_layers': 1, 'quantization_config': {'quant_method': 'gptq', 'bits': 4}");
    json_t *json = inspect_model(
        AT_PATH(write_matrices("model/model.safetensors", {"model.embed_tokens.weight", 2000, 512},
                               {"model.layers.0.self_attn.k_proj.qweight", 64, 192},
                               {"model.layers.0.self_attn.k_proj.scales", 4, 192},
                               {"model.layers.0.self_attn.v_proj.qweight", 64, 192})),
        OPTIONS(.context = 4096));
    assert_number(json_number_at(json, "parameters"), 512 * (2000 + 2 * 192));
    assert_number(json_number_at(json, "weight_bytes"), 512 * (4000 + 192) + 4 * 192 * 2);
    assert_number(json_number_at(json, "language.kv_cache_bytes"), 4096 * 2 * 192 * 2);
}

TEST(a_quantizer_packs_only_the_modules_that_it_names)
{
    enum { MLP = 3 * 512 * 1536, QUERIES = 512 * 512, ATTENTION = 2 * QUERIES + 2 * 512 * 128 };
    static const struct {
        const char *settings;
        double packed;
    } rows[] = {
        {"'ignore': ['lm_head', 're:.*self_attn.*']", 4 * MLP},
        {"'ignore': ['re:.*(q|o)_proj$', 'visual.layers.0.mlp']",
         4 * (MLP + ATTENTION - 2 * QUERIES)},
        {"'modules_to_not_convert': ['language_model.layers.1.mlp', 'mlp.gate']",
         3 * MLP + 4 * ATTENTION},
        {"'exclude_modules': ['model.layers.*.mlp']", 4 * ATTENTION},
        {"'config_groups': {'a': {'targets': ['re:.*q_proj'], 'weights': {'num_bits': 4}}}",
         4 * QUERIES},
        {"'dynamic': {'-:.*self_attn.*': {}, '+:.*up_proj': {'bits': 10}}",
         4 * MLP - 4 * MLP / 6.0},
        {"'config_groups': {'a': {'targets': ['re:.*mlp.*'], 'weights': {'num_bits': 4}}, 'b': "
         "{'targets': ['Linear'], 'weights': {'num_bits': 10}}}",
         4 * MLP + 2 * ATTENTION},
    };
    const double plain = json_number_at(inspect_config("llama", ""), "weight_bytes");
    FOR_EACH(row, rows, LENGTH(rows)) {
        json_t *json = inspect_config(
            "llama", formatted("'quantization_config': {'bits': 4, %s}", row->settings));
        assert_number(json_number_at(json, "weight_bytes"), plain - 1.5 * row->packed);
        assert_json(json, "warnings", "[]");
    }
    assert_json(inspect_config("llama", "'quantization_config': {'ignore': ['re:a{2}']}"),
                "estimated", "true");

    assert_json(inspect_config("llama", "'quantization_config': {'quant_method': 'aqlm'}"),
                "estimated", "true");

    const char *sidecar =
        write_text("model/hf_quant_config.json", "{\"quantization\": {\"quant_algo\": \"NVFP4\"}}");
    assert_number(json_number_at(inspect_config("llama", ""), "weight_bytes"),
                  plain - (2 - 4.5 / 8) * 4 * (MLP + ATTENTION));
    remove(sidecar);
}

TEST(a_sentence_transformer_embeds_whatever_its_class)
{
    const char *config = write_config("qwen3", "'head_dim': 64");
    const char *modules =
        write_text("model/modules.json", "[{\"type\": \"sentence_transformers.models.Pooling\"}]");
    json_t *json = inspect_model(AT_PATH(config), DEFAULTS);
    assert_json(json, "language", "null");
    assert_json(json, "outputs.0.shape", "[1,128,512]");
    remove(modules);
}

RUN_TESTS(T(each_kind_of_block_has_the_librarys_sizes),
          T(llama_cpp_pads_a_window_and_drops_one_that_every_block_has),
          T(a_saved_workload_keeps_the_cache_of_each_block),
          T(what_is_unsure_is_an_estimate_that_needs_more_memory),
          T(an_unknown_family_has_the_sizes_of_its_tensors_and_no_warning),
          T(packed_tensors_count_as_the_weights_that_they_hold),
          T(a_quantizer_packs_only_the_modules_that_it_names),
          T(a_sentence_transformer_embeds_whatever_its_class))
