/* Where Android and boards keep their libraries, and where an app keeps the worker and the cache.
 */
#include "store/fingerprint.h"
#include "tests/support/machine.h"

#define AMPLE " --budget 300s"
#define GPU                                                                                        \
    "'PLATFORM_NAME': 'Vendor', 'devices': [{'NAME': 'Chip', 'TYPE': 4, 'VERSION': 'OpenCL 2.0', " \
    "'MAX_WORK_GROUP_SIZE': 256}]"

/* The machine has no loader: a file that is no library ends the dynamic linker's search. */
static const char *use_usual_places(const char *machine, bool is_android)
{
    const char *root = scratch(machine);
    write_text(formatted("%s/lib/libOpenCL.so.1", machine), "");
    write_text(formatted("%s/system/build.prop", machine), "");
    assert_int_equal(shell("touch %s/lib/libOpenCL.so", root).status, 0);
    setenv("LD_LIBRARY_PATH", formatted("%s/lib", root), true);
    setenv("ANDROID_ROOT", is_android ? formatted("%s/system", root) : "", true);
    unsetenv("ACCEL_PROBE_LIBRARY_PATH");
    return root;
}

static const char *devices_of(const char *api)
{
    return fields_of(json_at(probe("list --api %s" AMPLE, api), "devices"), 1,
                     "name routes.0.state");
}

static uint64_t fingerprint_now(void)
{
    return fingerprint(&(struct host){0}, &(struct resource_limits){0}).hash;
}

TEST(libraries_are_found_where_vendors_put_them_and_watched)
{
    static const struct {
        const char *path, *fake;
        bool is_android;
    } places[] = {
        {"lib/libOpenCL.so", "opencl-vendor", false},
        {"lib/libmali.so", "opencl-vendor", false},
        {"vendor/lib64/libOpenCL.so", "opencl-vendor", true},
        {"vendor/lib64/libPVROCL.so", "opencl-vendor", true},
        {"vendor/lib64/egl/libGLES_mali.so", "opencl-vendor", true},
        {"system/vendor/lib64/libOpenCL.so", "opencl-vendor", true},
        {"system/lib64/libOpenCL.so", "opencl-vendor", true},
        {"system/lib64/libOpenCL-pixel.so", "opencl-pixel", true},
        {"vendor/lib64/libOpenCL-car.so", "opencl-pixel", true},
        {"system/lib64/libneuralnetworks.so", "nnapi", true},
        {"apex/com.android.neuralnetworks/lib64/libneuralnetworks.so", "nnapi", true},
    };
    FOR_EACH(place, places, LENGTH(places)) {
        const bool is_nnapi = strcmp(place->fake, "nnapi") == 0;
        const char *root = use_usual_places(
            machine_of("{'libraries': {'%s': {'fake': '%s', %s}}}", place->path, place->fake,
                       is_nnapi ? "'devices': [{'name': 'Chip', 'precisions': 'int8'}]" : GPU),
            place->is_android);
        assert_string_equal(devices_of(is_nnapi ? "nnapi" : "opencl"), "Chip ready");
        const uint64_t before = fingerprint_now();
        assert_true(fingerprint_now() == before);
        assert_int_equal(shell("echo >>%s/%s", root, place->path).status, 0);
        assert_true(fingerprint_now() != before);
    }
}

TEST(a_vendors_library_is_timed_and_chosen)
{
    use_usual_places(machine_of("{'libraries': {'vendor/lib64/libOpenCL-pixel.so': {'fake': "
                                "'opencl-pixel', 'gflops': 50, " GPU "}}}"),
                     true);
    json_t *json = probe("select @mobilenet-v2 --runtime litert --api opencl" AMPLE);
    assert_json(json, "choice.driver", "Vendor");
    assert_json(json, "choice.basis", "predicted");
}

TEST(one_without_opencl_in_it_is_passed_over)
{
    const char *root = use_usual_places(
        machine_of("{'libraries': {'vendor/lib64/libOpenCL.so': {'fake': 'nnapi28'},"
                   "'vendor/lib64/egl/libGLES_mali.so': {'fake': 'opencl-vendor', " GPU "}}}"),
        true);
    assert_string_equal(devices_of("opencl"), "Chip ready");
    assert_int_equal(remove(formatted("%s/vendor/lib64/egl/libGLES_mali.so", root)), 0);
    assert_contains(json_shown(probe("list --api opencl" AMPLE), "apis.1.reason.message"),
                    "vendor/lib64/libOpenCL.so lacks cl");
}

TEST(the_vendors_namespace_is_the_last_resort)
{
    use_usual_places(machine_of("{'libraries': {'lib/libvndksupport.so': {'fake': 'vndksupport'},"
                                "'lib/sphal/libOpenCL.so': {'fake': 'opencl-vendor', " GPU "}}}"),
                     true);
    assert_string_equal(devices_of("opencl"), "Chip ready");
}

TEST(no_variable_is_advised_where_no_loader_reads_it)
{
    static const char *const places[] = {"load", "open"};
    FOR_EACH(place, places, LENGTH(places)) {
        use_usual_places(machine_of("{'libraries': {'lib/libOpenCL.so': {'fake': 'opencl-vendor', "
                                    "'fault': 'crash', 'at': '%s', " GPU "}}}",
                                    *place),
                         true);
        const char *answer = shell("accel-probe select @resnet50 --api opencl --json" AMPLE).out;
        assert_contains(answer, "the driver crashed with signal 11");
        assert_null(strstr(answer, "OCL_ICD"));
    }
}

TEST(an_apk_has_the_worker_as_a_library_and_no_home)
{
    static const char *const homes[] = {"-u HOME", "HOME=/"};
    const char *root = use_usual_places(
        machine_of(
            "{'libraries': {'system/lib64/libneuralnetworks.so': {'fake': 'nnapi', 'devices': "
            "[{'name': 'Chip', 'precisions': 'int8', 'gflops': 10}]}}}"),
        true);
    assert_int_equal(shell("cd %s; mkdir -p app/lib/arm64; cp %s app/lib/arm64/libapp.so; "
                           "cp %s app/lib/arm64/libaccel-probe-worker.so",
                           root, built("bin/accel-probe"),
                           built("libexec/accel-probe/accel-probe-worker"))
                         .status,
                     0);
    FOR_EACH(home, homes, LENGTH(homes)) {
        json_t *json = parse_json(shell("env -u ACCEL_PROBE_CACHE -u XDG_CACHE_HOME %s "
                                        "TMPDIR=%s/data %s/app/lib/arm64/libapp.so "
                                        "select @mobilenet-v2 --api nnapi --json" AMPLE,
                                        *home, root, root)
                                      .out);
        assert_json(json, "choice.name", "Chip");
        assert_int_equal(drivers_logged("load") > 0, home == homes);
    }
    assert_int_equal(shell("ls %s/data/accel-probe/profile-*.json", root).status, 0);
}

RUN_TESTS(T(libraries_are_found_where_vendors_put_them_and_watched),
          T(a_vendors_library_is_timed_and_chosen), T(one_without_opencl_in_it_is_passed_over),
          T(the_vendors_namespace_is_the_last_resort),
          T(no_variable_is_advised_where_no_loader_reads_it),
          T(an_apk_has_the_worker_as_a_library_and_no_home))
