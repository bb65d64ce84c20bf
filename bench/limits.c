/* Our kernels against what the CPU can do at most, in turn: the large matrix multiplication against
 * its instructions alone, and the bandwidth kernel against a plain read. x86-64 only. */
#include "bench/bench.h"
#include "kernels/backend.h"
#include "kernels/cpu/pool.h"
#include "os/host.h"
#include "probe/cpu/cpu.h"

#include <string.h>

enum { ROUNDS = 15, LOOPS = 200000, CHAINS = 12 };
#define ROUND_SECONDS 0.04

#ifdef __x86_64__
/* `step` adds to register \r from 14 and 15, and may use 13. */
#define BARE_LOOP(name, step)                                                                      \
    static void name(const void *job, size_t task)                                                 \
    {                                                                                              \
        (void)job, (void)task;                                                                     \
        size_t loops = LOOPS;                                                                      \
        __asm__ volatile("vzeroall\n1:\n.irp r,0,1,2,3,4,5,6,7,8,9,10,11\n" step                   \
                         "\n.endr\ndec %0\njnz 1b\nvzeroupper"                                     \
                         : "+r"(loops)                                                             \
                         :                                                                         \
                         : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7",   \
                           "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");  \
    }
#define ONTO(instruction, v) instruction " %%" v "14, %%" v "15, %%" v "\\r"
#define WITHOUT_DOT(v)                                                                             \
    "vpmaddubsw %%" v "14, %%" v "15, %%" v "13; vpmaddwd %%" v "14, %%" v "13, %%" v "13;"        \
    "vpaddd %%" v "13, %%" v "\\r, %%" v "\\r"
BARE_LOOP(fp32_avx2, ONTO("vfmadd231ps", "ymm"))
BARE_LOOP(fp32_avx512, ONTO("vfmadd231ps", "zmm"))
BARE_LOOP(int8_avx2, WITHOUT_DOT("ymm"))
BARE_LOOP(int8_avx512, WITHOUT_DOT("zmm"))
BARE_LOOP(int8_avx_vnni, ONTO("%{vex%} vpdpbusd", "ymm"))
BARE_LOOP(int8_avx512_vnni, ONTO("vpdpbusd", "zmm"))

/* Each thread reads its share from end to end. */
#define PLAIN_READ(name, isa, bytes)                                                               \
    __attribute__((target(isa))) static void name(const void *job, size_t task)                    \
    {                                                                                              \
        typedef int32_t words __attribute__((vector_size(bytes), may_alias));                      \
        const struct operands *operands = job;                                                     \
        const size_t count = buffer_bytes(&operands->input) / (bytes) / operands->test.threads;    \
        const words *at = (const words *)operands->input.data + task * count;                      \
        words first = {0}, second = {0};                                                           \
        for (const words *end = at + count; at < end; at += 4) {                                   \
            first += at[0] + at[1];                                                                \
            second += at[2] + at[3];                                                               \
        }                                                                                          \
        __asm__ volatile("" : : "x"(first + second));                                              \
    }
PLAIN_READ(read_avx2, "avx2", 32)
PLAIN_READ(read_avx512, "avx512f", 64)
#endif

static const struct reference_loop {
    const char *implementation;
    enum kernel kernel;
    enum precision precision;
    task_fn *run;
    int macs_per_step;
} peers[] = {
#ifdef __x86_64__
    {"avx2", KERNEL_MATMUL, FP32, fp32_avx2, 8},
    {"avx512", KERNEL_MATMUL, FP32, fp32_avx512, 16},
    {"avx2", KERNEL_MATMUL, INT8, int8_avx2, 32},
    {"avx512", KERNEL_MATMUL, INT8, int8_avx512, 64},
    {"avx_vnni", KERNEL_MATMUL, INT8, int8_avx_vnni, 32},
    {"avx512_vnni", KERNEL_MATMUL, INT8, int8_avx512_vnni, 64},
    {"avx2", KERNEL_BANDWIDTH, FP32, read_avx2, 0},
    {"avx512", KERNEL_BANDWIDTH, FP32, read_avx512, 0},
#endif
    {0},
};

struct peer_round {
    const struct reference_loop *peer;
    const struct operands *operands;
    struct pool *pool;
};

static void peer_run(void *opaque, int repeats)
{
    const struct peer_round *timed = opaque;
    while (repeats--)
        pool_run(timed->pool, timed->peer->run, timed->operands, timed->operands->test.threads);
}

static const struct reference_loop *peer_of(const struct test *test, const char *implementation)
{
    for (const struct reference_loop *peer = peers; peer->run; peer++)
        if (peer->kernel == test->kernel && peer->precision == test->precision &&
            strcmp(peer->implementation, implementation) == 0)
            return peer;
    return NULL;
}

static void compare(const struct device *cpu, const struct test *test, struct workspace *workspace)
{
    const bool reads = test->kernel == KERNEL_BANDWIDTH;
    const double work = reads ? test_width(test) : 2 * test_width(test) * test_depth(test);
    double ours[ROUNDS], theirs[ROUNDS], ratios[ROUNDS];
    int cpus[MAX_CPUS];
    const int cpu_count = cpu_placement(cpus, MAX_CPUS);
    struct operands operands;
    printf("%-9s %-4s %-14s ", kernel_words[test->kernel],
           reads ? "" : precision_words[test->precision], test_show_shape(test).text);
    for (int round = 0; round < ROUNDS; round++) {
        struct reason reason;
        const char *implementation;
        REQUIRE(operands_make(&operands, test, true, workspace));
        void *session = native_backend.open(cpu, &cpu->routes[0], "", &reason);
        REQUIRE(session && native_backend.prepare(session, &operands, &implementation) == PREPARED);
        ours[round] = work / 1e9 / median_seconds(native_backend.run, session, ROUND_SECONDS);
        REQUIRE(reference_verify(&operands, VERIFIED_OUTPUTS));
        native_backend.close(session);

        struct peer_round timed = {
            .peer = peer_of(test, implementation), .operands = &operands, .pool = NULL};
        if (!timed.peer) {
            printf("skipped: there is no bare loop for %s\n", implementation);
            return;
        }
        REQUIRE((timed.pool = pool_open(test->threads, cpus, cpu_count)));
        const double bare =
            reads ? work : 2.0 * LOOPS * CHAINS * timed.peer->macs_per_step * test->threads;
        theirs[round] = bare / 1e9 / median_seconds(peer_run, &timed, ROUND_SECONDS);
        pool_close(timed.pool);
        ratios[round] = ours[round] / theirs[round];
    }
    printf("%8.0f %8.0f %7.2f\n", median(ours, ROUNDS), median(theirs, ROUNDS),
           median(ratios, ROUNDS));
    fflush(stdout);
}

int main(void)
{
    struct accel_profile *profile = profile_new();
    struct workspace workspace;
    REQUIRE(profile && native_backend.find(profile, NULL) == ACCEL_OK);
    REQUIRE(workspace_open(&workspace, 256 << 20));
    const struct device *cpu = profile_cpu(profile);
    const int threads = MIN(cpu->threads, cpu->cpu.cores);
    const struct test tests[] = {
        {KERNEL_MATMUL, FP32, {1024, 1024, 1024}, .threads = threads},
        {KERNEL_MATMUL, INT8, {1024, 1024, 1024}, .threads = threads},
        {KERNEL_BANDWIDTH, FP32, {1 << 20}, .threads = threads},
        {KERNEL_BANDWIDTH, FP32, {16 << 20}, .threads = threads},
        {KERNEL_BANDWIDTH, FP32, {128 << 20}, .threads = threads},
    };
    printf(
        "\nAgainst bare instructions and a plain read: billions of operations or bytes a second\n");
    printf("%29s %8s %8s %7s\n", "", "ours", "bare", "ratio");
    FOR_EACH(test, tests, LENGTH(tests))
        compare(cpu, test, &workspace);
    workspace_close(&workspace);
    accel_profile_free(profile);
    return 0;
}
