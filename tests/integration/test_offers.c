/* The default answer is safe: what needs an add-on or risks the outputs is only offered. And when
 * there is no answer, the reason is plain and its advice works. */
#include "tests/support/races.h"
#include "tests/support/rankings.h"

/* A norm that is written out, between two matrix multiplications. */
#define SQUARES                                                                                    \
    "input x fp32 512,1024; weight w fp32 1024,1024; a = MatMul x w; b = Mul a a;"                 \
    "c = ReduceMean b axes=1; d = Div a c; y = MatMul d w; output y;"
#define CONFIG                                                                                     \
    "{\"model_type\": \"llama\", \"architectures\": [\"LlamaForCausalLM\"], "                      \
    "\"hidden_size\": 2048, \"intermediate_size\": 8192, \"num_hidden_layers\": 16, "              \
    "\"num_attention_heads\": 32, \"num_key_value_heads\": 8, \"vocab_size\": 32000, "             \
    "\"torch_dtype\": \"bfloat16\"}"

static const char *text_of(const char *options)
{
    return shell("accel-probe select %s --cached-only %s | tr -s ' \n' ' '", model, options).out;
}

TEST(fp16_that_may_overflow_is_offered_until_it_is_named)
{
    start_afresh();
    model = onnx_file("squares.onnx", SQUARES);
    static const char *const switches[] = {"--runtime pytorch", "--convert --api native,cuda",
                                           "--runtime pytorch --precision fp32,fp16"};
    FOR_EACH(options, switches, LENGTH(switches)) {
        json_t *json = answer(*options);
        assert_string_not_equal(json_shown(json, "choice.precision"), "fp16");
        assert_json(find_candidate(json, "ranking", "gpu1 cuda fp16"), "withheld.code",
                    "fp16_overflows");
    }
    const char *floats = switches[2];
    assert_string_equal(candidate_shown(json_at(answer(floats), "offer")), "gpu1 cuda fp16");
    assert_contains(text_of(floats), "as fast as the choice, but fp16 may overflow, since it sums");
    assert_null(strstr(
        entrants(raced(0, formatted(ONCE " --top 9 %s", floats), "true"), "precision"), "fp16"));

    shell("accel-probe cache clear --all");
    install(laptop());
    json_t *json = answer("--runtime pytorch --precision half");
    assert_choice(json, "gpu1 cuda fp16");
    assert_json(json, "offer", "null");
    assert_contains(codes(json, "warnings"), "fp16_overflows");
    setenv("ACCEL_PROBE_PRECISION", "fp16", true);
    assert_choice(answer(floats), "gpu1 cuda fp16");
    unsetenv("ACCEL_PROBE_PRECISION");
}

TEST(sixteen_bits_are_offered_where_they_would_round_an_angle)
{
    static const char *const cases[][3] = {{"fp32", "u = Identity t", "fp32"},
                                           {"int64", "u = Cast t to=1", "fp16"}};
    start_afresh();
    FOR_EACH(row, cases, LENGTH(cases)) {
        model =
            onnx_file("timestep.onnx",
                      formatted("input t %s 2048,1; weight f fp32 2048; external w fp32 2048,2048;"
                                "%s; a = Mul u f; s = Sin a; y = MatMul s w; output y;",
                                (*row)[0], (*row)[1]));
        assert_json(answer("--runtime pytorch"), "choice.precision", (*row)[2]);
        assert_json(answer("--runtime pytorch --precision fp16"), "choice.precision", "fp16");
    }
}

TEST(an_add_on_is_chosen_only_if_it_is_found_or_named)
{
    start_afresh();
    model = "@resnet50 --runtime onnxruntime";
    assert_json(answer("--device gpu0"), "choice.api", "vulkan");
    assert_json(answer("--device cpu,gpu0 --precision fp32 --profile " LAPTOP),
                "offer.withheld.code", "add_on_missing");
    assert_choice(answer(""), "gpu1 cuda fp16");
    assert_choice(answer("--api native,cuda"), "gpu1 cuda fp16");
    assert_contains(text_of(""), "but it needs TensorRT 10, which was not found");
    assert_choice(answer("--api cuda"), "gpu1 cuda int8");
    install_package("tensorrt_libs/libnvinfer.so.10");
    assert_choice(answer(""), "gpu1 cuda int8");

    shell("rm -r $VIRTUAL_ENV");
    model = formatted("%s --precision fp32", model);
    assert_json(answer("--device cpu,gpu0"), "choice.api", "native");
    assert_json(answer("--device cpu,gpu0 --prefer-gpu"), "choice.api", "native");
    assert_json(answer("--device cpu,gpu0 --api native,vulkan"), "choice.api", "vulkan");
    assert_json(answer("--device cpu,vulkan"), "choice.api", "vulkan");
    assert_contains(text_of("--device gpu0"), "it needs the WebGPU plugin");
    setenv("ACCEL_PROBE_DEVICE", "gpu0", true);
    assert_contains(codes(answer(""), "warnings"), "ignored_variable");
    unsetenv("ACCEL_PROBE_DEVICE");
}

