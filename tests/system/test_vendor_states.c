/* What ROCm and CUDA list, and why a card is not ready. */
#include "tests/support/machine.h"

#include <unistd.h>

#define STATES "routes.0.state routes.0.reason.code routes.0.index"

#define RADEON "['0000:03:00.0', '0300', '1002:744c', 'amdgpu']"
#define ONE_RADEON "'pci': [" RADEON "], 'kfd': [['0000:03:00.0', 110000, 0]]"
#define TWO_RADEONS                                                                                \
    "'kfd': [['0000:03:00.0', 110000, 171], ['0000:04:00.0', 110000, 0]], 'rocm': {'devices': "    \
    "[{}, {'address': '0000:04:00.0'}]}"
#define GEFORCE(bus) "['0000:" bus ":00.0', '0300', '10de:2484', 'nvidia']"
#define ONE_GEFORCE "'pci': [" GEFORCE("01") "], 'files': {'dev/nvidiactl': ''}"
#define TWO_GEFORCES "'pci': [" GEFORCE("01") ", " GEFORCE("02") "]"

/* `before` is variables, or a command that runs ours. */
static json_t *list_with(const char *before)
{
    struct outcome outcome = shell("%s accel-probe list --json --budget 60s", before);
    assert_string_equal(outcome.err, "");
    assert_no_misuse();
    return parse_json(outcome.out);
}

static const char *listed_with(const char *before, const char *fields)
{
    return fields_of(json_at(list_with(before), "devices"), 1, fields);
}

#define assert_states(before, expected) assert_string_equal(listed_with(before, STATES), expected)
#define assert_says(before, part)                                                                  \
    assert_contains(listed_with(before, "routes.0.reason.message"), part)

TEST(hip_5_6_and_7_each_give_the_target)
{
    static const char *const versions[][2] = {
        {"50221153", "5.2.21153"}, {"60342134", "6.3.42134"}, {"70051831", "7.0.51831"}};
    FOR_EACH(version, versions, LENGTH(versions)) {
        machine_of("{'rocm': {'version': %s, 'devices': [{'arch': 'gfx90a'}, {'address': "
                   "'0000:04:00.0'}]}}",
                   (*version)[0]);
        assert_string_equal(
            listed_with("", "arch compute_units routes.0.state routes.0.driver_version"),
            formatted("gfx90a 60 ready %s; gfx1100 60 ready %s", (*version)[1], (*version)[1]));
    }
}

TEST(a_chip_that_the_kernel_does_not_support_is_not_told_to_install_rocm)
{
    machine_of("{'pci': [['0000:01:00.0', '0380', '1002:6901', 'amdgpu'], ['0000:02:00.0', '0300', "
               "'1002:682f', 'radeon'], " RADEON "], 'kfd': [['0000:03:00.0', 110000, 0]]}");
    assert_states("", "unsupported no_kernel_support null; unsupported no_kernel_support null; "
                      "absent no_runtime null");
    assert_says(
        "", "does not support this chip; ROCm needs the amdgpu kernel driver, and it has radeon");
    machine_of("{'pci': [" RADEON "]}");
    assert_says("", "has no compute driver");
}

TEST(a_closed_node_is_denied_and_not_absent)
{
    /* Root opens anything, unless it gives that up. */
    const char *user =
        geteuid() ? "" : "setpriv --bounding-set=-dac_override --inh-caps=-dac_override";
    const char *root = scratch(machine_of("{'kfd': [['0000:03:00.0', 110000, 0], ['0000:04:00.0', "
                                          "110000, 0]], 'rocm': {'devices': []}}"));
    assert_states(user, "unsupported not_listed null; unsupported not_listed null");
    shell("chmod 0 %s/dev/dri/renderD129", root);
    assert_states(user, "denied no_permission null; denied no_permission null");
    shell("rm %s/dev/dri/renderD129", root);
    assert_states(user, "unsupported not_listed null; denied no_device_node null");
    shell("chmod 0 %s/dev/kfd", root);
    assert_says(user, "open /dev/kfd");
    assert_json(list_with(user), "apis.3.state", "denied");

    /* A node that a container is kept from is there, and cannot be read. */
    machine_of("{'pci': [" RADEON "], 'kfd': [], 'rocm': {'devices': []}, 'files': "
               "{'sys/class/kfd/kfd/topology/nodes/1/properties/x': ''}}");
    assert_says("", "--device=/dev/kfd");
}

