/* From enumeration to a choice through the fake HIP, CUDA and their libraries, and each way in
 * which that can go wrong. */
#include "tests/support/machine.h"
#include "tests/support/onnx_text.h"

#define AMPLE " --budget 300s"
#define ON_GPU "select @resnet50 --batch 8 --device gpu"

static json_t *route_after(const char *arguments)
{
    shell("accel-probe %s", arguments);
    return json_at(probe("list"), "devices.1.routes.0");
}

/* The scores of an implementation, or of all whose name starts so. */
static size_t count_scores(json_t *route, const char *implementation, const char *precision)
{
    size_t index, count = 0;
    json_t *score;
    json_array_foreach(json_at(route, "scores"), index, score)
        count += strncmp(json_shown(score, "implementation"), implementation,
                         strlen(implementation)) == 0 &&
                 strcmp(json_shown(score, "precision"), precision) == 0;
    return count;
}

TEST(one_build_chooses_cuda_on_one_machine_and_rocm_on_another)
{
    static const char *const apis[][2] = {{"cuda", "CUDA"}, {"rocm", "MIGraphX"}};
    const char *model = onnx_file("m.onnx", small_network);
    FOR_EACH(api, apis, LENGTH(apis)) {
        machine_of("{'%s': {'gflops': 20000}}", (*api)[0]);
        json_t *answer = probe("select @resnet50 --batch 8" AMPLE);
        assert_string_equal(fields_of(json_at(answer, "hosts"), 0, "device api index basis"),
                            formatted("gpu0 %s 0 predicted", (*api)[0]));
        assert_json(answer, "complete", "true");
        assert_no_misuse();

        json_t *route = json_at(probe("list"), "devices.1.routes.0");
        assert_json(route, "failures", "[]");
        assert_json(route, "library", "none");
        assert_json(route, "precisions",
                    "{'fp32':'native','fp16':'native','int8':'native','bf16':'native'}");
        assert_true(count_scores(route, "softmax", "bf16"));
        assert_json(probe("select %s --device gpu", model), "choice.settings.providers.0",
                    formatted("%sExecutionProvider", (*api)[1]));
        assert_int_equal(drivers_logged("load"), 0); /* those were warm */
    }
    json_t *answer =
        probe("select @resnet50 --batch 600 --precision fp32 --device gpu,cpu --refresh" AMPLE);
    assert_contains(json_shown(answer, "rejected.0.reason.message"), "6.0 GiB is free");
    assert_int_equal(drivers_logged("build"), 0); /* compiled kernels are kept */
}

TEST(on_a_card_with_several_routes_speed_decides)
{
    for (int cuda_is_faster = 0; cuda_is_faster < 2; cuda_is_faster++) {
        machine_of("{'cuda': {'gflops': %d}, 'vulkan': {'v': {'gflops': %d, 'devices': "
                   "[{'vendorID': 4318}]}}}",
                   cuda_is_faster ? 2000 : 200, cuda_is_faster ? 200 : 2000);
        json_t *answer = probe(ON_GPU " --precision fp32" AMPLE);
        assert_string_equal(fields_of(json_at(answer, "ranking"), 0, "device api"),
                            cuda_is_faster ? "gpu0 cuda; gpu0 vulkan" : "gpu0 vulkan; gpu0 cuda");
    }
}

TEST(a_partition_is_chosen_and_its_like_are_timed_once)
{
    machine_of("{'kfd': [['0000:03:00.0', 90402, 0], ['0000:03:00.1', 90402, 0]], 'rocm': "
               "{'gflops': 100, 'devices': "
               "[{'arch': 'gfx942'}, {'arch': 'gfx942', 'address': '0000:03:00.1'}]}}");
    json_t *answer = probe("select @resnet50 --device gpu0" AMPLE);
    assert_json(answer, "choice.device", "gpu0.0");
    assert_null(strstr(json_shown(answer, "warnings"), "device_unreached"));
    assert_json(probe("list"), "devices.3.routes.0.scores_from", "gpu0.0");
    assert_json(probe("select @resnet50 --device gpu0.1"), "choice.index", "1");
}

