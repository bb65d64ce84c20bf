/* GPUs and NPUs in sysfs trees that the tests write. */
#include "base/text.h"
#include "tests/support/machine.h"

#ifndef WITHOUT_libpci
#include <pci/pci.h>
#endif

#define MX150 (list_has(left_out, "libpci") ? "NVIDIA 10de:1d10" : "NVIDIA GeForce MX150")

static struct outcome on(const char *root, const char *arguments)
{
    struct outcome outcome = shell("HWLOC_SYNTHETIC='core:1 pu:1' HWLOC_FSROOT=%s accel-probe %s",
                                   scratch(root), arguments);
    assert_int_equal(outcome.status, 0);
    return outcome;
}

static const char *found(const char *root, const char *fields)
{
    return fields_of(json_at(parse_json(on(root, "list --json").out), "devices"), 1, fields);
}

static const char *hybrid_laptop(void)
{
    add_function("laptop", "0000:01:00.0", 0x0302, 0x10DE, 0x1D10, "nvidia");
    add_function("laptop", "0000:00:02.0", 0x0300, 0x8086, 0x1616, "i915");
    add_function("laptop", "0000:00:0b.0", 0x1200, 0x8086, 0x7D1D, NULL);
    add_function("laptop", "0000:00:1f.3", 0x0403, 0x8086, 0x9CA0, "snd_hda_intel");
    write_text("laptop/sys/bus/pci/devices/0000:01:00.0/max_link_speed", "8.0 GT/s PCIe\n");
    write_text("laptop/sys/bus/pci/devices/0000:01:00.0/max_link_width", "4\n");
    write_text("laptop/sys/class/drm/renderD128/device/uevent", "DRIVER=i915\n");
    return "laptop";
}

TEST(a_laptops_devices_are_listed_in_address_order)
{
    assert_string_equal(found(hybrid_laptop(), "id kind pci kernel_driver link_lanes reason.code"),
                        "gpu0 igpu 0000:00:02.0 i915 null no_driver; npu0 npu 0000:00:0b.0 null "
                        "null no_kernel_driver; "
                        "gpu1 dgpu 0000:01:00.0 nvidia 4 no_device_node");
    assert_contains(
        on("laptop", "list").out,
        formatted("gpu1  %s, discrete\n      no route: /dev/nvidiactl is missing", MX150));
    write_text("laptop/sys/bus/pci/devices/0000:01:00.0/power/runtime_status", "suspended\n");
    assert_string_equal(found("laptop", "link_lanes"), "null; null; null");
}

TEST(a_gpu_that_was_not_timed_does_not_lose_silently)
{
    const char *profile = write_text("laptop.json", on(hybrid_laptop(), "list --json").out);
    const char *select = formatted("select @resnet50 --json --profile %s", profile);
    json_t *json = parse_json(on("laptop", select).out);
    assert_contains(json_shown(json, "warnings"),
                    formatted("gpu1 (%s) is left out: /dev/nvidiactl", MX150));
    assert_null(strstr(on("laptop", formatted("%s --api native", select)).out, "gpu1 (NVIDIA"));
    assert_null(
        strstr(on("laptop", formatted("%s --device cpu,igpu", select)).out, "gpu1 (NVIDIA"));
}

TEST(a_servers_management_chip_is_no_gpu_and_like_cards_stay_apart)
{
    add_function("server", "0000:03:00.0", 0x0300, 0x1A03, 0x2000, "ast");
    add_function("server", "0000:04:00.0", 0x0300, 0x102B, 0x0536, "mgag200");
    add_function("server", "10000:01:00.0", 0x1200, 0x1002, 0x74A1, "amdgpu");
    add_function("server", "2000:01:00.0", 0x1200, 0x1002, 0x74A1, "vfio-pci");
    add_function("server", "0000:00:1e.0", 0x0302, 0x10DE, 0x1EB8, "nvidia");
    assert_string_equal(found("server", "kind pci reason.code"),
                        "dgpu 0000:00:1e.0 no_device_node; dgpu 2000:01:00.0 passed_through; dgpu "
                        "10000:01:00.0 no_driver");
}

TEST(an_apu_is_integrated_off_bus_0)
{
    add_function("deck", "0000:04:00.0", 0x0300, 0x1002, 0x163F, "amdgpu");
    add_function("deck", "0000:04:00.2", 0x1080, 0x1022, 0x1649, "ccp");
    add_function("deck", "0000:05:00.1", 0x1180, 0x1022, 0x1502, "amdxdna");
    write_text("deck/sys/bus/pci/devices/0000:05:00.1/accel/accel0/dev", "261:0\n");
    write_text("deck/sys/class/accel/accel0/device/uevent",
               "DRIVER=amdxdna\nPCI_SLOT_NAME=0000:05:00.1\n");
    assert_string_equal(found("deck", "id kind"), "gpu0 igpu; npu0 npu");
}

