/* How routes merge into devices, and the whole path to a choice, on made-up machines. */
#include "tests/support/machine.h"
#include "tests/support/onnx_text.h"

#define AMPLE " --budget 300s"

static json_t *stored(const char *name)
{
    return parse_json(read_file(formatted("tests/data/machines/%s.json", name), NULL));
}

static void use(const char *name)
{
    machine_use(stored(name));
}

/* "opencl+vulkan; vulkan" */
static const char *apis_of_devices(void)
{
    json_t *devices = json_at(probe("list" AMPLE), "devices"), *device, *route;
    size_t d, r;
    json_array_foreach(devices, d, device) {
        const char *apis = "";
        json_array_foreach(json_at(device, "routes"), r, route)
            apis = formatted("%s%s%s", apis, r ? "+" : "", json_shown(route, "api"));
        json_object_set_new(device, "apis", json_string(apis));
    }
    return fields_of(devices, 0, "apis");
}

TEST(a_hybrid_laptop_has_two_gpus_and_a_software_route)
{
    use("hybrid-laptop");
    assert_string_equal(listed("id kind name kernel_driver memory_bytes"),
                        "gpu0 igpu Intel(R) HD Graphics 5500 (BDW GT2) i915 8074035200; "
                        "gpu1 dgpu AMD Radeon R5 M255 amdgpu 2147483648");
    assert_string_equal(apis_of_devices(), "native+vulkan; vulkan; opencl+vulkan+rocm");
    assert_contains(shell("accel-probe" AMPLE).out, "software (llvmpipe)");
}

TEST(a_steam_deck_has_one_integrated_gpu)
{
    use("steam-deck");
    assert_string_equal(listed("id kind arch compute_units shares_host_memory"),
                        "gpu0 igpu gfx1033 8 true");
    assert_string_equal(apis_of_devices(), "native; opencl+vulkan+rocm");
    assert_json(probe("list --api opencl" AMPLE), "devices.1.kind", "igpu");
}

TEST(an_adreno_board_has_fp16_only_through_opencl)
{
    use("adreno-board");
    assert_string_equal(listed("kind vendor kernel_driver max_mhz routes.0.precisions.fp16 "
                               "routes.1.precisions.fp16 routes.1.api_version"),
                        "igpu Qualcomm kgsl null native emulated 1.0");
    json_t *json =
        probe("select %s --precision fp16,fp32" AMPLE, onnx_file("m.onnx", small_network));
    assert_contains(fields_of(json_at(json, "rejected"), 0, "api precision reason.code"),
                    "vulkan fp16 runtime_lacks_precision");
    assert_contains(fields_of(json_at(json, "ranking"), 0, "api precision"), "vulkan fp32");
}

TEST(a_desktops_card_is_one_device_under_its_driver_and_a_layer)
{
    use("two-gpu-desktop");
    assert_string_equal(listed("kind arch memory_bytes"),
                        "igpu null 25050480640; dgpu sm_86 8589934592");
    assert_string_equal(apis_of_devices(), "native; opencl+vulkan; opencl+vulkan+vulkan+cuda");
    assert_contains(shell("accel-probe" AMPLE).out, "(layered: Dozen)");
}

TEST(one_card_under_two_drivers_is_one_device)
{
    use("one-card-two-drivers");
    assert_string_equal(listed("name memory_bytes"), "AMD Radeon RX 6700 XT 12868124672");
    assert_string_equal(apis_of_devices(), "native; opencl+vulkan+vulkan+rocm");
    assert_null(strstr(listed("routes"), "matrix"));
}

TEST(rocm_and_cuda_join_their_cards_other_routes)
{
    json_t *deck = stored("steam-deck"), *desktop = stored("two-gpu-desktop");
    json_object_set(
        deck, "rocm",
        parse_json("{\"devices\": [{\"address\": \"0000:04:00.0\", \"arch\": \"gfx1033\"}]}"));
    machine_use(deck);
    assert_string_equal(listed("kind routes.1.api routes.2.api routes.2.state"),
                        "igpu vulkan rocm ready");
    assert_json(probe("list --api rocm" AMPLE), "devices.1.kind",
                "igpu"); /* though HIP denies it */
    json_object_set(desktop, "cuda", parse_json("{}"));
    machine_use(desktop);
    assert_string_equal(apis_of_devices(), "native; opencl+vulkan; opencl+vulkan+vulkan+cuda");
    assert_json(probe("list" AMPLE), "devices.2.routes.3.state", "ready");
}

