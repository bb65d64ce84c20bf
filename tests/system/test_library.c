/* The public calls on this machine: the worker, the cache, and what an application can rely on. */

#include "probe/cpu/features.h"
#include "tests/support/onnx_text.h"
#include "tests/support/support.h"

#include <fcntl.h>
#include <fenv.h>
#include <glob.h>
#include <pthread.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

/* Ample, since the sanitizers slow the worker down. */
enum { BUDGET_MS = 120000 };
/* For the CPU, the bus, OpenCL and Vulkan; then one to measure. */
enum { ENUMERATORS = 6, COLD_STARTS = ENUMERATORS + 1 };

/* An empty cache, and a worker that behaves as `mode` says and logs its starts. */
static struct accel_options fresh(const char *mode)
{
    static int count;
    setenv("FAKE_WORKER", mode, 1);
    setenv("REAL_WORKER", built("libexec/accel-probe/accel-probe-worker"), 1);
    setenv("FAKE_WORKER_LOG", write_text("starts", ""), 1);
    return (struct accel_options){.size = sizeof(struct accel_options),
                                  .cache_dir = scratch(formatted("cache%d/inner", count++)),
                                  .worker_path = built("tests/fake-worker"),
                                  .budget_ms = BUDGET_MS};
}

/* Since the last call. None of them may be left. */
static int processes_started(void)
{
    int count = 0;
    char *log = read_file(scratch("starts"), NULL);
    for (long pid; (pid = strtol(log, &log, 10)); count++)
        assert_gone(pid);
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
    write_text("starts", "");
    return count;
}

static struct accel_choice choose(const struct accel_options *options)
{
    struct accel_choice choice = {.size = sizeof choice};
    if (accel_choose(onnx_file("model.onnx", small_network), options, &choice))
        fail_msg("%s", choice.message);
    assert_string_equal(choice.device, "cpu0");
    assert_int_equal(choice.api, ACCEL_API_NATIVE);
    assert_int_equal(choice.precision, ACCEL_PRECISION_FP32);
    assert_true(choice.threads >= 1);
    return choice;
}

static json_t *measure(const struct accel_options *options)
{
    struct accel_profile *profile;
    assert_int_equal(accel_measure(options, &profile, NULL), ACCEL_OK);
    char *text = accel_profile_format(profile, ACCEL_FORMAT_JSON, 0);
    json_t *json = parse_json(text);
    accel_free(text);
    accel_profile_free(profile);
    return json;
}

static const char *cached_file(const struct accel_options *options)
{
    glob_t found;
    assert_int_equal(glob(formatted("%s/*.json", options->cache_dir), 0, NULL, &found), 0);
    assert_int_equal(found.gl_pathc, 1);
    const char *path = formatted("%s", found.gl_pathv[0]);
    globfree(&found);
    return path;
}

/* The same, but with a copy of one real measurement in its cache. */
static struct accel_options warmed(const char *mode)
{
    static const char *original;
    struct accel_options options = fresh("well");
    if (!original) {
        choose(&options);
        original = cached_file(&options);
    }
    options = fresh(mode);
    assert_int_equal(
        shell("mkdir -p %s && cp %s %s", options.cache_dir, original, options.cache_dir).status, 0);
    return options;
}

static void edit_cache(const struct accel_options *options, const char *script)
{
    assert_int_equal(shell("sed -i '%s' %s", script, cached_file(options)).status, 0);
}

#define LONG_AGO "s/\"tried_at\":\"[0-9]*/\"tried_at\":\"2001/"

TEST(a_cold_call_measures_and_a_warm_one_starts_no_process)
{
    struct accel_options options = fresh("chatter");
    struct accel_choice cold = choose(&options);
    assert_true(cold.complete && cold.basis == ACCEL_BASIS_PREDICTED);
    assert_true(0 < cold.latency_low_ms && cold.latency_low_ms < cold.latency_ms &&
                cold.latency_ms < cold.latency_high_ms);
    assert_int_equal(processes_started(), COLD_STARTS);
    assert_near(choose(&options).latency_ms, cold.latency_ms, 1e-4);
    assert_int_equal(processes_started(), 0);
}

