/* Our matrix multiplication against oneDNN's, in turn, like for like: the same operands and
 * threads, and weights packed beforehand on both sides. Both results are checked against the
 * reference. */
#include "bench/bench.h"
#include "kernels/backend.h"
#include "os/os.h"

#include <dnnl.h>
#include <math.h>
#include <omp.h>

enum { ROUNDS = 15, SAMPLES = 256 };
#define ROUND_SECONDS 0.04

static const int64_t shapes[][TEST_RANK] = {
    {1024, 1024, 1024}, {128, 3072, 768}, {3136, 64, 576}, {49, 512, 4608}, {1, 4096, 4096},
};

#define DNNL(call) require((call) == dnnl_success, #call)

struct dnnl_peer {
    dnnl_engine_t engine;
    dnnl_stream_t stream;
    dnnl_primitive_t matmul;
    dnnl_exec_arg_t arguments[3];
};

static dnnl_memory_desc_t describe(int64_t rows, int64_t columns, enum element element,
                                   dnnl_format_tag_t layout)
{
    static const dnnl_data_type_t types[] = {[ELEMENT_F32] = dnnl_f32,
                                             [ELEMENT_U8] = dnnl_u8,
                                             [ELEMENT_S8] = dnnl_s8,
                                             [ELEMENT_S32] = dnnl_s32};
    dnnl_memory_desc_t description;
    DNNL(dnnl_memory_desc_init_by_tag(&description, 2, (dnnl_dims_t){rows, columns}, types[element],
                                      layout));
    return description;
}

static dnnl_memory_t wrap(const struct dnnl_peer *peer, const dnnl_memory_desc_t *description,
                          void *data)
{
    dnnl_memory_t memory;
    DNNL(dnnl_memory_create(&memory, description, peer->engine, data));
    return memory;
}

/* Into the same huge pages as ours. */
static dnnl_memory_t reorder_weights(const struct dnnl_peer *peer, const struct operands *operands,
                                     const dnnl_memory_desc_t *packed)
{
    const int64_t *shape = operands->test.shape;
    dnnl_memory_desc_t plain = describe(shape[2], shape[1], operands->weights.element, dnnl_ab);
    void *room = workspace_take(operands->workspace, dnnl_memory_desc_get_size(packed));
    REQUIRE(room);
    dnnl_exec_arg_t arguments[] = {{DNNL_ARG_FROM, wrap(peer, &plain, operands->weights.data)},
                                   {DNNL_ARG_TO, wrap(peer, packed, room)}};
    dnnl_primitive_desc_t plan;
    dnnl_primitive_t reorder;
    DNNL(dnnl_reorder_primitive_desc_create(&plan, &plain, peer->engine, packed, peer->engine,
                                            NULL));
    DNNL(dnnl_primitive_create(&reorder, plan));
    DNNL(dnnl_primitive_execute(reorder, peer->stream, 2, arguments));
    DNNL(dnnl_stream_wait(peer->stream));
    dnnl_primitive_destroy(reorder);
    dnnl_primitive_desc_destroy(plan);
    dnnl_memory_destroy(arguments[0].memory);
    return arguments[1].memory;
}

static void peer_prepare(struct dnnl_peer *peer, const struct operands *operands)
{
    const int64_t m = operands->test.shape[0], n = operands->test.shape[1],
                  k = operands->test.shape[2];
    dnnl_memory_desc_t a = describe(m, k, operands->input.element, dnnl_ab);
    dnnl_memory_desc_t b = describe(k, n, operands->weights.element, dnnl_format_tag_any);
    dnnl_memory_desc_t c = describe(m, n, operands->output.element, dnnl_ab);
    dnnl_matmul_desc_t operation;
    dnnl_primitive_desc_t plan;
    DNNL(dnnl_matmul_desc_init(&operation, &a, &b, NULL, &c));
    DNNL(dnnl_primitive_desc_create(&plan, &operation, NULL, peer->engine, NULL));
    DNNL(dnnl_primitive_create(&peer->matmul, plan));
    const dnnl_memory_desc_t *packed = dnnl_primitive_desc_query_md(plan, dnnl_query_weights_md, 0);
    peer->arguments[0] = (dnnl_exec_arg_t){DNNL_ARG_SRC, wrap(peer, &a, operands->input.data)};
    peer->arguments[1] =
        (dnnl_exec_arg_t){DNNL_ARG_WEIGHTS, reorder_weights(peer, operands, packed)};
    peer->arguments[2] = (dnnl_exec_arg_t){DNNL_ARG_DST, wrap(peer, &c, operands->output.data)};
    dnnl_primitive_desc_destroy(plan);
}

