/* Choices for language models and for training, on written profiles. */
#include "tests/support/onnx_text.h"
#include "tests/support/support.h"

/* A CPU, and a card of so many GiB with these peaks. */
static const char *machine(double gibibytes, const char *peaks)
{
    return write_text(
        "machine.json",
        formatted(
            "{\"schema\": 1, \"devices\": [{\"id\": \"cpu0\", \"kind\": \"cpu\", \"threads\": 8, "
            "\"memory_bytes\": 64e9, \"routes\": [{\"api\": \"native\", \"peaks\": "
            "{\"fp32_gflops\": 500, \"int8_gops\": 1500, \"memory_gbytes_per_s\": 50}}]}, {\"id\": "
            "\"gpu0\", \"kind\": \"dgpu\", \"available_bytes\": %.0f, \"routes\": "
            "[{\"api\": \"cuda\", \"peaks\": {\"fp32_gflops\": 10000, \"memory_gbytes_per_s\": "
            "500, \"launch_us\": 2 %s}}]}]}",
            gibibytes * GIB, peaks));
}

#define NARROW ", \"fp16_gflops\": 40000, \"int8_gops\": 80000"
#define LLAMA "@llama3-8b --runtime llama.cpp --weights q4_k_m"

static json_t *answer(const char *profile, const char *arguments)
{
    return parse_json(shell("accel-probe select %s --profile %s --json", arguments, profile).out);
}

static json_t *choice(const char *profile, const char *arguments)
{
    return json_at(answer(profile, arguments), "choice");
}

TEST(generation_goes_at_the_speed_of_memory_and_the_prompt_at_that_of_arithmetic)
{
    const char *profile = machine(24, NARROW);
    json_t *gpu = choice(profile, LLAMA), *cpu = choice(profile, LLAMA " --device cpu");
    assert_json(gpu, "settings.args", "['--device','CUDA0','-c','4096']");
    assert_json(cpu, "gpu_layers", "0");
    json_t *ideal_gpu = choice(profile, "@llama3-8b --weights q4_k_m"),
           *ideal_cpu = choice(profile, "@llama3-8b --weights q4_k_m --device cpu");
    assert_near(json_number_at(ideal_cpu, "generate_tokens_per_s"), 50e9 / 4.6e9, 0.15);
    assert_near(json_number_at(ideal_gpu, "generate_tokens_per_s"), 500e9 / 4.6e9, 0.2);
    assert_near(json_number_at(ideal_cpu, "prompt_tokens_per_s"), 0.75 * 1500e9 / 14e9, 0.15);
    assert_true(json_number_at(gpu, "latency_ms") > json_number_at(ideal_gpu, "latency_ms"));
    assert_near(json_number_at(gpu, "latency_ms"),
                512e3 / json_number_at(gpu, "prompt_tokens_per_s") +
                    128e3 / json_number_at(gpu, "generate_tokens_per_s"),
                0.001);
    assert_number(json_number_at(choice(profile, LLAMA " --context 8192"), "memory_bytes") -
                      json_number_at(gpu, "memory_bytes"),
                  512 * MIB);
}

TEST(a_token_reads_only_its_experts)
{
    const char *config = write_text(
        "moe.json",
        "{\"model_type\": \"mixtral\", \"vocab_size\": 32000, \"hidden_size\": 4096, "
        "\"intermediate_size\": 14336, \"num_hidden_layers\": 32, "
        "\"num_attention_heads\": 32, \"num_key_value_heads\": 8, \"num_local_experts\": 8}");
    json_t *cpu = choice(machine(1, NARROW), formatted("%s --weights q4_0 --device cpu", config));
    assert_json(cpu, "runtime", "llama.cpp");
    cpu = choice(machine(1, NARROW),
                 formatted("%s --weights q4_0 --device cpu --runtime any", config));
    assert_near(json_number_at(cpu, "generate_tokens_per_s"), 50e9 / (12.8e9 * 4.5 / 8), 0.15);
    assert_true(json_number_at(cpu, "memory_bytes") > 46e9 * 4.5 / 8);
}

