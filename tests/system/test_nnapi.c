/* NNAPI through the real worker, from the list of devices to a choice. */
#include "tests/support/machine.h"
#include "tests/support/onnx_text.h"
#include "tests/support/rankings.h"
#include "tests/support/tflite_text.h"

#define AMPLE " --budget 300s"
#define NNAPI "'libraries': {'lib/libneuralnetworks.so': {'fake': 'nnapi', "
#define ADRENO "'files': {'sys/class/kgsl/kgsl-3d0/gpu_model': 'Adreno660v2', 'dev/kgsl-3d0': ''}"

#define QTI_GPU                                                                                    \
    "{'name': 'qti-gpu', 'type': 3, 'level': 30, 'precisions': 'fp32,fp16', 'gflops': 10}"
#define QTI_DSP                                                                                    \
    "{'name': 'qti-dsp', 'type': 4, 'level': 30, 'version': '1.3-11', 'precisions': 'int8', "      \
    "'gflops': 10}"
#define REFERENCE                                                                                  \
    "{'name': 'nnapi-reference', 'type': 2, 'level': 1000008, 'precisions': 'fp32,fp16,int8', "    \
    "'gflops': 5}"
#define ONE_NPU(more) "'devices': [{'name': 'npu', 'type': 4, 'gflops': 10, " more "}]"

static const char *tflite_file(const char *type)
{
    const struct accel_model model = tflite_model(
        formatted("input x:%s:1,56,56,32; CONV_2D x w:%s:32,3,3,32 - > y:%s:1,56,56,32 @1=1 @2=1;"
                  "output y;",
                  type, type, type));
    return write_bytes(formatted("%s.tflite", type), model.data, model.bytes);
}

static const char *warnings(json_t *json)
{
    return fields_of(json_at(json, "warnings"), 0, "code message");
}

TEST(devices_are_listed_by_name_and_type)
{
    machine_of("{" ADRENO ", " NNAPI "'devices': [{'name': 'qti-default', 'type': 1}, " QTI_DSP
               ", " QTI_GPU ", " REFERENCE "]}}}");
    assert_string_equal(
        listed("id kind name vendor routes.0.driver routes.0.index routes.0.precisions "
               "routes.0.state routes.0.reason.code"),
        "gpu0 igpu Qualcomm Adreno660v2 Qualcomm qti-gpu 2 "
        "{'fp32':'native','fp16':'native'} ready (missing); "
        "npu0 npu qti-default Qualcomm qti-default 0 {} unsupported graph_refused; "
        "npu1 npu qti-dsp Qualcomm qti-dsp 1 {'int8':'native'} ready (missing)");
    assert_string_equal(fields_of(json_at(probe("list" AMPLE), "devices.0.routes"), 1,
                                  "api driver software api_version"),
                        "nnapi nnapi-reference true 8");
    const char *text = shell("accel-probe -v" AMPLE).out;
    assert_contains(text, "onnxruntime, litert (qti-gpu)");
    assert_contains(text, "software (nnapi-reference)");
    assert_contains(text, "NNAPI 4. Driver: qti-dsp 1.3-11.");
    assert_no_misuse();
}

TEST(its_gpu_is_the_one_that_other_apis_reach)
{
    machine_of("{'opencl': {'mali': {'devices': [{'NAME': 'Mali-G77', 'TYPE': 4, 'VENDOR': "
               "'ARM'}]}}," NNAPI
               "'devices': [{'name': 'mtk-gpu', 'type': 0, 'precisions': 'fp32'},"
               "{'name': 'armnn', 'type': 3, 'precisions': 'fp32'},"
               "{'name': 'mtk-mdla', 'type': 4, 'precisions': 'fp16'}]}}}");
    assert_string_equal(listed("id name vendor routes.0.api routes.1.driver routes.2.driver"),
                        "gpu0 Mali-G77 Arm opencl mtk-gpu armnn; "
                        "npu0 mtk-mdla MediaTek nnapi (missing) (missing)");
}

