/* Crowds, kills and machines that lack things. STRESS=1 kills at more moments. */
#include "tests/stress/caller.h"
#include "tests/support/machine.h"

#include "base/text.h"
#include "os/file.h"
#include "os/os.h"

#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define REAL_WORKER built("libexec/accel-probe/accel-probe-worker")

static int gate[2];

static bool wait_at_gate(void)
{
    char none;
    close(gate[1]);
    return read(gate[0], &none, 1) == 0;
}

static int workers_of_one_start(void)
{
    struct accel_options options = cold_start("well");
    assert_usual(choose_now(options));
    return workers_started();
}

TEST(sixty_four_cold_starts_measure_once)
{
    const int workers = workers_of_one_start();
    const struct accel_options options = cold_start("well");
    struct caller callers[64];
    assert_int_equal(pipe(gate), 0);
    FOR_EACH(caller, callers, LENGTH(callers))
        *caller = caller_start(options, wait_at_gate);
    close(gate[0]);
    close(gate[1]);
    FOR_EACH(caller, callers, LENGTH(callers))
        assert_usual(caller_finish(*caller));
    assert_int_equal(workers_started(), workers);
    assert_no_process_left();
}

static bool be_traced(void)
{
    return ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0 && raise(SIGSTOP) == 0;
}

/* Leaves it on its way into or out of a system call. False if it has ended by then. */
static bool run_until(struct caller caller, int moment)
{
    for (;; moment--) {
        siginfo_t event;
        assert_int_equal(waitid(P_PID, caller.pid, &event, WEXITED | WSTOPPED | WNOWAIT), 0);
        if (event.si_code != CLD_TRAPPED || !moment)
            return event.si_code == CLD_TRAPPED;
        assert_int_equal(ptrace(PTRACE_SYSCALL, caller.pid, NULL, NULL), 0);
    }
}

TEST(a_caller_may_be_killed_at_any_system_call)
{
    for (int moment = 1;; moment += is_exhaustive() ? 2 : 61) {
        const struct accel_options options = cold_start("well");
        const struct caller caller = caller_start(options, be_traced);
        if (!run_until(caller, moment)) {
            assert_usual(caller_finish(caller));
            assert_true(moment > 100);
            return;
        }
        caller_kill(caller);
        assert_no_process_left();
        assert_usual(choose_now(options));
    }
}

static int kill_worker(void *context, double fraction, const char *activity)
{
    double *next = context;
    (void)activity;
    if (fraction < *next)
        return 0;
    char *log = text_trim(read_file(scratch("starts"), NULL));
    const pid_t last = (pid_t)strtol(strrchr(log, '\n'), NULL, 10);
    siginfo_t unused;
    if (waitid(P_PID, last, &unused, WEXITED | WNOHANG | WNOWAIT) == 0 && !kill(last, SIGKILL))
        *next = 2;
    return 0;
}

static void assert_nothing_failed(struct accel_options options)
{
    struct accel_profile *profile;
    options.cache_mode = ACCEL_CACHE_ONLY;
    assert_int_equal(accel_measure(&options, &profile, NULL), ACCEL_OK);
    char *text = accel_profile_format(profile, ACCEL_FORMAT_JSON, 0);
    assert_json(parse_json(text), "complete", "true");
    assert_null(strstr(text, "worker_crashed"));
    assert_null(strstr(text, "\"timeout\""));
    accel_free(text);
    accel_profile_free(profile);
}

TEST(a_worker_that_is_killed_is_not_blamed)
{
    const int workers = workers_of_one_start();
    struct accel_options options = cold_start("killed_once");
    assert_usual(choose_now(options));
    assert_int_equal(workers_started(), 2 * workers);
    assert_nothing_failed(options);

    options = cold_start("killed");
    assert_false(choose_now(options).complete);
    setenv("FAKE_WORKER", "well", true);
    assert_usual(choose_now(options));

    double when = 0.1;
    options = cold_start("well");
    setenv("REAL_WORKER", REAL_WORKER, true);
    options.progress = kill_worker;
    options.progress_context = &when;
    choose_now(options);
    assert_true(when > 1);
    assert_nothing_failed(options);
    assert_no_process_left();
}