TEST(a_broken_worker_still_leaves_an_answer)
{
    static const char *const modes[][2] = {
        {"crash", "signal 11"},     {"crash_measuring", "signal 11"}, {"exit", "the worker"},
        {"nonsense", "the worker"}, {"half_a_record", "the worker"},  {"flood", "no proper answer"},
    };
    for (size_t i = 0; i < LENGTH(modes); i++) {
        struct accel_options options = fresh(modes[i][0]);
        struct accel_choice choice = choose(&options);
        assert_false(choice.complete);
        assert_int_equal(choice.basis, ACCEL_BASIS_NONE);
        assert_contains(choice.message, modes[i][1]);
        assert_in_range(processes_started(), 1, COLD_STARTS);
    }
}

TEST(a_missing_worker_is_named_and_not_remembered)
{
    struct accel_options options = fresh("well");
    struct accel_profile *profile;
    options.worker_path = "/no/such/worker";
    assert_contains(choose(&options).message, "/no/such/worker");
    assert_string_equal(shell("ls %s | grep json", options.cache_dir).out, "");
    assert_int_equal(accel_bench(&options, &profile, NULL), ACCEL_ERROR_SYSTEM);
    options.devices = "gpu";
    assert_json(measure(&options), "complete", "false");
    assert_json(measure(&options), "warnings.0.code", "worker_missing");
}

/* As when a package is upgraded under a running application. */
TEST(a_worker_of_another_release_is_named_and_not_remembered)
{
    struct accel_options options = fresh("other_release");
    const struct accel_choice choice = choose(&options);
    assert_false(choice.complete);
    assert_contains(choice.message, "and the library is not");
    setenv("FAKE_WORKER", "well", true);
    assert_true(choose(&options).complete);
}

TEST(a_hang_is_killed_and_not_retried_until_it_expires)
{
    struct accel_options options = fresh("hang");
    options.budget_ms = 1500;
    assert_contains(choose(&options).message, "within the budget");
    assert_in_range(processes_started(), 2, 2 * ENUMERATORS); /* each with a child */
    assert_false(choose(&options).complete);
    assert_int_equal(processes_started(), 0);

    edit_cache(&options, LONG_AGO);
    setenv("FAKE_WORKER", "exit", 1);
    choose(&options);
    assert_in_range(processes_started(), 1, ENUMERATORS);
}

TEST(a_crash_costs_one_test)
{
    struct accel_options options = fresh("crash_in_a_test");
    json_t *json = measure(&options);
    assert_json(json, "complete", "true");
    assert_json(json, "devices.0.routes.0.failures.0.reason.code", "worker_crashed");
    assert_int_equal(json_array_size(json_at(json, "devices.0.routes.0.failures")), 1);
    assert_true(json_number_at(json, "devices.0.routes.0.peaks.fp32_gflops") > 0);
    assert_contains(json_shown(json, "warnings"), "test_failed");
}

/* `list` is where the crash must be on record. */
static json_t *measure_misled_cpu(const char *list)
{
    if (ISA_AVX2 & ~cpu_features_here()) {
        print_message("this CPU lacks AVX2\n");
        skip();
    }
    struct accel_options options = fresh("well");
    setenv("REAL_WORKER", built("tests/misled-worker"), 1);
    json_t *json = measure(&options);
    assert_json(json, "complete", "true");
    json_t *route = json_at(json, "devices.0.routes.0");
    assert_true(json_number_at(route, "peaks.int8_gops") > 0);
    assert_contains(json_shown(route, list), "'failed_variants':['avx_vnni']");
    assert_contains(json_shown(route, list), "crashed with signal 4");
    return route;
}

