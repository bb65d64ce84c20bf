/* Rankings on replayed machines. */
#include "core/profile_json.h"
#include "core/ranking.h"
#include "store/fleet_files.h"
#include "tests/support/onnx_text.h"
#include "tests/support/rankings.h"
#include "tests/support/tflite_text.h"

static const char large[] =
    "input x fp32 batch,256,56,56; external w fp32 256,256,3,3; a = Conv x w pads=1,1,1,1;"
    "b = Relu a; c = Conv b w pads=1,1,1,1; d = Conv c w pads=1,1,1,1; e = Conv d w pads=1,1,1,1;"
    "y = GlobalAveragePool e; output y;";
static const char tiny[] = "input x fp32 1,16; weight w fp32 16,4; y = MatMul x w; output y;";
static const char eight_gigabytes[] =
    "input x fp32 64,50000; external w fp32 50000,40000; y = MatMul x w; output y;";
static const char large_int8[] =
    "input x fp32 batch,256,56,56; external w int8 256,256,3,3; const s fp32 - 1; const z uint8 - "
    "0;"
    "q = QuantizeLinear x s z; a = QLinearConv q s z w s z s z pads=1,1,1,1;"
    "b = QLinearConv a s z w s z s z pads=1,1,1,1; c = QLinearConv b s z w s z s z pads=1,1,1,1;"
    "d = QLinearConv c s z w s z s z pads=1,1,1,1; e = DequantizeLinear d s z; y = "
    "GlobalAveragePool e; output y;";

TEST(a_large_model_goes_to_the_gpu_as_it_is)
{
    json_t *json = select_for(large, ON(LAPTOP, .apis = "native,cuda"));
    assert_choice(json, "gpu1 cuda fp32");
    assert_json(json, "choice.conversion", "null");
    assert_json(json, "choice.basis", "estimated");
    assert_json(json, "choice.pci", "0000:01:00.0");
    assert_json(json, "choice.settings",
                "{'providers':['CUDAExecutionProvider','CPUExecutionProvider'],'provider_options':["
                "{'device_id':0},{}]}");
    assert_json(json, "if_converted.conversion.code", "fp16");
    assert_true(json_number_at(json, "if_converted.latency_ms") <
                json_number_at(json, "choice.latency_ms"));
    assert_rejected(json, "gpu1 vulkan fp32", "api_excluded");
}

TEST(a_tiny_model_or_a_single_run_stays_on_the_cpu)
{
    assert_choice(select_for(tiny, ON(LAPTOP, .batch = 0)), "cpu0 native fp32");
    assert_choice(select_for(large, ON(LAPTOP, .runs = 1)), "cpu0 native fp32");
    assert_json(select_for(large, ON(LAPTOP, .runs = 100000)), "choice.device", "gpu1");
}

TEST(variants_for_different_runtimes_each_run_in_their_own)
{
    /* The same weights, but a far larger batch. */
    const struct accel_model
        onnx = onnx_model("input x fp32 1000000,16; weight w fp32 16,4; y = MatMul x w; output y;"),
        tflite = tflite_model(
            "input x:fp32:1,16; FULLY_CONNECTED x w:fp32:4,16 - > y:fp32:1,4; output y");
    const struct accel_model orders[][2] = {{onnx, tflite}, {tflite, onnx}};
    static const struct {
        const char *asked, *runtime;
        bool is_tflite;
    } cases[] = {{NULL, "litert", true},
                 {"all", "litert", true},
                 {"litert", "litert", true},
                 {"onnxruntime", "onnxruntime", false}};
    FOR_EACH(models, orders, LENGTH(orders)) {
        FOR_EACH(each, cases, LENGTH(cases)) {
            json_t *json = select_among(*models, 2, ON(LAPTOP, .runtime = each->asked));
            const int variant = (int)json_number_at(json, "choice.variant");
            assert_int_equal((*models)[variant].data == tflite.data, each->is_tflite);
            assert_json(json, "choice.runtime", each->runtime);
            assert_json(json, "choice.conversion", "null");
            assert_null(strstr(json_shown(json, "assumptions"), "assumed_export"));
            if (!each->asked)
                assert_null(strstr(json_shown(json, "ranking"), "'code':'export'"));
        }
        assert_contains(
            json_shown(select_among(*models, 2, ON(LAPTOP, .runtime = "ncnn")), "assumptions"),
            "assumed_export");
    }
}

TEST(a_model_that_does_not_fit_is_rejected_there)
{
    json_t *json = select_for(eight_gigabytes, ON(LAPTOP, .apis = "native,cuda"));
    assert_choice(json, "cpu0 native fp32");
    assert_rejected(json, "gpu1 cuda fp32", "out_of_memory");
    assert_json(json, "if_converted.device", "gpu1");
    assert_near(json_number_at(find_candidate(json, "ranking", "gpu1 cuda fp16"), "memory_bytes"),
                4.4e9, 0.05);
}