TEST(each_model_gets_the_device_that_can_run_it_and_its_name)
{
    machine_of("{" ADRENO ", " NNAPI "'devices': [" QTI_DSP ", " QTI_GPU ", " REFERENCE "]}}}");
    json_t *json = probe("select %s --api nnapi" AMPLE, tflite_file("int8"));
    assert_choice(json, "npu0 nnapi int8");
    assert_json(json, "choice.settings",
                "{'delegate':'nnapi','accelerator_name':'qti-dsp','allow_fp16':false}");
    assert_json(json, "choice.basis", "predicted");
    assert_json(json, "complete", "true");
    assert_string_equal(warnings(json), "");
    assert_rejected(json, "cpu0 nnapi int8", "software_route");
    assert_no_misuse();

    json = probe("select %s --api nnapi --precision fp16" AMPLE, tflite_file("fp32"));
    assert_choice(json, "gpu0 nnapi fp16");
    assert_json(json, "choice.settings",
                "{'delegate':'nnapi','accelerator_name':'qti-gpu','allow_fp16':true}");
    assert_rejected(json, "npu0 nnapi fp16", "precision_absent");
    json =
        probe("select %s --api nnapi --precision fp16" AMPLE, onnx_file("m.onnx", small_network));
    assert_json(json, "choice.settings.nnapi_flags", "5");
    assert_contains(json_shown(json, "choice.snippet"), "No flag makes NNAPI pick qti-gpu");
    assert_int_equal(drivers_logged("load"), 0);
}

TEST(the_reference_runs_only_on_request)
{
    machine_of("{" NNAPI
               "'devices': [{'name': 'nnapi-reference', 'precisions': 'fp32', 'gflops': 10}]}}}");
    const char *model = onnx_file("m.onnx", small_network);
    assert_int_equal(shell("accel-probe select %s --api nnapi" AMPLE, model).status, 1);
    assert_int_equal(drivers_logged("build"), 0);
    json_t *json = probe("select %s --api nnapi --allow-software" AMPLE, model);
    assert_choice(json, "cpu0 nnapi fp32");
    assert_json(json, "choice.settings.nnapi_flags", "8");
}

TEST(scores_count_only_for_runtimes_that_use_nnapi)
{
    static const char *const others[] = {"executorch", "pytorch", "ncnn", "mace"};
    const char *select = "select @mobilenet-v2 --device npu --precision int8" AMPLE " --runtime";
    machine_of("{" NNAPI "'devices': [" QTI_DSP "]}}}");
    assert_int_equal(shell("accel-probe %s executorch", select).status, 1);
    assert_int_equal(drivers_logged("build"), 0);
    assert_choice(probe("%s litert", select), "npu0 nnapi int8");
    assert_choice(probe("%s onnxruntime", select), "npu0 nnapi int8");
    FOR_EACH(other, others, LENGTH(others))
        assert_rejected(parse_json(shell("accel-probe %s %s --json", select, *other).out),
                        "npu0 nnapi fp32", "runtime_lacks_api");
}

static json_t *select_int8(const char *budget)
{
    return parse_json(
        shell("accel-probe select %s --api nnapi --json %s", tflite_file("int8"), budget).out);
}

TEST(a_device_that_offers_a_graph_and_then_refuses_it_says_so)
{
    machine_of("{" NNAPI ONE_NPU("'precisions': 'fp16,int8', 'cannot_compile': 'fp16,int8'") "}}}");
    assert_json(select_int8(AMPLE), "choice", "null");
    assert_string_equal(listed("routes.0.state routes.0.reason.code routes.0.reason.message"),
                        "failed build_failed it refuses a graph of conv_1x1 in fp16, with "
                        "OP_FAILED while compiling");
    assert_no_misuse();
}

TEST(an_operation_that_it_lacks_costs_only_its_own_test)
{
    machine_of("{" NNAPI ONE_NPU("'precisions': 'int8', 'lacks': 'depthwise'") "}}}");
    json_t *json = select_int8(AMPLE);
    assert_choice(json, "npu0 nnapi int8");
    assert_contains(warnings(json), "it refuses a graph of depthwise_3x3 in int8");
    assert_string_equal(listed("routes.0.failures.0.reason.code"), "graph_refused");
    assert_no_misuse();
}