TEST(boards_and_phones_have_no_pci)
{
    write_text("board/sys/class/drm/renderD128/device/uevent", "DRIVER=rockchip-drm\n");
    write_text("board/sys/class/drm/renderD129/device/uevent", "OF_NAME=gpu\nDRIVER=panthor\n");
    write_text("board/sys/class/accel/accel0/device/uevent", "DRIVER=rocket\n");
    assert_string_equal(found("board", "id kind name"), "gpu0 igpu Arm Mali; npu0 npu rocket");
    write_text("phone/sys/class/kgsl/kgsl-3d0/gpu_model", "Adreno630v2\n");
    write_text("phone/sys/class/drm/renderD128/device/uevent", "DRIVER=msm\n");
    assert_string_equal(found("phone", "name"), "Qualcomm Adreno630v2");
}

TEST(a_bus_that_cannot_be_read_costs_only_a_warning)
{
    skip_without("libpci"); /* which is what gives up */
    write_text("broken/sys/bus/pci/devices/nonsense/class", "");
    json_t *json = parse_json(on("broken", "list --json").out);
    assert_json(json, "devices.0.routes.0.state", "ready");
    assert_json(json, "warnings.0.code", "bus_unreadable");
}

/* Lays an lspci dump out as the kernel would. */
static void unpack_dump(char *path, const char *root)
{
#ifdef WITHOUT_libpci
    (void)path, (void)root;
    skip_without("libpci");
#else
    struct pci_access *bus = pci_alloc();
    bus->method = PCI_ACCESS_DUMP;
    pci_set_param(bus, "dump.name", path);
    pci_init(bus);
    pci_scan_bus(bus);
    for (struct pci_dev *at = bus->devices; at; at = at->next) {
        uint8_t config[256];
        const char *address =
            formatted("%04x:%02x:%02x.%d", at->domain, at->bus, at->dev, at->func);
        pci_fill_info(at, PCI_FILL_IDENT | PCI_FILL_CLASS);
        add_function(root, address, at->device_class, at->vendor_id, at->device_id, NULL);
        if (pci_read_block(at, 0, config, sizeof config))
            write_bytes(formatted("%s/sys/bus/pci/devices/%s/config", root, address), config,
                        sizeof config);
    }
    pci_cleanup(bus);
#endif
}

TEST(public_recordings_give_their_known_gpus)
{
    static const char *const machines[][2] = {
        {"hybrid-samsung-np350v5c-intel-radeon",
         "igpu 0000:00:02.0 8086:0166 null null; dgpu 0000:01:00.0 1002:682f 5.0 16"},
        {"hybrid-dell-e6430-intel-nvidia",
         "igpu 0000:00:02.0 8086:0166 null null; dgpu 0000:01:00.0 10de:0dfc 2.5 16"},
        {"desktop-h310-gtx550ti", "dgpu 0000:01:00.0 10de:1244 2.5 16"},
        {"desktop-asus-p6t6-geforce210", "dgpu 0000:06:00.0 10de:0a65 2.5 16"},
        {"laptop-fujitsu-p8010-gm965", "igpu 0000:00:02.0 8086:2a02 null null"},
        {"server-pci-domains-matrox", "dgpu 0001:62:00.0 102b:0525 null null"},
        {"partial-geforce-mx150", "dgpu 0000:02:00.0 10de:1d10 8.0 4"},
        {"partial-radeon-fiji-rebar", "dgpu 0000:09:00.0 1002:7300 8.0 16"},
        {"partial-intel-skylake-igpu", "igpu 0000:00:02.0 8086:191e null null"},
    };
    for (size_t i = 0; i < LENGTH(machines); i++) {
        unpack_dump(shared(formatted("hardware/pci/%s.txt", machines[i][0])), machines[i][0]);
        assert_string_equal(
            found(machines[i][0], "kind pci pci_id link_gtransfers_per_s link_lanes"),
            machines[i][1]);
    }
}

RUN_TESTS(T(a_laptops_devices_are_listed_in_address_order),
          T(a_gpu_that_was_not_timed_does_not_lose_silently),
          T(a_servers_management_chip_is_no_gpu_and_like_cards_stay_apart),
          T(an_apu_is_integrated_off_bus_0), T(boards_and_phones_have_no_pci),
          T(a_bus_that_cannot_be_read_costs_only_a_warning),
          T(public_recordings_give_their_known_gpus))