TEST(shared_memory_is_charged_to_the_host)
{
    json_t *json = select_for(
        eight_gigabytes,
        ON(edited_profile(LAPTOP, "s/32e9/32e9, \"available_bytes\": 3e9/"), .batch = 0));
    assert_rejected(json, "gpu0 vulkan fp32", "out_of_memory");
    assert_json(json, "error.code", "no_candidate");
    assert_json(json, "if_converted.precision", "fp16");
}

TEST(conversions_open_only_when_asked)
{
    assert_choice(select_for(large, ON(MEASURED, .batch = 0)), "cpu0 native fp32");
    json_t *json = select_for(large, ON(MEASURED, .convert = 1));
    assert_choice(json, "cpu0 native int8");
    assert_json(json, "choice.basis", "predicted");
    assert_json(json, "if_converted", "null");
    assert_choice(select_for(large, ON(LAPTOP, .precisions = "fp16", .apis = "cuda")),
                  "gpu1 cuda fp16");
    assert_choice(select_for("@resnet50", ON(MEASURED, .batch = 0)), "cpu0 native int8");
}

TEST(bf16_joins_only_on_request)
{
    assert_null(
        strstr(json_shown(select_for("@bert-base", ON(MEASURED, .batch = 0)), "ranking"), "bf16"));
    assert_choice(select_for("@bert-base", ON(MEASURED, .precisions = "fp32,bf16")),
                  "cpu0 native bf16");
    assert_rejected(select_for(large, ON(MEASURED, .precisions = "bf16")), "cpu0 native bf16",
                    "runtime_lacks_precision");
}

TEST(the_runtime_is_part_of_the_question)
{
    const char *opencl = edited_profile(LAPTOP, "s/\"cuda\"/\"opencl\"/");
    assert_rejected(select_for(large, ON(opencl, .batch = 0)), "gpu1 opencl fp32",
                    "runtime_lacks_api");
    assert_choice(select_for(large, ON(opencl, .runtime = "any")), "gpu1 opencl fp32");

    json_t *json = select_for("@resnet50", ON(MEASURED, .runtime = "onnxruntime"));
    assert_json(json, "choice.conversion.code", "int8_static");
    assert_true(json_number_at(find_candidate(json, "ranking", "cpu0 native fp16"), "latency_ms") >
                json_number_at(find_candidate(json, "ranking", "cpu0 native fp32"), "latency_ms"));
    assert_json(json, "ranking.3.conversion.code", "int8_dynamic");
    assert_json(select_for("@bert-base", ON(MEASURED, .runtime = "onnxruntime")),
                "ranking.2.precision", "fp32");
}

TEST(a_switch_is_no_conversion_and_targets_are_checked)
{
    json_t *json =
        select_for(large, ON(edited_profile(LAPTOP, "s/\"cuda\"/\"rocm\"/; s/sm_86/gfx1100/"),
                             .apis = "rocm"));
    assert_choice(json, "gpu1 rocm fp16");
    assert_json(json, "choice.conversion", "null");
    assert_contains(json_shown(json, "choice.settings"), "migraphx_fp16_enable");
    json = select_for(
        large, ON(edited_profile(LAPTOP, "s/\"cuda\"/\"rocm\"/; s/sm_86/gfx1031/"), .batch = 0));
    assert_rejected(json, "gpu1 rocm fp32", "runtime_lacks_target");
}

TEST(variants_are_taken_as_they_are)
{
    struct accel_model models[] = {{.path = onnx_file("float.onnx", large)},
                                   {.path = onnx_file("int8.onnx", large_int8)}};
    json_t *json = select_among(models, 2, ON(MEASURED, .batch = 0));
    assert_json(json, "choice.model", models[1].path);
    assert_json(json, "choice.variant", "1");
    assert_json(json, "choice.conversion", "null");
    assert_int_equal(json_array_size(json_at(json, "ranking")), 2);
    /* The file costs what the offer to convert said it would. */
    assert_near(
        json_number_at(json, "choice.latency_ms"),
        json_number_at(select_for(large, ON(MEASURED, .batch = 0)), "if_converted.latency_ms"),
        0.05);
    json = select_among(models, 2, ON(MEASURED, .precisions = "fp32"));
    assert_json(json, "choice.variant", "0");
    assert_rejected(json, "cpu0 native int8", "precision_excluded");
}

