/* What the caller itself reads in /sys and /dev. A recording does not stand in for that, so these
 * folders are mounted over. */
#include "tests/support/machine.h"

#include <unistd.h>

#define CARD "sys/bus/pci/devices/0000:03:00.0/"
#define SUPPLIES "sys/class/power_supply/"

static const char *root;

static const char *put(const char *path, const char *text)
{
    return write_text(formatted("%s/%s", root, path), text);
}

static json_t *run(const char *command)
{
    const char *apart = geteuid() ? "unshare -rm" : "unshare -m";
    if (shell("%s mount --bind /tmp /tmp", apart).status) {
        print_message("there are no mount namespaces\n");
        skip();
    }
    put("dev/null", "");
    const struct outcome outcome =
        shell("cd %s && unset HWLOC_FSROOT && %s sh -ec 'mount --bind sys /sys; mount --bind "
              "/dev/null dev/null; mount --rbind dev /dev; accel-probe %s --json --budget 300s'",
              scratch(root), apart, command);
    assert_string_equal(outcome.err, "");
    return parse_json(outcome.out);
}

static void measure_a_radeon(void)
{
    root = machine_of("{'pci': [['0000:03:00.0', '0300', '1002:744c', 'amdgpu']], 'vulkan': {'v': "
                      "{'gflops': 20000, 'devices': [{'deviceID': '0x744c'}]}}}");
    assert_json(run("select @resnet50 --device gpu"), "choice.device", "gpu0");
}

static bool is_cached(void)
{
    drivers_logged("load");
    run("list");
    return drivers_logged("load") == 0;
}

TEST(any_adapter_but_a_peripherals_means_mains)
{
    measure_a_radeon();
    put(SUPPLIES "BAT0/capacity", "80\n");
    put(SUPPLIES "mouse/online", "1\n");
    put(SUPPLIES "mouse/scope", "Device\n");
    assert_json(run("list"), "host.power", "null");
    assert_true(is_cached());

    static const char *const states[][3] = {
        {"0", "0", "battery"}, {"1", "0", "mains"}, {"0", "1", "mains"}, {"0", "2", "mains"}};
    FOR_EACH(adapters, states, LENGTH(states)) {
        put(SUPPLIES "AC/online", (*adapters)[0]);
        put(SUPPLIES "usb1/online", (*adapters)[1]);
        assert_json(run("list"), "host.power", (*adapters)[2]);
        assert_false(is_cached());
    }
}

TEST(a_radeons_free_memory_is_read_at_each_call_unless_it_sleeps)
{
    measure_a_radeon();
    put(CARD "power/runtime_status", "active\n");
    put(CARD "mem_info_vram_used", "1000000\n");
    assert_number(json_number_at(run("list"), "devices.1.available_bytes"), 4096.0 * MIB - 1e6);
    put(CARD "mem_info_vram_used", "99000000000\n");
    assert_json(run("list"), "devices.1.available_bytes", "0");
    assert_json(run("select @resnet50 --device gpu"), "error.code", "no_candidate");
    put(CARD "power/runtime_status", "suspended\n");
    assert_json(run("list"), "devices.1.available_bytes", "null");
}

TEST(a_new_device_node_is_noticed)
{
    static const char *const nodes[] = {"dev/dri/renderD129", "dev/kfd", "dev/nvidiactl"};
    measure_a_radeon();
    FOR_EACH(node, nodes, LENGTH(nodes)) {
        assert_true(is_cached());
        const char *path = put(*node, "");
        assert_false(is_cached());
        unlink(path);
    }
}

RUN_TESTS(T(any_adapter_but_a_peripherals_means_mains),
          T(a_radeons_free_memory_is_read_at_each_call_unless_it_sleeps),
          T(a_new_device_node_is_noticed))
