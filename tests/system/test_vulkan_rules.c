/* What Vulkan allows a driver or asks of us, and software devices never show. */
#include "tests/support/machine.h"

static const char *after_timing(const char *fields)
{
    shell("accel-probe select @resnet50 --device gpu --budget 300s");
    return listed(fields);
}

TEST(what_a_failed_call_leaves_behind_is_not_destroyed)
{
    enum { OBJECTS = 7 };
    for (int sound = 0; sound < OBJECTS; sound++) {
        machine_of("{'vulkan': {'v': {'fault': 'out_of_memory', 'at': 'create', 'after': %d}}}",
                   sound);
        assert_string_equal(after_timing("routes.0.state routes.0.reason.code"),
                            "failed out_of_memory");
    }
}

TEST(a_portability_subset_is_enabled)
{
    machine_of("{'vulkan': {'v': {'gflops': 100, 'devices': [{'extensions': "
               "['VK_KHR_portability_subset']}]}}}");
    assert_string_equal(after_timing("routes.0.state routes.0.complete"), "ready true");
}

#define SUBSET_DRIVER                                                                              \
    "{'gflops': 100, 'devices': [{'deviceID': 2, 'extensions': ['VK_KHR_portability_subset']}]}"

static void flag_as_portability_driver(const char *root, const char *name)
{
    const char *path = scratch(formatted("%s/%s.json", root, name));
    json_t *manifest = parse_json(read_file(path, NULL));
    json_object_set_new(manifest, "file_format_version", json_string("1.0.1"));
    json_object_set_new(json_at(manifest, "ICD"), "is_portability_driver", json_true());
    assert_int_equal(json_dump_file(manifest, path, 0), 0);
}

TEST(a_portability_driver_is_listed_and_timed)
{
    flag_as_portability_driver(machine_of("{'vulkan': {'v': " SUBSET_DRIVER "}}"), "v");
    assert_string_equal(listed("routes.0.index routes.0.features"), "0 ['fp16','portability']");
    assert_json(probe("select @mobilenet-v2 --device gpu --precision fp32 --budget 300s"),
                "choice.basis", "predicted");
    assert_json(probe("select @mobilenet-v2 --device gpu --runtime ncnn"), "choice.api", "vulkan");
    assert_contains(json_shown(probe("select @llama3-8b --runtime llama.cpp"), "rejected"),
                    "portability drivers");
}

/* Whichever the loader puts first, an application that does not ask sees the other one as 0. */
TEST(a_portability_driver_does_not_shift_the_others)
{
    char indices[8] = "";
    for (int order = 0; order < 2; order++) {
        const char *root =
            machine_of(order ? "{'vulkan': {'full': {}, 'part': " SUBSET_DRIVER "}}"
                             : "{'vulkan': {'part': " SUBSET_DRIVER ", 'full': {}}}");
        flag_as_portability_driver(root, "part");
        setenv("VK_LOADER_DISABLE_SELECT", "1", true); /* The manifests' order then holds. */
        const char *routes = listed("routes.0.driver routes.0.features routes.0.index");
        unsetenv("VK_LOADER_DISABLE_SELECT");
        assert_contains(routes, "full ['fp16'] 0");
        assert_contains(routes, "part ['fp16','portability'] ");
        indices[order] = strstr(routes, "'portability'] ")[strlen("'portability'] ")];
    }
    assert_true(strcmp(indices, "01") == 0 || strcmp(indices, "10") == 0);
}

TEST(a_subset_that_the_loader_shows_to_all_is_not_marked)
{
    machine_of("{'vulkan': {'v': " SUBSET_DRIVER "}}");
    assert_string_equal(listed("routes.0.index routes.0.features"), "0 ['fp16']");
}

RUN_TESTS(T(what_a_failed_call_leaves_behind_is_not_destroyed), T(a_portability_subset_is_enabled),
          T(a_portability_driver_is_listed_and_timed),
          T(a_portability_driver_does_not_shift_the_others),
          T(a_subset_that_the_loader_shows_to_all_is_not_marked))
