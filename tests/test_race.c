/* Races and recorded runs, on a made-up laptop whose profile is put into the cache. */
#include "core/profile_json.h"
#include "core/text.h"
#include "profiler/host.h"
#include "store/cache.h"
#include "store/fingerprint.h"

#include "tests/support/machine.h"
#include "tests/support/onnx_text.h"
#include "tests/support/workloads.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#define CACHED .cache_mode = ACCEL_CACHE_ONLY
#define ONCE "--rounds 1"
#define ON_CPU "--device cpu --rounds 1"
#define RUN(...) (&(struct accel_run){sizeof(struct accel_run), __VA_ARGS__})
/* The CPU is slowest by prediction, and fastest by this. */
#define CPU_WINS "case $ACCEL_API in native) echo latency_ms=2;; *) echo latency_ms=50;; esac"
#define GPUS_FAIL "[ $ACCEL_API = native ] || { echo no provider >&2; exit 3; }; echo latency_ms=2"

static const char *model, *cache_path;

static struct accel_profile *laptop(void)
{
    struct accel_profile *profile;
    assert_int_equal(profile_read_file("tests/data/laptop.json", &profile, NULL), ACCEL_OK);
    profile->suite = SUITE_REVISION;
    profile->api_count = API_COUNT;
    for (int api = 0; api < API_COUNT; api++)
        profile->apis[api] = (struct api_status){.api = api};
    return profile;
}

static void install(struct accel_profile *profile)
{
    struct allowance allowance;
    struct host host = {0};
    struct cache cache;
    allowance_read("", &allowance);
    host_describe(&host);
    const struct fingerprint here = fingerprint(&host, &allowance);
    cache_open(&cache, &DEFAULTS, &here, 0);
    assert_true(os_make_folders(cache.folder));
    assert_int_equal(cache_store(&cache, profile), 0);
    accel_profile_free(profile);
}

static void start_afresh(void)
{
    static int count;
    cache_path = scratch(formatted("cache%d", count++));
    setenv("ACCEL_PROBE_CACHE", cache_path, true);
    install(laptop());
    model = onnx_file("net.onnx", small_network);
}

static struct outcome race(const char *options, const char *script)
{
    return shell("cd %s && exec accel-probe race %s --cached-only %s -- sh %s", scratch(""), model,
                 options, write_text("run.sh", script));
}

static json_t *raced(int status, const char *options, const char *script)
{
    const struct outcome outcome = race(formatted("--json %s", options), script);
    assert_string_equal(outcome.err, "");
    assert_int_equal(outcome.status, status);
    return parse_json(outcome.out);
}

static json_t *answer(const char *options)
{
    return probe("select %s --cached-only %s", model, options);
}

static const char *chosen(json_t *json)
{
    return fields_of(json_at(json, "hosts"), 0, "device api basis");
}

static const char *entrants(json_t *json, const char *fields)
{
    return fields_of(json_at(json, "race.entrants"), 0, fields);
}

static const char *codes(json_t *json, const char *list)
{
    return fields_of(json_at(json, list), 0, "code");
}

static const char *stored_file(void)
{
    return shell("printf %%s %s/results-1/*.json", cache_path).out;
}

static void assert_nothing_stored(void)
{
    assert_int_not_equal(access(formatted("%s/results-1", cache_path), F_OK), 0);
}

static void assert_left_no_process(void)
{
    const long pid = strtol(read_file(scratch("pid"), NULL), NULL, 10);
    assert_true(pid > 1);
    assert_gone(pid);
    unlink(scratch("pid"));
}