TEST(the_runtime_sees_an_overridden_target_and_the_user_is_warned)
{
    machine_of("{'kfd': [['0000:03:00.0', 110003, 0]], 'rocm': {'gflops': 100, 'devices': "
               "[{'arch': 'gfx1103'}]}}");
    setenv("HSA_OVERRIDE_GFX_VERSION", "11.0.0", true);
    json_t *answer = probe("select %s --device gpu" AMPLE, onnx_file("m.onnx", small_network));
    unsetenv("HSA_OVERRIDE_GFX_VERSION");
    assert_json(answer, "choice.api", "rocm");
    assert_contains(json_shown(answer, "warnings"), "passes gpu0, a gfx1103, off as gfx1100");
    assert_no_misuse();
}

TEST(each_error_in_opening_loading_and_running_is_named)
{
    static const struct {
        const char *api, *at;
        int error;
        const char *code, *words;
    } errors[] = {
        {"cuda", "open", 46, "device_busy", "another process"},
        {"cuda", "open", 2, "out_of_memory", "opening the device"},
        {"rocm", "allocate", 2, "out_of_memory", "allocating"},
        {"rocm", "build", 98, "build_failed", "no code for this GPU"},
        {"rocm", "build", 200, "build_failed", "refuses the compiled kernel"},
        {"rocm", "build", 209, "build_failed", "HIP gave error 209"},
        {"rocm", "build", 218, "build_failed", "refuses the compiled kernel"},
        {"rocm", "build", 303, "build_failed", "refuses the compiled kernel"},
        {"rocm", "compile", 6, "build_failed", "error: no such builtin"},
        {"cuda", "build", 209, "build_failed", "the driver gave error 209"},
        {"cuda", "build", 218, "build_failed", "cannot compile the PTX"},
        {"cuda", "build", 221, "build_failed", "libnvidia-ptxjitcompiler"},
        {"cuda", "build", 222, "build_failed", "too old for the PTX"},
        {"cuda", "build", 223, "build_failed", "CUDA_DISABLE_PTX_JIT"},
        {"cuda", "run", 702, "device_lost", "watchdog"},
        {"cuda", "run", 226, "device_lost", "error 226 while running"},
        {"cuda", "allocate", 810, "device_lost", "error 810 while allocating"},
        {"cuda", "allocate", 719, "device_lost", "error 719 while allocating"},
        {"cuda", "allocate", 1, "driver_error", "error 1 while allocating"},
    };
    FOR_EACH(row, errors, LENGTH(errors)) {
        machine_of("{'%s': {'fault': 'error', 'at': '%s', 'code': %d}}", row->api, row->at,
                   row->error);
        json_t *route = route_after(ON_GPU AMPLE);
        assert_json(route, "state", "failed");
        assert_json(route, "reason.code", row->code);
        assert_contains(json_shown(route, "reason.message"), row->words);
        assert_no_misuse();
    }
    shell("rm %s/lib/libhiprtc.so.7", scratch(machine_of("{'rocm': {'version': 70000000}}")));
    assert_json(route_after(ON_GPU AMPLE), "reason.code", "no_compiler");
}

