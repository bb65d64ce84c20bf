/* What the cost model takes from the machine and from the file, beyond sizes and rates. */
#include "tests/support/onnx_text.h"
#include "tests/support/rankings.h"

#define TINY "input x fp32 1,16; weight w fp32 16,4; y = MatMul x w; output y;"
#define LARGE "input x fp32 512,2048; external w fp32 2048,2048; y = MatMul x w; output y;"
#define AS_ARM "s/x86_64/aarch64/; s/\"avx[0-9a-z_]*\"/\"neon\"/g"

static double latency_of(const char *model, struct accel_options options)
{
    return json_number_at(select_for(model, options), "choice.latency_ms");
}

static double range_of(const char *model, struct accel_options options)
{
    json_t *json = select_for(model, options);
    return json_number_at(json, "choice.latency_range_ms.1") /
           json_number_at(json, "choice.latency_ms");
}

static const char *with_scalar_score(double seconds, const char *disturbed)
{
    return edited_profile(
        MEASURED,
        formatted("s/\"scores\": *\\[/&{\"kernel\": \"scalar\", \"precision\": \"fp32\", "
                  "\"shape\": [32768], \"threads\": 1, \"seconds\": %g, \"disturbed\": %s},/",
                  seconds, disturbed));
}

TEST(overheads_follow_the_scalar_speed_and_arithmetic_does_not)
{
    const double tiny = latency_of(TINY, ON(MEASURED)), large = latency_of(LARGE, ON(MEASURED));
    const char *slow = with_scalar_score(4 * 17.4e-6, "false");
    assert_near(latency_of(TINY, ON(slow)), 4 * tiny, 0.1);
    assert_near(latency_of(LARGE, ON(slow)), large, 0.05);
    assert_number(latency_of(TINY, ON(with_scalar_score(4 * 17.4e-6, "true"))), tiny);
}

TEST(slow_paths_of_x86_do_not_apply_to_arm_whose_range_is_wider)
{
    const char *attention =
        "input a fp32 8,256,64; input b fp32 8,64,256; y = MatMul a b; output y;";
    const char *arm = edited_profile(MEASURED, AS_ARM);
    assert_true(latency_of(attention, ON(arm, .runtime = "litert", .precisions = "int8")) <
                latency_of(attention, ON(arm, .runtime = "litert", .precisions = "fp32")));
    json_t *json =
        select_for(attention, ON(MEASURED, .runtime = "litert", .precisions = "fp32,int8"));
    assert_json(json, "ranking.2.conversion.code", "int8_static");
    assert_true(json_number_at(json, "ranking.2.latency_ms") >
                5 * json_number_at(json, "ranking.0.latency_ms"));
    assert_true(range_of(LARGE, ON(arm)) > 1.2 * range_of(LARGE, ON(MEASURED)));
}

static double dynamic_ms(const char *op, const char *input, const char *type, const char *weights)
{
    return latency_of(
        formatted("input x fp32 %s; external w %s %s; q,s,z = DynamicQuantizeLinear x;"
                  "y = %s q w z; output y;",
                  input, type, weights, op),
        ON(MEASURED));
}

TEST(signed_and_unsigned_weights_take_different_kernels)
{
    assert_true(dynamic_ms("ConvInteger", "1,128,28,28", "int8", "128,128,3,3") >
                3 * dynamic_ms("ConvInteger", "1,128,28,28", "uint8", "128,128,3,3"));
    assert_true(dynamic_ms("MatMulInteger", "128,1024", "uint8", "1024,1024") >
                2 * dynamic_ms("MatMulInteger", "128,1024", "int8", "1024,1024"));
}

static const char *four_bits(int rows, int accuracy_level)
{
    return formatted("input x fp32 %d,4096; external w uint8 4096,128,16; external s fp32 4096,128;"
                     "y = com.microsoft:MatMulNBits x w s K=4096 N=4096 bits=4 block_size=32 "
                     "accuracy_level=%d; output y;",
                     rows, accuracy_level);
}

TEST(four_bit_weights_cost_their_unpacking_and_are_not_quantized_again)
{
    const double fp32 = latency_of(
        "input x fp32 1,4096; external w fp32 4096,4096; y = MatMul x w; output y;", ON(MEASURED));
    const double in_floats = latency_of(four_bits(1, 0), ON(MEASURED));
    assert_true(in_floats < fp32);
    assert_true(latency_of(four_bits(1, 4), ON(MEASURED)) < in_floats / 1.5);
    assert_true(latency_of(four_bits(128, 0), ON(MEASURED, .precisions = "int8")) >=
                0.95 * latency_of(four_bits(128, 0), ON(MEASURED)));
    json_t *saved = parse_json(
        shell("accel-probe inspect %s --json", onnx_file("q4.onnx", four_bits(1, 4))).out);
    assert_json(saved, "layers.0.weight_encoding", "packed_int8");
}