TEST(a_hidden_radeon_names_the_variable_and_keeps_its_number)
{
    machine_of("{" TWO_RADEONS "}");
    assert_states("ROCR_VISIBLE_DEVICES=1,0", "ready (missing) 1; ready (missing) 0");
    assert_states("HIP_VISIBLE_DEVICES=1,x,0", "hidden hidden_by_variable null; ready (missing) 0");
    assert_says("HIP_VISIBLE_DEVICES=", "HIP_VISIBLE_DEVICES='' hides it");
    assert_says("CUDA_VISIBLE_DEVICES=0", "CUDA_VISIBLE_DEVICES=0 hides it; HIP obeys that too");
    assert_states("CUDA_VISIBLE_DEVICES=5 HIP_VISIBLE_DEVICES=0,1",
                  "ready (missing) 0; ready (missing) 1");
    const char *both = "ROCR_VISIBLE_DEVICES=1 CUDA_VISIBLE_DEVICES=1";
    assert_says(both, "ROCR_VISIBLE_DEVICES=1 hides it; CUDA_VISIBLE_DEVICES=1 hides it; it counts "
                      "within ROCR_VISIBLE_DEVICES, so set only one");
    assert_json(list_with(both), "apis.3.state", "hidden");
    /* The fake knows no UUIDs, so it lists neither. */
    assert_states("ROCR_VISIBLE_DEVICES=GPU-00000000000000ab",
                  "unsupported not_listed null; hidden hidden_by_variable null");
}

TEST(an_override_is_shown_and_one_that_would_hang_the_gpu_is_refused)
{
    machine_of(
        "{'kfd': [['0000:03:00.0', 100301, 0]], 'rocm': {'devices': [{'arch': 'gfx1031'}]}}");
    assert_string_equal(
        listed_with("HSA_OVERRIDE_GFX_VERSION=10.3.0", "arch routes.0.target routes.0.state"),
        "gfx1031 gfx1030 ready");
    assert_contains(shell("HSA_OVERRIDE_GFX_VERSION=10.3.0 accel-probe").out, "Runs as gfx1030");
    assert_null(strstr(shell("accel-probe").out, "Runs as"));
    assert_states("HSA_OVERRIDE_GFX_VERSION=11.0.0", "unsupported bad_override 0");
    assert_says("HSA_OVERRIDE_GFX_VERSION=gfx1030", "=gfx1030 is not three numbers");
    /* Old kernels misname Renoir, and that is no override. */
    machine_of("{'kfd': [['0000:03:00.0', 90002, 0]], 'rocm': {'devices': [{'arch': 'gfx90c'}]}}");
    assert_string_equal(listed_with("", "arch routes.0.target"), "gfx90c gfx90c");
}

TEST(hips_partitions_are_told_apart_even_at_one_address)
{
    for (int function = 0; function < 2; function++) {
        machine_of(
            "{'kfd': [['0000:03:00.0', 90402, 0], ['0000:03:00.1', 90402, 0]], 'rocm': "
            "{'devices': [{'arch': 'gfx942'}, {'arch': 'gfx942', 'address': '0000:03:00.%d'}]}}",
            function);
        assert_string_equal(listed_with("HIP_VISIBLE_DEVICES=1,0", "id routes.0.index"),
                            "gpu0 (missing); gpu0.0 1; gpu0.1 0");
        assert_string_equal(listed_with("ROCR_VISIBLE_DEVICES=1", "id routes.0.state"),
                            "gpu0 (missing); gpu0.0 hidden; gpu0.1 ready");
    }
}

TEST(cuda_has_its_own_order_and_each_index_has_an_address)
{
    machine_of("{" TWO_GEFORCES ", 'files': {'dev/nvidiactl': ''}, 'cuda': {'devices': "
               "[{'address': '0000:02:00.0', 'uuid': 2}, {'uuid': 1}]}}");
    assert_string_equal(listed_with("", "id pci uuid routes.0.index"),
                        "gpu0 0000:01:00.0 01010101-0101-0101-0101-010101010101 1; "
                        "gpu1 0000:02:00.0 02020202-0202-0202-0202-020202020202 0");
    assert_states("CUDA_DEVICE_ORDER=PCI_BUS_ID", "ready (missing) 0; ready (missing) 1");
    assert_states("CUDA_VISIBLE_DEVICES=0", "hidden hidden_by_variable null; ready (missing) 0");
    assert_json(list_with("CUDA_VISIBLE_DEVICES="), "apis.4.state", "hidden");
}

