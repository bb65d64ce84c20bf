/* Files that cannot be one model are refused as its variants, and true variants never are. */
#include "tests/support/onnx_text.h"
#include "tests/support/rankings.h"
#include "tests/support/tflite_text.h"
#include "tests/support/workloads.h"

#define BODY "a = MatMul x u; b = Relu a; y = MatMul b v;"
#define WEIGHTS(type) "weight u " type " 64,256; weight v " type " 256,10;"
#define PLAIN "input x fp32 1,64;" WEIGHTS("fp32") BODY "output y;"

/* A fully convolutional network, whose middle is the same whatever it takes and gives. */
static const char *convolutions(int batch, int size, int in, int out, int stride)
{
    return formatted("input x fp32 %d,%d,%d,%d; weight u fp32 64,%d,1,1; weight v fp32 64,64,3,3;"
                     "weight w fp32 %d,64,1,1; a = Conv x u strides=%d,%d;"
                     "b = Conv a v pads=1,1,1,1; y = Conv b w; output y;",
                     batch, in, size, size, in, out, stride, stride);
}

/* Gives the same verdict in either order and from either function. NULL if they pass. */
static const char *objection(const char *one, const char *other)
{
    const struct accel_model models[] = {{.path = one}, {.path = other}, {.path = one}};
    struct accel_workload *workloads[2];
    struct accel_profile *profile;
    struct accel_ranking *ranking;
    struct accel_error error, unused;
    const int status = accel_select(models, 2, &ON(LAPTOP), &ranking, &error);
    accel_ranking_free(ranking);
    assert_int_equal(accel_select(models + 1, 2, &ON(LAPTOP), &ranking, &unused), status);
    accel_ranking_free(ranking);
    assert_int_equal(accel_list(&ON(LAPTOP), &profile, NULL), ACCEL_OK);
    for (size_t i = 0; i < LENGTH(workloads); i++)
        assert_int_equal(accel_inspect(&models[i], NULL, &workloads[i], NULL), ACCEL_OK);
    assert_int_equal(accel_rank(profile, workloads, 2, NULL, &ranking, &unused), status);
    accel_ranking_free(ranking);
    accel_profile_free(profile);
    FOR_EACH(workload, workloads, LENGTH(workloads))
        accel_workload_free(*workload);
    if (!status)
        return NULL;
    assert_int_equal(status, ACCEL_ERROR_USAGE);
    assert_string_equal(error.code, "not_variants");
    assert_contains(error.message, formatted("%s and %s", one, other));
    return formatted("%s", error.message);
}

static void assert_variants(const char *one, const char *other)
{
    const char *why = objection(one, other);
    if (why)
        fail_msg("%s", why);
}

static void assert_strangers(const char *one, const char *other, const char *cause)
{
    const char *why = objection(one, other);
    if (!why)
        fail_msg("%s and %s passed, in spite of their %s", one, other, cause);
    assert_contains(why, cause);
}

static const char *tflite_file(const char *name, const char *text)
{
    const struct accel_model model = tflite_model(text);
    return write_bytes(name, model.data, model.bytes);
}

TEST(conversions_of_a_model_are_its_variants)
{
    static const char *const variants[] = {
        PLAIN,
        "input x fp16 1,64;" WEIGHTS("fp16") BODY "output y;",
        "input x fp32 8,64;" WEIGHTS("fp32") BODY "output y;",
        "input x fp32 1,64; weight p int8 64,256; weight q uint8 256,10; const s fp32 - 1;"
        "u = DequantizeLinear p s; v = DequantizeLinear q s;" BODY "output y;",
        "input x fp32 1,64; weight u uint8 256,2,16; weight s fp32 512; weight v fp32 10,256;"
        "a = com.microsoft:MatMulNBits x u s K=64 N=256 bits=4 block_size=32;"
        "y = Gemm a v transB=1; output y;",
        "input x fp32 1,64;" WEIGHTS("fp32") BODY "z = ArgMax y axis=1; output z;",
        "input x fp32 1,64; input mask fp32 1,10;" WEIGHTS("fp32") BODY
        "z = Add y mask; output b; output z;",
        "input x fp32 1,64; y = my:Compiled x; output y fp32 1,10;",
    };
    const char *plain = onnx_file("plain.onnx", PLAIN);
    for (size_t i = 0; i < LENGTH(variants); i++)
        assert_variants(plain, onnx_file(formatted("variant%zu.onnx", i), variants[i]));
    assert_variants(plain,
                    tflite_file("m.tflite", "input x:fp32:1,64;"
                                            "FULLY_CONNECTED x u:int8:256,64 - > a:fp32:1,256;"
                                            "FULLY_CONNECTED a v:int8:10,256 - > y:fp32:1,10;"
                                            "output y;"));
    assert_variants(onnx_file("small.onnx", convolutions(1, 32, 3, 4, 2)),
                    onnx_file("large.onnx", convolutions(2, 96, 3, 4, 2)));
}