TEST(a_race_overturns_the_prediction_and_is_remembered)
{
    start_afresh();
    assert_string_equal(chosen(answer("")), "gpu1 cuda estimated");
    json_t *json = raced(0, "", CPU_WINS);
    assert_string_equal(entrants(json, "device api precision"),
                        "gpu1 cuda fp32; cpu0 native fp32; gpu1 vulkan fp32; gpu0 vulkan fp32");
    assert_json(json, "race.stored", "true");
    assert_string_equal(chosen(json), "cpu0 native measured");
    assert_true(json_equal(json_at(answer(""), "choice"), json_at(json, "choice")));
    assert_number(json_number_at(json, "choice.latency_ms"), 2);
    assert_json(answer(""), "race", "(missing)");

    char *rest, *text = race(ONCE, GPUS_FAIL).out;
    assert_contains(text, "Raced 4 candidates for 1 round;");
    assert_contains(text, "exit status 3: no provider");
    assert_contains(text, "Use cpu0");
    assert_contains(text, "counts until the next race");
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        assert_true(strlen(line) <= 80 && line[strlen(line) - 1] != ' ');
    assert_contains(race(ONCE " --format env", CPU_WINS).out,
                    "ACCEL_LATENCY_MS='2.000'\nACCEL_BASIS='measured'");
}

TEST(candidates_take_turns_and_the_median_counts)
{
    start_afresh();
    json_t *json = raced(0, "--top 2",
                         "echo $ACCEL_API >>turns; echo latency_ms=999\n"
                         "case $(wc -l <turns) in 1) n=9;; 3) n=1;; 5) n=4;; *) n=70;; esac\n"
                         "printf 'done: latency_ms=%s startup_ms=7\\r' $n");
    assert_string_equal(read_file(scratch("turns"), NULL),
                        "cuda\nnative\ncuda\nnative\ncuda\nnative\n");
    assert_json(json, "race.entrants.0.runs_ms", "[9.0,1.0,4.0]");
    assert_string_equal(
        fields_of(json_at(answer(""), "hosts"), 0, "latency_ms latency_range_ms startup_ms"),
        "4.0 [1.0,9.0] 7.0");
}

TEST(the_command_gets_the_variables_of_env_and_its_own_arguments)
{
    start_afresh();
    model = onnx_file("a $b.onnx", small_network);
    const char *show = "env | grep ^ACCEL_ | sort";
    const char *expected =
        shell("set -a; eval \"$(accel-probe select '%s' --cached-only --format env)\"; %s", model,
              show)
            .out;
    assert_contains(expected, "ACCEL_API=cuda");
    const struct outcome outcome =
        shell("echo typed | ACCEL_API=old accel-probe race '%s' --cached-only --top 1 " ONCE
              " -- sh -c '{ %s; cat; echo \"$@\"; } >%s' sh --json '*' --",
              model, show, scratch("seen"));
    assert_contains(outcome.out, "Raced 1 candidate ");
    assert_string_equal(read_file(scratch("seen"), NULL), formatted("%s--json * --\n", expected));
}

TEST(wall_time_counts_without_a_latency_and_never_mixes_with_one)
{
    start_afresh();
    raced(0, ONCE, CPU_WINS);
    json_t *json = raced(0, ONCE " --top 1", "sleep 0.06");
    assert_json(json, "race.wall_time", "true");
    assert_true(json_number_at(json, "race.entrants.0.latency_ms") >= 60);
    assert_string_equal(chosen(answer("")), "gpu1 cuda measured");
    assert_contains(codes(answer(""), "assumptions"), "wall_time");

    json = raced(0, ONCE, "[ $ACCEL_API = cuda ] || echo latency_ms=1e9");
    assert_contains(codes(json, "warnings"), "mixed_timing");
    assert_true(json_number_at(json, "race.entrants.1.latency_ms") < 1e9);
}

TEST(a_failure_rejects_until_a_success_replaces_it)
{
    start_afresh();
    raced(0, "", "echo $ACCEL_API >>tries; " GPUS_FAIL);
    assert_string_equal(shell("grep -c cuda %s", scratch("tries")).out, "1\n");
    json_t *json = answer("");
    assert_string_equal(chosen(json), "cpu0 native measured");
    assert_contains(fields_of(json_at(json, "rejected"), 0, "api reason.code reason.message"),
                    "cuda run_failed failed when run: exit status 3: no provider");
    raced(0, ONCE " --top 1", "echo latency_ms=0.5");
    assert_string_equal(chosen(answer("")), "gpu1 cuda measured");
    assert_int_equal(
        json_array_size(json_at(parse_json(read_file(stored_file(), NULL)), "results")), 4);
}