TEST(an_instruction_set_that_crashes_gives_way_to_the_next)
{
    assert_int_equal(json_array_size(json_at(measure_misled_cpu("scores"), "failures")), 0);
    assert_int_equal(processes_started(), COLD_STARTS + 1);
}

TEST(a_crash_in_the_last_instruction_set_costs_one_test)
{
    setenv("FAKE_TRAP_DEPTH", "64", 1);
    json_t *route = measure_misled_cpu("failures");
    unsetenv("FAKE_TRAP_DEPTH");
    assert_int_equal(json_array_size(json_at(route, "failures")), 1);
    assert_int_equal(processes_started(), COLD_STARTS + 2);
}

TEST(a_hanging_test_is_blamed_and_the_next_call_fills_the_gap)
{
    struct accel_options options = fresh("hang_in_a_test");
    options.budget_ms = 2500;
    json_t *json = measure(&options);
    assert_json(json, "complete", "false");
    assert_json(json, "devices.0.routes.0.failures.0.reason.code", "timeout");
    options.budget_ms = BUDGET_MS;
    assert_true(choose(&options).complete);
}

TEST(a_disturbed_timing_is_redone_later_and_the_others_are_kept)
{
    struct accel_options options = warmed("well");
    edit_cache(&options,
               "s/\"disturbed\":true/\"disturbed\":false/g; "
               "s/\\(\"kernel\":\"softmax\"[^}]*\"seconds\":\\)[^}]*/\\1777.0,\"disturbed\":true/; "
               "s/\\(\"kernel\":\"launch\"[^}]*\"seconds\":\\)[^,]*/\\1555.0/");
    assert_contains(json_shown(measure(&options), "devices"), ":777.0");
    assert_int_equal(processes_started(), 0);
    edit_cache(&options, LONG_AGO);
    const char *devices = json_shown(measure(&options), "devices");
    assert_null(strstr(devices, ":777.0"));
    assert_contains(devices, ":555.0");
    assert_int_equal(processes_started(), 1);
}

TEST(free_memory_is_read_at_each_call)
{
    struct accel_options options = warmed("well");
    edit_cache(&options, "s/\"available_bytes\":[0-9]*/\"available_bytes\":1/");
    assert_true(json_number_at(measure(&options), "devices.0.available_bytes") > MIB);
}

TEST(a_corrupt_cache_is_measured_again)
{
    static const char *const damages[] = {
        "s/.\\{100\\}$//", "s/.*//", "s/.*/{\"schema\":1,\"devices\":[]}/", "s/\"seconds\"/\"x\"/"};
    for (size_t i = 0; i < LENGTH(damages); i++) {
        struct accel_options options = warmed(i ? "exit" : "well");
        edit_cache(&options, damages[i]);
        assert_int_equal(choose(&options).complete, i == 0);
        assert_true(processes_started() > 0);
    }
}

TEST(an_unwritable_cache_only_warns)
{
    struct accel_options options = fresh("well");
    options.cache_dir = formatted("%s/below", write_text("a-file", ""));
    json_t *json = measure(&options);
    assert_json(json, "complete", "true");
    assert_contains(json_shown(json, "warnings"), "cache_unusable");
}

TEST(cache_modes_do_what_they_say)
{
    struct accel_options options = warmed("exit");
    options.cache_mode = ACCEL_CACHE_ONLY;
    assert_true(choose(&options).complete);
    setenv("ACCEL_PROBE_MAX_ISA", "portable", 1); /* another fingerprint */
    assert_false(choose(&options).complete);
    unsetenv("ACCEL_PROBE_MAX_ISA");
    assert_int_equal(processes_started(), 0);

    for (int mode = ACCEL_CACHE_REFRESH; mode <= ACCEL_CACHE_OFF; mode += 2) {
        options.cache_mode = mode;
        assert_false(choose(&options).complete);
        assert_in_range(processes_started(), 1, ENUMERATORS);
    }
    options.cache_mode = ACCEL_CACHE_USE;
    assert_true(choose(&options).complete); /* the failed refresh lost nothing */
}