TEST(the_headline_names_the_package_and_the_runtimes_number)
{
    start_afresh();
    assert_contains(text_of(""), "Use gpu1 (Discrete GPU), CUDA device 0, fp32");
    assert_contains(text_of(""), " This needs onnxruntime-gpu. Your file works unchanged.");
    assert_null(strstr(text_of("--device cpu"), "This needs"));
}

TEST(packed_weights_are_called_by_their_format)
{
    start_afresh();
    model = "@llama3-8b --weights q4_k_m";
    assert_null(strstr(text_of("--device cpu"), "int8"));
    assert_contains(text_of("--device cpu"), "> cpu0 native q4_k_m ");
    assert_string_equal(fields_of(json_at(answer(""), "hosts"), 0, "precision weight_format"),
                        "int8 q4_k_m");
    model = onnx_file("q4.onnx", "input x fp32 1,256; weight w uint8 256,8,16; weight s fp32 2048;"
                                 "y = com.microsoft:MatMulNBits x w s K=256 N=256 bits=4 "
                                 "block_size=32; output y;");
    assert_contains(text_of("--device cpu"), "(Laptop CPU), int4, ");
    assert_contains(shell("accel-probe inspect -q %s", model).out, " int4, ");
}

TEST(what_is_said_to_fit_does)
{
    start_afresh();
    static const char *const starts[] = {"", "--runtime pytorch", "--weights q8_0"};
    const char *config = write_text("llama/config.json", CONFIG);
    int followed = 0;
    FOR_EACH(start, starts, LENGTH(starts)) {
        for (int mib = 600; mib < 1300; mib += 70) {
            model = formatted("%s --max-memory %dMiB", config, mib);
            const char *text = text_of(*start), *advice = strstr(text, "It would fit with ");
            if (!advice || !strstr(advice, "--weights"))
                continue;
            assert_contains(text, "The model does not fit");
            char *ways = formatted("%s", advice + strlen("It would fit with "));
            *strstr(ways, ". ") = '\0';
            const char *last = strstr(ways, " or ");
            assert_string_not_equal(json_shown(answer(last ? last + 4 : ways), "choice"), "null");
            followed++;
        }
    }
    assert_true(followed >= 12);
    model = "@resnet50";
    assert_contains(text_of("--max-latency 1us"), "No device is fast enough. The closest is gpu1");
}

TEST(an_identical_card_is_no_close_call)
{
    start_afresh();
    struct accel_profile *profile = laptop();
    const struct device *card = &profile->devices[2];
    struct device *twin = &profile->devices[1];
    struct route *routes = twin->routes;
    *twin = *card;
    twin->routes =
        memcpy(routes, &card->routes[card->routes[0].api != ACCEL_API_CUDA], sizeof *routes);
    twin->route_count = 1;
    twin->routes->index = 1;
    twin->id[3] = '0';
    twin->pci[6] = '2';
    install(profile);
    json_t *json = answer("--api cuda");
    assert_string_not_equal(json_shown(find_candidate(json, "ranking", "gpu0 cuda fp32"), "basis"),
                            "null");
    assert_null(strstr(json_shown(json, "warnings"), "cuda, fp32 takes about"));
}

RUN_TESTS(T(fp16_that_may_overflow_is_offered_until_it_is_named),
          T(sixteen_bits_are_offered_where_they_would_round_an_angle),
          T(an_add_on_is_chosen_only_if_it_is_found_or_named),
          T(the_headline_names_the_package_and_the_runtimes_number),
          T(packed_weights_are_called_by_their_format), T(what_is_said_to_fit_does),
          T(an_identical_card_is_no_close_call))
