/* ONNX decoders with a KV cache, alone and with their encoders, as whole generations. */
#include "tests/support/races.h"

/* One block of width 16 with two heads, and 100 tokens. */
#define TABLE "weight table fp32 100,16; weight w fp32 16,16; weight head fp32 16,100;"
#define CACHE(name, length, size)                                                                  \
    "input past_key_values.0." name " fp32 batch_size,2," length "," size ";"
#define ATTEND(kind)                                                                               \
    "x = Gather table input_ids; q = MatMul x w; a,present.0.key,present.0.value = "               \
    "com.microsoft:GroupQueryAttention q q q past_key_values.0." kind "key "                       \
    "past_key_values.0." kind "value num_heads=2 kv_num_heads=2;"
#define DECODER(tokens, size)                                                                      \
    "input input_ids int64 batch_size," tokens                                                     \
    "; input attention_mask int64 batch_size,total_sequence_length;" CACHE(                        \
        "key", "past_sequence_length", size) CACHE("value", "past_sequence_length", size)          \
        TABLE ATTEND("") "logits = MatMul a head; output logits; output present.0.key; output "    \
                         "present.0.value;"
#define WITHOUT_PAST                                                                               \
    "input input_ids int64 batch_size,sequence_length;" TABLE "x = Gather table input_ids;"        \
    "q = MatMul x w; logits = MatMul q head; output logits;"
/* Only the first run projects the encoder's result. */
#define MERGED(type, logits)                                                                       \
    "input input_ids int64 batch_size,decoder_sequence_length;"                                    \
    "input encoder_hidden_states fp32 batch_size,encoder_sequence_length,16;" CACHE(               \
        "decoder.key", "past_decoder_sequence_length", "8")                                        \
        CACHE("encoder.key", "encoder_sequence_length_out",                                        \
              "8") "input use_cache_branch bool 1; weight table fp32 100,16; weight w fp32 16,16;" \
                   "weight head " type                                                             \
                   " 16,100; const scale fp32 - 1; x = Gather table input_ids;"                    \
                   "logits = If use_cache_branch then_branch={ " logits " output y; } "            \
                   "else_branch={ k = MatMul encoder_hidden_states w; " logits                     \
                   " output y; }; output logits;"
#define PLAIN_HEAD "y = MatMul x head;"
#define QUANTIZED_HEAD "wide = DequantizeLinear head scale; y = MatMul x wide;"
#define TEXT_ENCODER                                                                               \
    "input input_ids int64 batch_size,encoder_sequence_length; weight table fp32 100,16;"          \
    "weight w fp32 16,16; x = Gather table input_ids; y = MatMul x w; output y;"
#define SPEECH_ENCODER                                                                             \
    "input input_features fp32 batch_size,feature_size,encoder_sequence_length;"                   \
    "weight w fp32 16,80,2; x = Conv input_features w strides=2; y = Transpose x perm=0,2,1; "     \
    "output y;"

enum { LINEAR_MACS = 16 * 16 + 16 * 100, KEY_MACS = 2 * 16 };
#define FEW_TOKENS OPTIONS(.prompt = 10, .generate = 4)

static double macs_in(json_t *json, const char *phase)
{
    size_t index;
    json_t *layer;
    double macs = 0;
    json_array_foreach(json_at(json, "layers"), index, layer) {
        const char *own = json_string_value(json_object_get(layer, "phase"));
        if (strcmp(own ? own : "forward", phase) == 0 && json_object_get(layer, "macs"))
            macs += json_number_at(layer, "macs");
    }
    return macs;
}

static json_t *inspect_at(const char *name, struct accel_options options)
{
    return inspect_model(AT_PATH(scratch(name)), options);
}

TEST(a_decoder_reads_a_prompt_and_generates)
{
    const struct accel_model decoder = onnx_model(DECODER("sequence_length", "8"));
    json_t *json =
        inspect_model(decoder, OPTIONS(.prompt = 10, .generate = 4, .context = 50, .batch = 3));
    assert_number(macs_in(json, "forward"), 3 * 10 * (LINEAR_MACS + KEY_MACS * 10));
    assert_number(macs_in(json, "generate"), 3 * 4 * (LINEAR_MACS + KEY_MACS * 12));
    assert_number(json_number_at(json, "language.kv_cache_bytes"), 3 * 50 * 2 * 16 * 2);
    assert_number(json_number_at(json, "parameters"), 1600 + LINEAR_MACS);
    assert_json(json, "language.vocabulary", "100");
    assert_json(json, "language.blocks", "0");
    assert_json(json, "warnings", "[]");
    assert_json(inspect_model(decoder, DEFAULTS), "inputs.0.shape", "[1,512]");
    assert_survives_damage(decoder, decoder.bytes, 300);
}