TEST(a_command_that_always_fails_changes_no_answer)
{
    start_afresh();
    json_t *json = raced(1, "", "echo typo >&2; exit 2");
    assert_json(json, "error.code", "race_failed");
    assert_json(json, "choice", "null");
    assert_json(json, "race.entrants.3.reason.message", "exit status 2: typo");
    assert_contains(race("", "exit 1").out, "Every run failed");
    assert_contains(race("-q", "exit 1").err, "every run failed");
    const struct outcome outcome = shell("accel-probe race %s --cached-only -- 'no such'", model);
    assert_int_equal(outcome.status, 2);
    assert_contains(outcome.err, "cannot run 'no such'");
    assert_nothing_stored();

    raced(0, ONCE, CPU_WINS);
    raced(1, ONCE, "exit 1");
    assert_string_equal(chosen(answer("")), "cpu0 native measured");
}

TEST(what_a_command_says_stays_text)
{
    static const char *const cases[][2] = {
        {"printf '\\033[2J\"\\377\\0x\\n\\n' >&2; echo out; exit 1", "exit status 1: ?[2J\"? x"},
        {"echo %s%n; exit 1", "exit status 1: %s%n"},
        {"kill -KILL $$", "ended by signal 9"},
        {"echo latency_ms=nan", "printed 'latency_ms=nan'"},
        {"echo latency_ms=0", "printed 'latency_ms=0'"},
        {"echo latency_ms=1,5", "printed 'latency_ms=1,5'"},
        {"echo latency_ms=", "printed 'latency_ms='"},
    };
    start_afresh();
    for (size_t i = 0; i < LENGTH(cases); i++) {
        assert_contains(entrants(raced(1, ON_CPU, cases[i][0]), "reason.message"), cases[i][1]);
        assert_contains(race(ON_CPU, cases[i][0]).out, cases[i][1]);
    }
    json_t *json = raced(0, ON_CPU,
                         "head -c 3000000 /dev/zero | tr '\\0' x | tee /dev/stderr\n"
                         "echo; echo latency_ms=3 p99_latency_ms=8");
    assert_json(json, "choice.latency_ms", "3.0");
}

TEST(no_process_outlives_its_run)
{
    static const char *const hangs[] = {"wait", "yes", "exec >&- 2>&-; wait"};
    start_afresh();
    for (size_t i = 0; i < LENGTH(hangs); i++) {
        json_t *json = raced(1, ON_CPU " --timeout 700ms",
                             formatted("trap '' TERM; sleep 600 & echo $! >pid; %s", hangs[i]));
        assert_contains(entrants(json, "reason.message"), "not done in 0.7 s");
        assert_left_no_process();
    }
    raced(0, ON_CPU, "sleep 600 & echo $! >pid; echo latency_ms=1");
    assert_left_no_process();
}

TEST(a_signal_ends_the_command_and_stores_nothing)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP};
    start_afresh();
    FOR_EACH(ending, endings, LENGTH(endings)) {
        signal(*ending, SIG_DFL);
        const struct outcome outcome =
            race("", formatted("[ $ACCEL_API = cuda ] && exit\n"
                               "sleep 600 & echo $! >pid; kill -%d $PPID; wait",
                               *ending));
        assert_int_equal(outcome.status, -1); /* it died of the signal */
        assert_left_no_process();
    }
    assert_nothing_stored();
    signal(SIGHUP, SIG_IGN);
    raced(0, ON_CPU, "kill -HUP $PPID");
    signal(SIGHUP, SIG_DFL);
}

TEST(an_unraced_candidate_does_not_win_for_lack_of_a_run)
{
    start_afresh();
    json_t *before = answer("");
    const double predicted = json_number_at(before, "choice.latency_ms");
    raced(0, ONCE " --top 1", formatted("echo latency_ms=%f startup_ms=1e6", predicted * 300));
    json_t *after = answer("");
    assert_string_equal(chosen(after), "gpu1 cuda measured");
    assert_true(json_number_at(after, "if_converted.startup_ms") > 0.99e6);
    assert_contains(codes(after, "assumptions"), "scaled_predictions");
    assert_json(after, "if_converted.basis", "estimated");
    assert_near(json_number_at(after, "if_converted.latency_ms"),
                json_number_at(before, "if_converted.latency_ms") * 300, 0.001);
}

