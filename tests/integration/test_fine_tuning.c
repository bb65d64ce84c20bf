/* LoRA, quantized bases and gradient checkpointing, for a config of Llama 2 7B. */
#include "model/model.h"
#include "store/results.h"
#include "tests/support/workloads.h"

#define MACHINE "tests/lines/machine.json"
#define CHECKPOINTS " --gradient-checkpointing"
#define NF4 " --weights nf4"

static const char *llama(const char *more)
{
    return write_text(
        "config.json",
        formatted(
            "{\"model_type\": \"llama\", \"hidden_size\": 4096, \"intermediate_size\": 11008, "
            "\"num_hidden_layers\": 32, \"num_attention_heads\": 32, \"vocab_size\": 32000, "
            "\"tie_word_embeddings\": false, \"torch_dtype\": \"float16\" %s}",
            more));
}

static json_t *step(const char *model, const char *options)
{
    return parse_json(shell("accel-probe inspect %s %s --json", model, options).out);
}

static json_t *answer(const char *model, const char *options)
{
    return parse_json(
        shell("accel-probe select %s %s --device gpu0 --precision bf16 --json --profile " MACHINE,
              model, options)
            .out);
}

static double figure(const char *options, const char *key)
{
    return json_number_at(json_at(answer(llama(""), options), "choice"), key);
}

TEST(lora_trains_only_its_adapters_and_keeps_the_base_in_16_bits)
{
    json_t *lora = step(llama(""), "--lora 16");
    /* That is PEFT's own count. */
    assert_number(json_number_at(lora, "training.trained_parameters"), 39976960);
    assert_near(json_number_at(lora, "weight_bytes"), 2 * 6738415616.0 + 4 * 39976960, 1e-6);
    assert_near(json_number_at(lora, "macs") / json_number_at(step(llama(""), "--train"), "macs"),
                2.0 / 3, 0.02);
    assert_near(figure("--lora 16", "memory_bytes"), 15.5e9, 0.05);
}

TEST(checkpoints_trade_a_forward_pass_for_memory)
{
    json_t *plain = step(llama(""), "--train"), *less = step(llama(""), CHECKPOINTS);
    assert_near(json_number_at(less, "macs") / json_number_at(plain, "macs"), 4.0 / 3, 0.01);
    assert_true(json_number_at(less, "training.activation_bytes") <
                json_number_at(plain, "training.activation_bytes") / 5);
    assert_true(figure("--lora 16" CHECKPOINTS, "latency_ms") >
                1.3 * figure("--lora 16", "latency_ms"));
}

TEST(a_base_in_4_bits_is_smaller_and_slower)
{
    assert_near(figure("--lora 16", "memory_bytes") - figure("--lora 16" NF4, "memory_bytes"),
                6.476e9 * (2 - 0.516), 0.03);
    assert_true(figure("--lora 16" NF4, "latency_ms") > 1.1 * figure("--lora 16", "latency_ms"));
    const char *packed = llama(", \"quantization_config\": {\"quant_method\": \"bitsandbytes\", "
                               "\"load_in_4bit\": true}");
    assert_near(json_number_at(step(packed, "--lora 16"), "training.packed_bytes"), 3.5e9, 0.06);
    assert_null(strstr(json_string_value(json_at(answer(packed, "--lora 16"), "choice.snippet")),
                       "BitsAndBytesConfig"));
    /* Transformers would dequantize this one. */
    packed = llama(", \"quantization_config\": {\"quant_method\": \"mxfp4\"}");
    assert_number(json_number_at(step(packed, "--lora 16"), "training.packed_bytes"), 0);
}

TEST(the_advice_names_the_mildest_way_that_fits)
{
    static const char *const cases[][2] = {
        {"--train", "--lora 16"},
        {"--lora 8 --prompt 4096", "--gradient-checkpointing"},
        {"--lora 8 --max-memory 8GB", "--weights nf4"},
        {"--lora 8 --prompt 1500", "--gradient-checkpointing or --weights nf4"},
        {"--train --prompt 2048 --max-memory 9GB", "--lora 16" NF4 CHECKPOINTS},
    };
    FOR_EACH(each, cases, LENGTH(cases)) {
        const char *options = (*each)[0], *advice = (*each)[1], *second = strstr(advice, " or ");
        assert_contains(shell("accel-probe select %s %s --device gpu0 --precision bf16 --json "
                              "--profile " MACHINE,
                              llama(""), options)
                            .out,
                        formatted("; %s fits", advice));
        assert_json(answer(llama(""), formatted("%s %s", options, second ? second + 4 : advice)),
                    "choice.device", "gpu0");
    }
    assert_null(strstr(
        shell("accel-probe select @resnet50 --train --batch 9999 --json --profile " MACHINE).out,
        "--lora"));
}

TEST(a_saved_workload_gives_the_same_answer)
{
    const char *options = "--lora 8" NF4 CHECKPOINTS;
    const char *saved =
        write_text("saved.json", shell("accel-probe inspect %s %s --json", llama(""), options).out);
    assert_true(json_equal(json_at(answer(saved, ""), "choice"),
                           json_at(answer(llama(""), options), "choice")));
    assert_refused(AT_PATH(saved), OPTIONS(.lora = 4), "usage", "another way of training");
}

TEST(each_way_has_its_own_race_results)
{
    const struct accel_options ways[] = {
        {.train = 1},
        {.train = 1, .gradient_checkpointing = 1},
        {.train = 1, .lora = 8},
        {.train = 1, .lora = 16},
        {.train = 1, .lora = 8, .weights = "nf4"},
        {.train = 1, .lora = 8, .weights = "fp32"},
        {.train = 1, .lora = 8, .gradient_checkpointing = 1},
    };
    uint64_t keys[LENGTH(ways)][2];
    for (size_t i = 0; i < LENGTH(ways); i++) {
        struct accel_workload *workload;
        assert_int_equal(model_read(&AT_PATH(llama("")), &ways[i], &workload, NULL), ACCEL_OK);
        keys[i][0] = result_key_sizes(workload);
        keys[i][1] = result_key_workload_v1(workload);
        accel_workload_free(workload);
        for (size_t j = 0; j < i; j++)
            assert_true(keys[i][0] != keys[j][0] && keys[i][1] != keys[j][1]);
    }
}

TEST(what_does_not_apply_is_refused)
{
    const struct accel_model model = AT_PATH(llama(""));
    assert_refused(model, OPTIONS(.train = 1, .weights = "nf4"), "usage", "unless options.lora");
    assert_refused(model, OPTIONS(.lora = 8, .weights = "q4_0"), "usage", "nf4");
    assert_refused(model, OPTIONS(.lora = 8, .context = 99), "usage", "does not go with");
    assert_refused(model, OPTIONS(.lora = UINT32_MAX), "usage", "at most 65536");
    assert_refused(AT_PATH("@resnet50"), OPTIONS(.gradient_checkpointing = 1), "usage", "blocks");
}

RUN_TESTS(T(lora_trains_only_its_adapters_and_keeps_the_base_in_16_bits),
          T(checkpoints_trade_a_forward_pass_for_memory), T(a_base_in_4_bits_is_smaller_and_slower),
          T(the_advice_names_the_mildest_way_that_fits), T(a_saved_workload_gives_the_same_answer),
          T(each_way_has_its_own_race_results), T(what_does_not_apply_is_refused))