static const char *pair(int gpu_gflops)
{
    const char *route = "\"memory_bytes\": 1e10, \"routes\": [{\"peaks\": "
                        "{\"memory_gbytes_per_s\": 1e4, \"launch_us\": 1, \"fp32_gflops\"";
    return write_text(
        "pair.json",
        formatted("{\"schema\": 1, \"devices\": [{\"id\": \"cpu0\", \"kind\": \"cpu\", %s: 100}, "
                  "\"api\": \"native\"}]},"
                  "{\"id\": \"gpu0\", \"kind\": \"igpu\", %s: %d}, \"api\": \"vulkan\"}]}]}",
                  route, route, gpu_gflops));
}

TEST(another_device_must_win_by_a_margin)
{
    json_t *json = select_for(large, ON(pair(108), .runtime = "any"));
    assert_json(json, "ranking.0.device", "gpu0");
    assert_json(json, "choice.device", "cpu0");
    assert_json(json, "warnings.0.code", "close_call");
    json = select_for(large, ON(pair(130), .runtime = "any"));
    assert_json(json, "choice.device", "gpu0");
    assert_contains(json_shown(json, "warnings.0.message"), "run accel-probe race");
    assert_json(select_for(large, ON(pair(250), .runtime = "any")), "warnings", "[]");
}

TEST(limits_reject_with_their_reason)
{
    assert_rejected(select_for(large, ON(LAPTOP, .max_latency_ms = 10)), "cpu0 native fp32",
                    "over_max_latency");
    assert_rejected(select_for(large, ON(LAPTOP, .max_memory_bytes = 200 << 20)), "gpu1 cuda fp32",
                    "over_max_memory");
    json_t *json =
        select_for(large, ON(LAPTOP, .devices = "igpu, cpu0", .apis = "native,vulkan,opencl,cuda"));
    assert_choice(json, "gpu0 vulkan fp32");
    assert_rejected(json, "gpu1 cuda fp32", "device_excluded");
    assert_rejected(json, "gpu0 opencl fp32", "runtime_lacks_api");
    assert_rejected(select_for(large, ON(LAPTOP, .runtime = "any")), "gpu0 opencl fp32",
                    "route_not_ready");
    assert_rejected(select_for(large, ON(LAPTOP, .runtime = "any")), "gpu0 vulkan int8",
                    "precision_absent");
    assert_rejected(
        select_for(large, ON(edited_profile(LAPTOP, "s/\"cuda\"/&, \"max_allocation_bytes\": 1e6/"),
                             .batch = 0)),
        "gpu1 cuda fp32", "allocation_too_large");
}

TEST(a_software_route_is_chosen_only_on_request)
{
    const char *profile = edited_profile(LAPTOP, "s/\"cuda\"/&, \"software\": true/");
    assert_rejected(select_for(large, ON(profile, .batch = 0)), "gpu1 cuda fp32", "software_route");
    assert_choice(select_for(large, ON(profile, .allow_software = 1)), "gpu1 cuda fp32");
}

TEST(fewer_threads_and_a_small_quota_cost_time)
{
    double both =
        json_number_at(select_for(large, ON(MEASURED, .threads = 64)), "choice.latency_ms");
    json_t *json = select_for(large, ON(MEASURED, .threads = 1));
    assert_json(json, "choice.threads", "1");
    assert_json(json, "choice.settings.intra_op_num_threads", "1");
    double one = json_number_at(json, "choice.latency_ms");
    assert_near(one / both, 1.8, 0.15);
    json = select_for(large,
                      ON(edited_profile(MEASURED, "s/\"quota_cpus\": *null/\"quota_cpus\": 0.25/"),
                         .threads = 1));
    assert_near(json_number_at(json, "choice.latency_ms"), 4 * one, 0.001);
}

TEST(saturating_int8_is_warned_of)
{
    json_t *json = select_for(
        large,
        ON(edited_profile(MEASURED, "s/\"precision\": *\"int8\"/&, \"reduced_range\": true/"),
           .batch = 0));
    assert_contains(json_shown(json, "warnings"), "reduce_range");
}

TEST(an_end_users_variables_narrow_the_choice_or_warn)
{
    setenv("ACCEL_PROBE_DEVICE", "gpu0", 1);
    setenv("ACCEL_PROBE_API", "rocm", 1);
    setenv("ACCEL_PROBE_PRECISION", "fp16", 1); /* it would need another file */
    json_t *json = select_for(large, ON(LAPTOP, .apis = "native,cuda,vulkan"));
    unsetenv("ACCEL_PROBE_DEVICE");
    unsetenv("ACCEL_PROBE_API");
    unsetenv("ACCEL_PROBE_PRECISION");
    assert_choice(json, "gpu0 vulkan fp32");
    assert_rejected(json, "gpu1 cuda fp32", "variable_excluded");
    assert_contains(json_shown(json, "warnings"), "ACCEL_PROBE_API=rocm cannot be met");
    assert_contains(json_shown(json, "warnings"), "ACCEL_PROBE_PRECISION=fp16 cannot be met");
}

