/* Replays the fuzzers' inputs, among them one for each fault that they have found, and says
 * what the right outcome of those is. */
#include "os/host.h"
#include "probe/linux/bus.h"
#include "tests/fuzz/canned_workers.h"
#include "tests/fuzz/parts.h"
#include "tests/support/onnx_text.h"
#include "tests/support/workloads.h"

#include <glob.h>

static void replay(void **state)
{
    const struct target *target = *state;
    glob_t found;
    size_t accepted = 0, size;
    assert_int_equal(glob(formatted("tests/fuzz/corpus/%s/*", target->name), 0, NULL, &found), 0);
    FOR_EACH(path, found.gl_pathv, found.gl_pathc) {
        const char *bytes = read_file(*path, &size);
        accepted += target_run(target, bytes, size);
    }
    /* A corpus that the parser has outgrown would test nothing but its first check. */
    assert_in_range(accepted, MAX(found.gl_pathc / 4, 1), found.gl_pathc);
    globfree(&found);
}

static struct input text_input(const char *text)
{
    return (struct input){text, strlen(text), 0};
}

TEST(a_count_that_could_not_be_saved_is_refused)
{
    const char *product = "input x fp32 batch,1000000; external w fp32 1000000,1000000;"
                          " y = MatMul x w; output y;";
    json_t *json = inspect_model(onnx_model(product), OPTIONS(.batch = 1000000000));
    char *text = json_dumps(json, 0);
    json = inspect_model((struct accel_model){"saved", text, strlen(text)}, DEFAULTS);
    free(text);
    assert_near(json_number_at(json, "macs"), 1e21, 1e-9);
    assert_refused(onnx_model(product), OPTIONS(.dims = "batch=1000000000000"), "too_large",
                   "1e18");
}

TEST(a_rule_that_fails_leaves_no_sizes_behind)
{
    for (int groups = -1; groups <= 0; groups++) {
        json_t *json =
            inspect_model(onnx_model(formatted("input x fp32 1,4,8,8; external w fp32 4,1,3,3;"
                                               " y = Conv x w group=%d; output y;",
                                               groups)),
                          DEFAULTS);
        assert_json(json, "warnings.0.code", "shape_mismatch");
        assert_json(json, "layers.0.groups", "1");
        assert_json(json, "layers.0.n", "0");
    }
}

TEST(impossible_numbers_in_system_files_are_unknown)
{
    const char *root =
        parts_unpack(text_input("==> proc/meminfo\nMemTotal: 4611686018427387904 kB\n"
                                "==> proc/self/cgroup\n0::/\n"
                                "==> proc/self/mountinfo\n1 2 0:3 / /c rw - cgroup2 cgroup2 rw\n"
                                "==> c/cpu.max\n1 9000000000000000000\n"
                                "==> sys/bus/pci/devices/0000:01:00.0/vendor\n0x10de\n"
                                "==> sys/bus/pci/devices/0000:01:00.0/device\n0x2504\n"
                                "==> sys/bus/pci/devices/0000:01:00.0/class\n0x030000\n"
                                "==> sys/bus/pci/devices/0000:01:00.0/max_link_speed\n1e300 GT/s\n"
                                "==> sys/bus/pci/devices/0000:01:00.0/max_link_width\n16\n"));
    struct resource_limits limits;
    resource_limits_read(root, &limits);
    assert_true(isnan(limits.memory_bytes) && isnan(limits.cpu_quota));
    struct accel_profile *profile = profile_new();
    assert_true(pci_add_devices(root, profile));
    assert_int_equal(profile->device_count, 1);
    assert_true(isnan(profile->devices->link_gtransfers_per_s));
    accel_profile_free(profile);
}

TEST(a_workers_cpu_without_a_route_is_no_answer)
{
    struct accel_profile *profile;
    canned_workers_load(text_input("==> cpu\n{\"profile\": {\"schema\": 1, \"devices\":"
                                   " [{\"id\": \"cpu0\", \"kind\": \"cpu\", \"routes\": []}]}}\n"));
    assert_int_equal(
        accel_measure(&OPTIONS(.apis = "native", .cache_mode = ACCEL_CACHE_OFF), &profile, NULL),
        ACCEL_OK);
    assert_string_equal(reason_text(&profile_cpu(profile)->routes->reason), "worker_crashed");
    accel_profile_free(profile);
}

int main(void)
{
    const struct CMUnitTest findings[] = {T(a_count_that_could_not_be_saved_is_refused),
                                          T(a_rule_that_fails_leaves_no_sizes_behind),
                                          T(impossible_numbers_in_system_files_are_unknown),
                                          T(a_workers_cpu_without_a_route_is_no_answer)};
    struct CMUnitTest tests[TARGET_COUNT + LENGTH(findings)];
    for (size_t i = 0; i < TARGET_COUNT; i++)
        tests[i] =
            (struct CMUnitTest){targets[i].name, replay, .initial_state = (void *)&targets[i]};
    memcpy(tests + TARGET_COUNT, findings, sizeof findings);
    return cmocka_run_group_tests_name(__FILE__, tests, group_begin, group_end);
}