static int stop_here(void *context, double fraction, const char *activity)
{
    (void)context, (void)fraction, (void)activity;
    return raise(SIGSTOP);
}

TEST(a_stopped_caller_holds_others_up_only_for_its_budget)
{
    struct accel_options options = cold_start("well"), impatient = options;
    impatient.progress = stop_here;
    impatient.budget_ms = 900;
    const struct caller holder = caller_start(impatient, NULL);
    assert_int_equal(waitpid(holder.pid, NULL, WUNTRACED), holder.pid);
    options.budget_ms = 30000;
    const struct accel_choice choice = choose_now(options);
    caller_kill(holder);
    assert_usual(choice);
    assert_nothing_failed(options);
    assert_no_process_left();
}

TEST(a_caller_does_not_wait_past_its_budget_for_another)
{
    struct accel_options options = cold_start("well"), holding = options;
    holding.progress = stop_here;
    holding.budget_ms = 300000;
    const struct caller holder = caller_start(holding, NULL);
    assert_int_equal(waitpid(holder.pid, NULL, WUNTRACED), holder.pid);
    options.budget_ms = 200;
    const struct accel_choice choice = choose_now(options);
    caller_kill(holder);
    assert_false(choice.complete);
    assert_contains(choice.message, "another process is still measuring");
    assert_no_process_left();
}

static bool is_polling(pid_t pid)
{
    char text[32];
    assert_true(os_read_text(text, sizeof text, "/proc/%d/syscall", pid));
    const long number = strtol(text, NULL, 10);
#ifdef SYS_poll
    if (number == SYS_poll)
        return true;
#endif
    return number == SYS_ppoll;
}

/* As when a phone freezes an application with its children. */
TEST(time_in_suspension_is_not_remembered_as_a_hang)
{
    struct accel_options options = cold_start("hang");
    options.budget_ms = 1100;
    const struct caller caller = caller_start(options, be_traced);
    while (run_until(caller, 1) && !is_polling(caller.pid))
        continue;
    os_sleep(1.2);
    ptrace(PTRACE_DETACH, caller.pid, NULL, NULL);
    assert_false(caller_finish(caller).complete);
    assert_false(has_files(options.cache_dir, "*.json"));
    assert_no_process_left();
}

static const char *place;

static bool mount_over_place(unsigned long flags, const char *size)
{
    return unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
           mount("tmpfs", place, "tmpfs", flags, size) == 0;
}

static bool with_one_page(void)
{
    return mount_over_place(0, "size=4k");
}

static bool with_no_inode(void)
{
    return mount_over_place(0, "nr_inodes=1");
}

static bool read_only(void)
{
    return mount_over_place(MS_RDONLY, NULL);
}

/* The warning may come second, after one about the CPU. */
static void assert_answers_and_warns(struct accel_choice choice)
{
    assert_usual(choice);
    assert_int_equal(choice.warning_count, choose_now(cold_start("well")).warning_count + 1);
}

TEST(a_disk_may_be_full_or_read_only)
{
    bool (*const disks[])(void) = {with_one_page, with_no_inode, read_only};
    FOR_EACH(disk, disks, LENGTH(disks)) {
        const struct accel_options options = cold_start("well");
        assert_true(os_make_folders(place = options.cache_dir));
        assert_answers_and_warns(call_after(*disk, options));
    }
}

static bool with_home_at_place(void)
{
    unsetenv("ACCEL_PROBE_CACHE");
    unsetenv("XDG_CACHE_HOME");
    return (place ? setenv("HOME", place, true) : unsetenv("HOME")) == 0;
}

static bool with_read_only_home(void)
{
    return with_home_at_place() && read_only();
}