TEST(pruning_and_clearing_touch_only_our_files)
{
    struct accel_options options = fresh("crash_measuring");
    const char *folder = options.cache_dir;
    assert_int_equal(shell("mkdir -p %s && cd %s && touch -d 2001-01-01 "
                           "profile-0123456789abcdef.json profile-mine.json"
                           " && touch profile-0123456789abcde0.json",
                           folder, folder)
                         .status,
                     0);
    choose(&options);
    assert_string_equal(shell("ls %s | grep -e 01234567 -e mine", folder).out,
                        "profile-0123456789abcde0.json\nprofile-mine.json\n");
    assert_int_equal(accel_cache_clear(&options, NULL), ACCEL_OK);
    assert_string_equal(shell("ls %s", folder).out, "profile-mine.json\n");
}

TEST(the_oldest_of_too_many_profiles_goes)
{
    const struct accel_options options = fresh("crash_measuring");
    const char *folder = options.cache_dir;
    assert_int_equal(
        shell("mkdir -p %s && cd %s && for i in $(seq 10 73); do touch -d \"$i hours ago\" "
              "profile-0123456789abcd$i.json profile-0123456789abcd$i.lock; done",
              folder, folder)
            .status,
        0);
    choose(&options);
    assert_string_equal(shell("ls %s | grep -c json; ls %s | grep abcd7[23]", folder, folder).out,
                        "64\nprofile-0123456789abcd72.json\nprofile-0123456789abcd72.lock\n");
}

struct caller {
    pthread_t thread;
    const struct accel_options *options;
    struct accel_choice choice;
};

static void *call(void *argument)
{
    struct caller *caller = argument;
    caller->choice.size = sizeof caller->choice;
    accel_choose("@mobilenet-v2", caller->options, &caller->choice);
    return NULL;
}

TEST(simultaneous_cold_starts_measure_once)
{
    struct accel_options options = fresh("well");
    struct caller callers[8] = {0};
    for (size_t i = 0; i < LENGTH(callers); i++) {
        callers[i].options = &options;
        assert_int_equal(pthread_create(&callers[i].thread, NULL, call, &callers[i]), 0);
    }
    for (size_t i = 0; i < LENGTH(callers); i++)
        pthread_join(callers[i].thread, NULL);
    for (size_t i = 0; i < LENGTH(callers); i++)
        assert_true(callers[i].choice.complete);
    assert_int_equal(processes_started(), COLD_STARTS);
}

static int cancel_halfway(void *context, double fraction, const char *activity)
{
    double *furthest = context;
    assert_true(fraction >= *furthest && activity[0]);
    *furthest = fraction;
    return fraction > 0.1;
}

TEST(progress_is_reported_and_can_cancel)
{
    struct accel_options options = fresh("well");
    struct accel_choice choice = {.size = sizeof choice};
    double furthest = 0;
    options.progress = cancel_halfway;
    options.progress_context = &furthest;
    assert_int_equal(accel_choose("@resnet50", &options, &choice), ACCEL_ERROR_CANCELLED);
    assert_true(furthest > 0.1 && furthest < 0.3);
    assert_string_equal(choice.device, "cpu0");
    assert_int_equal(processes_started(), COLD_STARTS);
}

