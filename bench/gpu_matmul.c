/* Our fastest fp32 matmul on each API's first device, in turn with a peer on the same queue and
 * buffers: CLBlast, and a plain tiled shader. Both results are checked against the reference.
 * Usage: gpu_matmul PLAIN_SPIRV */
#include "bench/bench.h"
#include "kernels/opencl/session.h"
#include "kernels/vulkan/session.h"
#include "os/file.h"
#include "os/os.h"

#include <clblast_c.h>
#include <math.h>
#include <string.h>

enum { ROUNDS = 7, SAMPLES = 256, PLAIN_TILE = 16 };
#define ROUND_SECONDS 0.2

static const char *plain_shader;

static void run_clblast(void *opaque, int repeats)
{
    struct opencl_session *session = opaque;
    const int64_t *shape = session->gpu.operands.test.shape;
    const size_t m = shape[0], n = shape[1], k = shape[2];
    while (repeats--)
        REQUIRE(CLBlastSgemm(CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeNo, m, n, k,
                             1, session->buffers[SLOT_SOURCE], 0, k, session->buffers[SLOT_WEIGHTS],
                             0, n, 0, session->buffers[SLOT_RESULT], 0, n, &session->queue,
                             NULL) == CLBlastSuccess);
    REQUIRE(session->device.cl.Finish(session->queue) == CL_SUCCESS);
}

static void build_plain(struct vulkan_session *session, VkPipeline *pipeline)
{
    const struct vulkan *vk = &session->at.vk;
    VkShaderModuleCreateInfo code = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO};
    VkComputePipelineCreateInfo info = {
        VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT, .pName = "main"},
        .layout = session->layout};
    char *file;
    REQUIRE(os_read_file(plain_shader, 1 << 20, &file, &code.codeSize) == 0);
    code.pCode = (const uint32_t *)file;
    REQUIRE(!vk->CreateShaderModule(session->device, &code, NULL, &info.stage.module));
    REQUIRE(!vk->CreateComputePipelines(session->device, VK_NULL_HANDLE, 1, &info, NULL, pipeline));
    vk->DestroyShaderModule(session->device, info.stage.module, NULL);
    free(file);
}

/* It takes the place of a pipeline that no fp32 matmul uses. */
static void run_plain(void *opaque, int repeats)
{
    struct vulkan_session *session = opaque;
    struct gpu_launch *launch = &session->launch;
    if (!session->pipelines[ARITHMETIC_DOT][0])
        build_plain(session, &session->pipelines[ARITHMETIC_DOT][0]);
    launch->arithmetic = ARITHMETIC_DOT;
    launch->variant = kernel_variants;
    launch->groups[0] = launch->shape[1] / PLAIN_TILE;
    launch->groups[1] = launch->shape[0] / PLAIN_TILE;
    vulkan_launch(&session->gpu, repeats);
}

static const struct matmul_comparison {
    const struct backend *backend;
    const char *peer;
    void (*run_peer)(void *session, int repeats);
    int64_t shapes[3][TEST_RANK];
} contests[] = {
    {&opencl_backend,
     "CLBlast",
     run_clblast,
     {{512, 512, 512}, {1024, 1024, 1024}, {128, 3072, 768}}},
    {&vulkan_backend, "plain", run_plain, {{192, 256, 256}, {256, 512, 512}, {64, 768, 768}}},
};

/* The median rate of one turn, in billions of operations a second. */
static double time_round(void (*run)(void *, int), struct gpu *gpu)
{
    double seconds[1024];
    size_t count = 0;
    run(gpu, 1);
    for (double end = os_now() + ROUND_SECONDS;
         count < LENGTH(seconds) && (!count || os_now() < end);) {
        double start = os_now();
        run(gpu, 1);
        seconds[count++] = os_now() - start;
    }
    gpu_driver_ops.fetch(gpu);
    require(gpu_ok(gpu), gpu->fault.message);
    REQUIRE(reference_verify(&gpu->operands, SAMPLES));
    return 2 * test_width(&gpu->operands.test) * test_depth(&gpu->operands.test) /
           median(seconds, count) / 1e9;
}

static double our_round(struct gpu *gpu, const struct test *test, const char *variant,
                        struct workspace *workspace)
{
    struct operands operands;
    const char *unused;
    REQUIRE(operands_make(&operands, test, false, workspace) &&
            gpu_prepare(gpu, &operands, &unused) == PREPARED);
    gpu_driver_ops.stage(gpu, variant);
    return gpu_driver_ops.use(gpu, variant) ? time_round(gpu_run, gpu) : 0;
}

static void compare(const struct matmul_comparison *comparison, struct gpu *gpu,
                    const struct test *test, struct workspace *workspace)
{
    const char *names[MAX_KERNEL_VARIANTS], *best = NULL;
    double ours[ROUNDS], theirs[ROUNDS], ratios[ROUNDS], fastest = 0;
    for (int i = 0, count = gpu_driver_ops.list_variants(gpu, test, names); i < count; i++) {
        const double rate = our_round(gpu, test, names[i], workspace);
        best = rate > fastest ? names[i] : best;
        fastest = fmax(rate, fastest);
    }
    REQUIRE(best);
    for (int round = 0; round < ROUNDS; round++) {
        ours[round] = our_round(gpu, test, best, workspace);
        const struct host_buffer *weights = &gpu->operands.weights;
        gpu_driver_ops.stage(gpu, best); /* which spoils our result */
        gpu->api->write(gpu, SLOT_WEIGHTS, weights->data, buffer_bytes(weights)); /* not packed */
        theirs[round] = time_round(comparison->run_peer, gpu);
        ratios[round] = ours[round] / theirs[round];
    }
    printf("%4ld x %4ld x %4ld  %-10s %8.2f %8.2f %7.2f\n", test->shape[0], test->shape[1],
           test->shape[2], best, median(ours, ROUNDS), median(theirs, ROUNDS),
           median(ratios, ROUNDS));
    fflush(stdout);
}

int main(int argc, char **argv)
{
    struct workspace workspace;
    REQUIRE(argc == 2 && workspace_open(&workspace, 128 << 20));
    plain_shader = argv[1];
    FOR_EACH(comparison, contests, LENGTH(contests)) {
        struct accel_profile *profile = profile_new();
        struct reason reason;
        REQUIRE(profile && comparison->backend->find(profile, NULL) == ACCEL_OK);
        require(profile->device_count,
                "finding a device; on Debian: apt-get install pocl-opencl-icd mesa-vulkan-drivers");
        const struct route *route = profile->devices[0].routes;
        struct gpu *gpu = comparison->backend->open(profile->devices, route, "", &reason);
        require(gpu, reason.message);
        printf("\nfp32 matmul through %s, %s %s: GFLOP/s, medians of %d rounds\n",
               api_titles[route->api], route->driver, route->driver_version, ROUNDS);
        printf("%18s  %-10s %8s %8s %7s\n", "m x n x k", "", "ours", comparison->peer, "ratio");
        FOR_EACH(shape, comparison->shapes, LENGTH(comparison->shapes))
            compare(comparison, gpu,
                    &(struct test){.kernel = KERNEL_MATMUL,
                                   .precision = FP32,
                                   .shape = {(*shape)[0], (*shape)[1], (*shape)[2]},
                                   .threads = UNKNOWN},
                    &workspace);
        comparison->backend->close(gpu);
        accel_profile_free(profile);
    }
    workspace_close(&workspace);
    return 0;
}
