#include "tests/stress/caller.h"

#include "os/os.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define MODEL "@mobilenet-v2"

enum { REFUSED = 77, PATIENCE_SECONDS = 30 };

static struct accel_choice usual;

static struct accel_options measure_once(void)
{
    struct accel_options options = with_replay_worker();
    options.cache_mode = ACCEL_CACHE_OFF;
    usual = choose_now(options);
    assert_true(usual.complete);
    const struct outcome copied = shell("cp %s %s %s && chmod -R a+rX %s", options.worker_path,
                                        built("tests/fake-worker"), scratch(""), scratch(""));
    assert_int_equal(copied.status, 0);
    assert_int_equal(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    return OPTIONS(.worker_path = scratch("fake-worker"), .budget_ms = options.budget_ms);
}

struct accel_options cold_start(const char *mode)
{
    static struct accel_options options;
    static int count;
    if (!options.size)
        options = measure_once();
    setenv("FAKE_WORKER", mode, true);
    setenv("REAL_WORKER", scratch("replay-worker"), true);
    setenv("FAKE_WORKER_LOG", write_text("starts", ""), true);
    options.cache_dir = scratch(formatted("cache%d", count++));
    return options;
}

int workers_started(void)
{
    int count = 0;
    for (const char *log = read_file(scratch("starts"), NULL); *log; log++)
        count += *log == '\n';
    write_text("starts", "");
    return count;
}

struct caller caller_start(struct accel_options options, bool (*prepare)(void))
{
    static const int caught_by_cmocka[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGSYS};
    struct accel_choice *choice =
        mmap(NULL, sizeof *choice, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_true(choice != MAP_FAILED);
    choice->size = sizeof *choice;
    fflush(NULL);
    const pid_t pid = fork();
    assert_true(pid >= 0);
    if (pid)
        return (struct caller){pid, choice};
    FOR_EACH(number, caught_by_cmocka, LENGTH(caught_by_cmocka))
        signal(*number, SIG_DFL);
    if (prepare && !prepare()) {
        dprintf(STDOUT_FILENO, "this user may not set that up: %s\n", strerror(errno));
        _exit(REFUSED);
    }
    _exit(accel_choose(MODEL, &options, choice));
}

struct accel_choice caller_finish(struct caller caller)
{
    int status;
    assert_int_equal(waitpid(caller.pid, &status, 0), caller.pid);
    const struct accel_choice choice = *caller.choice;
    munmap(caller.choice, sizeof choice);
    if (WIFEXITED(status) && WEXITSTATUS(status) == REFUSED)
        skip();
    if (status)
        fail_msg("the caller ended with %#x: %s", status, choice.message);
    assert_string_equal(choice.device, "cpu0");
    assert_true(choice.threads >= 1);
    return choice;
}

void caller_kill(struct caller caller)
{
    kill(caller.pid, SIGKILL);
    assert_int_equal(waitpid(caller.pid, NULL, 0), caller.pid);
    munmap(caller.choice, sizeof *caller.choice);
}

struct accel_choice call_after(bool (*prepare)(void), struct accel_options options)
{
    return caller_finish(caller_start(options, prepare));
}

struct accel_choice choose_now(struct accel_options options)
{
    struct accel_choice choice = {.size = sizeof choice};
    if (accel_choose(MODEL, &options, &choice))
        fail_msg("%s", choice.message);
    return choice;
}

void assert_usual(struct accel_choice choice)
{
    if (!choice.complete)
        fail_msg("incomplete: %s", choice.message);
    assert_int_equal(choice.precision, usual.precision);
    assert_int_equal(choice.threads, usual.threads);
    assert_near(choice.latency_ms, usual.latency_ms, 1e-4);
}

void assert_no_process_left(void)
{
    const double deadline = os_now() + PATIENCE_SECONDS;
    for (pid_t reaped; (reaped = waitpid(-1, NULL, WNOHANG)) >= 0;) {
        if (os_now() > deadline)
            fail_msg("a process is left");
        if (!reaped)
            os_sleep(0.001);
    }
}

int open_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    int count = 0;
    assert_non_null(folder);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}