TEST(other_runtimes_are_scaled_too)
{
    start_afresh();
    model = formatted("%s --runtime pytorch --device cpu", model);
    const double predicted = json_number_at(answer(""), "choice.latency_ms"),
                 elsewhere = json_number_at(answer(""), "other_runtime.latency_ms");
    raced(0, ONCE " --top 1", formatted("echo latency_ms=%f", predicted * 300));
    assert_near(json_number_at(answer(""), "other_runtime.latency_ms"), elsewhere * 300, 0.001);
}

TEST(limits_apply_to_what_was_measured)
{
    start_afresh();
    json_t *json = raced(0, ON_CPU " --max-latency 2us", "echo latency_ms=0.001");
    assert_string_equal(chosen(json), "cpu0 native measured");
    assert_string_equal(chosen(answer("--device cpu --max-latency 2us")), "cpu0 native measured");
    json = raced(1, ON_CPU " --max-latency 1s", "echo latency_ms=90000");
    assert_contains(json_shown(json, "error.message"), "took 90 s");
    assert_json(json, "race.stored", "true");
    assert_int_equal(shell("accel-probe select %s --cached-only --max-memory 1K", model).status, 1);

    raced(0, ONCE,
          "case $ACCEL_API in cuda) echo latency_ms=1 startup_ms=500;;\n"
          "native) echo latency_ms=10 startup_ms=5;; *) echo latency_ms=99;; esac");
    assert_string_equal(chosen(answer("--runs 10")), "cpu0 native measured");
    assert_string_equal(chosen(answer("--runs 200")), "gpu1 cuda measured");
}

TEST(only_files_that_exist_are_raced)
{
    start_afresh();
    json_t *json = raced(0, ONCE " --convert --top 99",
                         "[ -z \"$ACCEL_CONVERSION\" ] && echo latency_ms=$ACCEL_LATENCY_MS");
    assert_string_equal(entrants(json, "reason"), "null; null; null; null");
    assert_contains(codes(json, "warnings"), "not_raced");
    assert_contains(json_shown(raced(1, "--precision int8", "true"), "error.message"),
                    "needs a converted copy");

    json = raced(0, ONCE " --runtime all --convert --top 99", "[ $ACCEL_RUNTIME = onnxruntime ]");
    assert_string_equal(entrants(json, "reason"), "null; null; null; null");

    const char *small = onnx_file("b.onnx", "input x fp32 1,8; y = Relu x; output y;");
    raced(0, formatted("%s " ON_CPU, small),
          "case $ACCEL_MODEL in *b.onnx) echo latency_ms=9;; *) echo latency_ms=1;; esac");
    assert_json(answer(formatted("%s --device cpu", small)), "choice.variant", "0");
    assert_json(probe("select %s --cached-only --device cpu", small), "choice.latency_ms", "9.0");
}

TEST(a_broken_twin_does_not_reject_the_file_that_ran)
{
    start_afresh();
    raced(0, formatted("%s " ON_CPU, onnx_file("twin.onnx", small_network)),
          "[ $ACCEL_VARIANT = 0 ] && echo latency_ms=1");
    assert_string_equal(chosen(answer("--device cpu")), "cpu0 native measured");
}

TEST(results_belong_to_one_workload_and_request)
{
    static const char *const others[] = {"--batch 2", "--threads 1", "--runtime pytorch",
                                         "--profile tests/data/laptop.json"};
    start_afresh();
    raced(0, ON_CPU, CPU_WINS);
    for (size_t i = 0; i < LENGTH(others); i++)
        assert_json(answer(formatted("--device cpu %s", others[i])), "choice.basis", "estimated");
    model = onnx_file("moved/copy.onnx", small_network);
    assert_json(answer("--device cpu"), "choice.basis", "measured");
    char *changed = formatted("%s", small_network);
    memcpy(strstr(changed, "Relu"), (char[]){'T', 'a', 'n', 'h'}, 4);
    onnx_file("moved/copy.onnx", changed);
    assert_json(answer("--device cpu"), "choice.basis", "estimated");
}

