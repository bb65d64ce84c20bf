/* Public recordings of real GPUs, played by the fake drivers through the real loaders. */
#include "base/text.h"
#include "tests/support/machine.h"

/* A report of vulkan.gpuinfo.org, with every fact moved to the top. */
static void flatten(json_t *from, json_t *facts)
{
    const char *key, *name = json_string_value(json_object_get(from, "name"));
    size_t index;
    json_t *value =
        json_object_get(from, json_object_get(from, "supported") ? "supported" : "value");
    if (name && value && !json_object_get(facts, name))
        json_object_set(facts, name, value);
    json_array_foreach(from, index, value)
        flatten(value, facts);
    json_object_foreach(from, key, value) {
        if (!json_is_object(value) && !json_object_get(facts, key))
            json_object_set(facts, key, value);
        flatten(value, facts);
    }
}

static json_t *vulkan_script(const char *report)
{
    json_t *from =
        parse_json(read_file(shared(formatted("hardware/vulkan/%s.json", report)), NULL));
    json_t *script = parse_json("{\"devices\": [{\"extensions\": []}]}"), *extension;
    size_t index;
    json_array_foreach(json_at(from, "extensions"), index, extension)
        json_array_append(json_at(script, "devices.0.extensions"),
                          json_at(extension, "extensionName"));
    flatten(json_at(from, "properties"), json_at(script, "devices.0"));
    flatten(from, json_at(script, "devices.0"));
    return script;
}

static void use_reports(const char *reports)
{
    json_t *machine = parse_json("{\"vulkan\": {}}");
    for (char report[64]; list_next(&reports, report, sizeof report);)
        json_object_set(json_at(machine, "vulkan"), report, vulkan_script(report));
    machine_use(machine);
}

static const char *with_mebibytes(const char *fields)
{
    json_t *devices = json_at(probe("list --budget 60s"), "devices"), *device;
    size_t index;
    json_array_foreach(devices, index, device)
        json_object_set_new(
            device, "MiB", json_integer(json_integer_value(json_at(device, "memory_bytes")) >> 20));
    return fields_of(devices, 1, fields);
}

TEST(vulkan_reports_give_their_known_facts)
{
    static const char *const reports[][2] = {
        {"adreno530-pixel-xl", "Qualcomm igpu null null null 3765 []"},
        {"adreno740-galaxy-s23", "Qualcomm igpu null null null 4096 ['fp16','int8','int8_dot']"},
        {"mali-g710-pixel7", "Arm igpu null null 7 7449 ['fp16','int8','int8_dot']"},
        {"xclipse920-driver2", "Samsung igpu 144d:73a0 null 6 8256 ['fp16','int8']"},
        {"xclipse920-driver24", "Samsung igpu 144d:73a0 null 6 8256 ['fp16','int8']"},
        {"steamdeck-lcd-radv", "AMD igpu 1002:163f 0000:04:00.0 8 9152 ['fp16','int8','int8_dot']"},
        {"steamdeck-lcd-windows", "AMD igpu 1002:163f null 8 9906 ['fp16','int8','int8_dot']"},
        {"hd5500-mesa25", "Intel igpu 8086:1616 0000:00:02.0 null 7700 ['fp16','int8']"},
        {"hd5500-mesa18", "Intel igpu 8086:1616 null null 8920 []"},
        {"r5-m255-radv", "AMD dgpu 1002:6901 0000:0a:00.0 5 2048 ['int8']"},
        {"r5-m255-amdvlk", "AMD dgpu 1002:6901 0000:0a:00.0 5 1024 ['int8']"},
        {"r5-m255-windows", "AMD dgpu 1002:6901 null 6 2048 ['int8']"},
        {"rx6700xt-radv", "AMD dgpu 1002:73df 0000:12:00.0 40 12272 ['fp16','int8','int8_dot']"},
        {"rx6700xt-amdvlk", "AMD dgpu 1002:73df 0000:12:00.0 40 12272 ['fp16','int8','int8_dot']"},
        {"rx6900xt-radv", "AMD dgpu 1002:73bf 0000:03:00.0 80 16368 ['fp16','int8','int8_dot']"},
        {"rx6900xt-amdvlk", "AMD dgpu 1002:73bf 0000:03:00.0 80 16368 ['fp16','int8','int8_dot']"},
        {"rx7900xtx-radv",
         "AMD dgpu 1002:744c 0000:0d:00.0 96 24576 ['fp16','int8','int8_dot','matrix']"},
        {"raphael-igpu-radv", "AMD igpu 1002:164e 0000:6b:00.0 2 47199 ['fp16','int8','int8_dot']"},
        {"desktop-rtx3070ti,desktop-intel-rpl-igpu",
         "Intel igpu 8086:a780 0000:00:02.0 null 23890 ['fp16','int8','int8_dot','matrix']; NVIDIA "
         "dgpu 10de:2207 0000:01:00.0 48 8192 ['fp16','int8','int8_dot','matrix']"},
        {"rpi4-v3d", "Broadcom igpu null null null 1896 []"},
        {"rpi5-v3d", "Broadcom igpu null null null 4096 []"},
        {"wsl-dozen-rtx4060", "NVIDIA dgpu 10de:28a0 null null 7957 ['fp16','int8_dot']"},
        {"wsl-dozen-intel", "Intel igpu 8086:a78b null null 32619 ['fp16','int8_dot']"},
    };
    for (size_t i = 0; i < LENGTH(reports); i++) {
        use_reports(reports[i][0]);
        assert_string_equal(
            with_mebibytes("vendor kind pci_id pci compute_units MiB routes.0.features"),
            reports[i][1]);
    }
}

