/* What applications do around our calls. make check-stress runs these under TSan too. */
#include "tests/stress/caller.h"

#include "base/text.h"
#include "os/os.h"

#include <errno.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#if defined __SANITIZE_ADDRESS__ || defined __SANITIZE_THREAD__
#define SANITIZED true
#else
#define SANITIZED false
#endif

#define FLEET PATHS("tests/data/laptop.json", "tests/data/zen5.json")

struct errand {
    pthread_t thread;
    struct accel_options options;
    struct accel_model model;
    const struct values *shared;
    struct accel_choice choice;
    int failures;
};

static void format_all(const struct values *values)
{
    for (int i = 0; i < VALUE_COUNT * FORMAT_COUNT; i++)
        accel_free(values_format(values, i % VALUE_COUNT, i / VALUE_COUNT,
                                 ACCEL_TEXT_VERBOSE | ACCEL_TEXT_EXPLAIN));
}

/* Returns how many calls failed. */
static int make_values(const struct errand *errand, struct values *values)
{
    *values = (struct values){0};
    return !!accel_measure(&errand->options, &values->profile, NULL) +
           !!accel_inspect(&errand->model, &errand->options, &values->workload, NULL) +
           !!accel_diagnose(NULL, &errand->options, &values->diagnosis, NULL) +
           !!accel_rank(values->profile, &values->workload, 1, &errand->options, &values->ranking,
                        NULL);
}

static void *call_everything(void *argument)
{
    struct errand *errand = argument;
    const struct accel_run run = {.size = sizeof run, .latency_ms = 1};
    struct accel_options for_fleet = OPTIONS(.profile_paths = FLEET);
    struct values own, fleet = {0}, race = {0};
    errand->choice.size = sizeof errand->choice;
    errand->failures = !!accel_choose_among(&errand->model, 1, &errand->options, &errand->choice);
    errand->failures += make_values(errand, &own);
    errand->failures += !!accel_select(&errand->model, 1, &for_fleet, &fleet.ranking, NULL);
    errand->failures +=
        !!accel_record(&errand->model, &errand->options, &errand->choice, &run, NULL);
    errand->failures += !!accel_race(&errand->model, 1, &errand->options, run_pretending, NULL,
                                     &race.ranking, NULL);
    struct values *all[] = {&own, &fleet, &race};
    FOR_EACH(values, all, LENGTH(all)) {
        format_all(*values);
        values_free(*values);
    }
    if (errand->shared)
        format_all(errand->shared);
    return NULL;
}

static struct errand errand_for(struct accel_options options, const char *path)
{
    return (struct errand){.options = options, .model = AT_PATH(path), .failures = UNKNOWN};
}

TEST(many_threads_make_every_call_and_share_handles)
{
    const char *const *models = sample_models("x");
    struct errand errands[32] = {errand_for(cold_start("well"), models[0])};
    struct values shared;
    assert_int_equal(make_values(errands, &shared), 0);
    const struct accel_options options = cold_start("well");
    const char *const *model = models;
    FOR_EACH(errand, errands, LENGTH(errands)) {
        *errand = errand_for(options, *model);
        errand->shared = &shared;
        model = model[1] ? model + 1 : models;
        assert_int_equal(pthread_create(&errand->thread, NULL, call_everything, errand), 0);
    }
    FOR_EACH(errand, errands, LENGTH(errands))
        pthread_join(errand->thread, NULL);
    values_free(&shared);
    FOR_EACH(errand, errands, LENGTH(errands)) {
        assert_int_equal(errand->failures, 0);
        assert_true(errand->choice.complete);
    }
    assert_no_process_left();
}

/* The stack is painted, and ample, so that an excess is a figure and not a crash. */
static size_t stack_used_by(struct errand errand)
{
    enum { BYTES = 1 << 20, PAINT = 0xA5 };
    static _Alignas(4096) uint8_t stack[BYTES];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, memset(stack, PAINT, BYTES), BYTES);
    assert_int_equal(pthread_create(&errand.thread, &attributes, call_everything, &errand), 0);
    pthread_join(errand.thread, NULL);
    pthread_attr_destroy(&attributes);
    size_t untouched = 0;
    while (stack[untouched] == PAINT)
        untouched++;
    assert_true(errand.choice.threads >= 1);
    return BYTES - untouched;
}

