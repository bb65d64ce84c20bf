/* The CPU as a backend: picks an instruction set for each test and shares the work out. */
#include "kernels/cpu/native.h"

#include "base/cpu_list.h"
#include "base/text.h"
#include "kernels/cpu/gemm.h"
#include "kernels/cpu/numa.h"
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

struct session {
    unsigned features;
    unsigned distrusted[PRECISION_COUNT]; /* sets of places in `isas` */
    struct cpu_layout layout;
    int cpus[MAX_CPUS], cpu_count;
    struct pool *pool;
    int threads;

    struct product product; /* the current problem, unless `run_stream` is set */
    struct stream stream;
    stream_fn *run_stream;
    size_t units, grain, tasks;
};

/* Its place in `isas`. */
static size_t isa_for_products(unsigned features, unsigned distrusted, int precision)
{
    size_t i = 0;
    while (isas[i] != &isa_portable && (isas[i]->needs & ~features || distrusted & BIT(i) ||
                                        !isas[i]->tilers[precision].multiply))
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
            isas[isa_for_products(features, 0, precision)]->tilers[precision].support;
    return status;
}

/* Only to another tuned one: the portable kernel's speed would be no truth either. */
static bool can_step_down(const struct session *session, const struct test *test, size_t *from)
{
    const unsigned distrusted = session->distrusted[test->precision];
    *from = isa_for_products(session->features, distrusted, test->precision);
    const size_t to = isa_for_products(session->features, distrusted | BIT(*from), test->precision);
    return test_is_gemm(test) && isas[to] != &isa_portable;
}

static bool step_down(void *opaque, const struct test *test)
{
    struct session *session = opaque;
    size_t from;
    if (!can_step_down(session, test, &from))
        return false;
    session->distrusted[test->precision] |= BIT(from);
    return true;
}

static const char *replaceable(void *session, const struct test *test)
{
    size_t from;
    return can_step_down(session, test, &from) ? isas[from]->name : "";
}

static void distrust_what_has_failed(struct session *session, const struct route *route)
{
    FOR_EACH(score, route->scores, route->score_count)
        for (size_t i = 0; i < LENGTH(isas); i++)
            if (list_has(score->failed_variants, isas[i]->name))
                session->distrusted[score->test.precision] |= BIT(i);
}

static void *open_session(const struct device *device, const struct route *route,
                          const char *cache_folder, struct reason *reason)
{
    (void)cache_folder;
    struct session *session = calloc(1, sizeof *session);
    if (!session) {
        reason_set(reason, REASON_OUT_OF_MEMORY, "there is no memory to measure in");
        return NULL;
    }
    session->features = cpu_features_masked(cpu_features_here(), NULL);
    session->cpu_count = cpu_placement(session->cpus, MAX_CPUS);
    session->layout = device->cpu;
    distrust_what_has_failed(session, route);
    return session;
}

static void close_session(void *opaque)
{
    struct session *session = opaque;
    pool_close(session->pool);
    free(session);
}

/* A launch is every thread being woken and waited for, with one word of work among them. */
static void copy_word(const struct stream *stream, size_t first, size_t end)
{
    if (first == 0 && end > 0)
        *(int32_t *)stream->output = *(const int32_t *)stream->input;
}

static stream_fn *stream_for(const struct streams *streams, const struct test *test)
{
    stream_fn *const by_kernel[KERNEL_COUNT] = {
        [KERNEL_DEPTHWISE3X3] = streams->depthwise[test->precision],
        [KERNEL_ELEMENTWISE] = streams->elementwise[test->precision],
        [KERNEL_SOFTMAX] = streams->softmax[test->precision],
        [KERNEL_CONVERT] = streams->convert[test->precision],
        [KERNEL_BANDWIDTH] = streams->bandwidth[test->precision],
        [KERNEL_LAUNCH] = copy_word,
    };
    return by_kernel[test->kernel];
}

static void prepare_stream(struct session *session, const struct problem *problem)
{
    const size_t task_bytes = 256 << 10, line_of_elements = 64;
    const struct test *test = &problem->test;
    const bool in_rows = kernel_rank[test->kernel] == 2;
    session->stream = (struct stream){problem->input.data,
                                      problem->weights.data,
                                      problem->output.data,
                                      {(size_t)test->shape[0], (size_t)test->shape[1]}};
    session->units = problem->output.count / (in_rows ? session->stream.shape[1] : 1);
    session->grain = problem->input.count == session->units ? line_of_elements : 1;
    size_t bytes = problem->input.count * element_bytes[problem->input.element];
    session->tasks = session->threads * MIN(MAX(bytes / task_bytes / session->threads, 1), 8);
}

/* On the CPUs that a choice of so many threads would name. */
static struct pool *open_pool(const struct session *session)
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

static void spread_buffers(const struct session *session, const struct problem *problem)
{
    const struct product *product = &session->product;
    const struct buffer *const buffers[] = {&problem->input, &problem->output,
                                            session->run_stream ? &problem->weights : NULL};
    FOR_EACH(buffer, buffers, LENGTH(buffers))
        if (*buffer)
            spread_over_nodes(session->pool, session->threads, (*buffer)->data,
                              (*buffer)->count * element_bytes[(*buffer)->element]);
    if (!session->run_stream)
        spread_over_nodes(session->pool, session->threads, product->packed,
                          product->panels * product->segments * product->steps *
                              product->step_bytes);
}

static enum prepared prepare(void *opaque, const struct problem *problem,
                             const char **implementation)
{
    struct session *session = opaque;
    const struct test *test = &problem->test;
    if (!session->pool || session->threads != test->threads) {
        pool_close(session->pool);
        session->threads = test->threads;
        session->pool = open_pool(session);
    }
    if (!session->pool)
        return NO_ROOM;

    const struct isa *isa = isa_for_streams(session->features);
    session->run_stream = stream_for(isa->streams, test);
    if (session->run_stream) {
        prepare_stream(session, problem);
    } else if (test_is_gemm(test)) {
        isa = isas[isa_for_products(session->features, session->distrusted[test->precision],
                                    test->precision)];
        if (!product_prepare(&session->product, &isa->tilers[test->precision], problem,
                             session->layout.cache_bytes[1]))
            return NO_ROOM;
    } else {
        return NO_SUCH_KERNEL;
    }
    if (session->layout.numa_nodes > 1)
        spread_buffers(session, problem);
    *implementation = isa->name;
    return PREPARED;
}

static void stream_task(const void *job, size_t task)
{
    const struct session *session = job;
    size_t grain = session->grain, grains = (session->units + grain - 1) / grain;
    size_t first = grains * task / session->tasks * grain;
    size_t end = grains * (task + 1) / session->tasks * grain;
    session->run_stream(&session->stream, first, MIN(end, session->units));
}

static void run(void *opaque, int repeats)
{
    struct session *session = opaque;
    while (repeats--) {
        if (session->run_stream)
            pool_run(session->pool, stream_task, session, session->tasks);
        else
            product_run(&session->product, session->pool);
    }
}

static double busy_seconds(void *session)
{
    return pool_busy_seconds(((struct session *)session)->pool);
}

const struct backend native_backend = {
    .find = find,
    .open = open_session,
    .close = close_session,
    .prepare = prepare,
    .run = run,
    .step_down = step_down,
    .replaceable = replaceable,
    .busy_seconds = busy_seconds,
};
