/* The CPU as a backend: picks an instruction set for each test and shares the work out. */
#include "kernels/backend.h"

#include "base/cpu_list.h"
#include "base/text.h"
#include "kernels/cpu/gemm.h"
#include "kernels/cpu/pool.h"
#include "probe/cpu/cpu.h"
#include "probe/cpu/features.h"

#include <stdlib.h>

/* The best first. */
static const struct isa *const isas[] = {
#ifdef __x86_64__
    &isa_amx,      &isa_avx512_fp16, &isa_avx512_bf16, &isa_avx512_vnni,
    &isa_avx512,   &isa_avx_vnni,    &isa_avx2,
#elif defined(__aarch64__)
    &isa_neon_bf16, &isa_neon_i8mm, &isa_neon_dot, &isa_neon_fp16, &isa_neon,
#endif
    &isa_portable,
};

struct cpu_session {
    unsigned features;
    unsigned excluded[PRECISION_COUNT]; /* sets of places in `isas` */
    struct cpu_layout layout;
    int cpus[MAX_CPUS], cpu_count;
    struct pool *pool;
    int threads;

    struct gemm gemm; /* the current problem, unless `run_stream` is set */
    struct stream_args stream;
    stream_fn *run_stream;
    size_t units, grain, tasks;
};

/* Its place in `isas`. */
static size_t isa_for_gemm(unsigned features, unsigned excluded, enum precision precision)
{
    size_t i = 0;
    while (isas[i] != &isa_portable && (isas[i]->needs & ~features || excluded & BIT(i) ||
                                        !isas[i]->microkernels[precision].multiply))
        i++;
    return i;
}

static const struct isa *isa_for_streams(unsigned features)
{
    for (size_t i = 0; i < LENGTH(isas); i++)
        if (!(isas[i]->needs & ~features) && isas[i]->streams)
            return isas[i];
    return &isa_portable;
}

static int find(struct accel_profile *profile, struct accel_error *error)
{
    int status = cpu_find(profile, error);
    unsigned features = cpu_features_masked(cpu_features_here(), NULL);
    for (int precision = 0; precision < PRECISION_COUNT && !status; precision++)
        profile_cpu(profile)->routes[0].precisions[precision] =
            isas[isa_for_gemm(features, 0, precision)]->microkernels[precision].support;
    return status;
}

/* Only to another tuned one: the portable kernel's speed would be no truth either. */
static bool can_fall_back(const struct cpu_session *session, const struct test *test, size_t *from)
{
    const unsigned excluded = session->excluded[test->precision];
    *from = isa_for_gemm(session->features, excluded, test->precision);
    const size_t to = isa_for_gemm(session->features, excluded | BIT(*from), test->precision);
    return test_is_gemm(test) && isas[to] != &isa_portable;
}

static bool fall_back(void *opaque, const struct test *test)
{
    struct cpu_session *session = opaque;
    size_t from;
    if (!can_fall_back(session, test, &from))
        return false;
    session->excluded[test->precision] |= BIT(from);
    return true;
}

static const char *fallible_code(void *session, const struct test *test)
{
    size_t from;
    return can_fall_back(session, test, &from) ? isas[from]->name : "";
}

static void exclude_failed_isas(struct cpu_session *session, const struct route *route)
{
    FOR_EACH(score, route->scores, route->score_count)
        for (size_t i = 0; i < LENGTH(isas); i++)
            if (list_has(score->failed_variants, isas[i]->name))
                session->excluded[score->test.precision] |= BIT(i);
}

static void *open_session(const struct device *device, const struct route *route,
                          const char *cache_folder, struct reason *reason)
{
    (void)cache_folder;
    struct cpu_session *session = calloc(1, sizeof *session);
    if (!session) {
        reason_set(reason, REASON_OUT_OF_MEMORY, "there is no memory to measure in");
        return NULL;
    }
    session->features = cpu_features_masked(cpu_features_here(), NULL);
    session->cpu_count = cpu_placement(session->cpus, MAX_CPUS);
    session->layout = device->cpu;
    exclude_failed_isas(session, route);
    return session;
}

static void close_session(void *opaque)
{
    struct cpu_session *session = opaque;
    pool_close(session->pool);
    free(session);
}

/* A launch is every thread being woken and waited for, with one word of work among them. */
static void copy_word(const struct stream_args *stream, size_t first, size_t end)
{
    if (first == 0 && end > 0)
        *(int32_t *)stream->output = *(const int32_t *)stream->input;
}