TEST(identical_cards_stay_two_and_are_timed_once)
{
    use("two-identical-cards");
    assert_string_equal(listed("id pci routes.0.index"),
                        "gpu0 0000:01:00.0 1; gpu1 0000:41:00.0 0");
    assert_json(probe("select @resnet50 --api vulkan" AMPLE), "complete", "true");
    /* The list loaded the driver twice, and this call's one worker both lists and measures. */
    assert_int_equal(drivers_logged("load"), 2 + 1);
    assert_string_equal(listed("routes.1.scores_from routes.1.complete"), "null true; gpu0 true");
}

TEST(what_cannot_be_told_apart_is_not_merged)
{
    machine_of("{'pci': [['0000:01:00.0', '0300', '1002:0001', 'amdgpu'], ['0000:02:00.0', '0300', "
               "'1002:0001', 'amdgpu']], 'vulkan': {'old': {'devices': [{}, {}]}}}");
    assert_string_equal(listed("id pci reason.code"),
                        "gpu0 0000:01:00.0 ambiguous; gpu1 0000:02:00.0 ambiguous; gpu2 null "
                        "(missing); gpu3 null (missing)");
    machine_of("{'vulkan': {'a': {'devices': [{'deviceUUID': [1]}, {'deviceUUID': [2]}]}, 'b': "
               "{'devices': [{'deviceUUID': [2]}, {'deviceUUID': [1]}]}}}");
    assert_string_equal(apis_of_devices(), "native; vulkan+vulkan; vulkan+vulkan");
}

TEST(a_gpu_that_no_api_reaches_says_why)
{
    machine_of("{'pci': [['0000:01:00.0', '0300', '1002:73df', 'amdgpu']], 'files': "
               "{'sys/bus/pci/devices/0000:01:00.0/mem_info_vram_total': '1073741824'}}");
    assert_string_equal(listed("memory_bytes reason.code"), "1073741824 no_driver");
    assert_contains(shell("accel-probe").out, "\nNo OpenCL: ");
    machine_of(
        "{'vulkan': {'a': {'devices': [{'queueFlags': 1}]}}, 'opencl': {'b': {'devices': "
        "[{'VERSION': 'OpenCL 1.0'}, {'COMPILER_AVAILABLE': 0}, {'MAX_WORK_GROUP_SIZE': 12}]}}}");
    assert_json(probe("select @resnet50 --device gpu,cpu" AMPLE), "choice.device", "cpu0");
    assert_string_equal(listed("routes.0.state routes.0.reason.code"),
                        "unsupported no_compute_queue; unsupported too_old; unsupported "
                        "no_compiler; unsupported too_limited");
}

static const char tiny[] = "input x fp32 1,8; weight w fp32 8,8; y = MatMul x w; output y;";

static void check_whole_path(const char *api, const char *small_memory)
{
    machine_of("{'%s': {'fast': {'gflops': 20000, 'devices': [%s]}}}", api, small_memory);
    json_t *large = probe("select @resnet50 --batch 8 --precision fp32" AMPLE);
    assert_string_equal(fields_of(json_at(large, "hosts"), 0, "device api index basis environment"),
                        formatted("gpu0 %s 0 predicted {}", api));
    assert_json(large, "complete", "true");
    assert_true(drivers_logged("build") > 0);

    assert_json(probe("select %s --runtime any", onnx_file("tiny.onnx", tiny)), "choice.device",
                "cpu0");
    json_t *huge = probe("select @resnet50 --batch 256 --precision fp32");
    assert_json(huge, "choice.device", "cpu0");
    assert_string_equal(fields_of(json_at(huge, "rejected"), 0, "device reason.code"),
                        "gpu0 out_of_memory");

    json_t *route = json_at(probe("list"), "devices.1.routes.0");
    assert_json(route, "failures", "[]");
    assert_true(json_number_at(route, "peaks.fp32_gflops") < 2 * 20000);
    assert_contains(json_shown(route, "scores"), "'kernel':'download'");
    assert_int_equal(drivers_logged("load"), 0); /* those were warm */

    probe("select @resnet50 --refresh --device gpu" AMPLE);
    assert_int_equal(drivers_logged("build"), 0); /* compiled kernels are kept */
    assert_string_equal(shell("accel-probe cache clear -q; ls $ACCEL_PROBE_CACHE").out, "");
}

TEST(a_fast_opencl_gpu_takes_what_is_large_and_fits)
{
    check_whole_path("opencl", "{'GLOBAL_MEM_SIZE': '0x40000000'}");
}