TEST(the_explanation_adds_up_and_names_the_limit)
{
    json_t *json =
        select_for("input x fp32 1,4096; external w fp32 4096,8192; y = MatMul x w; output y;",
                   ON(MEASURED, .batch = 0));
    assert_json(json, "explanation.costliest_layers.0.limit", "weights");
    json = select_for(large, ON(LAPTOP, .batch = 0));
    assert_json(json, "explanation.costliest_layers.0.limit", "compute");
    static const char *const parts[] = {"compute", "weights",    "memory",
                                        "launch",  "conversion", "transfer"};
    double total = 0;
    for (size_t i = 0; i < LENGTH(parts); i++)
        total += json_number_at(json, formatted("explanation.%s_ms", parts[i]));
    assert_near(total, json_number_at(json, "choice.latency_ms"), 1e-4);
}

TEST(a_larger_batch_never_costs_less)
{
    for (int round = 0; round < 30; round++) {
        const char *model = (const char *[]){"@mobilenet-v2", "@bert-base", large}[round % 3];
        const char *profile = round % 2 ? LAPTOP : MEASURED,
                   *precision = precision_words[random_below(3)];
        uint32_t batch = 1 + random_below(12);
        json_t *smaller = select_for(model, ON(profile, .batch = batch, .precisions = precision));
        json_t *larger =
            select_for(model, ON(profile, .batch = batch + 1, .precisions = precision));
        assert_true(json_number_at(larger, "ranking.0.latency_ms") >
                    json_number_at(smaller, "ranking.0.latency_ms"));
    }
}

TEST(the_order_of_devices_does_not_matter)
{
    struct accel_profile *profile;
    struct accel_workload *workload;
    const char *first = NULL;
    assert_int_equal(profile_read_file(LAPTOP, &profile, NULL), ACCEL_OK);
    assert_int_equal(
        accel_inspect(&(struct accel_model){.path = "@resnet50"}, NULL, &workload, NULL), ACCEL_OK);
    for (int round = 0; round < 10; round++) {
        struct accel_ranking *ranking;
        assert_int_equal(accel_rank(profile, &workload, 1, NULL, &ranking, NULL), ACCEL_OK);
        char *text = accel_ranking_format(ranking, ACCEL_FORMAT_JSON, 0);
        first = first ? first : formatted("%s", text);
        assert_string_equal(text, first);
        accel_free(text);
        accel_ranking_free(ranking);
        struct device *other = &profile->devices[1 + random_below(2)], held = *other;
        *other = profile->devices[0];
        profile->devices[0] = held;
    }
    accel_workload_free(workload);
    accel_profile_free(profile);
}

TEST(disturbed_timings_warn_and_widen_the_range)
{
    json_t *json = select_for(
        large,
        ON(edited_profile(MEASURED, "s/\"disturbed\": false/\"disturbed\": true/"), .batch = 0));
    assert_json(json, "warnings.0.code", "disturbed");
    assert_near(json_number_at(json, "choice.latency_range_ms.1") /
                    json_number_at(json, "choice.latency_ms"),
                2, 0.001);
}

TEST(the_files_own_precision_is_not_praised_against_another)
{
    struct accel_choice choice = {.size = sizeof choice};
    const struct accel_model model = onnx_model(small_network);
    assert_int_equal(
        accel_choose_among(&model, 1,
                           &ON(MEASURED, .runtime = "pytorch", .precisions = "fp32,fp16"), &choice),
        ACCEL_OK);
    assert_int_equal(choice.precision, ACCEL_PRECISION_FP32);
    assert_null(strstr(choice.message, "as fast as"));
}

RUN_TESTS(T(a_large_model_goes_to_the_gpu_as_it_is),
          T(a_tiny_model_or_a_single_run_stays_on_the_cpu),
          T(variants_for_different_runtimes_each_run_in_their_own),
          T(a_model_that_does_not_fit_is_rejected_there), T(shared_memory_is_charged_to_the_host),
          T(conversions_open_only_when_asked), T(bf16_joins_only_on_request),
          T(the_runtime_is_part_of_the_question),
          T(a_switch_is_no_conversion_and_targets_are_checked), T(variants_are_taken_as_they_are),
          T(another_device_must_win_by_a_margin), T(limits_reject_with_their_reason),
          T(a_software_route_is_chosen_only_on_request),
          T(fewer_threads_and_a_small_quota_cost_time), T(saturating_int8_is_warned_of),
          T(an_end_users_variables_narrow_the_choice_or_warn),
          T(the_explanation_adds_up_and_names_the_limit), T(a_larger_batch_never_costs_less),
          T(the_order_of_devices_does_not_matter), T(disturbed_timings_warn_and_widen_the_range),
          T(the_files_own_precision_is_not_praised_against_another))
