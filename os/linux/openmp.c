#include "os/linux/openmp.h"

#include "base/text.h"
#include "os/host.h"
#include "os/os.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* These are NULL in a program without them, so that none needs -ldl or -fopenmp for our sake. */
#pragma weak dlopen
#pragma weak dlsym
#pragma weak dlclose
__attribute__((weak)) int omp_get_num_procs(void);
__attribute__((weak)) int omp_get_num_places(void);
__attribute__((weak)) int omp_get_place_num_procs(int place);
__attribute__((weak)) void omp_get_place_proc_ids(int place, int *cpus);
__attribute__((weak)) void kmp_set_defaults(const char *settings);

/* Wheels bundle their own copies, so a process may have several. */
enum { MAX_RUNTIMES = 8, NAME_BYTES = 512 };

struct openmp_runtime {
    int (*count_processors)(void);
    int (*count_places)(void);
    int (*count_cpus)(int place);
    void (*get_cpus)(int place, int *cpus);
    bool starts_lazily; /* LLVM's and Intel's do. GCC's starts when it is loaded. */
};

struct query {
    char names[MAX_RUNTIMES][NAME_BYTES];
    size_t name_count;
    struct openmp_runtime runtimes[MAX_RUNTIMES + 1];
    size_t runtime_count;
    cpu_set_t pinned[MAX_CPUS / CPU_SETSIZE], widened[MAX_CPUS / CPU_SETSIZE];
    int cpus[MAX_CPUS];
};

static bool binding_is_requested(void)
{
    static const char *const variables[] = {"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY",
                                            "KMP_AFFINITY"};
    FOR_EACH(variable, variables, LENGTH(variables))
        if (os_variable(*variable))
            return true;
    return false;
}

/* Any question would start such a runtime, and it would then ignore settings that the application
 * has yet to make. One that has started registers itself, in a file or else in a variable. */
static bool lazy_runtime_has_started(void)
{
    char name[64], path[96];
    if (os_variable(SET_TEXT(name, "__KMP_REGISTERED_LIB_%d", (int)getpid())))
        return true;
    ADD_TEXT(name, "_%d", (int)getuid());
    return os_variable(name) || access(SET_TEXT(path, "/dev/shm/%s", name), F_OK) == 0 ||
           access(SET_TEXT(path, "/tmp/%s", name), F_OK) == 0;
}

static void add_runtime(struct query *query, struct openmp_runtime runtime)
{
    if (runtime.count_processors && runtime.count_places && runtime.count_cpus &&
        runtime.get_cpus && (!runtime.starts_lazily || lazy_runtime_has_started()))
        query->runtimes[query->runtime_count++] = runtime;
}

static int note_loaded_object(struct dl_phdr_info *object, size_t size, void *context)
{
    struct query *query = context;
    const char *file = object->dlpi_name ? strrchr(object->dlpi_name, '/') : NULL;
    (void)size;
    if (file && (starts_with(file, "/libgomp") || starts_with(file, "/libomp") ||
                 starts_with(file, "/libiomp")))
        text_copy(query->names[query->name_count++], NAME_BYTES, object->dlpi_name);
    return query->name_count == MAX_RUNTIMES;
}

/* A thread that is on no place was pinned by the application itself, and that stands. The places
 * of GOMP_CPU_AFFINITY ignore taskset, so no more count than the process started with. */
static void add_places(struct query *query, const struct openmp_runtime *runtime)
{
    cpu_set_t all[LENGTH(query->pinned)] = {0};
    bool is_on_a_place = false;
    const int places = runtime->count_places(), processors = runtime->count_processors();
    for (int place = 0; place < places; place++) {
        cpu_set_t own[LENGTH(all)] = {0};
        const int count = runtime->count_cpus(place);
        if (count < 1 || count > MAX_CPUS)
            continue;
        runtime->get_cpus(place, query->cpus);
        FOR_EACH(cpu, query->cpus, count)
            CPU_SET_S(*cpu, sizeof own, own);
        is_on_a_place |= CPU_EQUAL_S(sizeof own, own, query->pinned);
        if (CPU_COUNT_S(sizeof all, all) < processors)
            CPU_OR_S(sizeof all, all, all, own);
    }
    if (is_on_a_place)
        CPU_OR_S(sizeof all, query->widened, query->widened, all);
}

/* This runs on a thread of its own, because LLVM's runtime pins any thread that calls it. The
 * kernel then takes out the CPUs that a cpuset has lost since the runtime started. */
static void *ask_runtimes(void *context)
{
    struct query *query = context;
    FOR_EACH(runtime, query->runtimes, query->runtime_count)
        add_places(query, runtime);
    if (sched_setaffinity(0, sizeof query->widened, query->widened) == 0)
        sched_getaffinity(0, sizeof query->widened, query->widened);
    return NULL;
}

static void ask_on_new_thread(struct query *query)
{
    pthread_t thread;
    sigset_t all, before;
    sigfillset(&all); /* The application's signals are not for this thread. */
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const bool started = pthread_create(&thread, NULL, ask_runtimes, query) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started)
        pthread_join(thread, NULL);
}

bool openmp_widen_affinity(cpu_set_t *affinity, size_t bytes)
{
    struct query *query = binding_is_requested() ? calloc(1, sizeof *query) : NULL;
    void *libraries[MAX_RUNTIMES] = {0};
    if (!query)
        return false;
    bytes = MIN(bytes, sizeof query->pinned);
    memcpy(query->pinned, affinity, bytes);
    memcpy(query->widened, affinity, bytes);
    add_runtime(query, (struct openmp_runtime){.count_processors = omp_get_num_procs,
                                               .count_places = omp_get_num_places,
                                               .count_cpus = omp_get_place_num_procs,
                                               .get_cpus = omp_get_place_proc_ids,
                                               .starts_lazily = kmp_set_defaults != NULL});
    if (dlopen && dlsym && dlclose)
        dl_iterate_phdr(note_loaded_object, query);
    for (size_t i = 0; i < query->name_count; i++) {
        void *library = libraries[i] = dlopen(query->names[i], RTLD_LAZY | RTLD_NOLOAD);
        if (library)
            add_runtime(query, (struct openmp_runtime){
                                   .count_processors = dlsym(library, "omp_get_num_procs"),
                                   .count_places = dlsym(library, "omp_get_num_places"),
                                   .count_cpus = dlsym(library, "omp_get_place_num_procs"),
                                   .get_cpus = dlsym(library, "omp_get_place_proc_ids"),
                                   .starts_lazily = dlsym(library, "kmp_set_defaults") != NULL});
    }
    if (query->runtime_count)
        ask_on_new_thread(query);
    FOR_EACH(library, libraries, query->name_count)
        if (*library)
            dlclose(*library);
    const bool is_wider = memcmp(affinity, query->widened, bytes) != 0;
    memcpy(affinity, query->widened, bytes);
    free(query);
    return is_wider;
}