TEST(the_traps_in_vulkan_reports_are_avoided)
{
    static const char *const traps[][3] = {
        {"adreno530-pixel-xl", "routes.0.api_version routes.0.max_group_size", "1.1 512"},
        {"adreno740-galaxy-s23", "routes.0.max_allocation_bytes", "134217728"},
        {"mali-g710-pixel7", "name routes.0.subgroup_size", "Mali-G710 16"},
        {"xclipse920-driver24", "uuid", "null"},
        {"steamdeck-lcd-radv", "name shares_host_memory", "AMD Custom GPU 0405 true"},
        {"hd5500-mesa18", "routes.0.max_group_size routes.0.driver_version", "896 18.2.5"},
        {"r5-m255-radv", "routes.0.precisions.fp16", "emulated"},
        {"rx6700xt-radv,rx6700xt-amdvlk", "id name routes.1.api",
         "gpu0 AMD Radeon RX 6700 XT vulkan"},
        {"rx6900xt-radv,rx6900xt-amdvlk", "id name routes.1.api",
         "gpu0 AMD Radeon RX 6900 XT vulkan"},
        {"desktop-rtx3070ti", "routes.0.driver_version", "570.133.07"},
        {"rpi4-v3d", "routes.0.max_group_size routes.0.local_memory_bytes", "256 16384"},
        {"wsl-dozen-rtx4060", "name routes.0.layered", "NVIDIA GeForce RTX 4060 Laptop GPU true"},
        {"wsl-dozen-rtx4060,wsl-dozen-intel", "id", "gpu0; gpu1"},
    };
    for (size_t i = 0; i < LENGTH(traps); i++) {
        use_reports(traps[i][0]);
        assert_string_equal(listed(traps[i][1]), traps[i][2]);
    }
    use_reports("swiftshader,dozen-basic-render-driver");
    assert_string_equal(fields_of(json_at(probe("list --budget 60s"), "devices"), 0,
                                  "id routes.1.software routes.2.software"),
                        "cpu0 true true");
}

static json_t *hex_numbers(const char *text, const char *format)
{
    unsigned at[4] = {0};
    assert_true(sscanf(text, format, &at[0], &at[1], &at[2], &at[3]) >= 3);
    return json_pack("[iiii]", at[0], at[1], at[2], at[3]);
}

