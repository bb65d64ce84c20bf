/* Language models that one GPU cannot hold, on written profiles. */
#include "tests/support/json_text.h"
#include "tests/support/support.h"

struct card {
    double gibibytes, gbytes_per_s;
};

enum { MOST_CARDS = 4 };

#define MACHINE(nodes, ...) machine(nodes, (struct card[MOST_CARDS]){__VA_ARGS__})
static const char *machine(int numa_nodes, const struct card *cards)
{
    const char *devices =
        formatted("{'id': 'cpu0', 'kind': 'cpu', 'threads': 8, 'memory_bytes': 256e9, 'cpu': "
                  "{'numa_nodes': %d}, 'routes': [{'api': 'native', 'peaks': {'fp32_gflops': 1000, "
                  "'int8_gops': 3000, 'memory_gbytes_per_s': 50}}]}",
                  numa_nodes);
    for (int i = 0; i < MOST_CARDS && cards[i].gibibytes; i++)
        devices =
            formatted("%s, {'id': 'gpu%d', 'kind': 'dgpu', 'available_bytes': %.0f, 'routes': "
                      "[{'api': 'cuda', 'index': %d, 'peaks': {'fp32_gflops': 30000, "
                      "'fp16_gflops': 60000, 'int8_gops': 200000, 'memory_gbytes_per_s': %.0f}}]}",
                      devices, i, cards[i].gibibytes * GIB, i, cards[i].gbytes_per_s);
    return write_text("machine.json",
                      double_quoted(formatted("{'schema': 1, 'devices': [%s]}", devices)));
}

static json_t *choice(const char *profile, const char *arguments)
{
    return json_at(
        parse_json(shell("accel-probe select %s --profile %s --json", arguments, profile).out),
        "choice");
}

static double rate(json_t *choice)
{
    return json_number_at(choice, "generate_tokens_per_s");
}

#define LLAMA "@llama3-8b --runtime llama.cpp --weights fp16"

TEST(like_cards_share_a_model_at_the_speed_of_one)
{
    json_t *one = choice(MACHINE(1, {40, 900}, {40, 900}), LLAMA);
    assert_json(one, "gpus", "null");
    const char *profile = MACHINE(1, {10, 900}, {10, 900}, {10, 900});
    json_t *three = choice(profile, LLAMA);
    assert_json(three, "settings.args",
                "['--device','CUDA0,CUDA1,CUDA2','--split-mode','layer','-c','4096']");
    assert_json(three, "gpu_layers", "33");
    assert_json(three, "gpus.2.layers", "11");
    assert_json(three, "host_memory_bytes", "null");
    assert_in_range(100 * rate(three) / rate(one), 95, 99);
    assert_json(choice(profile, LLAMA " --device gpu1,gpu2"), "settings.args.1", "CUDA1,CUDA2");
    assert_json(choice(profile, LLAMA " --max-memory 9GiB"), "gpus", "null");
    assert_json(choice(MACHINE(1, {0.6, 900}, {10, 900}, {0.6, 900}, {10, 900}), LLAMA),
                "settings.args.1", "CUDA1,CUDA3");
}

TEST(the_faster_of_unlike_cards_is_filled_first)
{
    json_t *json = choice(MACHINE(1, {24, 200}, {12, 1000}), LLAMA);
    assert_json(json, "device", "gpu1");
    assert_contains(json_shown(json, "snippet"),
                    formatted("--device CUDA1,CUDA0 --split-mode layer --tensor-split %.0f,%.0f ",
                              json_number_at(json, "gpus.0.layers"),
                              33 - json_number_at(json, "gpus.0.layers")));
    assert_in_range(json_number_at(json, "gpus.0.memory_bytes"), 10.5 * GIB, 11 * GIB);
    assert_true(rate(json) > 1.5 * rate(choice(MACHINE(1, {24, 200}), LLAMA)));
    /* A card that is slower than the CPU is left out. */
    assert_json(choice(MACHINE(1, {12, 1000}, {12, 10}), LLAMA), "gpus", "null");
}

TEST(any_cards_hold_every_layer_once_and_no_more_than_they_can)
{
    for (int round = 0; round < 40; round++) {
        struct card cards[MOST_CARDS];
        memset(cards, 0, sizeof cards);
        for (uint32_t i = 2 + random_below(3); i--;)
            cards[i] = (struct card){2 + random_below(10), 100 + random_below(900)};
        json_t *json = choice(machine(1, cards), LLAMA), *share;
        double layers = 0;
        size_t nth;
        json_array_foreach(json_object_get(json, "gpus"), nth, share) {
            assert_true(json_number_at(share, "layers") >= 1);
            assert_true(json_number_at(share, "memory_bytes") <=
                        cards[(int)json_number_at(share, "index")].gibibytes * GIB);
            layers += json_number_at(share, "layers");
        }
        assert_true(!nth || layers == json_number_at(json, "gpu_layers"));
        cards[1].gibibytes = 0;
        assert_true(json_number_at(json, "latency_ms") <=
                    1.15 * json_number_at(choice(machine(1, cards), LLAMA), "latency_ms"));
    }
}