TEST(options_about_one_run_keep_their_meaning)
{
    const struct accel_model decoder = onnx_model(DECODER("sequence_length", "8"));
    json_t *json =
        inspect_model(decoder, OPTIONS(.dims = "sequence_length=1,past_sequence_length=9"));
    assert_number(json_number_at(json, "macs"), LINEAR_MACS + KEY_MACS * 10);
    assert_json(json, "language", "null");
    assert_json(inspect_model(decoder, OPTIONS(.shapes = "input_ids=1x7")), "language", "null");
    assert_json(inspect_model(decoder, OPTIONS(.max_latency_ms = 50)), "language", "null");
    assert_refused(decoder, OPTIONS(.dims = "sequence_length=1", .generate = 4), "usage",
                   "one run");
    assert_refused(decoder, OPTIONS(.weights = "q4_0"), "usage", "has its weight format");
    assert_refused(onnx_model(DECODER("64", "8")), FEW_TOKENS, "usage", "fixed lengths");
    assert_json(inspect_model(onnx_model(DECODER("64", "8")), DEFAULTS), "language", "null");
}

TEST(a_genai_folder_gives_the_context_and_the_head_size)
{
    onnx_file("genai/phi-text.onnx", DECODER("sequence_length", "kv_cache_dim"));
    const double bytes_a_token = 2 * 16 * 2;
    assert_number(json_number_at(inspect_at("genai", DEFAULTS), "language.kv_cache_bytes"),
                  4096 * bytes_a_token);
    onnx_file("genai/phi-vision.onnx", SPEECH_ENCODER);
    const char *config = write_text("genai/genai_config.json",
                                    "{\"model\": {\"context_length\": 256, \"decoder\": "
                                    "{\"filename\": \"phi-text.onnx\", \"head_size\": 8}}}");
    json_t *json = inspect_at("genai", DEFAULTS);
    assert_number(json_number_at(json, "language.kv_cache_bytes"), 256 * bytes_a_token);
    assert_json(json, "warnings", "[]");
    assert_json(inspect_at("genai", OPTIONS(.dims = "past_sequence_length=5")), "inputs.2.shape",
                "[1,2,5,8]");
    assert_refused(AT_PATH(config), DEFAULTS, "unsupported_format", "pass its folder");
}

TEST(a_decoder_with_past_shares_the_work_with_the_one_without)
{
    onnx_file("split/decoder_with_past_model.onnx", DECODER("1", "8"));
    json_t *json = inspect_at("split", FEW_TOKENS);
    assert_contains(json_shown(json, "assumptions"), "a token at a time");
    assert_number(macs_in(json, "forward"), 10 * (LINEAR_MACS + KEY_MACS * 6));
    onnx_file("split/decoder_model.onnx", WITHOUT_PAST);
    static const char *const names[] = {"split", "split/decoder_with_past_model.onnx"};
    FOR_EACH(name, names, LENGTH(names)) {
        json = inspect_at(*name, FEW_TOKENS);
        assert_number(macs_in(json, "forward"), 10 * LINEAR_MACS);
        assert_number(macs_in(json, "generate"), 4 * (LINEAR_MACS + KEY_MACS * 12));
        assert_number(json_number_at(json, "parameters"), 1600 + LINEAR_MACS);
        assert_number(json_number_at(json, "weight_bytes"), 2 * 4 * (1600 + LINEAR_MACS));
        assert_json(json, "warnings", "[]");
    }
}

TEST(an_encoder_and_its_decoder_are_one_model)
{
    const char *decoder =
        onnx_file("t5/onnx/decoder_model_merged.onnx", MERGED("fp32", PLAIN_HEAD));
    assert_contains(json_shown(inspect_at("t5", DEFAULTS), "assumptions"), "is not beside it");
    assert_refused(AT_PATH(decoder), FEW_TOKENS, "usage", "encoder_model.onnx");
    write_text("t5/onnx/encoder_model.onnx", "version https://git-lfs.github.com/spec/v1\n");
    assert_contains(json_shown(inspect_at("t5", DEFAULTS), "warnings"),
                    "encoder_model.onnx: a Git LFS");

    onnx_file("t5/onnx/encoder_model.onnx", TEXT_ENCODER);
    onnx_file("t5/onnx/decoder_model.onnx", WITHOUT_PAST);
    json_t *json = inspect_at("t5", FEW_TOKENS);
    assert_number(macs_in(json, "forward"), 2 * 10 * 16 * 16 + 1600);
    assert_number(macs_in(json, "generate"), 4 * 1600);
    assert_number(json_number_at(json, "language.kv_cache_bytes"), (4 + 10) * 16 * 2);
    assert_json(json, "warnings", "[]");
}