TEST(home_may_be_unset_absent_or_read_only)
{
    struct accel_options options = cold_start("well");
    options.cache_dir = place = NULL;
    assert_usual(call_after(with_home_at_place, options));
    place = "/proc/no/such/home";
    assert_answers_and_warns(call_after(with_home_at_place, options));
    assert_true(os_make_folders(place = scratch("home")));
    assert_answers_and_warns(call_after(with_read_only_home, options));
}

static bool as_nobody(void)
{
    return setgroups(0, NULL) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0;
}

TEST(a_cache_may_be_another_users)
{
    struct accel_options options = cold_start("well");
    assert_true(os_make_folders(options.cache_dir));
    assert_answers_and_warns(call_after(as_nobody, options));

    /* A stranger's profile is not believed, and root's is. */
    options = cold_start("well");
    assert_true(os_make_folders(options.cache_dir));
    assert_int_equal(chmod(options.cache_dir, 01777), 0);
    assert_usual(call_after(as_nobody, options));
    assert_true(has_files(options.cache_dir, "*.json"));
    options.cache_mode = ACCEL_CACHE_ONLY;
    assert_false(choose_now(options).complete);
    options.cache_mode = ACCEL_CACHE_USE;
    assert_usual(choose_now(options));
    options.cache_mode = ACCEL_CACHE_ONLY;
    assert_usual(call_after(as_nobody, options));
}

static struct rlimit limit;
static int limited;

static bool within_limit(void)
{
    unsetenv("FAKE_WORKER_LOG");
    return (limited != RLIMIT_NPROC || geteuid() != 0 || as_nobody()) &&
           setrlimit(limited, &limit) == 0;
}

/* Whatever the answer under the limit, the next one is the usual. */
static struct accel_choice call_within(int resource, rlim_t most)
{
    const struct accel_options options = cold_start("well");
    assert_true(os_make_folders(options.cache_dir) && chmod(options.cache_dir, 0777) == 0);
    limited = resource;
    limit = (struct rlimit){most, most};
    const struct accel_choice choice = call_after(within_limit, options);
    assert_usual(resource == RLIMIT_NPROC && !geteuid() ? call_after(as_nobody, options)
                                                        : choose_now(options));
    assert_no_process_left();
    if (choice.complete)
        assert_usual(choice);
    return choice;
}

TEST(descriptors_processes_and_file_size_may_run_out)
{
    assert_answers_and_warns(call_within(RLIMIT_FSIZE, 100));
    for (rlim_t most = 3; !call_within(RLIMIT_NOFILE, most).complete; most++)
        assert_true(most < 100);
    assert_contains(call_within(RLIMIT_NPROC, 0).message, "could not be started");
    for (rlim_t most = 2; most < 7; most += 2)
        call_within(RLIMIT_NPROC, most);
}

static struct accel_options for_real(void)
{
    struct accel_options options = cold_start("well");
    options.worker_path = REAL_WORKER;
    return options;
}

static bool without_sys(void)
{
    place = "/sys";
    return read_only();
}

static bool without_sys_and_proc(void)
{
    return without_sys() && mount("tmpfs", "/proc", "tmpfs", MS_RDONLY, NULL) == 0;
}

TEST(sys_may_be_missing)
{
    const struct accel_choice choice = call_after(without_sys, for_real());
    assert_true(choice.complete && choice.latency_ms > 0);
}

TEST(proc_may_be_missing_too)
{
#ifdef __SANITIZE_ADDRESS__
    print_message("ASan needs /proc\n");
    skip();
#endif
    const struct accel_choice choice = call_after(without_sys_and_proc, for_real());
    assert_true(choice.complete && choice.latency_ms > 0);
}

static const char *cgroup = "";

static bool write_setting(const char *name, const char *value)
{
    const int file = open(formatted("%s/%s", cgroup, name), O_WRONLY);
    const bool written = file >= 0 && write(file, value, strlen(value)) > 0;
    if (file >= 0)
        close(file);
    return written;
}