TEST(bench_falls_back_from_a_variant_that_fails)
{
    static const char *const faults[][2] = {
        {"'cuda': {'fault': 'wrong', 'at': 'run', 'kernel': 'matrix'",
         "differs from the reference"},
        {"'cuda': {'fault': 'error', 'code': 715, 'at': 'run', 'kernel': 'matrix64_half'",
         "error 715"},
        {"'cuda': {'fault': 'error', 'code': 718, 'at': 'run', 'kernel': 'matrix64_half'",
         "error 718"},
        {"'cuda': {'version': 10020", "error 222"}, /* its PTX ends before sm_80's */
        {"'rocm': {'fault': 'crash', 'at': 'compile', 'kernel': 'matrix_half'", "signal 11"},
    };
    FOR_EACH(fault, faults, LENGTH(faults)) {
        machine_of("{%s, 'gflops': 100}}", (*fault)[0]);
        json_t *route =
            route_after(fault == faults ? "bench --device gpu --budget 20s" : ON_GPU AMPLE);
        assert_json(route, "state", "ready");
        assert_json(route, "failures", "[]");
        assert_true(json_number_at(route, "peaks.fp16_gflops") > 0);
        assert_contains(json_shown(route, "scores"), "'failed_variants':['matrix64'");
        assert_int_equal(count_scores(route, "matrix64", "fp16"), 0);
        assert_contains(shell("accel-probe").out, ", and replaced: matrix64");
        assert_contains(json_shown(route, "scores"), (*fault)[1]);
    }
}

TEST(a_faster_library_sets_the_speed)
{
    static const char *const apis[][2] = {{"cuda", "cublas"}, {"rocm", "rocblas"}};
    FOR_EACH(api, apis, LENGTH(apis)) {
        machine_of("{'%s': {'gflops': 100}, 'blas': {'gflops': 5000}}", (*api)[0]);
        json_t *route = route_after(ON_GPU AMPLE);
        assert_json(route, "failures", "[]");
        assert_true(json_number_at(route, "peaks.fp32_gflops") > 2 * 100);
        assert_true(count_scores(route, (*api)[1], "bf16") &&
                    count_scores(route, (*api)[1], "int8"));
        assert_int_equal(count_scores(route, (*api)[1], "tf32") > 0, api == apis);
        assert_contains(json_shown(route, "library"), formatted("lib%s.so.", (*api)[1]));
        assert_contains(shell("accel-probe --explain").out, "BLAS matmul");
        /* At our own kernels' speed its 3x3 convolutions alone would take 300 ms. */
        assert_true(json_number_at(probe(ON_GPU " --precision fp32"), "explanation.compute_ms") <
                    200);
        assert_no_misuse();
    }
}

/* Our own kernels' scores stand, and later calls do not pay again. */
static json_t *check_costs_only_its_own(const char *library, const char *budget)
{
    machine_of("{'cuda': {'gflops': 100}, 'blas': {'gflops': 5000, %s}}", library);
    json_t *route = NULL;
    for (int call = 0; call < 10 && (!call || drivers_logged("load")); call++)
        route = route_after(formatted(ON_GPU " --budget %s", budget));
    assert_json(route, "state", "ready");
    assert_json(route, "precisions.fp32", "native");
    assert_true(count_scores(route, "softmax", "fp32"));
    drivers_logged("load");
    assert_json(probe(ON_GPU " --budget %s", budget), "choice.api", "cuda");
    assert_int_equal(drivers_logged("load"), 0);
    return route;
}

TEST(a_missing_library_is_named)
{
    static const char *const cases[][2] = {{"'cuda': {}", "no cuBLAS was found"},
                                           {"'rocm': {}", "no rocBLAS was found"},
                                           {"'cuda': {}, 'blas': {}", NULL}};
    FOR_EACH(row, cases, LENGTH(cases)) {
        machine_of("{%s}", (*row)[0]);
        const char *warnings =
            json_shown(probe(ON_GPU " --precision fp32 --runtime pytorch" AMPLE), "warnings");
        assert_int_equal(strstr(warnings, "library_not_found") != NULL, (*row)[1] != NULL);
        if ((*row)[1])
            assert_contains(warnings, (*row)[1]);
    }
}

