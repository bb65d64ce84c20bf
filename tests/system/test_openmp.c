/* A real OpenMP runtime pins the calling thread. Each test runs in a child, which loads one. */
#include "core/profile.h"
#include "os/host.h"
#include "store/fingerprint.h"
#include "store/results.h"
#include "tests/support/support.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#define GNU "libgomp.so.1"
#define LLVM "libomp.so.5"

struct program {
    const char *runtime, *variable, *value;
    bool leaves_it_idle;
    int taskset_cpus; /* 0 for all */
};

static int own_cpus(void)
{
    cpu_set_t set;
    return sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : 0;
}

/* The CPUs of this thread before and after, and then what the limits and a worker see. */
static void *report(void *output)
{
    const struct accel_options options = {.size = sizeof options,
                                          .apis = "native",
                                          .budget_ms = 120000,
                                          .worker_path =
                                              built("libexec/accel-probe/accel-probe-worker")};
    struct resource_limits limits;
    struct accel_profile *profile;
    const int before = own_cpus();
    resource_limits_read("", &limits);
    if (accel_list(&options, &profile, NULL) != ACCEL_OK)
        return NULL;
    fprintf(output, "%d %d: %d %d %" PRIx64 " %" PRIx64, before, own_cpus(), limits.cpus,
            profile_cpu(profile)->cpu.hardware_threads,
            fingerprint(&(struct host){0}, &limits).hash, result_key_machine(profile));
    return NULL;
}

static void keep_first_cpus(int count)
{
    cpu_set_t set;
    sched_getaffinity(0, sizeof set, &set);
    for (int cpu = CPU_SETSIZE - 1; CPU_COUNT(&set) > count; cpu--)
        CPU_CLR(cpu, &set);
    sched_setaffinity(0, sizeof set, &set);
}

/* As in Python, the runtime is loaded locally, and the call comes from a later thread. */
static const char *run(struct program program)
{
    enum { NOT_INSTALLED = 77 };
    int status;
    fflush(NULL);
    const pid_t child = fork();
    if (child == 0) {
        pthread_t thread;
        FILE *output = fopen(scratch("report"), "w");
        if (program.taskset_cpus)
            keep_first_cpus(program.taskset_cpus);
        if (program.variable)
            setenv(program.variable, program.value, true);
        void *library = program.runtime ? dlopen(program.runtime, RTLD_NOW | RTLD_LOCAL) : NULL;
        if (program.runtime && !library)
            _exit(NOT_INSTALLED);
        int (*count_places)(void) = library ? dlsym(library, "omp_get_num_places") : NULL;
        if (count_places && !program.leaves_it_idle)
            count_places();
        pthread_create(&thread, NULL, report, output);
        pthread_join(thread, NULL);
        if (library && program.leaves_it_idle) { /* One that has not started still reads this. */
            int (*most_threads)(void) = dlsym(library, "omp_get_max_threads");
            setenv("OMP_NUM_THREADS", "77", true);
            fprintf(output, " threads %d", most_threads());
        }
        fclose(output);
        unlink(formatted("/dev/shm/__KMP_REGISTERED_LIB_%d_%d", getpid(), getuid()));
        _exit(0);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    if (WIFEXITED(status) && WEXITSTATUS(status) == NOT_INSTALLED) {
        print_message("%s is not installed\n", program.runtime);
        skip();
    }
    assert_int_equal(status, 0);
    return read_file(scratch("report"), NULL);
}

static void assert_pinning_is_undone(const char *runtime, const char *variable, const char *value)
{
    if (own_cpus() < 2) {
        print_message("this needs two CPUs\n");
        skip();
    }
    for (int cpus = 1; cpus <= 2; cpus++) {
        const char *unpinned = run((struct program){.taskset_cpus = cpus});
        assert_contains(unpinned, formatted(": %d %d ", cpus, cpus));
        assert_string_equal(
            run((struct program){
                .runtime = runtime, .variable = variable, .value = value, .taskset_cpus = cpus}),
            formatted("1 1%s", strchr(unpinned, ':')));
    }
}

TEST(gccs_runtime_costs_no_cpus_and_taskset_still_counts)
{
    assert_pinning_is_undone(GNU, "OMP_PROC_BIND", "true");
    assert_pinning_is_undone(GNU, "OMP_PLACES", "threads");
    cpu_set_t own;
    const char *cpus = "";
    sched_getaffinity(0, sizeof own, &own);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        cpus = CPU_ISSET(cpu, &own) ? formatted("%s %d", cpus, cpu) : cpus;
    assert_pinning_is_undone(GNU, "GOMP_CPU_AFFINITY", cpus);
}

TEST(llvms_runtime_costs_no_cpus_and_taskset_still_counts)
{
    assert_pinning_is_undone(LLVM, "OMP_PLACES", "threads");
    assert_pinning_is_undone(LLVM, "KMP_AFFINITY", "granularity=fine,compact");
}

TEST(a_runtime_that_has_not_started_is_not_started)
{
    assert_contains(
        run((struct program){
            .runtime = LLVM, .variable = "OMP_PROC_BIND", .value = "true", .leaves_it_idle = true}),
        " threads 77");
}

RUN_TESTS(T(gccs_runtime_costs_no_cpus_and_taskset_still_counts),
          T(llvms_runtime_costs_no_cpus_and_taskset_still_counts),
          T(a_runtime_that_has_not_started_is_not_started))
