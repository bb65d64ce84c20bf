/* Doctor's remedies for a missing driver or a closed device, in each distribution and container. */
#include "base/text.h"
#include "tests/support/findings.h"
#include "tests/support/machine.h"
#include "tests/support/rankings.h"

#include <unistd.h>

TEST(the_package_is_this_distributions)
{
    static const char *const cases[][4] = {
        {ON_DEBIAN, RADEON_WITH(""), "vulkan", "sudo apt install libvulkan1 mesa-vulkan-drivers"},
        {"'distribution': 'manjaro', 'distribution_like': ['arch']", RADEON_WITH(""), "vulkan",
         "sudo pacman -S vulkan-icd-loader vulkan-radeon"},
        {"'distribution': 'alpine', 'container': 'docker'", GPU("'pci_id': '8086:9a49'", ""),
         "vulkan", "apk add vulkan-loader mesa-vulkan-intel"},
        {"'distribution': 'fedora'", RADEON_WITH(""), "opencl",
         "sudo dnf install mesa-libOpenCL; export RUSTICL_ENABLE=radeonsi"},
        {"'distribution': 'fedora'", RADEON_WITH(NOT("rocm", "absent", "no_runtime")), "rocm",
         "sudo dnf install rocm-hip"},
        {"'distribution': 'pop', 'distribution_like': ['ubuntu', 'debian']",
         GEFORCE_WITH(NOT("cuda", "unsupported", "no_kernel_support")), "cuda",
         "sudo ubuntu-drivers install"},
        {"'distribution': 'ubuntu'", GPU("'pci_id': '10de:1b80'", ""), "cuda",
         "sudo apt install nvidia-driver-580"},
        {"'distribution': 'nixos'", RADEON_WITH(""), "vulkan", ""},
    };
    FOR_EACH(row, cases, LENGTH(cases)) {
        json_t *finding = finding_on(diagnosis_with((*row)[0], (*row)[1]), 1, (*row)[2]);
        assert_json(finding, "verdict", "fixable");
        assert_string_equal(commands_shown(finding), (*row)[3]);
    }
    assert_commands(diagnosis_with(ON_DEBIAN, GEFORCE_WITH(READY("cuda"))), 1, "vulkan",
                    "sudo apt update && sudo apt install nvidia-vulkan-icd");
    assert_contains(
        json_shown(finding_on(diagnosis_with("", RADEON_WITH("")), 1, "vulkan"), "steps"),
        "on Ubuntu: apt install");
}

#define WITH_HEADERS "sudo apt update && sudo apt install linux-headers-"

TEST(nvidias_driver_follows_the_chip_and_the_distribution)
{
    static const char *const cases[][4] = {
        {ON_DEBIAN, "2504", (WITH_HEADERS "amd64 nvidia-driver libcuda1"),
         "contrib, non-free and non-free-firmware"},
        {(ON_DEBIAN ", 'os': 'Linux 6.12.48+deb13-cloud-amd64 x86_64'"), "1eb8",
         (WITH_HEADERS "cloud-amd64 nvidia-driver libcuda1"), "contrib"},
        {ON_DEBIAN, "2b85", (WITH_HEADERS "amd64 nvidia-open"), "NVIDIA's CUDA repository"},
        {(ON_DEBIAN ", 'codename': 'bookworm'"), "102d",
         (WITH_HEADERS "amd64 nvidia-tesla-470-driver libnvidia-tesla-470-cuda1"), "470"},
        {"'distribution': 'amzn', 'distribution_like': ['fedora']", "2237",
         "sudo dnf install nvidia-open", "nvidia-release"},
        {"'distribution': 'rocky', 'distribution_like': ['rhel', 'fedora']", "20b0",
         "sudo dnf install nvidia-open", "EPEL"},
        {"'distribution': 'ol', 'distribution_like': ['fedora']", "20b0",
         "sudo dnf install nvidia-open", "EPEL"},
        {"'distribution': 'alpine'", "2237", "", "glibc"},
    };
    FOR_EACH(row, cases, LENGTH(cases)) {
        json_t *json =
            diagnosis_with((*row)[0], formatted(GPU("'pci_id': '10de:%s'", ""), (*row)[1]));
        assert_verdict(json, 1, "cuda", "fixable no_driver");
        assert_commands(json, 1, "cuda", (*row)[2]);
        assert_contains(json_shown(finding_on(json, 1, "cuda"), "steps"), (*row)[3]);
    }
    assert_verdict(diagnosis_with(ON_DEBIAN, GPU("'pci_id': '10de:102d'", "")), 1, "cuda",
                   "unknown no_driver");
    assert_contains(
        json_shown(finding_on(diagnosis_with(ON_DEBIAN, GEFORCE_WITH("")), 1, "pytorch"), "notes"),
        "a driver for CUDA 13");
}