TEST(tf32_is_never_reported_as_fp32)
{
    json_t *route = check_costs_only_its_own("'tf32': 'always'", "300s");
    assert_int_equal(count_scores(route, "cublas", "fp32"), 0);
    assert_true(count_scores(route, "cublas", "fp16"));
    assert_true(json_number_at(route, "peaks.fp32_gflops") < 2 * 100);
    /* Nor when only a deep product uses it. */
    route = check_costs_only_its_own("'tf32': 'always', 'tf32_from_depth': 4096", "300s");
    assert_string_equal(fields_of(json_at(route, "failures"), 0, "shape.2 reason.code"),
                        "4096 wrong_result");
}

/* Returns the route once a call starts no driver. */
static json_t *settle_within(int calls)
{
    for (int call = 0; call <= calls; call++) {
        const int status = shell("accel-probe " ON_GPU " --api cuda,rocm --budget 6s").status;
        const bool settled = !drivers_logged("load");
        assert_in_range(status, 0, settled ? 0 : 1); /* until then, the GPU may have no figure */
        if (settled)
            return json_at(probe("list --api cuda,rocm"), "devices.1.routes.0");
    }
    fail_msg("%d calls were not enough", calls);
}

TEST(slow_starts_builds_and_libraries_are_waited_for_over_a_few_calls)
{
    machine_of("{'cuda': {'gflops': 100, 'delays': {'list': 2.6, 'open': 0.5}}}");
    assert_true(json_number_at(settle_within(12), "peaks.int8_gops") > 0);
    machine_of(
        "{'rocm': {'gflops': 100, 'devices': [{'arch': 'gfx1030'}], 'delays': {'compile': 3.3}}}");
    json_t *route = settle_within(10);
    assert_json(route, "failures", "[]");
    assert_true(count_scores(route, "", "fp32") && count_scores(route, "", "fp16") &&
                count_scores(route, "", "int8"));
    assert_json(probe(ON_GPU " --api cuda,rocm --cached-only"), "complete", "true");
    assert_json(route_after("bench --api rocm" AMPLE), "complete", "true");
    machine_of("{'cuda': {'gflops': 100}, 'blas': {'start_seconds': 3}}");
    route = settle_within(14);
    assert_json(route, "failures", "[]");
    assert_true(count_scores(route, "cublas", "fp32"));
}

TEST(a_library_that_aborts_hangs_or_declines_costs_only_its_own_scores)
{
    static const char *const libraries[][3] = {
        {"'fault': 'crash', 'at': 'load'", "300s", "cublas worker_crashed"},
        {"'fault': 'exit', 'at': 'run', 'kernel': 'int8'", "300s", "cublas worker_crashed"},
        {"'fault': 'error', 'at': 'open', 'code': 1", "300s", "cublas broken_library"},
        {"'fault': 'error', 'at': 'run', 'kernel': 'bf16', 'code': 15", "300s", ""},
        {"'fault': 'error', 'at': 'run', 'code': 13, 'raises': 702", "300s", "cublas device_lost"},
        {"'fault': 'hang', 'at': 'open'", "6s", "cublas timeout"},
    };
    FOR_EACH(row, libraries, LENGTH(libraries)) {
        json_t *route = check_costs_only_its_own((*row)[0], (*row)[1]);
        assert_string_equal(fields_of(json_at(route, "failures"), 0, "implementation reason.code"),
                            (*row)[2]);
    }
}

RUN_TESTS(T(one_build_chooses_cuda_on_one_machine_and_rocm_on_another),
          T(on_a_card_with_several_routes_speed_decides),
          T(a_partition_is_chosen_and_its_like_are_timed_once),
          T(the_runtime_sees_an_overridden_target_and_the_user_is_warned),
          T(each_error_in_opening_loading_and_running_is_named),
          T(bench_falls_back_from_a_variant_that_fails), T(a_faster_library_sets_the_speed),
          T(a_missing_library_is_named), T(tf32_is_never_reported_as_fp32),
          T(slow_starts_builds_and_libraries_are_waited_for_over_a_few_calls),
          T(a_library_that_aborts_hangs_or_declines_costs_only_its_own_scores))