TEST(experts_go_to_the_cpu_before_whole_blocks_do)
{
    const char *config = write_text(
        "moe.json", double_quoted("{'model_type': 'qwen3_moe', 'vocab_size': 32000, 'hidden_size': "
                                  "2048, 'num_hidden_layers': 24, 'num_attention_heads': 32, "
                                  "'num_key_value_heads': 4, 'head_dim': 128, 'num_experts': 128, "
                                  "'num_experts_per_tok': 8, 'moe_intermediate_size': 768}"));
    const char *arguments = formatted("%s --weights q4_0", config);
    json_t *json = choice(MACHINE(2, {6, 500}), arguments);
    const double blocks = json_number_at(json, "cpu_moe_blocks"),
                 each = 3.0 * 128 * 768 * 2048 * 4.5 / 8;
    assert_json(json, "gpu_layers", "25");
    assert_contains(json_shown(json, "snippet"),
                    formatted("--n-cpu-moe %.0f --numa distribute -c", blocks));
    assert_in_range(json_number_at(json, "memory_bytes"), 5 * GIB - each, 5 * GIB);
    assert_near(json_number_at(json, "host_memory_bytes"), blocks * each, 0.02);
    /* The first blocks are now light, so llama.cpp's own split would overfill the last card. */
    json = choice(MACHINE(1, {4, 500}, {4, 500}), arguments);
    assert_true(json_number_at(json, "gpus.0.layers") > json_number_at(json, "gpus.1.layers"));
    assert_contains(json_shown(json, "snippet"), "--tensor-split");
}

TEST(numa_is_advised_only_where_the_cpu_has_work)
{
    assert_contains(json_shown(choice(MACHINE(2, {40, 900}), LLAMA " --device cpu"), "snippet"),
                    "--numa distribute");
    assert_null(strstr(json_shown(choice(MACHINE(2, {40, 900}), LLAMA), "snippet"), "--numa"));
    assert_null(strstr(json_shown(choice(MACHINE(1, {40, 900}), LLAMA " --device cpu"), "snippet"),
                       "--numa"));
}

TEST(a_quantized_cache_is_offered_where_it_is_enough)
{
    const char *profile = MACHINE(1, {15.3, 900});
    assert_json(choice(profile, LLAMA " --context 8192"), "fitting_kv_cache", "q8_0");
    assert_contains(shell("accel-probe select " LLAMA " --context 8192 --profile %s", profile).out,
                    "-ctk q8_0");
    assert_json(choice(MACHINE(1, {14.5, 900}), LLAMA " --context 8192"), "fitting_kv_cache",
                "null");
}

static const char *llama_config(const char *name, const char *more)
{
    return write_text(
        name, double_quoted(formatted("{'model_type': 'llama', 'dtype': 'float16'%s}", more)));
}

TEST(transformers_gets_a_limit_for_each_card)
{
    json_t *json = choice(MACHINE(1, {8, 500}, {12, 900}), llama_config("llama/config.json", ""));
    assert_json(json, "device", "gpu1");
    assert_json(json, "settings.device", "cuda:0");
    assert_json(json, "settings.device_map", "sequential");
    assert_in_range(strtol(json_shown(json, "settings.max_memory.0"), NULL, 10), 6000, 8000);
    assert_contains(json_shown(json, "snippet"),
                    formatted("from_pretrained(\"%s/\", dtype=torch.float16", scratch("llama")));
}

TEST(bitsandbytes_saves_memory_and_costs_time)
{
    const char *profile = MACHINE(1, {24, 600});
    json_t *plain = choice(profile, llama_config("a.json", ""));
    json_t *eight = choice(
        profile,
        llama_config(
            "b.json",
            ", 'quantization_config': {'quant_method': 'bitsandbytes', 'load_in_8bit': true}"));
    json_t *four = choice(
        profile,
        llama_config(
            "c.json",
            ", 'quantization_config': {'quant_method': 'bitsandbytes', 'load_in_4bit': true}"));
    assert_true(rate(eight) < rate(plain) / 2 && rate(four) > 2 * rate(eight) &&
                rate(four) < 1.2 * rate(plain));
    assert_true(json_number_at(four, "prompt_tokens_per_s") <
                json_number_at(plain, "prompt_tokens_per_s"));
    assert_true(json_number_at(four, "memory_bytes") < json_number_at(plain, "memory_bytes") / 2);
    assert_contains(json_shown(four, "snippet"), "device_map=\"cuda:0\")");
}

RUN_TESTS(T(like_cards_share_a_model_at_the_speed_of_one),
          T(the_faster_of_unlike_cards_is_filled_first),
          T(any_cards_hold_every_layer_once_and_no_more_than_they_can),
          T(experts_go_to_the_cpu_before_whole_blocks_do),
          T(numa_is_advised_only_where_the_cpu_has_work),
          T(a_quantized_cache_is_offered_where_it_is_enough),
          T(transformers_gets_a_limit_for_each_card), T(bitsandbytes_saves_memory_and_costs_time))