static void install_with_best_threads(int threads)
{
    struct accel_profile *profile = laptop();
    profile->devices[0].routes[0].best_threads = threads;
    install(profile);
}

TEST(a_result_outlasts_a_new_best_thread_count)
{
    start_afresh();
    install_with_best_threads(6);
    raced(0, ON_CPU, CPU_WINS);
    install_with_best_threads(4);
    assert_string_equal(fields_of(json_at(answer("--device cpu"), "hosts"), 0, "threads basis"),
                        "6 measured");
    assert_json(answer("--device cpu --batch 2"), "choice.threads", "4");
    raced(0, ON_CPU " --threads 1", CPU_WINS);
    assert_json(answer("--device cpu"), "choice.threads", "4");
    raced(0, ON_CPU, CPU_WINS);
    assert_string_equal(fields_of(json_at(answer("--device cpu"), "hosts"), 0, "threads basis"),
                        "4 measured");
}

TEST(a_changed_driver_device_or_cpu_has_no_results)
{
    start_afresh();
    raced(0, ONCE, GPUS_FAIL);
    struct accel_profile *profile = laptop();
    SET_TEXT(profile->devices[2].routes[0].driver_version, "2");
    install(profile);
    assert_string_equal(chosen(answer("")), "gpu1 cuda estimated");
    profile = laptop();
    SET_TEXT(profile->devices[2].name, "Another GPU");
    install(profile);
    assert_string_equal(chosen(answer("")), "gpu1 cuda estimated");
    profile = laptop();
    SET_TEXT(profile->devices[0].name, "Another CPU");
    install(profile);
    assert_string_equal(chosen(answer("--device cpu")), "cpu0 native estimated");

    profile = laptop();
    SET_TEXT(profile->devices[2].id, "gpu5");
    profile->devices[2].routes[0].index = 3;
    install(profile);
    assert_string_equal(chosen(answer("")), "cpu0 native measured");
}

TEST(results_outlive_profiles_and_only_clear_forgets_them)
{
    start_afresh();
    raced(0, ONCE, CPU_WINS);
    shell("cd %s && rm profile-* && touch -d 2001-01-01 results-1/* results-1", cache_path);
    setenv("DRI_PRIME", "another fingerprint", true);
    struct accel_profile *profile = laptop();
    profile->devices[0].routes[0].peaks.giga_ops[FP32] /= 2;
    install(profile);
    assert_string_equal(chosen(answer("")), "cpu0 native measured");
    unsetenv("DRI_PRIME");
    assert_int_equal(accel_results_clear(NULL, NULL), ACCEL_OK);
    assert_nothing_stored();
}

/* If this fails, the change would lose every user's results. */
TEST(what_the_first_release_stored_still_counts)
{
    start_afresh();
    assert_int_equal(shell("cp -r tests/data/stored/results-1 %s", cache_path).status, 0);
    json_t *json = answer("--api native,cuda");
    assert_string_equal(
        fields_of(json_at(json, "hosts"), 0, "device threads basis latency_ms startup_ms"),
        "cpu0 6 measured 2.0 70.0");
    assert_contains(fields_of(json_at(json, "rejected"), 0, "api precision reason.message"),
                    "cuda fp32 failed when run: exit status 3: no provider");
}

TEST(a_damaged_file_is_ignored_and_then_replaced)
{
    static const char *const damages[] = {
        "truncate -s 0",
        "truncate -s 200",
        "sed -i 's/\"version\": 1/\"version\": 2/'",
        "sed -i 's/\"latency_ms\": 2.0/\"latency_ms\": -2/'",
        "sed -i 's/\"latency_ms\": 2.0/\"latency_ms\": null/'",
        "sed -i 's/native/future/'",
    };
    start_afresh();
    raced(0, ON_CPU, CPU_WINS);
    for (size_t i = 0; i < LENGTH(damages); i++) {
        assert_int_equal(shell("%s %s", damages[i], stored_file()).status, 0);
        assert_json(answer("--device cpu"), "choice.basis", "estimated");
        raced(0, ON_CPU, CPU_WINS);
        assert_json(answer("--device cpu"), "choice.basis", "measured");
    }
    assert_contains(read_file(stored_file(), NULL), "future");
}