TEST(a_fast_vulkan_gpu_takes_what_is_large_and_fits)
{
    check_whole_path("vulkan", "{'memoryHeaps': [{'MiB': 1024, 'flags': 1}]}");
}

TEST(the_faster_of_two_gpus_wins_whatever_its_memory)
{
    machine_of("{'vulkan': {'a': {'gflops': 50, 'devices': [{'deviceType': 1, 'vendorID': 32902, "
               "'memoryHeaps': [{'MiB': 32768, 'flags': 1}]}]}, 'b': {'gflops': 20000}}}");
    assert_json(probe("select @resnet50 --batch 8 --device gpu" AMPLE), "choice.driver", "b");
}

TEST(time_goes_only_to_routes_that_could_be_chosen)
{
    machine_of("{'opencl': {'card': {}}, 'vulkan': {'soft': {'devices': [{'deviceType': 4}]}}}");
    const char *model = onnx_file("m.onnx", small_network);
    assert_json(probe("select %s --api native" AMPLE, model), "complete", "true");
    assert_int_equal(drivers_logged("load"), 0);
    assert_json(probe("select %s" AMPLE, model), "complete",
                "true"); /* ONNX Runtime has no OpenCL */
    assert_int_equal(drivers_logged("build"), 0);
    assert_json(probe("select @resnet50" AMPLE), "complete", "true");
    json_t *devices = json_at(probe("list"), "devices");
    assert_string_equal(fields_of(devices, 0, "routes.0.complete routes.1.scores"),
                        "true []; true (missing)");
    probe("select @resnet50 --allow-software" AMPLE);
    assert_json(probe("list"), "devices.0.routes.1.complete", "true");
}

TEST(a_changed_driver_is_looked_at_again)
{
    const char *root = scratch(machine_of("{'opencl': {'a': {}}, 'vulkan': {'b': {}}}"));
    static const char *const changes[] = {"touch lib/opencl-a.so", "touch lib/vulkan-b.so",
                                          "touch b.json", "mkdir -p vulkan/implicit_layer.d"};
    probe("select @resnet50 --device cpu" AMPLE);
    for (size_t i = 0; i < LENGTH(changes); i++) {
        assert_json(probe("list --cached-only"), "devices.0.routes.0.complete", "true");
        assert_int_equal(shell("cd %s && %s", root, changes[i]).status, 0);
        assert_json(probe("list --cached-only"), "devices.0.routes.0.complete", "false");
        probe("select @resnet50 --device cpu" AMPLE);
    }
}

TEST(no_loader_is_needed)
{
    const char *root = scratch(machine_of("{'opencl': {'a': {}}, 'vulkan': {'b': {}}}"));
    assert_string_equal(shell("readelf -d %s | grep -ie opencl -e vulkan",
                              built("libexec/accel-probe/accel-probe-worker"))
                            .out,
                        "");
    /* Files that are no libraries end the dynamic linker's search. */
    json_t *json =
        parse_json(shell("cd %s; touch libOpenCL.so.1 libvulkan.so.1; export LD_LIBRARY_PATH=$PWD; "
                         "accel-probe select @resnet50 -q" AMPLE " >answer && accel-probe --json",
                         root)
                       .out);
    assert_string_equal(fields_of(json_at(json, "apis"), 1, "state reason.code"),
                        "absent no_loader; absent no_loader; absent no_runtime; absent no_runtime");
    assert_json(json, "complete", "true");
    assert_contains(read_file(formatted("%s/answer", root), NULL), "Use cpu0");
}

RUN_TESTS(T(a_hybrid_laptop_has_two_gpus_and_a_software_route),
          T(a_steam_deck_has_one_integrated_gpu), T(an_adreno_board_has_fp16_only_through_opencl),
          T(a_desktops_card_is_one_device_under_its_driver_and_a_layer),
          T(one_card_under_two_drivers_is_one_device),
          T(rocm_and_cuda_join_their_cards_other_routes),
          T(identical_cards_stay_two_and_are_timed_once),
          T(what_cannot_be_told_apart_is_not_merged), T(a_gpu_that_no_api_reaches_says_why),
          T(a_fast_opencl_gpu_takes_what_is_large_and_fits),
          T(a_fast_vulkan_gpu_takes_what_is_large_and_fits),
          T(the_faster_of_two_gpus_wins_whatever_its_memory),
          T(time_goes_only_to_routes_that_could_be_chosen), T(a_changed_driver_is_looked_at_again),
          T(no_loader_is_needed))