static const char *repeated(char letter, int times)
{
    return memset(formatted("%*s", times, ""), letter, times);
}

TEST(every_call_fits_the_promised_stack)
{
    if (SANITIZED) {
        print_message("the sanitizers enlarge the frames\n");
        skip();
    }
    const struct accel_options options = cold_start("well");
    size_t most = stack_used_by(errand_for(options, "@llama3-8b"));
    for (const char *const *model = sample_models("x"); *model; model++) {
        const size_t used = stack_used_by(errand_for(options, *model));
        most = MAX(most, used);
    }
    for (int depth = 318; depth < 5000; depth *= 8) {
        const char *nested = formatted("{\"a\": %s%s}", repeated('[', depth), repeated(']', depth));
        const size_t used = stack_used_by(errand_for(options, write_text("config.json", nested)));
        most = MAX(most, used);
    }
    assert_in_range(most, 1, 128 << 10);
}

static void *call_when_cancelled(void *errand)
{
    pthread_cancel(pthread_self());
    call_everything(errand);
    pthread_testcancel();
    return NULL;
}

TEST(cancelling_a_thread_waits_for_the_call)
{
    struct errand errand = errand_for(cold_start("well"), sample_models("x")[0]);
    const int descriptors = open_descriptors();
    void *ending;
    assert_int_equal(pthread_create(&errand.thread, NULL, call_when_cancelled, &errand), 0);
    pthread_join(errand.thread, &ending);
    assert_ptr_equal(ending, PTHREAD_CANCELED);
    assert_int_equal(errand.failures, 0);
    assert_int_equal(open_descriptors(), descriptors);
    assert_no_process_left();
}

static atomic_int stage;

static int wait_for_the_fork(void *context, double fraction, const char *activity)
{
    (void)context, (void)fraction, (void)activity;
    atomic_compare_exchange_strong(&stage, &(int){0}, 1);
    while (stage != 2)
        os_sleep(0.001);
    return 0;
}

/* The child inherits the thread's lock and sockets, and waits for that lock itself. */
TEST(a_process_may_fork_while_a_thread_measures)
{
    const struct accel_options options = cold_start("well");
    struct errand errand = errand_for(options, "@resnet50");
    errand.options.progress = wait_for_the_fork;
    assert_int_equal(pthread_create(&errand.thread, NULL, call_everything, &errand), 0);
    while (stage != 1)
        os_sleep(0.001);
    const struct caller child = caller_start(options, NULL);
    stage = 2;
    pthread_join(errand.thread, NULL);
    assert_usual(caller_finish(child));
    assert_int_equal(errand.failures, 0);
    assert_no_process_left();
}

static void do_nothing(int number)
{
    (void)number;
}

static bool under_a_hail_of_signals(void)
{
    const struct timeval often = {0, 200};
    return !sigaction(SIGALRM, &(struct sigaction){.sa_handler = do_nothing}, NULL) &&
           !setitimer(ITIMER_REAL, &(struct itimerval){often, often}, NULL);
}

static bool ignoring_children(void)
{
    return signal(SIGCHLD, SIG_IGN) != SIG_ERR;
}

static void reap_all(int number)
{
    (void)number;
    const int before = errno;
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
    errno = before;
}

static bool reaping_children(void)
{
    return !sigaction(SIGCHLD, &(struct sigaction){.sa_handler = reap_all}, NULL);
}

static bool with_signals_blocked(void)
{
    sigset_t all;
    return !sigfillset(&all) && !sigprocmask(SIG_BLOCK, &all, NULL);
}

static bool with_streams_closed(void)
{
    return !close(STDIN_FILENO) && !close(STDOUT_FILENO) && !close(STDERR_FILENO);
}

TEST(signals_and_streams_may_be_in_any_state)
{
    bool (*const states[])(void) = {under_a_hail_of_signals, ignoring_children, reaping_children,
                                    with_signals_blocked, with_streams_closed};
    FOR_EACH(prepare, states, LENGTH(states)) {
        struct accel_options options = cold_start("well");
        assert_usual(call_after(*prepare, options));
        options.cache_mode = ACCEL_CACHE_ONLY;
        assert_usual(call_after(*prepare, options));

        /* A crash is seen at once, and what the worker started ends with it. */
        assert_string_equal(call_after(*prepare, cold_start("crash_with_child")).code,
                            "worker_crashed");
        assert_no_process_left();
    }
}