TEST(a_model_that_is_too_large_is_split_and_its_advice_holds)
{
    const char *profile = machine(5.25, NARROW);
    json_t *split = choice(profile, LLAMA " --context 8192");
    assert_in_range(json_number_at(split, "gpu_layers"), 20, 25);
    assert_json(split, "settings.args", "['--device','CUDA0','-c','8192']");
    /* llama.cpp's --fit leaves 1 GiB free. */
    assert_in_range(json_number_at(split, "memory_bytes"), 4 * GIB, 4.25 * GIB);
    assert_true(json_number_at(split, "cpu_share") > 0);

    const double context = json_number_at(split, "fitting_context_tokens");
    json_t *whole = choice(profile, formatted(LLAMA " --context %.0f", context));
    assert_json(whole, "gpu_layers", "33");
    assert_true(json_number_at(whole, "generate_tokens_per_s") >
                1.5 * json_number_at(split, "generate_tokens_per_s"));
    assert_json(whole, "settings.args.2", "--fit-target");
    assert_true(json_number_at(choice(profile, formatted(LLAMA " --context %.0f", context + 256)),
                               "gpu_layers") < 33);
    assert_json(
        choice(profile, formatted("@llama3-8b --runtime llama.cpp --context 8192 --weights %s",
                                  json_shown(split, "fitting_weights"))),
        "gpu_layers", "33");
    assert_contains(shell("accel-probe select " LLAMA " --context 8192 --profile %s", profile).out,
                    "All would fit");

    /* PyTorch does not offload layers to the CPU. */
    json_t *json = answer(profile, "@llama3-8b --runtime pytorch --precision fp16 --device gpu");
    assert_json(json, "choice", "null");
    assert_contains(json_shown(json, "error.message"), "of memory");
    assert_null(strstr(json_shown(json, "error.message"), "--weights")); /* nor read those */
}

TEST(a_language_model_is_answered_where_its_precision_is_absent)
{
    const char *config = write_text(
        "llama.json", "{\"model_type\": \"llama\", \"dtype\": \"bfloat16\", \"vocab_size\": 32000, "
                      "\"hidden_size\": 4096, \"intermediate_size\": 11008, "
                      "\"num_hidden_layers\": 32, \"num_attention_heads\": 32}");
    json_t *json = answer(machine(11, NARROW), config);
    assert_json(json, "choice.device", "cpu0");
    assert_true(json_number_at(json, "choice.generate_tokens_per_s") > 0);
    assert_json(json, "other_runtime.runtime", "llama.cpp");
    assert_true(json_number_at(json, "other_runtime.host_memory_bytes") > 2e9);

    assert_json(choice(machine(24, ""), "@llama3-8b --weights q4_0"), "device", "gpu0");
    assert_contains(
        json_shown(answer(machine(24, NARROW), "@llama3-8b --weights q4_0 --runtime pytorch"),
                   "error.message"),
        "does not read q4_0");
    assert_json(choice(machine(24, NARROW), LLAMA " --batch 4"), "snippet",
                "llama-server -m \"model.gguf\" --device CUDA0 -c 16384 -np 4");
}