TEST(an_application_may_ignore_sigchld_and_close_its_streams)
{
    struct accel_options options = fresh("well");
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        struct accel_profile *profile;
        signal(SIGCHLD, SIG_IGN);
        for (int fd = 0; fd < 10; fd++)
            close(fd);
        _exit(accel_list(&options, &profile, NULL) ||
              !strstr(accel_profile_format(profile, ACCEL_FORMAT_TEXT, 0), "ready"));
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

TEST(the_worker_ends_with_its_caller)
{
    struct accel_options options = fresh("well");
    assert_int_equal(
        shell("ACCEL_PROBE_WORKER=%s accel-probe bench --no-cache & "
              "for i in $(seq 500); do [ $(wc -l <%s) = %d ] || sleep 0.02; done; "
              "sleep 0.2; kill -9 $!; sleep 0.5; grep -s -v ') Z ' /proc/$(tail -n 1 %s)/stat",
              options.worker_path, scratch("starts"), COLD_STARTS, scratch("starts"))
            .out[0],
        '\0');
    assert_int_equal(processes_started(), COLD_STARTS);
}

TEST(a_failure_leaves_the_cpu_at_the_files_precision)
{
    struct accel_choice choice = {.size = sizeof choice};
    struct accel_options options = {.size = sizeof options, .runtime = "onxruntime", .threads = 1};
    struct accel_model half =
        onnx_model("input x fp16 4,8; weight w fp16 8,8; y = MatMul x w; output y;");
    assert_int_equal(accel_choose_among(&half, 1, &options, &choice), ACCEL_ERROR_USAGE);
    assert_int_equal(choice.precision, ACCEL_PRECISION_FP16);
    assert_int_equal(choice.threads, 1);
    assert_contains(choice.message, "did you mean 'onnxruntime'");
    assert_int_equal(accel_choose("/no/such.onnx", NULL, &choice), ACCEL_ERROR_INPUT);
    assert_int_equal(choice.precision, ACCEL_PRECISION_FP32);
    assert_string_equal(choice.code, "missing_file");
    assert_int_equal(accel_choose(NULL, NULL, &choice), ACCEL_ERROR_USAGE);
    assert_string_equal(choice.device, "cpu0");
    assert_int_equal(accel_choose("@resnet50", NULL, NULL), ACCEL_ERROR_USAGE);
}

TEST(structs_of_other_versions_are_respected)
{
    struct {
        struct accel_options known;
        int added;
    } newer = {{.size = sizeof newer, .profile_paths = PATHS("tests/data/laptop.json")}, 0};
    struct accel_choice older = {.size = offsetof(struct accel_choice, name), .name = "untouched"};
    memset(&newer.added, 0, sizeof newer - sizeof newer.known);
    assert_int_equal(accel_choose("@resnet50", &newer.known, &older), ACCEL_OK);
    assert_string_equal(older.device, "gpu1");
    assert_string_equal(older.name, "untouched");
    newer.added = 1;
    assert_int_equal(accel_choose("@resnet50", &newer.known, &older), ACCEL_ERROR_USAGE);
    newer.known.size = 0;
    assert_int_equal(accel_choose("@resnet50", &newer.known, &older), ACCEL_ERROR_USAGE);
}

TEST(a_ranking_outlives_its_sources_and_can_be_walked)
{
    struct accel_options options = {.size = sizeof options,
                                    .profile_paths = PATHS("tests/data/laptop.json")};
    struct accel_model model = onnx_model(small_network);
    struct accel_choice choice = {.size = sizeof choice};
    struct accel_ranking *ranking;
    options.batch = 16;
    assert_int_equal(accel_select(&model, 1, &options, &ranking, NULL), ACCEL_OK);
    double before = 0;
    size_t count = 0;
    for (; accel_ranking_at(ranking, count, &choice) == ACCEL_OK; count++) {
        assert_true(choice.latency_ms >= before);
        before = choice.latency_ms;
    }
    assert_true(count > 5 && count == accel_ranking_count(ranking));
    assert_int_equal(accel_ranking_if_converted(ranking, &choice), ACCEL_OK);
    assert_string_equal(accel_conversion_name(choice.conversion), "fp16");
    assert_string_equal(choice.withheld, "");
    assert_int_equal(accel_ranking_at(ranking, 0, &choice), ACCEL_OK);
    assert_string_equal(accel_conversion_name(choice.conversion), "int8_static");
    assert_string_equal(accel_basis_name(choice.basis), "estimated");
    assert_string_equal(choice.withheld, "add_on_missing");
    assert_string_equal(choice.needs, "TensorRT 10");
    assert_contains(choice.settings, "TensorrtExecutionProvider");
    assert_int_equal(accel_ranking_choice(ranking, &choice), ACCEL_OK);
    assert_string_equal(accel_precision_name(choice.precision), "fp32");
    assert_string_equal(accel_api_name(99), "unknown");
    accel_ranking_free(ranking);
}

TEST(a_retry_never_waits_and_disturbed_scaling_starts_again)
{
    struct accel_options options = warmed("exit");
    edit_cache(&options, "s/\\(\"thread_scaling\"[^}]*\"disturbed\":\\)false/\\1true/; " LONG_AGO);
    const char *path = cached_file(&options);
    int lock = open(formatted("%.*slock", (int)strlen(path) - 4, path), O_RDWR | O_CREAT, 0600);
    assert_int_equal(flock(lock, LOCK_EX), 0);
    options.budget_ms = 2000;
    assert_true(choose(&options).complete);
    assert_int_equal(processes_started(), 0);
    close(lock);
    assert_json(measure(&options), "devices.0.routes.0.scores", "[]");
}

TEST(a_refresh_that_is_cut_short_keeps_the_whole_profile)
{
    struct accel_options options = warmed("hang_in_a_test"), refresh = options;
    refresh.cache_mode = ACCEL_CACHE_REFRESH;
    refresh.budget_ms = 700;
    assert_false(choose(&refresh).complete);
    options.cache_mode = ACCEL_CACHE_ONLY;
    assert_true(choose(&options).complete);
}

TEST(a_caller_may_trap_on_invalid_arithmetic)
{
#ifndef __GLIBC__
    print_message("only glibc can turn traps on\n");
    skip();
#else
    const int traps = FE_INVALID | FE_DIVBYZERO;
    struct accel_options options = warmed("well");
    if (feenableexcept(traps) < 0)
        skip(); /* most Arm CPUs cannot */
    bool complete = choose(&options).complete;
    measure(&options);
    assert_int_equal(fedisableexcept(traps), traps);
    assert_true(complete);
#endif
}

RUN_TESTS(T(a_cold_call_measures_and_a_warm_one_starts_no_process),
          T(a_broken_worker_still_leaves_an_answer),
          T(a_missing_worker_is_named_and_not_remembered),
          T(a_worker_of_another_release_is_named_and_not_remembered),
          T(a_hang_is_killed_and_not_retried_until_it_expires), T(a_crash_costs_one_test),
          T(an_instruction_set_that_crashes_gives_way_to_the_next),
          T(a_crash_in_the_last_instruction_set_costs_one_test),
          T(a_hanging_test_is_blamed_and_the_next_call_fills_the_gap),
          T(a_disturbed_timing_is_redone_later_and_the_others_are_kept),
          T(free_memory_is_read_at_each_call), T(a_corrupt_cache_is_measured_again),
          T(an_unwritable_cache_only_warns), T(cache_modes_do_what_they_say),
          T(pruning_and_clearing_touch_only_our_files), T(the_oldest_of_too_many_profiles_goes),
          T(simultaneous_cold_starts_measure_once), T(progress_is_reported_and_can_cancel),
          T(an_application_may_ignore_sigchld_and_close_its_streams),
          T(the_worker_ends_with_its_caller), T(a_failure_leaves_the_cpu_at_the_files_precision),
          T(structs_of_other_versions_are_respected),
          T(a_ranking_outlives_its_sources_and_can_be_walked),
          T(a_retry_never_waits_and_disturbed_scaling_starts_again),
          T(a_refresh_that_is_cut_short_keeps_the_whole_profile),
          T(a_caller_may_trap_on_invalid_arithmetic))