TEST(channels_that_an_optimizer_padded_are_the_same_weights)
{
    assert_variants(onnx_file("plain.onnx", "input x fp32 1,24,8,8; weight w fp32 24,24,3,3;"
                                            "y = Conv x w; output y;"),
                    onnx_file("blocked.onnx",
                              "input x fp32 1,32,8,8; weight w fp32 32,32,3,3;"
                              "a = com.microsoft.nchwc:Conv x w;"
                              "y = com.microsoft.nchwc:ReorderOutput a channels=24; output y;"));
}

TEST(other_models_are_refused_with_the_reason)
{
    static const char *const strangers[][2] = {
        {"input x fp32 1,64; weight u fp32 64,1024; weight v fp32 1024,10;" BODY "output y;",
         "parameters"},
        {"input x fp32 1,10; weight u fp32 10,256; weight v fp32 256,64;" BODY "output y;",
         "of their weights"},
        {"input x fp32 1,64; weight u fp32 64,256; weight v fp32 256,2;" BODY "output y;",
         "outputs are 1x10 and 1x2"},
        {"input x fp32 1,64; input k0 fp32 1,8; input v0 fp32 1,8; input k1 fp32 1,8;"
         "input v1 fp32 1,8;" WEIGHTS("fp32") BODY "output y;",
         "take 1 and 5 inputs"},
    };
    const char *plain = onnx_file("plain.onnx", PLAIN);
    FOR_EACH(stranger, strangers, LENGTH(strangers))
        assert_strangers(plain, onnx_file("other.onnx", (*stranger)[0]), (*stranger)[1]);
    assert_strangers(onnx_file("encoder.onnx", convolutions(1, 64, 3, 4, 8)),
                     onnx_file("decoder.onnx", convolutions(1, 64, 4, 3, 1)), "outputs");
    assert_strangers(plain,
                     tflite_file("m.tflite", "input x:fp32:1,2000;"
                                             "FULLY_CONNECTED x v:int8:10,2000 - > y:fp32:1,10;"
                                             "output y;"),
                     "of their weights");
    assert_strangers("@resnet50", "@bert-base", "parameters");
    assert_strangers(plain, "@mobilenet-v2", "parameters");
}

static const char *llama(const char *name, int vocabulary, const char *tied)
{
    return write_text(name, formatted("{\"model_type\": \"llama\", \"hidden_size\": 512, "
                                      "\"num_hidden_layers\": 16, \"num_attention_heads\": 8, "
                                      "\"intermediate_size\": 2048, \"vocab_size\": %d, "
                                      "\"tie_word_embeddings\": %s}",
                                      vocabulary, tied));
}

TEST(language_models_share_a_vocabulary)
{
    assert_variants(llama("a.json", 250000, "true"), llama("b.json", 250112, "false"));
    assert_strangers(llama("a.json", 4000, "true"), llama("b.json", 8000, "true"),
                     "4000 and 8000 tokens");
}

TEST(a_config_passes_only_graphs_of_its_medium_and_widths)
{
    const char *config = llama("config.json", 4000, "true");
    assert_strangers(config,
                     onnx_file("speech.onnx",
                               "input x fp32 1,80,100; weight u fp32 512,80,3;"
                               "weight v fp32 512,130000; a = Conv x u;"
                               "b = Transpose a perm=0,2,1; y = MatMul b v; output y;"),
                     "images or audio");
    assert_strangers(config,
                     onnx_file("voice.onnx", "input x fp32 1,192; weight v fp32 192,340000;"
                                             "y = MatMul x v; output y;"),
                     "of their weights");
    assert_variants(config,
                    onnx_file("embedded.onnx", "input x fp32 1,8,512; weight v fp32 512,130000;"
                                               "y = MatMul x v; output y;"));
}

TEST(a_loose_match_with_the_first_does_not_let_two_strangers_in)
{
    const struct outcome outcome =
        shell("accel-probe select --json --profile " LAPTOP " %s %s %s",
              tflite_file("first.tflite", "input x:fp32:1,64; Compiled x > y:fp32:1,10; output y;"),
              onnx_file("one.onnx", PLAIN), onnx_file("two.onnx", small_network));
    assert_int_equal(outcome.status, 2);
    assert_json(parse_json(outcome.out), "error.code", "not_variants");
    assert_contains(outcome.out, "one.onnx and ");
}

TEST(published_models_are_told_apart)
{
    assert_variants(shared("models/kws_ref_model.tflite"),
                    shared("models/kws_ref_model_float32.tflite"));
    assert_variants(shared("models/pretrainedResnet.tflite"),
                    shared("models/pretrainedResnet_quant.tflite"));
    assert_variants(shared("models/light_resnet50.onnx"), "@resnet50");
    assert_strangers(shared("models/light_densenet121.onnx"),
                     shared("models/light_inception_v2.onnx"), "of their weights");
}

RUN_TESTS(T(conversions_of_a_model_are_its_variants),
          T(channels_that_an_optimizer_padded_are_the_same_weights),
          T(other_models_are_refused_with_the_reason), T(language_models_share_a_vocabulary),
          T(a_config_passes_only_graphs_of_its_medium_and_widths),
          T(a_loose_match_with_the_first_does_not_let_two_strangers_in),
          T(published_models_are_told_apart))
