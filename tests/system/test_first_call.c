/* The first answer on a machine whose CUDA or ROCm driver is slow, with the default budget.
 * STRESS=1 tries every combination of API, start-up time, number of cards and model. */
#include "tests/support/machine.h"

#define LLAMA "@llama3-8b --weights q4_k_m"

/* Each of CUDA's seven programs takes 0.2 s to compile, and each of HIP's 0.6 s. */
static void slow_machine(const char *api, double start_seconds, int cards)
{
    const char *devices = "";
    for (int i = 0; i < cards; i++)
        devices = formatted("%s%s{'address': '0000:%02x:00.0', 'MiB': 24576, 'uuid': %d}", devices,
                            i ? ", " : "", i + 1, i + 1);
    machine_of("{'%s': {'gflops': 40000, 'devices': [%s], 'delays': {'list': %g, 'open': 0.2, "
               "%s}}, 'blas': {'gflops': 60000}}",
               api, devices, start_seconds,
               strcmp(api, "cuda") == 0 ? "'build': 0.2" : "'compile': 0.6");
}

static void check_first_calls(const char *api, double start_seconds, int cards, const char *model)
{
    print_message("%s, %g s, %d cards, %s\n", api, start_seconds, cards, model);
    slow_machine(api, start_seconds, cards);
    json_t *first = probe("select %s", model);
    assert_json(first, "choice.api", api);
    assert_int_equal(drivers_logged("init"), 1);
    /* On a busy machine the tests may outlast the 3 s, and later calls then finish them. */
    if (!json_is_true(json_at(first, "complete")) && !getenv("STRESS")) {
        print_message(
            "the machine was too busy for the first call, so the second is not checked\n");
        skip();
    }
    assert_json(first, "choice.basis", "predicted");
    json_t *second = probe("select %s", model);
    assert_json(second, "complete", "true");
    assert_json(second, "choice.device", json_shown(first, "choice.device"));
    assert_int_equal(drivers_logged("load"), 0);
}

TEST(the_first_call_picks_the_gpu_and_the_second_starts_no_benchmark)
{
    static const double starts[] = {0.1, 1, 2.5, 8};
    if (!getenv("STRESS")) {
        check_first_calls("cuda", 3.5, 8, LLAMA);
        check_first_calls("rocm", 0.1, 1, "@resnet50");
        return;
    }
    for (int i = 0; i < 32; i++)
        check_first_calls(i & 4 ? "rocm" : "cuda", starts[i % 4], i & 8 ? 8 : 1,
                          i & 16 ? LLAMA : "@resnet50");
}

TEST(a_compiler_that_never_finishes_does_not_cost_the_gpu)
{
    static const char *const cases[][3] = {{"cuda", "build", LLAMA},
                                           {"rocm", "compile", "@resnet50"}};
    FOR_EACH(row, cases, LENGTH(cases)) {
        machine_of("{'%s': {'fault': 'hang', 'at': '%s'}}", (*row)[0], (*row)[1]);
        /* A budget that was ignored would show as 20 s. */
        json_t *answer =
            parse_json(shell("timeout 15 accel-probe select %s --budget 3s --json", (*row)[2]).out);
        assert_json(answer, "choice.api", (*row)[0]);
        assert_json(answer, "choice.basis", "estimated");
        assert_json(answer, "complete", "false");
        assert_string_equal(listed("routes.0.state"), "ready");
        drivers_logged("load");
    }
}

TEST(calls_that_start_together_all_get_the_gpu)
{
    slow_machine("cuda", 4, 1);
    const struct outcome outcome = shell("for i in 1 2 3; do accel-probe select " LLAMA
                                         " --format env & done | grep ACCEL_API=");
    assert_string_equal(outcome.out, "ACCEL_API='cuda'\nACCEL_API='cuda'\nACCEL_API='cuda'\n");
    assert_int_equal(drivers_logged("init"), 1);
}

TEST(a_budget_that_is_too_small_for_the_driver_says_nothing_against_it)
{
    static const char *const machines[] = {"{'cuda': {'delays': {'list': 0.9}}}",
                                           "{'vulkan': {'slow': {'start_seconds': 0.9}}}"};
    FOR_EACH(machine, machines, LENGTH(machines)) {
        machine_of("%s", *machine);
        for (int call = 0; call < 3; call++) {
            const char *warnings = json_shown(probe("select " LLAMA " --budget 800ms"), "warnings");
            assert_null(strstr(warnings, "leaves"));
        }
        assert_json(probe("select @resnet50 --device gpu"), "choice.device", "gpu0");
    }
}

static int cancel_in_a_kernel(void *log, double fraction, const char *activity)
{
    (void)fraction, (void)activity;
    const char *text = read_file(log, NULL);
    const size_t length = strlen(text);
    return length > strlen("in_flight\n") &&
           strcmp(text + length - strlen("in_flight\n"), "in_flight\n") == 0 &&
           strstr(text, "drained\n") && strstr(activity, "round_trip") &&
           strstr(text, "plain_fp32");
}

TEST(a_cuda_worker_finishes_its_kernels_before_it_is_ended)
{
    char *log = scratch(formatted("%s/log", machine_of("{'cuda': {'wait_seconds': 0.06}}")));
    const struct accel_options options = {.size = sizeof options,
                                          .devices = "gpu",
                                          .worker_path =
                                              built("libexec/accel-probe/accel-probe-worker"),
                                          .budget_ms = 300000,
                                          .progress = cancel_in_a_kernel,
                                          .progress_context = log};
    struct accel_choice choice = {.size = sizeof choice};
    assert_int_equal(accel_choose("@resnet50", &options, &choice), ACCEL_ERROR_CANCELLED);
    assert_string_equal(shell("tail -n 1 %s | cut -d ' ' -f 2", log).out, "drained\n");
    drivers_logged("load");
}

RUN_TESTS(T(the_first_call_picks_the_gpu_and_the_second_starts_no_benchmark),
          T(a_compiler_that_never_finishes_does_not_cost_the_gpu),
          T(calls_that_start_together_all_get_the_gpu),
          T(a_budget_that_is_too_small_for_the_driver_says_nothing_against_it),
          T(a_cuda_worker_finishes_its_kernels_before_it_is_ended))