/* From peaks alone, the range is a factor of 2. */
static const char *advice_with_int8_at(int gops, const char *options)
{
    const char *profile =
        write_text("cpu.json", formatted("{\"schema\": 1, \"devices\": [{\"id\": \"cpu0\", "
                                         "\"kind\": \"cpu\", \"routes\": [{\"api\": "
                                         "\"native\", \"peaks\": {\"fp32_gflops\": 100, "
                                         "\"int8_gops\": %d, \"memory_gbytes_per_s\": 100}}]}]}",
                                         gops));
    return shell("accel-probe select %s --profile %s %s | tr -s ' \n' ' '",
                 onnx_file("large.onnx", LARGE), profile, options)
        .out;
}

TEST(a_small_gain_is_a_close_call_and_a_large_one_is_promised)
{
    const char *small = advice_with_int8_at(130, ""), *large = advice_with_int8_at(400, "");
    assert_contains(small, "a close call: a copy on cpu0");
    assert_contains(small, "run accel-probe race with --convert");
    assert_null(strstr(small, "as fast as"));
    assert_contains(large, "as fast as the choice");
    assert_null(strstr(large, "close call"));
    /* A race makes no copy for ncnn, so the answer says how to make one. */
    assert_contains(advice_with_int8_at(70, "--runtime ncnn"), "may be faster than the choice");
}

/* Each token's duration is rounded, and a vocoder makes 256 samples of each frame. */
#define VOICE                                                                                      \
    "input durations fp32 1,tokens; const zero fp32 - 0; const one fp32 - 1; const axes int64 2 "  \
    "0,1;"                                                                                         \
    "weight w fp32 1,1,256; d = Ceil durations; n = ReduceSum d keepdims=0; r = Range zero n one;" \
    "f = Unsqueeze r axes; y = ConvTranspose f w strides=256; output y;"
#define SPEAK "accel-probe select %s --profile " MEASURED " --dim tokens=40 %s"

TEST(speech_has_a_stated_length_and_a_real_time_factor)
{
    const char *voice = onnx_file("voice.onnx", VOICE);
    json_t *json = parse_json(shell(SPEAK, voice, "--json").out);
    assert_contains(json_shown(json, "assumptions"), "data_length 100 frames of speech (--dim)");
    assert_contains(json_shown(json, "assumptions"), "audio at 22050 Hz");
    assert_near(json_number_at(json, "choice.latency_ms") /
                    json_number_at(json, "choice.real_time_factor"),
                1000 * 100 * 256 / 22050.0, 0.001);
    write_text("voice.onnx.json", "{\"audio\": {\"sample_rate\": 16000}}");
    assert_contains(shell(SPEAK, voice, "--dim data_length=500").out,
                    "That is for 8.0 s of audio: a real-time factor of ");

    json = select_for("input input_values fp32 1,32000; y = Relu input_values; output y;",
                      ON(MEASURED));
    assert_near(json_number_at(json, "choice.latency_ms") /
                    json_number_at(json, "choice.real_time_factor"),
                2000, 0.001);
    assert_json(select_for(TINY, ON(MEASURED)), "choice.real_time_factor", "null");
    assert_contains(shell("accel-probe inspect %s --json --dim data_length=7 | tr -d ' \n'",
                          onnx_file("filter.onnx", "input x fp32 100; y = NonZero x; output y;"))
                        .out,
                    "\"bytes\":56}");
    const char *saved = write_text(
        "voice.json", shell("accel-probe inspect %s --json --dim data_length=500", voice).out);
    assert_json(parse_json(shell("accel-probe inspect %s --json", saved).out), "data_length",
                "500");
    const struct outcome refused =
        shell("accel-probe inspect %s --dim data_length=5", onnx_file("tiny.onnx", TINY));
    assert_int_equal(refused.status, 2);
    assert_contains(refused.err, "data_length does not apply");
}

RUN_TESTS(T(overheads_follow_the_scalar_speed_and_arithmetic_does_not),
          T(slow_paths_of_x86_do_not_apply_to_arm_whose_range_is_wider),
          T(signed_and_unsigned_weights_take_different_kernels),
          T(four_bit_weights_cost_their_unpacking_and_are_not_quantized_again),
          T(a_small_gain_is_a_close_call_and_a_large_one_is_promised),
          T(speech_has_a_stated_length_and_a_real_time_factor))
