/* For make check-drivers: the kernels on drivers that quickstart does not install. NEWER_VULKAN and
 * INTEL_OPENCL name conda prefixes. */
#include "os/os.h"
#include "tests/drivers/kernels.h"

#define MATRICES "matrix64,matrix128,"

static const char *prefix(const char *variable)
{
    if (!os_variable(variable)) {
        print_message("%s is not set\n", variable);
        skip();
    }
    return os_variable(variable);
}

TEST(every_variant_is_right_on_rusticl_and_again_from_the_cache)
{
    for (int run = 0; run < 2; run++)
        check_kernels("OCL_ICD_VENDORS=rusticl.icd RUSTICL_ENABLE=llvmpipe",
                      formatted("opencl fp32,fp16,int8 '' %s", scratch("")), ALL_PLAIN);
    assert_contains(shell("ls %s", scratch("")).out, "kernels-");
}

TEST(oclgrind_finds_no_race_and_no_access_out_of_bounds)
{
    check_kernels("OCL_ICD_VENDORS=/usr/lib/oclgrind/liboclgrind-rt-icd.so OCLGRIND_DATA_RACES=1 "
                  "OCLGRIND_CHECK_API=1",
                  "opencl fp32,fp16,int8 ''", ALL_PLAIN);
}

TEST(cooperative_matrices_are_right_on_a_newer_lavapipe)
{
    const char *at = prefix("NEWER_VULKAN");
    const char *before = formatted(
        "VK_DRIVER_FILES=%s/share/vulkan/icd.d VK_LAYER_PATH=%s/share/vulkan/explicit_layer.d "
        "LD_LIBRARY_PATH=%s/lib " VALIDATED "VK_LAYER_VALIDATE_SYNC=1",
        at, at, at);
    assert_true(has_validation(before));
    check_kernels(before, "vulkan fp32,fp16,int8 fp16,int8_dot,matrix",
                  ALL_FP32 ALL_FP16(MATRICES) ALL_INT8(MATRICES));
    assert_contains(shell("%s accel-probe list --api vulkan --budget 300s --json", before).out,
                    "\"matrix\"");
}

TEST(fp16_and_integer_dot_are_right_on_intels_runtime)
{
    const char *before = formatted("OCL_ICD_VENDORS=%s/etc/OpenCL/vendors", prefix("INTEL_OPENCL"));
    check_kernels(before, "opencl fp32,fp16,int8 fp16,int8_dot", ALL_PLAIN);
}

RUN_TESTS(T(every_variant_is_right_on_rusticl_and_again_from_the_cache),
          T(oclgrind_finds_no_race_and_no_access_out_of_bounds),
          T(cooperative_matrices_are_right_on_a_newer_lavapipe),
          T(fp16_and_integer_dot_are_right_on_intels_runtime))