TEST(a_variable_that_shows_the_only_card_is_not_blamed)
{
    machine_of("{" ONE_GEFORCE ", 'cuda': {'devices': []}}");
    assert_states("CUDA_VISIBLE_DEVICES=0", "unsupported not_listed null");
    assert_states("CUDA_VISIBLE_DEVICES=1", "hidden hidden_by_variable null");
}

TEST(a_container_sees_cards_that_it_was_not_given)
{
    machine_of(
        "{" TWO_GEFORCES ", 'cuda': {}, 'files': {'dev/nvidiactl': '', "
        "'proc/driver/nvidia/gpus/0000:02:00.0/information': 'Model: x\\nDevice Minor: \\t 3'}}");
    assert_says("", "/dev/nvidia3 is missing");
    machine_of("{" TWO_GEFORCES ", 'cuda': {}, 'files': {'dev/nvidiactl': ''}}");
    assert_says("NVIDIA_VISIBLE_DEVICES=0", "NVIDIA_VISIBLE_DEVICES=0 hides it");
    assert_states("NVIDIA_VISIBLE_DEVICES=all", "ready (missing) 0; unsupported not_listed null");
}

TEST(each_error_at_the_start_has_its_state_and_its_words)
{
    static const struct {
        int error;
        const char *states, *words;
    } errors[] = {
        {34, "absent stub_library", "lib/libcuda.so.1 is the toolkit's stub"},
        {35, "failed driver_mismatch", "update the driver"},
        {100, "unsupported not_listed", "does not list it"},
        {101, "unsupported not_listed", "does not list it"},
        {802, "failed driver_not_ready", "nvidia-fabricmanager"},
        {803, "failed driver_mismatch", "reboot"},
        {804, "failed driver_mismatch", "cuda-compat"},
        {999, "failed driver_error", "nvidia_uvm"},
    };
    FOR_EACH(row, errors, LENGTH(errors)) {
        machine_of("{" ONE_GEFORCE ", 'cuda': {'fault': 'error', 'at': 'list', 'code': %d}}",
                   row->error);
        assert_states("", formatted("%s null", row->states));
        json_t *answer = probe("select @resnet50 --cached-only");
        assert_json(answer, "choice.device", "cpu0");
        assert_says("", row->words);
    }
    machine_of("{" ONE_RADEON ", 'rocm': {'fault': 'error', 'at': 'list', 'code': 35}}");
    assert_says("", "HIP gave error 35");
}

TEST(a_card_that_cuda_cannot_use_says_why)
{
    machine_of(
        "{'cuda': {'devices': [{'arch': 'sm_35'}, {'address': '0000:02:00.0', 'mode': 2}]}}");
    assert_states("", "unsupported too_old 0; denied compute_prohibited 1");
    machine_of("{'pci': [['0000:01:00.0', '0300', '10de:2484', 'nouveau']]}");
    assert_says("", "it has nouveau");
    const char *root = machine_of("{" ONE_GEFORCE "}");
    assert_states("", "absent no_runtime null");
    write_text(formatted("%s/lib/libcuda.so.1", root), "");
    assert_says("", "libcuda.so.1 does not load");
    shell("cp %s %s/lib/libcuda.so.1", built("lib/libaccel-probe.so.1"), scratch(root));
    assert_says("", "libcuda.so.1 lacks cu");
}

TEST(mig_instances_are_partitions_of_their_card)
{
    machine_of("{" ONE_GEFORCE
               ", 'cuda': {'devices': [{'name': 'NVIDIA A100 MIG 1g.5gb', 'uuid': 1, "
               "'card_uuid': 9, 'MiB': 4864}, {'uuid': 2, 'card_uuid': 9}]}}");
    const char *expected =
        "gpu0 null null (missing); gpu0.0 gpu0 5100273664 0; gpu0.1 gpu0 8589934592 1";
    assert_string_equal(listed_with("", "id parent memory_bytes routes.0.index"), expected);
    assert_json(list_with(""), "devices.3.uuid", "02020202-0202-0202-0202-020202020202");
    probe("select @resnet50 --device npu,cpu --api native,cuda --budget 60s");
    assert_string_equal(listed_with("", "id parent memory_bytes routes.0.index"), expected);
}

