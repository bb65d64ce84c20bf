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

RUN_TESTS(T(what_a_failed_call_leaves_behind_is_not_destroyed), T(a_portability_subset_is_enabled))