/* clinfo shows an address only where the extension that gives it is there. */
static void add_address(json_t *device, const char *label, const char *value)
{
    const bool amd_layout = starts_with(value, "PCI[");
    json_t *address = amd_layout ? hex_numbers(value, "PCI[ B#%u, D#%u, F#%u")
                                 : hex_numbers(value, "PCI-E, %x:%x:%x.%x");
    json_int_t part[3];
    for (size_t i = 0; i < LENGTH(part); i++)
        part[i] = json_integer_value(json_array_get(address, i + !amd_layout));
    if (strstr(label, "(KHR)")) {
        json_object_set(device, "PCI_BUS_INFO_KHR", address);
    } else if (strstr(label, "(NV)")) {
        json_object_set_new(device, "PCI_BUS_ID_NV", json_integer(part[0]));
        json_object_set_new(device, "PCI_SLOT_ID_NV", json_integer(part[1] << 3 | part[2]));
    } else {
        json_t *bytes = json_array();
        for (int i = 0; i < 24; i++)
            json_array_append_new(bytes, json_integer(i < 21 ? i == 0 : part[i - 21]));
        json_object_set_new(device, "TOPOLOGY_AMD", bytes);
        json_object_update_missing(
            device, parse_json("{\"EXTENSIONS\": \"cl_amd_device_attribute_query\"}"));
    }
    json_decref(address);
}

static void add_fact(json_t *device, const char *label, const char *value)
{
    static const char *const facts[][2] = {
        {"NAME", "Device Name,Name"},
        {"VENDOR", "Device Vendor,Vendor"},
        {"VENDOR_ID", "Device Vendor ID,Vendor ID"},
        {"VERSION", "Device Version,Version"},
        {"DRIVER_VERSION", "Driver Version"},
        {"EXTENSIONS", "Device Extensions,Extensions"},
        {"BOARD_NAME_AMD", "Device Board Name (AMD),Board name"},
        {"PCIE_ID_AMD", "Device PCI-e ID (AMD)"},
        {"TYPE", "Device Type"},
        {"MAX_COMPUTE_UNITS", "Max compute units"},
        {"MAX_CLOCK_FREQUENCY", "Max clock frequency"},
        {"MAX_WORK_GROUP_SIZE", "Max work group size"},
        {"GLOBAL_MEM_SIZE", "Global memory size"},
        {"MAX_MEM_ALLOC_SIZE", "Max memory allocation"},
        {"LOCAL_MEM_SIZE", "Local memory size"},
        {"HOST_UNIFIED_MEMORY", "Unified memory for Host and Device"},
    };
    static const char *const words[][2] = {{"1", "Yes"},
                                           {"2", "CPU,CL_DEVICE_TYPE_CPU"},
                                           {"4", "GPU,CL_DEVICE_TYPE_GPU"},
                                           {"8", "Accelerator"}};
    for (size_t i = 0; i < LENGTH(words); i++)
        value = list_has(words[i][1], value) ? words[i][0] : value;
    if (strcmp(label, "Vendor ID") == 0) /* 1002h */
        value = formatted("0x%s", value);
    for (size_t i = 0; i < LENGTH(facts); i++)
        if (list_has(facts[i][1], label))
            json_object_set_new(device, facts[i][0], json_string(value));
    if (starts_with(value, "PCI-E, ") || starts_with(value, "PCI[ "))
        add_address(device, label, value);
}

/* A driver for each platform. The labels are those of clinfo, and of AMD's program of that name. */
static void use_clinfo(const char *file)
{
    char *rest, *text = read_file(shared(formatted("hardware/opencl/%s.txt", file)), NULL);
    json_t *machine = parse_json("{\"opencl\": {}}"), *script = NULL, *device = NULL;
    const char *first_label = NULL, *platform = text;
    for (char *line = strtok_r(text, "\n", &rest); line && !strstr(line, "NULL platform");
         line = strtok_r(NULL, "\n", &rest)) {
        char *label = line + strspn(line, " "), *value = strstr(label, "  ");
        if (!value)
            continue;
        value[value[-1] == ':' ? -1 : 0] = '\0';
        value = text_trim(value + 1);
        if (strcmp(label, "Platform Name") == 0) {
            script = parse_json(formatted("{\"PLATFORM_NAME\": \"%s\", \"devices\": []}", value));
            device = NULL;
            platform = line;
        }
        if (!first_label && list_has("Device Name,Device Type", label))
            first_label = label;
        if (first_label && strcmp(label, first_label) == 0) {
            json_array_append_new(json_at(script, "devices"), device = json_object());
            json_object_set(json_at(machine, "opencl"), formatted("at%td", platform - text),
                            script);
        }
        if (device)
            add_fact(device, label, value);
    }
    machine_use(machine);
}