static bool in_a_quarter_of_a_cpu(void)
{
    return (write_setting("cpu.max", "25000 100000") ||
            write_setting("cpu.cfs_quota_us", "25000")) &&
           write_setting("cgroup.procs", "0");
}

/* A child of the group that we are in, by version 1 or 2. */
static const char *new_cgroup(const char *controller)
{
    const char *own = shell("sed -nE 's|^[0-9]+:(%s(,cpuacct)?):|\\1|p; s|^0::||p' "
                            "/proc/self/cgroup | head -n 1",
                            controller)
                          .out;
    return formatted("/sys/fs/cgroup/%.*s/accel-probe-test-%d", (int)strcspn(own, "\n"), own,
                     getpid());
}

static int remove_cgroup(void **state)
{
    (void)state;
    return rmdir(cgroup) != 0 && access(cgroup, F_OK) == 0;
}

TEST(a_quarter_of_a_cpu_gets_one_thread_and_a_profile_of_its_own)
{
    struct accel_options options = for_real();
    mkdir(cgroup = new_cgroup("cpu"), 0755);
    options.budget_ms = 0;
    assert_int_equal(call_after(in_a_quarter_of_a_cpu, options).threads, 1);
    options.budget_ms = 300000;
    const struct accel_choice choice = call_after(in_a_quarter_of_a_cpu, options);
    assert_true(choice.complete && choice.threads == 1);
    options.cache_mode = ACCEL_CACHE_ONLY;
    assert_true(call_after(in_a_quarter_of_a_cpu, options).complete);
    assert_false(choose_now(options).complete);
}

static double spare_bytes;

/* The caller is by far the largest process, so the kernel would pick it. */
static bool with_little_memory_to_spare(void)
{
    const size_t held = 200 << 20;
    const char *limit_text = formatted("%.0f", (double)held + spare_bytes);
    if (!(write_setting("memory.max", limit_text) ||
          write_setting("memory.limit_in_bytes", limit_text)) ||
        !write_setting("cgroup.procs", "0"))
        return false;
    write_setting("memory.swap.max", "0");
    write_setting("memory.swappiness", "0");
    return mmap(NULL, held, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1,
                0) != MAP_FAILED;
}

/* No process may be killed by the kernel, since some cgroups then kill all of theirs. */
TEST(a_caller_with_little_memory_to_spare_survives_every_start)
{
#ifdef __SANITIZE_ADDRESS__
    print_message("ASan needs more memory\n");
    skip();
#endif
    static const double spares[] = {20 * MIB, 150 * MIB};
    mkdir(cgroup = new_cgroup("memory"), 0755);
    FOR_EACH(spare, spares, LENGTH(spares)) {
        struct accel_options options = for_real();
        machine_of("{'pci': [['0000:01:00.0', '0300', '10de:2684', 'nvidia']], 'cuda': "
                   "{'hoards_MiB': 400}}");
        spare_bytes = *spare;
        for (int start = 0; start < 2; start++) {
            const struct accel_choice choice = call_after(with_little_memory_to_spare, options);
            assert_true(choice.latency_ms > 0);
            assert_contains(choice.message, "too little memory");
            assert_int_equal(drivers_logged("load"), !start && spare > spares);
        }
    }
    assert_contains(shell("cat %s/memory.oom_control %s/memory.events", cgroup, cgroup).out,
                    "oom_kill 0\n");
}

static int note_adjustment(void *adjustment, double fraction, const char *activity)
{
    (void)activity;
    const char *last = strrchr(text_trim(read_file(scratch("starts"), NULL)), '\n');
    return fraction > 0 && os_read_text(adjustment, 8, "/proc/%s/oom_score_adj", last + 1);
}

TEST(a_worker_is_the_kernels_first_choice_when_memory_runs_out)
{
    char adjustment[8] = "";
    struct accel_options options = cold_start("well");
    setenv("REAL_WORKER", REAL_WORKER, true);
    options.progress = note_adjustment;
    options.progress_context = adjustment;
    accel_choose("@resnet50", &options,
                 &(struct accel_choice){.size = sizeof(struct accel_choice)});
    assert_string_equal(adjustment, "1000");
}