TEST(a_jetson_shares_the_hosts_memory)
{
    const char *root = scratch(machine_of(
        "{'files': {'etc/nv_tegra_release': '', 'dev/nvmap': ''}, 'cuda': {'devices': "
        "[{'name': 'Orin', 'arch': 'sm_87', 'integrated': 1, 'address': '0000:00:00.0'}]}}"));
    assert_string_equal(listed_with("", "name kind pci shares_host_memory routes.0.state"),
                        "Orin igpu null true ready");
    shell("rm %s/dev/nvmap", root);
    assert_says("CUDA_VISIBLE_DEVICES=", "/dev/nvmap is missing");
}

TEST(under_wsl_no_linux_driver_is_advised)
{
    machine_of("{'files': {'dev/dxg': ''}}");
    assert_contains(json_shown(list_with(""), "apis.4.reason.message"), "driver for Windows");
    machine_of("{'files': {'dev/dxg': ''}, 'cuda': {'fault': 'error', 'at': 'list', 'code': 803}}");
    assert_contains(shell("accel-probe").out, "restart WSL");
    machine_of("{'files': {'dev/dxg': ''}, 'cuda': {}, 'vulkan': {'dzn': {'devices': [{'vendorID': "
               "4318, 'driverID': 23}]}}}");
    assert_string_equal(listed_with("", "routes.0.api routes.1.api"), "vulkan cuda");
    assert_json(list_with("CUDA_VISIBLE_DEVICES=-1"), "apis.4.state", "hidden");
}

TEST(a_runtime_that_crashes_or_hangs_costs_only_its_api)
{
    machine_of("{" ONE_RADEON ", 'rocm': {'fault': 'crash', 'at': 'list'}, 'cuda': {}}");
    assert_states("", "ready (missing) 0; failed driver_failed null");
    machine_of("{" ONE_GEFORCE ", 'cuda': {'fault': 'hang', 'at': 'load'}, 'rocm': {}}");
    assert_string_equal(fields_of(json_at(probe("list --budget 3s"), "devices"), 1, STATES),
                        "timeout driver_timeout null; ready (missing) 0");
    drivers_logged("load"); /* and none is left running */
}

TEST(libraries_are_found_where_installers_put_them_and_watched)
{
    const char *root = scratch(machine_of("{'rocm': {}, 'cuda': {}}"));
    const char *usual = "env -u ACCEL_PROBE_LIBRARY_PATH";
    assert_contains(listed_with(formatted("%s LD_LIBRARY_PATH=%s/lib", usual, root), "name"),
                    "NVIDIA Card");
    assert_string_equal(listed_with("ACCEL_PROBE_LIBRARY_PATH=/nowhere", "name"), "");
    /* A newer one, from which none that is installed here can take precedence. */
    root = scratch(machine_of("{'rocm': {'version': 70000000}, 'cuda': {}}"));
    assert_contains(listed_with(formatted("%s ROCM_PATH=%s", usual, root), "name"), "AMD Card");

    static const char *const changes[] = {"libcuda.so.1", "libcublas.so.12", "libamdhip64.so.7",
                                          "libhiprtc.so.7", "librocblas.so.5"};
    FOR_EACH(change, changes, LENGTH(changes)) {
        probe("select @resnet50 --device cpu --budget 300s");
        assert_json(probe("list --cached-only"), "devices.0.routes.0.complete", "true");
        shell("touch %s/lib/%s", root, *change);
        /* Another cuBLAS or rocBLAS costs only its own scores. */
        assert_json(probe("list --cached-only"), "devices.0.routes.0.complete",
                    strstr(*change, "blas") ? "true" : "false");
    }
}

RUN_TESTS(T(hip_5_6_and_7_each_give_the_target),
          T(a_chip_that_the_kernel_does_not_support_is_not_told_to_install_rocm),
          T(a_closed_node_is_denied_and_not_absent),
          T(a_hidden_radeon_names_the_variable_and_keeps_its_number),
          T(an_override_is_shown_and_one_that_would_hang_the_gpu_is_refused),
          T(hips_partitions_are_told_apart_even_at_one_address),
          T(cuda_has_its_own_order_and_each_index_has_an_address),
          T(a_variable_that_shows_the_only_card_is_not_blamed),
          T(a_container_sees_cards_that_it_was_not_given),
          T(each_error_at_the_start_has_its_state_and_its_words),
          T(a_card_that_cuda_cannot_use_says_why), T(mig_instances_are_partitions_of_their_card),
          T(a_jetson_shares_the_hosts_memory), T(under_wsl_no_linux_driver_is_advised),
          T(a_runtime_that_crashes_or_hangs_costs_only_its_api),
          T(libraries_are_found_where_installers_put_them_and_watched))
