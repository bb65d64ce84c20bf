/* What has gone wrong for people who choose a device with other tools. */
#include "core/profile_json.h"
#include "profiler/merge.h"
#include "store/fleet_files.h"
#include "tests/support/findings.h"
#include "tests/support/machine.h"
#include "tests/support/rankings.h"

#include <sys/stat.h>
#include <unistd.h>

#define AMPLE " --budget 300s"
#define RADEON "'pci': [['0000:03:00.0', '0300', '1002:744c', 'amdgpu']]"
#define GEFORCE "'pci': [['0000:01:00.0', '0300', '10de:2484', 'nvidia']]"

/* `before` is variables, or a command that runs ours. */
static json_t *doctor_with(const char *before)
{
    return parse_json(shell("%s accel-probe doctor --json" AMPLE, before).out);
}

TEST(llvmpipe_is_not_taken_for_the_gpu_that_lacks_a_driver)
{
    machine_of("{" RADEON ", 'vulkan': {'llvmpipe': {'devices': [{'deviceType': 4}]}}}");
    json_t *json = doctor_with("");
    assert_verdict(json, 1, "vulkan", "fixable no_driver");
    assert_json(finding_on(json, 1, "vulkan"), "notes.0.code", "software_route");
    assert_json(finding_on(json, 0, "ncnn"), "other_apis", "[]");
}

TEST(nnapi_wins_on_one_phone_and_loses_on_another)
{
    static const char *const phones[][2] = {{"400", "npu0"}, {"15", "cpu0"}};
    FOR_EACH(phone, phones, LENGTH(phones)) {
        const char *npu = formatted("{'id': 'npu0', 'kind': 'npu', 'name': 'same', 'routes': "
                                    "[{'api': 'nnapi', 'peaks': {'fp32_gflops': %s}}]}",
                                    (*phone)[0]);
        assert_json(select_for("@resnet50", ON(profile_with("", npu), .runtime = "litert")),
                    "choice.device", (*phone)[1]);
    }
}

TEST(the_variable_that_doctor_gives_keeps_a_crashing_driver_out)
{
    machine_of("{'opencl': {'bad': {'fault': 'crash', 'at': 'load'}, 'good': {}}}");
    json_t *json = doctor_with(""), *opencl = finding_on(json, 1, "opencl");
    assert_verdict(json, 1, "opencl", "fixable needs_environment");
    assert_contains(json_shown(opencl, "reason.message"), "/bad.icd crashed");
    assert_verdict(doctor_with(formatted("%s;", commands_shown(opencl))), 1, "opencl",
                   "works listed");
}

static bool is_mapped(const char *name)
{
    return !shell("grep -q %s /proc/%ld/maps", name, (long)getpid()).status;
}

/* Once CUDA has started in a process, its children cannot use it. */
TEST(no_driver_enters_the_callers_process)
{
    const char *root =
        machine_of("{'cuda': {}, 'rocm': {}, 'opencl': {'a': {}}, 'vulkan': {'b': {}}}");
    const struct accel_options options = {sizeof options, .budget_ms = 300000,
                                          .worker_path =
                                              built("libexec/accel-probe/accel-probe-worker")};
    struct accel_profile *profile;
    assert_int_equal(accel_list(&options, &profile, NULL), ACCEL_OK);
    accel_profile_free(profile);
    assert_true(drivers_logged("load") >= 4);
    assert_true(is_mapped("test_known_pitfalls"));
    assert_false(is_mapped(scratch(root)));
}

TEST(of_two_variables_that_hide_every_gpu_one_is_to_go)
{
    const char *both = "export ROCR_VISIBLE_DEVICES=1 CUDA_VISIBLE_DEVICES=1;";
    machine_of("{'kfd': [['0000:03:00.0', 110000, 0], ['0000:04:00.0', 110000, 0]], 'rocm': "
               "{'devices': [{}, {'address': '0000:04:00.0'}]}}");
    json_t *json = doctor_with(both);
    assert_verdict(json, 2, "rocm", "fixable hidden_by_variable");
    assert_commands(json, 2, "rocm", "unset CUDA_VISIBLE_DEVICES");
    json = doctor_with(formatted("%s %s;", both, commands_shown(finding_on(json, 2, "rocm"))));
    assert_json(finding_on(json, 2, "pytorch"), "settings.device", "cuda:0");
}

