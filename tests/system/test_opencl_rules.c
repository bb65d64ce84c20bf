/* What OpenCL allows a driver, and software devices never show. */
#include "tests/support/machine.h"

#define SELECT "select @resnet50 --batch 8 --device gpu --budget 300s"

TEST(the_khronos_extensions_give_an_address_and_a_uuid)
{
    static const char *const offers[][2] = {
        {"cl_khr_pci_bus_info cl_khr_device_uuid",
         "0001:c3:02.1 01020304-0506-0708-090a-0b0c0d0e0f10"},
        {"cl_khr_pci_bus_info_2 not_cl_khr_device_uuid", "null null"}};
    FOR_EACH(offer, offers, LENGTH(offers)) {
        machine_of(
            "{'opencl': {'o': {'devices': [{'EXTENSIONS': '%s', 'PCI_BUS_INFO_KHR': [1, 195, "
            "2, 1], 'UUID_KHR': [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16]}]}}}",
            (*offer)[0]);
        assert_string_equal(listed("pci uuid"), (*offer)[1]);
    }
}

TEST(a_device_that_cannot_work_says_why)
{
    static const char *const facts[][2] = {{"'AVAILABLE': 0", "unsupported unavailable"},
                                           {"'COMPILER_AVAILABLE': 0", "unsupported no_compiler"},
                                           {"'VERSION': 'OpenCL 1.0'", "unsupported too_old"}};
    FOR_EACH(fact, facts, LENGTH(facts)) {
        machine_of("{'opencl': {'o': {'devices': [{%s}]}}}", (*fact)[0]);
        assert_string_equal(listed("routes.0.state routes.0.reason.code"), (*fact)[1]);
    }
}

TEST(a_group_is_no_longer_than_the_first_axis_allows)
{
    machine_of("{'opencl': {'o': {'devices': [{'MAX_WORK_GROUP_SIZE': 1024, 'MAX_WORK_ITEM_SIZES': "
               "[128, 128, 64]}]}}}");
    assert_string_equal(listed("routes.0.max_group_size"), "128");
}

TEST(a_dot_extension_that_does_not_build_leaves_plain_int8)
{
    machine_of("{'opencl': {'o': {'gflops': 200, 'refuses': '_DOT', 'devices': [{'EXTENSIONS': "
               "'cl_khr_integer_dot_product cl_qcom_dot_product8'}]}}}");
    assert_json(probe(SELECT " --precision int8"), "choice.driver", "o");
    assert_true(drivers_logged("refused") >= 2);
    assert_string_equal(listed("routes.0.state routes.0.failures"), "ready []");
}

TEST(cached_code_that_the_driver_refuses_is_built_again)
{
    const char *root = machine_of("{'opencl': {'o': {'gflops': 200, 'refuses': 'nothing'}}}");
    probe(SELECT);
    const int builds = drivers_logged("build");
    probe(SELECT " --refresh");
    assert_true(drivers_logged("build") < builds);
    shell("sed -i s/nothing/binaries/ %s/lib/opencl-o.so.json", scratch(root));
    assert_json(probe(SELECT " --refresh"), "choice.driver", "o");
    assert_true(drivers_logged("build") >= builds);
}

RUN_TESTS(T(the_khronos_extensions_give_an_address_and_a_uuid),
          T(a_device_that_cannot_work_says_why), T(a_group_is_no_longer_than_the_first_axis_allows),
          T(a_dot_extension_that_does_not_build_leaves_plain_int8),
          T(cached_code_that_the_driver_refuses_is_built_again))
