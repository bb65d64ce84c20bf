/* bench --calibrate, in a fake ONNX Runtime on a fake card. tests/lines/ has the real runtimes. */
#include "tests/support/machine.h"

#include <signal.h>

#define CARD "'cuda': {'gflops': 2000}"
#define RUNTIME "'runtime/libonnxruntime.so.1': {'fake': 'onnxruntime', 'providers': ['CUDA'], "
#define RESNET "select @resnet50 --runtime onnxruntime --device gpu --precision fp32 --cached-only"

static const char *root;

static void machine_with(const char *script, const char *more_libraries)
{
    root =
        scratch(machine_of("{" CARD ", 'libraries': {" RUNTIME "%s}%s}}", script, more_libraries));
    shell("mkdir %s/tmp", root);
}

/* Other tests run meanwhile, and can make a fake card look shared. */
static struct outcome calibrate(const char *options, int tries)
{
    struct outcome outcome;
    do
        outcome =
            shell("TMPDIR=%s/tmp accel-probe bench -q --api cuda --device gpu --calibrate ort "
                  "--runtime-path %s/runtime %s",
                  root, root, options);
    while (--tries && strstr(outcome.err, "other programs were busy"));
    assert_string_equal(shell("ls -A %s/tmp", root).out, "");
    return outcome;
}

static void assert_not_calibrated(struct outcome outcome, const char *cause)
{
    assert_contains(outcome.err, cause);
    assert_int_equal(outcome.status, ACCEL_ERROR_NO_CANDIDATE);
    assert_string_equal(listed("routes.0.calibrations"), "[]");
    drivers_logged("open"); /* It checks that no process is left. */
}

static void install_version(const char *version)
{
    setenv("VIRTUAL_ENV", scratch(version), true);
    write_text(formatted("%s/lib/python3.11/site-packages/onnxruntime-%s.dist-info/METADATA",
                         version, version),
               "");
}

TEST(a_slow_runtime_is_predicted_so_until_it_is_upgraded)
{
    machine_with("'ms': {'CUDA': 40}", "");
    const struct outcome outcome = calibrate("", 5);
    assert_int_equal(outcome.status, 0);
    assert_contains(outcome.out, "Calibrated for onnxruntime 1.20.0, from ");
    /* New scores do not undo it, nor does another fingerprint. */
    setenv("CUDA_VISIBLE_DEVICES", "0", true);
    probe("bench --api cuda --device gpu");
    install_version("1.20.0");
    json_t *answer = probe(RESNET);
    assert_string_equal(fields_of(json_at(answer, "ranking"), 0, "calibrated"), "true");
    install_version("1.21.0");
    json_t *upgraded = probe(RESNET);
    assert_json(upgraded, "choice.calibrated", "false");
    assert_contains(json_shown(upgraded, "assumptions"), "stale_calibration");
    unsetenv("CUDA_VISIBLE_DEVICES");
    assert_string_equal(shell("accel-probe cache clear -q; ls $ACCEL_PROBE_CACHE").out, "");
    assert_true(json_number_at(answer, "choice.latency_ms") >
                2 * json_number_at(upgraded, "choice.latency_ms"));
}

TEST(a_runtime_that_crashes_or_falls_back_leaves_the_predictions_alone)
{
    static const char *const cases[][2] = {
        {"'fault': 'crash', 'at': 'run'", "the runtime crashed"},
        {"'placed': ['CUDA', 'CPU']", "too few of the graphs"},
    };
    FOR_EACH(each, cases, LENGTH(cases)) {
        machine_with((*each)[0], "");
        assert_not_calibrated(calibrate("", 5), (*each)[1]);
    }
}

TEST(a_hang_costs_one_timeout)
{
    machine_with("'fault': 'hang', 'at': 'open', 'after': 15", "");
    const struct outcome outcome = calibrate("--timeout 5s", 5);
    assert_int_equal(drivers_logged("open CUDA/0"), 16);
    assert_not_calibrated(outcome, "not done in 5 s");
}

TEST(a_card_that_others_use_is_not_calibrated)
{
    machine_with("'ms': {}", ", 'lib/libnvidia-ml.so.1': {'fake': 'nvml', 'devices': ["
                             "{'address': '0000:01:00.0', 'free_MiB': 6000, 'busy': 95}]}");
    assert_not_calibrated(calibrate("", 1), "other programs were busy");
}

TEST(an_interrupt_leaves_no_file_or_process)
{
    machine_with("'fault': 'hang', 'at': 'run'", "");
    const struct outcome outcome =
        shell("TMPDIR=%s/tmp accel-probe bench --api cuda --device gpu --calibrate ort "
              "--runtime-path %s/runtime & "
              "until grep -q ' open ' %s/log || ! kill -0 $!; do sleep 0.1; done; kill $!; wait $!",
              root, root, root);
    if (!drivers_logged("open CUDA/0") && strstr(outcome.err, "other programs were busy"))
        skip();
    assert_int_equal(outcome.status, 128 + SIGTERM);
    assert_string_equal(shell("ls -A %s/tmp", root).out, "");
}

TEST(mistakes_are_reported_before_any_benchmark)
{
    machine_with("'ms': {}", "");
    struct outcome outcome = shell("accel-probe bench --calibrate llama.cpp");
    assert_int_equal(outcome.status, ACCEL_ERROR_USAGE);
    assert_contains(outcome.err, "onnxruntime, pytorch, litert");
    outcome = shell("accel-probe bench --calibrate onnxruntime --runtime-path %s/tmp", root);
    assert_int_equal(outcome.status, ACCEL_ERROR_NO_CANDIDATE);
    assert_int_equal(drivers_logged("load"), 0);
}

RUN_TESTS(T(a_slow_runtime_is_predicted_so_until_it_is_upgraded),
          T(a_runtime_that_crashes_or_falls_back_leaves_the_predictions_alone),
          T(a_hang_costs_one_timeout), T(a_card_that_others_use_is_not_calibrated),
          T(an_interrupt_leaves_no_file_or_process), T(mistakes_are_reported_before_any_benchmark))
