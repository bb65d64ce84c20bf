/* What users have stored opens whole in every later release. The files in tests/data/stored/ are
 * never changed: a new version of a format gets new ones. Results are in test_race_results.c. */
#include "store/results.h"
#include "tests/support/machine.h"
#include "tests/support/onnx_text.h"
#include "tests/support/pt2_text.h"
#include "tests/support/tflite_text.h"

#define STORED "tests/data/stored/"

/* Fields may have been added, and nothing else. */
static void assert_keeps(json_t *now, json_t *before, const char *place)
{
    const char *key;
    size_t index;
    json_t *part;
    if (!json_is_object(before) &&
        (json_is_array(before)    ? json_array_size(now) != json_array_size(before)
         : json_is_number(before) ? json_number_value(now) != json_number_value(before)
                                  : !json_equal(now, before)))
        fail_msg("%s was %s, and is %s", place, json_shown(before, ""), json_shown(now, ""));
    json_object_foreach(before, key, part)
        assert_keeps(json_object_get(now, key), part, formatted("%s.%s", place, key));
    json_array_foreach(before, index, part)
        assert_keeps(json_array_get(now, index), part, formatted("%s.%zu", place, index));
}

TEST(profiles_and_workloads_open_whole)
{
    static const char *const files[][2] = {
        {"list --profile", "tests/data/zen5.json"},
        {"list --profile", STORED "profile.json"},
        {"inspect", STORED "workload-language.json"},
        {"inspect", STORED "workload-training.json"},
    };
    FOR_EACH(file, files, LENGTH(files))
        assert_keeps(probe("%s %s", (*file)[0], (*file)[1]),
                     parse_json(read_file((*file)[1], NULL)), (*file)[1]);
    assert_json(probe("select " STORED "workload-language.json --profile tests/data/zen5.json"),
                "choice.basis", "predicted");
}

TEST(a_saved_workload_keeps_what_the_recipes_depend_on)
{
    const char *onnx = onnx_file(
        "if.onnx", "input x fp32 1,8; input c bool -; weight w fp32 8,8; weight s fp32 -;"
                   "weight z uint8 -; q = QuantizeLinear x s z; d = DequantizeLinear q s z;"
                   "y = If c then_branch={ a = MatMul d w; output a; } "
                   "else_branch={ b = Relu d; output b; }; output y;");
    json_t *first = probe("inspect %s --batch 1", onnx);
    shell("accel-probe inspect %s --json -o %s", onnx, scratch("saved.json"));
    const char *fields = "asymmetric_quantization has_subgraphs subgraph_macs";
    for (int batch = 1; batch <= 2; batch++) {
        json_t *again = probe("inspect %s --batch %d", scratch("saved.json"), batch);
        json_t *both = json_pack("[OO]", first, again);
        assert_string_equal(fields_of(both, 0, fields),
                            formatted("true true 64; true true %d", 64 * batch));
        json_decref(both);
    }
}

/* Its key in results-1, and in results-2. */
static const char *key_of(struct accel_model model, struct accel_options options)
{
    struct accel_workload *workload;
    struct accel_error error;
    options.size = sizeof options;
    if (accel_inspect(&model, &options, &workload, &error))
        fail_msg("%s", error.message);
    const char *key =
        formatted("%016llx %s-%016llx", (unsigned long long)result_key_workload_v1(workload),
                  workload->digest, (unsigned long long)result_key_sizes(workload));
    accel_workload_free(workload);
    return key;
}

TEST(a_models_results_keep_their_name)
{
    const struct accel_options plain = {0};
    const char *const keys[][2] = {
        {key_of(onnx_model(small_network), plain),
         "f557543fb894c4fa 1df1ec41e08bf87d-ba63be6df42065b5"},
        {key_of(onnx_model(small_network), (struct accel_options){.batch = 4, .train = true}),
         "94a78edab8b20118 1df1ec41e08bf87d-2faf88304d22f2c4"},
        {key_of(tflite_model(
                    "input x:fp32:1,16; FULLY_CONNECTED x w:int8:4,16 - > y:fp32:1,4; output y"),
                plain),
         "da9cd8f3815dbbf0 c1679ba25045183f-b2928ab809be5fc5"},
        {key_of(pt2_model("input x f32 1,8,9,9\nparameter w f32 4,8,3,3\ny f32 1,4,7,7 = "
                          "aten.conv2d x w\noutput y"),
                plain),
         "124392fe0c915cd8 361cccccba1ece73-53ae7b28451382fd"},
        {key_of((struct accel_model){.path = STORED "workload-language.json"}, plain),
         "1bbb74b76d9f707a 16621a1c9e62889f-85dfcd86306cf4cf"},
        {key_of((struct accel_model){.path = "@resnet50"}, plain),
         "6bb322171a4fe9ab 1f1f907077aba0fd-7a272a85d87ecbf6"},
        {key_of((struct accel_model){.path = "@llama3-8b"},
                (struct accel_options){.weights = "q4_k_m"}),
         "e9c8a61833fd918d e8547a3f04138d6a-b64306e26328d5ca"},
    };
    FOR_EACH(key, keys, LENGTH(keys))
        assert_string_equal((*key)[0], (*key)[1]);
}

/* The keys are those that the release with results-1 gave these files. */
TEST(a_model_whose_count_was_corrected_keeps_its_name_in_results_1)
{
    static const char *const cases[][2] = {
        {"input a fp32 2,3; weight b fp32 3,4; weight c fp32 4,5;"
         "y = Einsum a b c equation=ij,jk,kl->il; output y;",
         "7d37da207cb3bcf6"},
        {"input a fp32 2,3; weight b fp32 3,4; y = Einsum a b equation=ij,jk->k; output y;",
         "857e25440138dcc2"},
        {"input x fp32 9; weight w fp32 9,4; n = NonZero x; s = Shape n; hint s int64 2;"
         "z = ConstantOfShape s; y = MatMul z w; output y;",
         "c5556ea6e890d1ca"},
    };
    FOR_EACH(row, cases, LENGTH(cases)) {
        assert_memory_equal(key_of(onnx_model((*row)[0]), (struct accel_options){0}), (*row)[1],
                            16);
    }
}

RUN_TESTS(T(a_model_whose_count_was_corrected_keeps_its_name_in_results_1),
          T(profiles_and_workloads_open_whole),
          T(a_saved_workload_keeps_what_the_recipes_depend_on), T(a_models_results_keep_their_name))