static stream_fn *stream_for(const struct stream_kernels *streams, const struct test *test)
{
    stream_fn *const by_kernel[KERNEL_COUNT] = {
        [KERNEL_DEPTHWISE3X3] = streams->depthwise[test->precision],
        [KERNEL_ELEMENTWISE] = streams->elementwise[test->precision],
        [KERNEL_SOFTMAX] = streams->softmax[test->precision],
        [KERNEL_CONVERT] = streams->convert[test->precision],
        [KERNEL_BANDWIDTH] = streams->bandwidth[test->precision],
        [KERNEL_LAUNCH] = copy_word,
        [KERNEL_SCALAR] = follow_chains,
    };
    return by_kernel[test->kernel];
}

static void prepare_stream(struct cpu_session *session, const struct operands *operands)
{
    /* Claiming a task costs a trip between cores, as long as reading 50 KiB from a cache. */
    const size_t task_bytes = 1 << 20, line_of_elements = 64;
    const struct test *test = &operands->test;
    const bool in_rows = kernel_rank[test->kernel] == 2;
    session->stream =
        (struct stream_args){.input = operands->input.data,
                             .weights = operands->weights.data,
                             .output = operands->output.data,
                             .shape = {(size_t)test->shape[0], (size_t)test->shape[1]}};
    session->units = operands->output.count / (in_rows ? session->stream.shape[1] : 1);
    session->grain = operands->input.count == session->units ? line_of_elements : 1;
    size_t bytes = operands->input.count * element_bytes[operands->input.element];
    session->tasks = session->threads * MIN(MAX(bytes / task_bytes / session->threads, 1), 8);
}

/* On the CPUs that a choice of so many threads would name. */
static struct pool *open_pool(const struct cpu_session *session)
{
    char text[CPU_LIST_BYTES];
    struct cpu_list fast = {0};
    const bool any =
        !cpu_list_add(&fast, cpu_layout_fastest_cpus(&session->layout, session->threads, text));
    int cpus[MAX_CPUS], count = 0;
    FOR_EACH(cpu, session->cpus, session->cpu_count)
        if (any || fast.has[*cpu])
            cpus[count++] = *cpu;
    return pool_open(session->threads, cpus, count);
}

static void distribute_buffers(const struct cpu_session *session, const struct operands *operands)
{
    const struct gemm *gemm = &session->gemm;
    const struct host_buffer *const buffers[] = {&operands->input, &operands->output,
                                                 session->run_stream ? &operands->weights : NULL};
    FOR_EACH(buffer, buffers, LENGTH(buffers))
        if (*buffer)
            numa_distribute(session->pool, session->threads, (*buffer)->data,
                            (*buffer)->count * element_bytes[(*buffer)->element]);
    if (!session->run_stream)
        numa_distribute(session->pool, session->threads, gemm->packed,
                        gemm->panels * gemm->segments * gemm->steps * gemm->step_bytes);
}

static enum prepare_result prepare(void *opaque, const struct operands *operands,
                                   const char **implementation)
{
    struct cpu_session *session = opaque;
    const struct test *test = &operands->test;
    if (!session->pool || session->threads != test->threads) {
        pool_close(session->pool);
        session->threads = test->threads;
        session->pool = open_pool(session);
    }
    if (!session->pool)
        return NO_ROOM;

    const struct isa *isa =
        test->kernel == KERNEL_SCALAR ? &isa_portable : isa_for_streams(session->features);
    session->run_stream = stream_for(isa->streams, test);
    if (session->run_stream) {
        prepare_stream(session, operands);
    } else if (test_is_gemm(test)) {
        isa = isas[isa_for_gemm(session->features, session->excluded[test->precision],
                                test->precision)];
        if (!gemm_prepare(&session->gemm, &isa->microkernels[test->precision], operands,
                          session->layout.cache_bytes[1]))
            return NO_ROOM;
    } else {
        return NO_SUCH_KERNEL;
    }
    if (session->layout.numa_nodes > 1)
        distribute_buffers(session, operands);
    *implementation = isa->name;
    return PREPARED;
}

static void stream_task(const void *job, size_t task)
{
    const struct cpu_session *session = job;
    size_t grain = session->grain, grains = (session->units + grain - 1) / grain;
    size_t first = grains * task / session->tasks * grain;
    size_t end = grains * (task + 1) / session->tasks * grain;
    session->run_stream(&session->stream, first, MIN(end, session->units));
}

static void run(void *opaque, int repeats)
{
    struct cpu_session *session = opaque;
    while (repeats--) {
        if (session->run_stream)
            pool_run(session->pool, stream_task, session, session->tasks);
        else
            gemm_run(&session->gemm, session->pool);
    }
}

static double busy_seconds(void *session)
{
    return pool_busy_seconds(((struct cpu_session *)session)->pool);
}

const struct backend native_backend = {
    .find = find,
    .open = open_session,
    .close = close_session,
    .prepare = prepare,
    .run = run,
    .fall_back = fall_back,
    .fallible_code = fallible_code,
    .busy_seconds = busy_seconds,
};