TEST(a_closed_device_gets_the_group_or_the_containers_flag)
{
#define DENIED RADEON_WITH(NOT("rocm", "denied", "no_permission"))
#define NO_LIBCUDA GEFORCE_WITH(NOT("cuda", "absent", "no_runtime"))
    static const char *const cases[][4] = {
        {"'missing_groups': ['gpu']", DENIED, "rocm", "sudo usermod -aG gpu \"$USER\""},
        {"", RADEON_WITH("{'api': 'rocm', 'state': 'denied'}"), "rocm",
         "sudo usermod -aG render,video \"$USER\""},
        {"'container': 'docker', 'missing_groups': ['44', '109']", DENIED, "rocm",
         "docker run --device=/dev/kfd --device=/dev/dri --group-add 44 --group-add 109 IMAGE"},
        {"'container': 'podman'", DENIED, "rocm",
         "podman run --device=/dev/kfd --device=/dev/dri --group-add keep-groups IMAGE"},
        {ON_DEBIAN ", 'container': 'docker'", NO_LIBCUDA, "cuda", "docker run --gpus all IMAGE"},
        {"'container': 'apptainer'", NO_LIBCUDA, "cuda", "apptainer run --nv IMAGE"},
        {ON_DEBIAN ", 'missing_groups': ['render']",
         RADEON_WITH(NOT("rocm", "absent", "no_runtime")), "pytorch",
         "sudo usermod -aG render \"$USER\"; " TORCH_INDEX "rocm7.14"},
    };
    FOR_EACH(row, cases, LENGTH(cases)) {
        json_t *finding = finding_on(diagnosis_with((*row)[0], (*row)[1]), 1, (*row)[2]);
        assert_json(finding, "verdict", "fixable");
        assert_string_equal(commands_shown(finding), (*row)[3]);
    }
}

TEST(the_distribution_facts_travel_with_the_profile)
{
    const char *root = machine_of(
        "{'pci': [['0000:03:00.0', '0300', '1002:744c', 'amdgpu']], 'files': {'run/.containerenv': "
        "'', 'usr/lib/os-release': 'VERSION_ID=9\\nID=\\\"rocky\\\"\\nID_LIKE=\\\"rhel "
        "fedora\\\"'}}");
    json_t *here = probe("doctor --budget 60s");
    assert_json(here, "host.distribution", "rocky");
    assert_json(here, "host.distribution_like", "['rhel','fedora']");
    assert_json(here, "host.container", "podman");
    assert_commands(here, 1, "vulkan", "dnf install vulkan-loader mesa-vulkan-drivers");
    assert_int_not_equal(access(scratch(formatted("%s/cache", root)), F_OK), 0);
    assert_int_equal(shell("accel-probe --json --budget 60s -o %s", scratch("saved.json")).status,
                     0);
    machine_of("{'files': {'system/bin/linker64': ''}}");
    assert_true(json_equal(probe("doctor --profile %s", scratch("saved.json")), here));
    assert_json(probe("doctor --budget 60s"), "host.distribution", "android");
}

TEST(one_drivers_crash_is_not_anothers_fault)
{
#define CRASHED(file)                                                                              \
    "'apis': [{'api': 'opencl', 'state': 'failed', 'reason': {'code': 'driver_failed', "           \
    "'message': '/etc/OpenCL/vendors/" file " crashed'}}]"
    static const char *const cases[][2] = {
        {CRASHED("pocl.icd"), "fixable no_driver"},
        {CRASHED("nvidia.icd"), "fixable no_driver"},
        {CRASHED("amdocl64.icd"), "fixable driver_failed"},
    };
    FOR_EACH(row, cases, LENGTH(cases))
        assert_verdict(diagnosis_edited("", RADEON_WITH(""), (*row)[0]), 1, "opencl", (*row)[1]);
    const char *advice = json_shown(diagnosis_edited("'wsl': true", "", cases[0][0]), "advice");
    assert_contains(advice, "WSL gets its GPU from Windows");
    assert_lacks(advice, "pocl");
}