TEST(a_closed_node_names_its_own_group)
{
    const char *root = machine_of("{" RADEON ", 'kfd': [['0000:03:00.0', 110000, 0]], 'rocm': "
                                  "{'devices': []}, 'files': {'etc/group': "
                                  "'video:x:44:\\ncompute:x:4321:someone\\n'}}");
    const char *node = scratch(formatted("%s/dev/kfd", root));
    if (chown(node, 1, 4321) != 0 || chmod(node, 0660) != 0) {
        print_message("only root can give a file to another group\n");
        skip();
    }
    /* Root opens anything, unless it gives that up. */
    const char *user = "setpriv --bounding-set=-dac_override --inh-caps=-dac_override";
    json_t *json = doctor_with(user);
    assert_verdict(json, 1, "rocm", "fixable no_permission");
    assert_commands(json, 1, "rocm", "sudo usermod -aG compute \"$USER\"");
    write_text(formatted("%s/.dockerenv", root), "");
    assert_commands(doctor_with(user), 1, "rocm",
                    "docker run --device=/dev/kfd --device=/dev/dri --group-add 4321 IMAGE");
}

TEST(wsl_is_sent_to_the_driver_in_windows)
{
    static const char *const vendors[][2] = {{"4098", "rocm"}, {"4318", "cuda"}};
#define WSL "'files': {'dev/dxg': '', 'etc/os-release': 'ID=ubuntu'}"
    FOR_EACH(vendor, vendors, LENGTH(vendors)) {
        machine_of("{" WSL ", 'vulkan': {'dzn': {'devices': [{'vendorID': %s, 'deviceID': 29772, "
                   "'driverID': 23}]}}}",
                   (*vendor)[0]);
        json_t *json = doctor_with("");
        assert_string_equal(
            fields_of(json_at(finding_on(json, 1, (*vendor)[1]), "steps"), 0, "code"),
            "windows_driver");
        assert_lacks(json_shown(json, ""), "kernel_driver");
        assert_lacks(json_shown(json, ""), "sudo");
    }
    machine_of("{" WSL "}");
    assert_json(doctor_with(""), "advice.0.code", "windows_driver");
}

TEST(a_blas_library_without_the_target_leads_to_another_api_and_no_override)
{
    const char *gpu =
        "{'id': 'gpu0', 'kind': 'igpu', 'arch': 'gfx1103', 'routes': [{'api': 'vulkan'}, {'api': "
        "'rocm', %s}]}";
    json_t *json = diagnosis_of(profile_with(
        "", formatted(gpu, "'failures': [{'kernel': 'matmul', 'library': true, 'shape': [8, 8, 8], "
                           "'reason': {'code': 'worker_crashed', 'message': 'it aborted'}}]")));
    assert_json(finding_on(json, 1, "rocm"), "notes.0.code", "library_failed");
    assert_json(finding_on(json, 1, "llama.cpp"), "api", "vulkan");
    assert_contains(json_shown(finding_on(json, 1, "pytorch"), "notes"), "no_override");
    assert_lacks(json_shown(json, ""), "HSA_OVERRIDE_GFX_VERSION=");

    json = diagnosis_of(profile_with("", formatted(gpu, "'target': 'gfx1100'")));
    assert_json(finding_on(json, 1, "llama.cpp"), "api", "vulkan");
    assert_verdict(json, 1, "rocm", "fixable bad_override");
    assert_contains(json_shown(finding_on(json, 1, "rocm"), "reason.message"), "hang the GPU");
}

TEST(a_listed_api_is_not_yet_one_that_ran)
{
    const char *root =
        machine_of("{" GEFORCE ", 'files': {'dev/nvidiactl': ''}, 'cuda': {'fault': 'error', "
                   "'at': 'build', 'code': 221}}");
    json_t *json = doctor_with("");
    assert_verdict(json, 1, "cuda", "works listed");
    assert_contains(json_shown(json, "advice"), "accel-probe bench");
    assert_int_equal(drivers_logged("build"), 0);
    shell("accel-probe select @resnet50 --device gpu" AMPLE);
    json = doctor_with("");
    assert_verdict(json, 1, "cuda", "fixable build_failed");
    assert_contains(json_shown(finding_on(json, 1, "cuda"), "reason.message"),
                    "libnvidia-ptxjitcompiler is missing");
    write_text(formatted("%s/lib/libcuda.so.1", root), "");
    assert_verdict(doctor_with(""), 1, "cuda", "fixable broken_library");
    assert_verdict(diagnosis_of(MEASURED), 0, "native", "works ran");
}

