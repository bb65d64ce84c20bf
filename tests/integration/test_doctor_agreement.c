/* Doctor says what select would answer. */
#include "base/text.h"
#include "select/runtimes.h"
#include "tests/support/findings.h"
#include "tests/support/rankings.h"

TEST(a_runtime_works_just_where_select_would_choose_it)
{
    static const char *const routes[][3] = {
        {"'arch': 'sm_35'", "cuda", "11.4"},       {"'arch': 'sm_37'", "cuda", "11.4"},
        {"'arch': 'sm_52'", "cuda", "12.4"},       {"'arch': 'sm_100'", "cuda", "13.0"},
        {"'arch': 'gfx908'", "rocm", "7.2"},       {"'arch': 'sm_61'", "cuda", "12.4"},
        {"'arch': 'sm_89'", "cuda", "13.0"},       {"'arch': 'gfx1030'", "rocm", "5.7"},
        {"'arch': 'gfx1033'", "rocm", "7.2"},      {"'arch': 'gfx942'", "rocm", "7.2"},
        {"'vendor': 'Qualcomm'", "vulkan", "1.0"}, {"'vendor': 'AMD'", "vulkan", "1.1"},
        {"'vendor': 'Arm'", "opencl", "3.0"},      {"'vendor': 'Intel'", "opencl", "3.0"},
        {"'vendor': 'Qualcomm'", "nnapi", "5"},
    };
    int works = 0;
    FOR_EACH(route, routes, LENGTH(routes)) {
        const char *profile = profile_with(
            "", formatted(GPU("%s", "{'api': '%s', 'api_version': '%s', 'peaks': {'fp32_gflops': "
                                    "900, 'fp16_gflops': 900}}"),
                          (*route)[0], (*route)[1], (*route)[2]));
        json_t *diagnosis = diagnosis_of(profile);
        FOR_EACH(runtime, runtime_words + 1, RUNTIME_COUNT - 1) {
            json_t *finding = finding_through(finding_on(diagnosis, 1, *runtime), (*route)[1]);
            /* Naming the API lets select choose an add-on that is not installed here. */
            json_t *answer =
                select_for(strcmp(*runtime, "llama.cpp") ? "@mobilenet-v2" : "@llama3-8b",
                           ON(profile, .runtime = *runtime, .devices = "gpu", .apis = (*route)[1]));
            const bool chosen = json_is_object(json_at(answer, "choice"));
            const bool doubted = strstr(json_shown(answer, "warnings"), "runtime_in_doubt");
            const char *verdict = finding ? json_shown(finding, "verdict") : "cannot";
            if (doubted && !list_has("fixable,unknown", verdict))
                fail_msg("%s on %s is doubted, and %s", *runtime, (*route)[0], verdict);
            if ((chosen && !doubted) !=
                (finding && strcmp(json_shown(finding, "verdict"), "works") == 0))
                fail_msg("%s on %s through %s", *runtime, (*route)[0], (*route)[1]);
            works += chosen;
        }
    }
    assert_in_range(works, 20, 70); /* both answers occur often */
}

/* Returns the precision on which they agree. */
static const char *assert_same_precision(const char *profile, size_t device)
{
    json_t *diagnosis = diagnosis_of(profile);
    json_t *torch = finding_on(diagnosis, device, "pytorch");
    const char *id = json_shown(diagnosis, formatted("devices.%zu.id", device));
    json_t *answer = select_for(
        "@resnet50", ON(profile, .runtime = "pytorch", .devices = id, .train = true, .batch = 32));
    assert_true(json_is_object(json_at(answer, "choice")));
    static const char *const fields[] = {"device", "autocast", "grad_scaler"};
    FOR_EACH(field, fields, LENGTH(fields))
        assert_json(torch, formatted("settings.%s", *field),
                    json_shown(answer, formatted("choice.settings.%s", *field)));
    return json_shown(answer, "choice.precision");
}

TEST(the_precision_to_train_in_is_selects)
{
    static const char *const gpus[][2] = {{"sm_61", "cuda"},
                                          {"sm_75", "cuda"},
                                          {"sm_90", "cuda"},
                                          {"gfx906", "rocm"},
                                          {"gfx1100", "rocm"}};
    static const int gflops[] = {0, 300, 5200, 40000}; /* beside 5000 in fp32 */
    char seen[32] = "";
    FOR_EACH(gpu, gpus, LENGTH(gpus)) {
        for (size_t i = 0; i < LENGTH(gflops) * LENGTH(gflops); i++) {
            const int fp16 = gflops[i % LENGTH(gflops)], bf16 = gflops[i / LENGTH(gflops)];
            const char *profile = profile_with(
                "",
                formatted(GPU("'arch': '%s'", "{'api': '%s', 'peaks': {%s%s'fp32_gflops': 5000, "
                                              "'memory_gbytes_per_s': 400}}"),
                          (*gpu)[0], (*gpu)[1], fp16 ? formatted("'fp16_gflops': %d, ", fp16) : "",
                          bf16 ? formatted("'bf16_gflops': %d, ", bf16) : ""));
            const char *precision = assert_same_precision(profile, 1);
            ADD_ITEM(seen, precision);
            if (fp16 == 300)
                assert_string_not_equal(precision, "fp16");
            if (bf16 == 300)
                assert_string_not_equal(precision, "bf16");
        }
    }
    assert_true(list_has(seen, "fp32") && list_has(seen, "fp16") && list_has(seen, "bf16"));
    assert_same_precision("tests/data/zen5.json", 0);
    assert_same_precision("tests/data/users/nvidia-pc.json", 1);
    assert_same_precision("tests/data/users/amd-server.json", 2);
}

TEST(a_chip_with_another_build_or_little_memory_still_gets_its_precision)
{
#define FAST_FP16(api)                                                                             \
    "{'api': '" api                                                                                \
    "', 'peaks': {'fp32_gflops': 5000, 'fp16_gflops': 20000, 'memory_gbytes_per_s': 400}}"
    static const char *const gpus[] = {
        GPU("'arch': 'gfx1031'", FAST_FP16("rocm")),
        GPU("'arch': 'sm_75', 'memory_bytes': 5e8", FAST_FP16("cuda")),
    };
    FOR_EACH(gpu, gpus, LENGTH(gpus))
        assert_json(finding_on(diagnosis_with("", *gpu), 1, "pytorch"), "settings.autocast",
                    "float16");
}

TEST(nothing_else_advises_a_precision)
{
    const char *profile = profile_with(
        "", GPU("'arch': 'sm_75'",
                "{'api': 'cuda', 'peaks': {'fp32_gflops': 3000, 'fp16_gflops': 300}}"));
    const char *text = shell("accel-probe doctor -v --device gpu --profile %s", profile).out;
    assert_contains(text, "train in float32");
    assert_lacks(text, "fp16");
    assert_lacks(text, "float16");
}

RUN_TESTS(T(a_runtime_works_just_where_select_would_choose_it),
          T(the_precision_to_train_in_is_selects),
          T(a_chip_with_another_build_or_little_memory_still_gets_its_precision),
          T(nothing_else_advises_a_precision))