TEST(a_race_answers_where_nothing_can_be_stored)
{
    start_afresh();
    shell("touch %s/results-1", cache_path); /* unlike a mode, this stops root too */
    json_t *json = raced(0, ONCE, CPU_WINS);
    assert_string_equal(chosen(json), "cpu0 native measured");
    assert_json(json, "race.stored", "false");
    assert_contains(codes(json, "warnings"), "not_stored");

    start_afresh();
    const struct outcome outcome =
        shell("accel-probe race %s --no-cache --budget 200ms --json -- echo latency_ms=4", model);
    assert_json(parse_json(outcome.out), "choice.latency_ms", "4.0");
    assert_nothing_stored();
}

TEST(mistakes_are_refused_before_anything_runs)
{
    static const char *const cases[][2] = {
        {"race @resnet50", "needs a command"},
        {"race @resnet50 --", "needs a command"},
        {"race -- true", "needs a model"},
        {"race @resnet50 --rounds 101 -- true", "at most 100"},
        {"race @resnet50 --timeout 5 -- true", "with its unit"},
        {"race @resnet50 --profile tests/data/laptop.json -- true", "--profile does not apply"},
        {"select @resnet50 --top 2", "does not apply"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        const struct outcome outcome = shell("accel-probe %s", cases[i][0]);
        assert_int_equal(outcome.status, 2);
        assert_contains(outcome.err, cases[i][1]);
    }
}

static struct accel_choice choose(struct accel_model from, struct accel_options options)
{
    struct accel_choice choice = {.size = sizeof choice};
    assert_int_equal(accel_choose_among(&from, 1, &options, &choice), ACCEL_OK);
    return choice;
}

TEST(an_application_records_for_a_model_in_memory)
{
    start_afresh();
    const struct accel_model bytes = onnx_model(small_network);
    const struct accel_options options = OPTIONS(CACHED);
    struct accel_choice choice = choose(bytes, options);
    assert_int_equal(accel_record(&bytes, &options, &choice, RUN(.failure = "no\033CUDA\n"), NULL),
                     ACCEL_OK);
    assert_contains(fields_of(json_at(answer(""), "rejected"), 0, "reason.message"), "no?CUDA");
    assert_int_not_equal(choose(bytes, options).api, ACCEL_API_CUDA);
    assert_int_equal(accel_record(&bytes, &options, &choice, RUN(.latency_ms = 7), NULL), ACCEL_OK);
    assert_string_equal(chosen(answer("")), "gpu1 cuda measured");

    struct accel_profile *profile;
    struct accel_workload *workload;
    struct accel_ranking *ranking;
    assert_int_equal(accel_measure(&options, &profile, NULL), ACCEL_OK);
    assert_int_equal(accel_inspect(&bytes, &options, &workload, NULL), ACCEL_OK);
    assert_int_equal(accel_rank(profile, &workload, 1, &options, &ranking, NULL), ACCEL_OK);
    accel_ranking_choice(ranking, &choice);
    assert_number(choice.latency_ms, 7);
    accel_ranking_free(ranking);
    accel_workload_free(workload);
    accel_profile_free(profile);
}

TEST(a_record_that_makes_no_sense_is_refused)
{
    start_afresh();
    const struct accel_model file = AT_PATH(model);
    const struct accel_options options = OPTIONS(CACHED),
                               replay = OPTIONS(.profile_paths = PATHS("p"));
    struct accel_choice good = choose(file, options), no_api = good, no_device = good;
    no_api.api = -1;
    memset(no_device.device, 'x', sizeof no_device.device);
    const int statuses[] = {
        accel_record(NULL, &options, &good, RUN(.latency_ms = 1), NULL),
        accel_record(&file, &options, NULL, RUN(.latency_ms = 1), NULL),
        accel_record(&file, &options, &no_api, RUN(.latency_ms = 1), NULL),
        accel_record(&file, &options, &no_device, RUN(.latency_ms = 1), NULL),
        accel_record(&file, &replay, &good, RUN(.latency_ms = 1), NULL),
        accel_record(&file, &options, &good, NULL, NULL),
        accel_record(&file, &options, &good, &(struct accel_run){.latency_ms = 1}, NULL),
        accel_record(&file, &options, &good, RUN(.latency_ms = 0), NULL),
        accel_record(&file, &options, &good, RUN(.latency_ms = NAN), NULL),
    };
    FOR_EACH(status, statuses, LENGTH(statuses))
        assert_int_equal(*status, ACCEL_ERROR_USAGE);
    assert_nothing_stored();
}

static void *record_many(void *first)
{
    struct accel_choice *choice = first;
    for (int i = 0; i < 5; i++, choice->threads++)
        accel_record(&AT_PATH(model), &OPTIONS(CACHED), choice, RUN(.latency_ms = 1), NULL);
    return NULL;
}

TEST(writers_that_come_together_lose_nothing)
{
    static struct accel_choice choices[8];
    pthread_t threads[LENGTH(choices)];
    start_afresh();
    for (size_t i = 0; i < LENGTH(choices); i++) {
        choices[i] = choose(AT_PATH(model), OPTIONS(CACHED, .devices = "cpu"));
        choices[i].threads = 1 + 5 * (int)i;
    }
    for (size_t i = 0; i < LENGTH(choices); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, record_many, &choices[i]), 0);
    for (size_t i = 0; i < LENGTH(choices); i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(
        json_array_size(json_at(parse_json(read_file(stored_file(), NULL)), "results")), 40);
}

static int run_until_zero(void *left, const struct accel_choice *candidate, const char *variables,
                          struct accel_run *run)
{
    assert_contains(variables, formatted("\nACCEL_DEVICE=%s\n", candidate->device));
    run->latency_ms = candidate->api == ACCEL_API_NATIVE ? 2 : 50;
    return --*(int *)left == 0;
}

TEST(an_application_races_through_a_function)
{
    struct accel_ranking *ranking;
    start_afresh();
    int left = 5;
    assert_int_equal(
        accel_race(&AT_PATH(model), 1, &OPTIONS(CACHED), run_until_zero, &left, &ranking, NULL),
        ACCEL_ERROR_CANCELLED);
    assert_null(ranking);
    assert_nothing_stored();
    assert_int_equal(accel_race(&AT_PATH(model), 1, NULL, NULL, NULL, &ranking, NULL),
                     ACCEL_ERROR_USAGE);
    assert_int_equal(
        accel_race(&AT_PATH(model), 1, &OPTIONS(CACHED), run_until_zero, &left, &ranking, NULL),
        ACCEL_OK);
    accel_ranking_free(ranking);
    assert_int_equal(left, -4 * 3);
    assert_string_equal(chosen(answer("")), "cpu0 native measured");
}

RUN_TESTS(
    T(a_race_overturns_the_prediction_and_is_remembered),
    T(candidates_take_turns_and_the_median_counts),
    T(the_command_gets_the_variables_of_env_and_its_own_arguments),
    T(wall_time_counts_without_a_latency_and_never_mixes_with_one),
    T(a_failure_rejects_until_a_success_replaces_it),
    T(a_command_that_always_fails_changes_no_answer), T(what_a_command_says_stays_text),
    T(no_process_outlives_its_run), T(a_signal_ends_the_command_and_stores_nothing),
    T(an_unraced_candidate_does_not_win_for_lack_of_a_run), T(other_runtimes_are_scaled_too),
    T(limits_apply_to_what_was_measured), T(only_files_that_exist_are_raced),
    T(a_broken_twin_does_not_reject_the_file_that_ran),
    T(results_belong_to_one_workload_and_request), T(a_result_outlasts_a_new_best_thread_count),
    T(a_changed_driver_device_or_cpu_has_no_results),
    T(results_outlive_profiles_and_only_clear_forgets_them),
    T(what_the_first_release_stored_still_counts), T(a_damaged_file_is_ignored_and_then_replaced),
    T(a_race_answers_where_nothing_can_be_stored), T(mistakes_are_refused_before_anything_runs),
    T(an_application_records_for_a_model_in_memory), T(a_record_that_makes_no_sense_is_refused),
    T(writers_that_come_together_lose_nothing), T(an_application_races_through_a_function))