TEST(a_graph_that_exhausts_the_driver_does_not_cost_its_precision)
{
    for (int error = 12; error <= 13; error++) { /* for now, and for good */
        machine_of("{" NNAPI
                   "'fault': 'error', 'code': %d, 'at': 'build', 'after': 3, 'times': 1, " ONE_NPU(
                       "'precisions': 'int8'") "}}}",
                   error);
        assert_choice(select_int8(AMPLE), "npu0 nnapi int8");
        assert_string_equal(listed("routes.0.failures.0.reason.code"), "out_of_memory");
    }
}

TEST(a_crash_stays_in_the_worker)
{
    static const char *const places[] = {"load", "list", "build", "run"};
    FOR_EACH(place, places, LENGTH(places)) {
        machine_of("{" NNAPI "'fault': 'crash', 'at': '%s', " ONE_NPU("'precisions': 'int8'") "}}}",
                   *place);
        assert_contains(warnings(select_int8(AMPLE)), "the driver crashed with signal 11");
        assert_true(drivers_logged("helper") > 0);
    }
    machine_of("{" NNAPI "'fault': 'crash', 'at': 'run', 'kernel': 'add', " ONE_NPU(
        "'precisions': 'int8'") "}}}");
    json_t *json = select_int8(AMPLE);
    assert_choice(json, "npu0 nnapi int8");
    assert_contains(warnings(json), "at elementwise");
}

TEST(a_hang_ends_with_the_budget)
{
    static const char *const places[] = {"list", "run"};
    FOR_EACH(place, places, LENGTH(places)) {
        machine_of("{" NNAPI "'fault': 'hang', 'at': '%s', " ONE_NPU("'precisions': 'int8'") "}}}",
                   *place);
        json_t *json = select_int8("--budget 0.7s");
        assert_json(json, "choice", "null");
        assert_json(json, "complete", "false");
        assert_no_misuse(); /* and no process is left */
    }
}

TEST(android_9_has_a_state_and_no_devices)
{
    machine_of("{'libraries': {'lib/libneuralnetworks.so': {'fake': 'nnapi28'}}}");
    json_t *json = probe("list --api nnapi" AMPLE);
    assert_string_equal(fields_of(json_at(json, "apis"), 1, "api state reason.code"),
                        "nnapi unsupported too_old");
    assert_string_equal(warnings(json), "");
    assert_contains(shell("accel-probe" AMPLE).out, "No NNAPI: its devices cannot be listed");
}

TEST(a_machine_without_it_hears_nothing_of_it)
{
    machine_of("{'libraries': {}}");
    assert_null(
        strcasestr(shell("accel-probe -v" AMPLE "; accel-probe --json" AMPLE).out, "nnapi"));
}

TEST(a_name_from_a_driver_stays_text)
{
    machine_of("{" NNAPI "'devices': [{'name': 'a\\u001b[31m$half\\u0022, b', 'type': 4, "
               "'precisions': 'int8', 'gflops': 10}, {'name': ''}]}}}");
    assert_json(select_int8(AMPLE), "choice.settings.accelerator_name", "a?[31m$half");
    assert_string_equal(listed("name"), "a?[31m$half\", b");
}

RUN_TESTS(T(devices_are_listed_by_name_and_type), T(its_gpu_is_the_one_that_other_apis_reach),
          T(each_model_gets_the_device_that_can_run_it_and_its_name),
          T(the_reference_runs_only_on_request), T(scores_count_only_for_runtimes_that_use_nnapi),
          T(a_device_that_offers_a_graph_and_then_refuses_it_says_so),
          T(an_operation_that_it_lacks_costs_only_its_own_test),
          T(a_graph_that_exhausts_the_driver_does_not_cost_its_precision),
          T(a_crash_stays_in_the_worker), T(a_hang_ends_with_the_budget),
          T(android_9_has_a_state_and_no_devices), T(a_machine_without_it_hears_nothing_of_it),
          T(a_name_from_a_driver_stays_text))