TEST(the_command_needs_no_streams)
{
    const struct accel_options options = cold_start("well");
    const char *command = formatted(
        "ACCEL_PROBE_WORKER=%s accel-probe select @resnet50 --budget 5m", options.worker_path);
    assert_int_equal(shell("%s --json -o %s <&- >&- 2>&-", command, scratch("answer")).status, 0);
    assert_json(parse_json(read_file(scratch("answer"), NULL)), "complete", "true");
    assert_int_equal(shell("%s >&-", command).status, ACCEL_ERROR_SYSTEM);
    assert_contains(shell("%s >/dev/full", command).err, "No space left");
}

TEST(a_setuid_caller_trusts_no_variable)
{
    const char *program = scratch("list-devices"), *variables = write_text("variables", "");
    const char *worker = write_text("worker", formatted("#!/bin/sh\nenv >>%s\nexec %s\n", variables,
                                                        scratch("accel-probe-worker")));
    const struct outcome outcome = shell(
        "cp %s %s %s && chmod -R a+rX %s && chmod a+x %s && chown %d %s %s && chmod u+s %s && "
        "OCL_ICD_FILENAMES=/planted.so %s %s",
        built("tests/list-devices"), built("libexec/accel-probe/accel-probe-worker"), scratch(""),
        scratch(""), worker, NOBODY, program, variables, program, program, worker);
    if (!starts_with(outcome.out, "secure 1")) {
        print_message("no setuid program can be made here: %s\n", outcome.err);
        skip();
    }
    assert_contains(outcome.out, "cache none");
    assert_contains(outcome.out, "ready");
    assert_contains(read_file(variables, NULL), "PWD=");
    assert_null(strstr(read_file(variables, NULL), "planted"));
}

static const char *all_for_programs(const struct errand *errand)
{
    const char *all = "";
    struct values values;
    assert_int_equal(make_values(errand, &values), 0);
    for (int value = 0; value < VALUE_COUNT; value++) {
        for (int format = ACCEL_FORMAT_JSON; format < FORMAT_COUNT; format++) {
            char *text = values_format(&values, value, format, 0);
            all = formatted("%s%s", all, text ? text : "");
            accel_free(text);
        }
    }
    values_free(&values);
    return all;
}

TEST(a_decimal_comma_changes_nothing_that_programs_read)
{
    const char *source =
        write_text("comma", "LC_NUMERIC\ndecimal_point \",\"\nthousands_sep \".\"\n"
                            "grouping 3\nEND LC_NUMERIC\n");
    const struct accel_options options = cold_start("well");
    const struct errand errand =
        errand_for(OPTIONS(.profile_paths = PATHS("tests/data/zen5.json")), "@llama3-8b");
    const char *usual = all_for_programs(&errand);
    shell("localedef -c -i %s %s", source, scratch("with_comma"));
    setenv("LOCPATH", scratch(""), true);
    if (!setlocale(LC_NUMERIC, "with_comma")) {
        print_message("localedef or the package locales is missing\n");
        skip();
    }
    unsetenv("LOCPATH");
    assert_string_equal(formatted("%.1f", 0.5), "0,5");
    const char *with_comma = all_for_programs(&errand);
    const struct accel_choice cold = choose_now(options);
    setlocale(LC_NUMERIC, "C");
    assert_string_equal(with_comma, usual);
    assert_usual(cold);
    workers_started();
    assert_usual(choose_now(options));
    assert_int_equal(workers_started(), 0);
}

RUN_TESTS(T(many_threads_make_every_call_and_share_handles), T(every_call_fits_the_promised_stack),
          T(cancelling_a_thread_waits_for_the_call), T(a_process_may_fork_while_a_thread_measures),
          T(signals_and_streams_may_be_in_any_state), T(the_command_needs_no_streams),
          T(a_setuid_caller_trusts_no_variable),
          T(a_decimal_comma_changes_nothing_that_programs_read))