static bool on_this_cpu(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    return sched_setaffinity(0, sizeof one, &one) == 0;
}

/* The rival spins until the caller has gone. */
static bool beside_a_rival(void)
{
    const pid_t caller = getpid();
    const pid_t rival = on_this_cpu() ? fork() : -1;
    while (!rival && getppid() == caller)
        continue;
    if (!rival)
        _exit(0);
    return rival > 0;
}

TEST(timings_on_a_busy_machine_are_marked)
{
    const struct accel_options options = for_real();
    assert_true(call_after(beside_a_rival, options).complete);
    assert_no_process_left();
    assert_int_equal(shell("grep -q '\"disturbed\":true' %s/*.json", options.cache_dir).status, 0);
}

static int fork_when_hung(void *context, double fraction, const char *activity)
{
    (void)context, (void)fraction, (void)activity;
    char log[64];
    if (!os_read_text(log, sizeof log, "%s", place) || !log[0])
        return 0;
    if (fork() == 0)
        _exit(!wait_at_gate());
    return raise(SIGKILL);
}

/* The caller forks and dies as soon as there is a line in `place`. */
static void start_and_die_after_a_fork(struct accel_options options)
{
    options.progress = fork_when_hung;
    assert_int_equal(pipe2(gate, O_CLOEXEC), 0);
    const struct caller caller = caller_start(options, NULL);
    assert_int_equal(waitid(P_PID, caller.pid, &(siginfo_t){0}, WEXITED | WNOWAIT), 0);
    caller_kill(caller);
}

static void end_the_fork(void)
{
    close(gate[0]);
    close(gate[1]);
    assert_no_process_left();
}

TEST(a_hung_worker_ends_with_its_caller_though_a_fork_lives_on)
{
    const struct accel_options options = for_real();
    place = scratch(
        formatted("%s/log", machine_of("{'opencl': {'slow': {'fault': 'hang', 'at': 'load'}}}")));
    start_and_die_after_a_fork(options);
    assert_true(drivers_logged("load") > 0);
    end_the_fork();
}

TEST(so_does_a_worker_that_starts_after_its_caller_has_died)
{
    const struct accel_options options = cold_start(formatted("adopted_by %d", getpid()));
    setenv("REAL_WORKER", REAL_WORKER, true);
    machine_of("{'opencl': {'slow': {'fault': 'hang', 'at': 'load'}}}");
    place = scratch("starts");
    start_and_die_after_a_fork(options);
    char *starts = read_file(place, NULL);
    assert_true(starts[0]);
    for (long pid; (pid = strtol(starts, &starts, 10));)
        assert_gone(pid);
    end_the_fork();
}

RUN_TESTS(T(sixty_four_cold_starts_measure_once), T(a_caller_may_be_killed_at_any_system_call),
          T(a_worker_that_is_killed_is_not_blamed),
          T(a_stopped_caller_holds_others_up_only_for_its_budget),
          T(a_caller_does_not_wait_past_its_budget_for_another),
          T(time_in_suspension_is_not_remembered_as_a_hang), T(a_disk_may_be_full_or_read_only),
          T(home_may_be_unset_absent_or_read_only), T(a_cache_may_be_another_users),
          T(descriptors_processes_and_file_size_may_run_out), T(sys_may_be_missing),
          T(proc_may_be_missing_too),
          cmocka_unit_test_teardown(a_quarter_of_a_cpu_gets_one_thread_and_a_profile_of_its_own,
                                    remove_cgroup),
          T(timings_on_a_busy_machine_are_marked),
          T(a_worker_is_the_kernels_first_choice_when_memory_runs_out),
          cmocka_unit_test_teardown(a_caller_with_little_memory_to_spare_survives_every_start,
                                    remove_cgroup),
          T(a_hung_worker_ends_with_its_caller_though_a_fork_lives_on),
          T(so_does_a_worker_that_starts_after_its_caller_has_died))