static void peer_run(void *opaque, int repeats)
{
    const struct dnnl_peer *peer = opaque;
    while (repeats--)
        DNNL(dnnl_primitive_execute(peer->matmul, peer->stream, 3, peer->arguments));
    DNNL(dnnl_stream_wait(peer->stream));
}

/* The median rate of one turn, in billions of operations a second. */
static double time_round(void (*run)(void *, int), void *runner, const struct operands *operands)
{
    const double seconds = median_seconds(run, runner, ROUND_SECONDS);
    REQUIRE(reference_verify(operands, SAMPLES));
    return 2 * test_width(&operands->test) * test_depth(&operands->test) / seconds / 1e9;
}

static void compare(const struct device *cpu, const struct test *test, struct dnnl_peer *peer,
                    struct workspace *workspace)
{
    double ours[ROUNDS], theirs[ROUNDS], ratios[ROUNDS];
    const char *implementation = "";
    for (int round = 0; round < ROUNDS; round++) {
        struct operands operands;
        struct reason reason;
        /* 7-bit weights, because without VNNI both sides saturate on more. */
        REQUIRE(operands_make(&operands, test, true, workspace));
        void *session = native_backend.open(cpu, &cpu->routes[0], "", &reason);
        REQUIRE(session && native_backend.prepare(session, &operands, &implementation) == PREPARED);
        ours[round] = time_round(native_backend.run, session, &operands);
        native_backend.close(session); /* neither side's threads may spin in the other's turn */

        REQUIRE(operands_make(&operands, test, true, workspace));
        peer_prepare(peer, &operands);
        theirs[round] = time_round(peer_run, peer, &operands);
        dnnl_primitive_destroy(peer->matmul);
        for (size_t i = 0; i < LENGTH(peer->arguments); i++)
            dnnl_memory_destroy(peer->arguments[i].memory);
        os_sleep(0.03); /* until OpenMP's threads have gone to sleep */
        ratios[round] = ours[round] / theirs[round];
    }
    printf("%-5s %4ld x %4ld x %4ld  %-12s %8.0f %8.0f %7.2f\n", precision_words[test->precision],
           test->shape[0], test->shape[1], test->shape[2], implementation, median(ours, ROUNDS),
           median(theirs, ROUNDS), median(ratios, ROUNDS));
    fflush(stdout);
}

int main(void)
{
    struct accel_profile *profile = profile_new();
    struct workspace workspace;
    struct dnnl_peer peer;
    REQUIRE(profile && native_backend.find(profile, NULL) == ACCEL_OK);
    REQUIRE(workspace_open(&workspace, 256 << 20));
    DNNL(dnnl_engine_create(&peer.engine, dnnl_cpu, 0));
    DNNL(dnnl_stream_create(&peer.stream, peer.engine, dnnl_stream_default_flags));
    const struct device *cpu = profile_cpu(profile);
    int threads = MIN(cpu->threads, cpu->cpu.cores);
    omp_set_num_threads(threads);

    printf("Matrix multiplication on %s, %d threads: billions of operations a second, medians of "
           "%d rounds\n",
           cpu->name, threads, ROUNDS);
    printf("%-5s %18s  %-12s %8s %8s %7s\n", "", "m x n x k", "", "ours", "oneDNN", "ratio");
    for (size_t i = 0; i < 2 * LENGTH(shapes); i++) {
        const int64_t *shape = shapes[i % LENGTH(shapes)];
        struct test test = {.kernel = KERNEL_MATMUL,
                            .precision = i < LENGTH(shapes) ? FP32 : INT8,
                            .shape = {shape[0], shape[1], shape[2]},
                            .threads = threads};
        compare(cpu, &test, &peer, &workspace);
    }
    dnnl_stream_destroy(peer.stream);
    dnnl_engine_destroy(peer.engine);
    workspace_close(&workspace);
    accel_profile_free(profile);
    return 0;
}