TEST(a_long_sum_is_named_when_fp16_is_withheld)
{
    const char *text = "input x fp32 4096,1024; external w fp32 1024,%d; a = MatMul x w;"
                       "const axis int64 1 1; total = ReduceSum a axis; output total;";
    const struct accel_options options = ON(LAPTOP, .runtime = "pytorch", .apis = "cuda");
    json_t *json = select_for(formatted(text, 8192), options);
    assert_choice(json, "gpu1 cuda fp32");
    assert_contains(json_shown(json, "offer.withheld.message"),
                    "thousands of values, first in total (ReduceSum)");
    json = select_for(formatted(text, 1024), options);
    assert_choice(json, "gpu1 cuda fp16");
    assert_lacks(json_shown(json, "warnings"), "fp16_overflows");
}

TEST(shared_memory_in_several_heaps_is_counted_whole)
{
    machine_of("{'vulkan': {'a': {'devices': [{'deviceType': 1, 'memoryHeaps': [{'MiB': 32768, "
               "'flags': 0}, {'MiB': 65536, 'flags': 1}]}]}}}");
    assert_string_equal(listed("memory_bytes shares_host_memory"), "103079215104 true");
}

static struct accel_profile *two_cards(int first_index, const char *first_scores)
{
    const char *card = "{'id': 'gpu%d', 'kind': 'dgpu', 'name': 'Card', 'pci': '0000:0%d:00.0', "
                       "'routes': [{'api': 'cuda', 'index': %d, 'scores': [%s]}]}";
    const char *cards = formatted("%s, %s", formatted(card, 0, 1, first_index, first_scores),
                                  formatted(card, 1, 2, !first_index, ""));
    struct accel_profile *profile;
    assert_int_equal(profile_read_file(profile_with("", cards), &profile, NULL), ACCEL_OK);
    return profile;
}

TEST(scores_stay_with_their_card_when_the_indices_swap)
{
    struct accel_profile *before =
                             two_cards(0, "{'kernel': 'matmul', 'shape': [8, 8, 8], 'seconds': 1}"),
                         *now = two_cards(1, "");
    inherit_results(now, before, &(struct route_filter){0}, NULL);
    assert_int_equal(now->devices[1].routes->index, 1);
    assert_int_equal(now->devices[1].routes->score_count, 1);
    assert_int_equal(now->devices[2].routes->score_count, 0);
    accel_profile_free(before);
    accel_profile_free(now);
}

TEST(two_gpus_of_one_name_each_get_their_own_bandwidth)
{
    double rates[2];
    for (int fast = 0; fast < 2; fast++) {
        machine_of("{'opencl': {'a': {'gflops': %d}}}", fast ? 20000 : 200);
        probe("select @resnet50 --device gpu --api opencl" AMPLE);
        json_t *gpu = json_at(probe("list --cached-only"), "devices.1");
        assert_json(gpu, "name", "Card");
        rates[fast] = json_number_at(gpu, "routes.0.peaks.memory_gbytes_per_s");
    }
    assert_true(rates[0] > 0 && rates[1] > 2 * rates[0]);
}

RUN_TESTS(T(llvmpipe_is_not_taken_for_the_gpu_that_lacks_a_driver),
          T(nnapi_wins_on_one_phone_and_loses_on_another),
          T(the_variable_that_doctor_gives_keeps_a_crashing_driver_out),
          T(no_driver_enters_the_callers_process),
          T(of_two_variables_that_hide_every_gpu_one_is_to_go),
          T(a_closed_node_names_its_own_group), T(wsl_is_sent_to_the_driver_in_windows),
          T(a_blas_library_without_the_target_leads_to_another_api_and_no_override),
          T(a_listed_api_is_not_yet_one_that_ran), T(a_long_sum_is_named_when_fp16_is_withheld),
          T(shared_memory_in_several_heaps_is_counted_whole),
          T(scores_stay_with_their_card_when_the_indices_swap),
          T(two_gpus_of_one_name_each_get_their_own_bandwidth))