TEST(a_decoder_without_a_cache_reads_all_its_tokens_again)
{
    onnx_file("slow/encoder_model.onnx", TEXT_ENCODER);
    onnx_file("slow/decoder_model.onnx",
              "input encoder_hidden_states fp32 batch_size,length,16;" WITHOUT_PAST);
    assert_number(macs_in(inspect_at("slow", FEW_TOKENS), "generate"), 4 * 3 * LINEAR_MACS);
}

TEST(each_variant_of_a_speech_model_has_its_own_encoder)
{
    start_afresh();
    model = scratch("whisper");
    write_text("whisper/config.json", "{\"max_target_positions\": 448}");
    write_text("whisper/preprocessor_config.json", "{\"nb_max_frames\": 1000}");
    onnx_file("whisper/onnx/encoder_model.onnx", SPEECH_ENCODER);
    onnx_file("whisper/onnx/encoder_model_quantized.onnx",
              "weight more fp32 7; z = Relu more;" SPEECH_ENCODER);
    onnx_file("whisper/onnx/decoder_model_merged.onnx", MERGED("fp32", PLAIN_HEAD));
    onnx_file("whisper/onnx/decoder_model_merged_quantized.onnx", MERGED("int8", QUANTIZED_HEAD));
    json_t *json = inspect_at("whisper", DEFAULTS);
    assert_json(json, "language.prompt_tokens", "500");
    assert_json(json, "language.generate_tokens", "112");
    assert_number(json_number_at(json, "audio_seconds"), 10);
    assert_refused(AT_PATH(model), FEW_TOKENS, "usage", "its input is no text");

    json_t *quantized = inspect_at("whisper/onnx/decoder_model_merged_quantized.onnx", DEFAULTS);
    assert_number(json_number_at(quantized, "parameters"), json_number_at(json, "parameters") + 7);
    assert_contains(json_shown(quantized, "layers"), "DequantizeLinear");
    json = answer("");
    assert_true(json_number_at(json, "choice.generate_tokens_per_s") > 0);
    assert_contains(json_shown(json, "ranking"), "decoder_model_merged_quantized.onnx");
    assert_null(strstr(codes(json, "warnings"), "skipped_file"));
}

TEST(the_time_of_one_run_is_never_taken_for_a_generation)
{
    start_afresh();
    model = onnx_file("raced/model.onnx", DECODER("sequence_length", "8"));
    assert_true(json_number_at(answer(""), "choice.generate_tokens_per_s") > 0);
    raced(0, ON_CPU,
          "case $ACCEL_SHAPES in input_ids=1x128,*) echo latency_ms=2;; *) exit 3;; esac");
    json_t *json = answer("--device cpu");
    assert_string_equal(chosen(json), "cpu0 native measured");
    assert_json(json, "choice.generate_tokens_per_s", "null");
    assert_contains(json_shown(json, "assumptions"), "--generate gives token rates");
    assert_string_equal(chosen(answer("--device cpu --generate 128")), "cpu0 native estimated");

    const struct outcome refused = shell("accel-probe race %s --cached-only --generate 8", model);
    assert_contains(refused.err, "is timed for one run of its graph");
    raced(0, ON_CPU " --generate 8", "echo latency_ms=$ACCEL_GENERATE");
    assert_number(json_number_at(answer("--device cpu --generate 8"), "choice.latency_ms"), 8);
    assert_int_equal(shell("accel-probe cache forget %s", model).status, 0);
    assert_true(json_number_at(answer(""), "choice.generate_tokens_per_s") > 0);
}

RUN_TESTS(T(a_decoder_reads_a_prompt_and_generates), T(options_about_one_run_keep_their_meaning),
          T(a_genai_folder_gives_the_context_and_the_head_size),
          T(a_decoder_with_past_shares_the_work_with_the_one_without),
          T(an_encoder_and_its_decoder_are_one_model),
          T(a_decoder_without_a_cache_reads_all_its_tokens_again),
          T(each_variant_of_a_speech_model_has_its_own_encoder),
          T(the_time_of_one_run_is_never_taken_for_a_generation))