TEST(clinfo_outputs_give_their_known_facts)
{
    static const struct {
        const char *file, *gpus;
        size_t software_routes;
    } outputs[] = {
        {"adreno505-android.partial",
         "Adreno(TM) 505 Qualcomm igpu null null null null null null 2.0 ['int8']", 0},
        {"adreno650-android",
         "Adreno(TM) 650 Qualcomm igpu null null 3 null 3992293376 998073344 2.0 "
         "['fp16','int8','int8_dot']",
         0},
        {"adreno643-rusticl",
         "FD643 Qualcomm igpu null null null 812 7957016576 2147483648 3.0 ['int8','int8_dot']", 0},
        {"mali-g610-rk3588-and-pocl",
         "Mali-LODX r0p0 Arm igpu null null 4 1000 8055664640 8055664640 2.1 "
         "['fp16','int8','int8_dot']",
         1},
        {"iceland-clover",
         "AMD ICELAND AMD dgpu null null 6 1024 null 1931275468 1.1 ['fp16','int8']", 0},
        {"iceland-amdgpu-pro.partial",
         "AMD Radeon Graphics AMD dgpu null 0000:01:00.0 null null null null 1.2 ['int8']", 0},
        {"rx6800xt-rocm.abridged",
         "AMD Radeon RX 6800 XT AMD dgpu 1002:73bf 0000:03:00.0 72 2575 17163091968 14588628168 "
         "2.0 ['fp16','int8']",
         0},
        {"rx6700xt-rusticl.abridged",
         "AMD Radeon RX 6700 XT AMD dgpu null null 40 2800 12884901888 2147483648 3.0 ['int8']", 0},
        {"desktop-rtx3050-intel-cpu-fpga-emu",
         "NVIDIA GeForce RTX 3050 NVIDIA dgpu null 0000:01:00.0 20 1822 8352169984 2088042496 3.0 "
         "['int8']",
         2},
        {"laptop-intel-uhd-cml-cpu-fpga-emu",
         "Intel(R) UHD Graphics [0x9b41] Intel igpu null null 24 1100 6225420288 3112710144 3.0 "
         "['fp16','int8']",
         2},
        {"laptop-gfx90c-rtx3050-windows",
         "AMD Radeon(TM) Graphics AMD igpu null 0000:04:00.0 8 2000 12980584448 10577156505 2.0 "
         "['fp16','int8']; NVIDIA GeForce RTX 3050 Laptop GPU NVIDIA dgpu null null 16 1500 "
         "4294443008 1073610752 3.0 ['int8']",
         1},
    };
    FOR_EACH(output, outputs, LENGTH(outputs)) {
        use_clinfo(output->file);
        json_t *devices = json_at(probe("list --budget 60s"), "devices");
        assert_string_equal(
            fields_of(devices, 1,
                      "name vendor kind pci_id pci compute_units max_mhz memory_bytes "
                      "routes.0.max_allocation_bytes routes.0.api_version routes.0.features"),
            output->gpus);
        assert_int_equal(json_array_size(json_at(devices, "0.routes")),
                         1 + output->software_routes);
    }
    use_clinfo("rx6800xt-rocm.abridged");
    assert_string_equal(listed("arch"), "gfx1030");
}

RUN_TESTS(T(vulkan_reports_give_their_known_facts), T(the_traps_in_vulkan_reports_are_avoided),
          T(clinfo_outputs_give_their_known_facts))