TEST(a_package_is_named_only_where_the_release_has_it_for_the_chip)
{
#define IRIS "sudo apt install mesa-opencl-icd; export RUSTICL_ENABLE=iris"
    static const char *const cases[][5] = {
        {"debian", "bookworm", "8086:9a49", "opencl", "sudo apt install intel-opencl-icd"},
        {"debian", "trixie", "8086:9a49", "opencl", IRIS},
        {"debian", "", "8086:5917", "opencl", IRIS},
        {"debian", "bookworm", "8086:e20b", "opencl", ""},
        {"ubuntu", "noble", "8086:5917", "opencl", "sudo apt install intel-opencl-icd"},
        {"ubuntu", "resolute", "8086:5917", "opencl", "sudo apt install intel-opencl-icd-legacy"},
        {"ubuntu", "resolute", "8086:e20b", "opencl", "sudo apt install intel-opencl-icd"},
        {"ubuntu", "jammy", "1002:73bf", "rocm", ""},
        {"debian", "bookworm", "1002:73bf", "rocm", "sudo apt install libamdhip64-dev"},
        {"debian", "trixie", "1002:7550", "rocm", ""},
        {"debian", "bookworm", "1002:7550", "vulkan", ""},
        {"debian", "bookworm", "1002:73bf", "opencl", ""},
    };
    FOR_EACH(row, cases, LENGTH(cases)) {
        json_t *finding =
            finding_on(diagnosis_with(formatted("'distribution': '%s', 'codename': '%s'", (*row)[0],
                                                (*row)[1]),
                                      formatted(GPU("'pci_id': '%s'", ""), (*row)[2])),
                       1, (*row)[3]);
        assert_json(finding, "verdict", "fixable");
        assert_json(finding, "steps.0.code", "install_driver");
        assert_string_equal(commands_shown(finding), (*row)[4]);
    }
    assert_commands(diagnosis_with(ON_DEBIAN ", 'container': 'docker'", RADEON_WITH("")), 1,
                    "vulkan", "apt update && apt install libvulkan1 mesa-vulkan-drivers");
}

TEST(intels_runtime_is_not_advised_on_arm)
{
    const char *profile =
        profile_with(ON_DEBIAN ", 'codename': 'bookworm'", GPU("'pci_id': '8086:56a0'", ""));
    assert_contains(commands_shown(finding_on(diagnosis_of(profile), 1, "opencl")),
                    "intel-opencl-icd");
    profile = edited_profile(profile, "s/\"kind\": \"cpu\"/&, \"arch\": \"aarch64\"/");
    assert_commands(diagnosis_of(profile), 1, "opencl", "");
}

TEST(a_derivative_has_its_parents_release)
{
    machine_of("{'files': {'etc/os-release': "
               "'ID=linuxmint\\nVERSION_CODENAME=wilma\\nUBUNTU_CODENAME=noble'}}");
    assert_json(probe("doctor --budget 60s"), "host.codename", "noble");
}

TEST(a_container_that_has_the_device_is_not_told_to_ask_for_it)
{
#define SHUT(message)                                                                              \
    GEFORCE_WITH(                                                                                  \
        "{'api': 'cuda', 'state': 'denied', 'reason': {'code': 'no_permission', 'message': "       \
        "'" message "'}}")
#define IN_POD "'container': 'kubernetes'"
    /* The host, the GPU, its API, what the steps say, and what they do not. */
    static const char *const cases[][5] = {
        {"'container': 'docker'", SHUT("x"), "cuda", "daemon-reload", "--gpus"},
        {IN_POD, SHUT("x"), "cuda", "daemon-reload", "limits"},
        {"'container': 'docker'", SHUT("a container must be given the device"), "cuda",
         "--gpus all", "restart"},
        {"'container': 'docker', 'missing_groups': ['44']", SHUT("x"), "cuda",
         "--gpus all --group-add 44", "restart"},
        {(IN_POD ", 'missing_groups': ['44']"), SHUT("x"), "cuda", "supplementalGroups", "limits"},
        {(IN_POD ", 'missing_groups': ['44', '109']"), DENIED, "rocm", "(44,109)", "limits"},
        {IN_POD, DENIED, "rocm", "supplementalGroups", "limits"},
        {IN_POD, RADEON_WITH(NOT("rocm", "denied", "no_device_node")), "rocm", "limits", "Groups"},
        {"'container': 'apptainer', 'missing_groups': ['109']", DENIED, "rocm", "usermod -aG 109",
         "docker"},
    };
    FOR_EACH(row, cases, LENGTH(cases)) {
        const char *steps =
            json_shown(finding_on(diagnosis_with((*row)[0], (*row)[1]), 1, (*row)[2]), "steps");
        assert_contains(steps, (*row)[3]);
        assert_lacks(steps, (*row)[4]);
    }
}

RUN_TESTS(T(the_package_is_this_distributions),
          T(nvidias_driver_follows_the_chip_and_the_distribution),
          T(a_closed_device_gets_the_group_or_the_containers_flag),
          T(the_distribution_facts_travel_with_the_profile),
          T(one_drivers_crash_is_not_anothers_fault),
          T(a_package_is_named_only_where_the_release_has_it_for_the_chip),
          T(intels_runtime_is_not_advised_on_arm), T(a_derivative_has_its_parents_release),
          T(a_container_that_has_the_device_is_not_told_to_ask_for_it))