TEST(options_for_language_models_are_refused_elsewhere)
{
    static const char *const mistakes[][2] = {
        {"@resnet50 --context 9", "--context applies only"},
        {"@resnet50 --prompt 9", "--prompt applies only"},
        {"@llama3-8b --weights nf4", "frozen weights of --lora"},
        {"@llama3-8b --weights q4km", "choose from fp32, bf16"},
        {"@llama3-8b --prompt 90 --generate 20 --context 100", "cannot hold 110"},
        {"@llama3-8b --train --weights q4_0", "--weights does not go with --train"},
        {"@llama3-8b --train --prompt 9 --dim batch=2", "only one of --prompt and --dim"},
        {"bert --generate 9", "it does not generate"},
        {"vit --prompt 9", "its input is an image"},
        {"whisper --prompt 9", "its input is audio"},
        {"whisper --weights q4_0", "does not run speech models"},
    };
    static const char *const types[] = {"bert", "vit", "whisper"};
    FOR_EACH(type, types, LENGTH(types))
        write_text(*type, formatted("{\"model_type\": \"%s\", \"vocab_size\": 9, \"d_model\": 8, "
                                    "\"n_layer\": 1, \"n_head\": 1, "
                                    "\"image_size\": 8, \"patch_size\": 4, \"num_mel_bins\": 8, "
                                    "\"max_source_positions\": 8}",
                                    *type));
    FOR_EACH(mistake, mistakes, LENGTH(mistakes)) {
        const char *words = (*mistake)[0];
        struct outcome outcome =
            shell("accel-probe inspect %s", words[0] == '@' ? words : scratch(words));
        assert_int_equal(outcome.status, 2);
        assert_contains(outcome.err, (*mistake)[1]);
    }
}

#define TRAIN "@resnet50 --train --runtime pytorch --batch 32"

TEST(training_says_whether_to_autocast_and_to_scale_the_loss)
{
    json_t *json = answer(machine(8, NARROW), TRAIN);
    assert_json(json, "choice.settings",
                "{'device':'cuda:0','autocast':'float16','grad_scaler':true}");
    assert_json(json, "choice.training.loss_scaling", "true");
    assert_null(strstr(json_shown(json, "ranking"), "int8"));
    json = choice(machine(8, NARROW ", \"bf16_gflops\": 39000"), TRAIN);
    assert_json(json, "settings", "{'device':'cuda:0','autocast':'bfloat16','grad_scaler':false}");
    assert_json(json, "conversion", "null");
    assert_json(choice(machine(8, ""), TRAIN), "training.autocast", "null");
    assert_json(answer(machine(8, NARROW), TRAIN " --precision int8"), "choice", "null");
}

TEST(a_step_is_three_passes_and_its_largest_batch_fits)
{
    const char *profile = machine(8, "");
    const double forward =
        json_number_at(parse_json(shell("accel-probe inspect @resnet50 --json").out), "macs");
    assert_near(json_number_at(
                    parse_json(shell("accel-probe inspect @resnet50 --train --json").out), "macs"),
                3 * forward, 0.02);
    const double most = json_number_at(choice(profile, TRAIN), "training.max_batch");
    assert_json(
        choice(profile,
               formatted("@resnet50 --train --runtime pytorch --device gpu --batch %.0f", most)),
        "device", "gpu0");
    assert_contains(
        json_shown(answer(profile,
                          formatted("@resnet50 --train --runtime pytorch --device gpu --batch %.0f",
                                    most + 1)),
                   "error.message"),
        formatted("--batch %.0f fits", most));
}

TEST(a_runtime_that_cannot_train_gives_way_or_is_refused)
{
    const char *profile = machine(8, ""), *model = onnx_file("m.onnx", small_network);
    json_t *json = answer(profile, formatted("%s --train", model));
    assert_json(json, "runtime", "pytorch");
    assert_contains(json_shown(json, "assumptions"), "assumed_export");
    assert_json(answer(profile, formatted("%s --train --runtime onnxruntime", model)),
                "rejected.0.reason.code", "runtime_cannot_train");
}

RUN_TESTS(T(generation_goes_at_the_speed_of_memory_and_the_prompt_at_that_of_arithmetic),
          T(a_token_reads_only_its_experts),
          T(a_model_that_is_too_large_is_split_and_its_advice_holds),
          T(a_language_model_is_answered_where_its_precision_is_absent),
          T(options_for_language_models_are_refused_elsewhere),
          T(training_says_whether_to_autocast_and_to_scale_the_loss),
          T(a_step_is_three_passes_and_its_largest_batch_fits),
          T(a_runtime_that_cannot_train_gives_way_or_is_refused))
