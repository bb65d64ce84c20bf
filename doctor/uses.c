#include "doctor/uses.h"

#include "doctor/backends.h"
#include "doctor/doubts.h"
#include "doctor/torch.h"
#include "select/runtimes.h"

#define GGML(tools, variables, options)                                                            \
    "with " tools " installed, build it in its source folder",                                     \
        variables "cmake -B build " options " && cmake --build build"
#define GGML_CUDA(toolkit)                                                                         \
    GGML(toolkit, "", "-DGGML_CUDA=ON"), "-DCMAKE_CUDA_ARCHITECTURES={number}"
#define GGML_OPENCL(options)                                                                       \
    GGML("OpenCL's headers and loader", "", "-DGGML_OPENCL=ON" options), NULL
#define WITH_WEBGPU "pip install onnxruntime onnxruntime-ep-webgpu"

/* From each runtime's documentation, December 2026. PyTorch's are in torch.c. The first that
 * applies counts. */
static const struct build {
    const struct runtime *runtime;
    unsigned facts;
    const char *step, *command, *target;
} builds[] = {
    {&onnxruntime, VIA(NATIVE), "install it", "pip install onnxruntime", NULL},
    {&onnxruntime, VIA(ROCM), "install MIGraphX and onnxruntime-migraphx from AMD", NULL, NULL},
    {&onnxruntime, VIA(VULKAN) | BY_NVIDIA,
     "install both, but not beside onnxruntime-gpu, whose files they overwrite", WITH_WEBGPU, NULL},
    {&onnxruntime, VIA(VULKAN), "install both", WITH_WEBGPU, NULL},
    {&litert, VIA(NATIVE), "install it", "pip install ai-edge-litert", NULL},
    {&llama_cpp, VIA(CUDA) | LEGACY, GGML_CUDA("a CUDA toolkit that has this chip (13 does not)")},
    {&llama_cpp, VIA(CUDA), GGML_CUDA("the CUDA toolkit")},
    {&llama_cpp, VIA(ROCM),
     GGML("HIP, hipBLAS and rocBLAS",
          "HIPCXX=\"$(hipconfig -l)/clang\" HIP_PATH=\"$(hipconfig -R)\" ", "-DGGML_HIP=ON"),
     "-DGPU_TARGETS={target}"},
    {&llama_cpp, VIA(VULKAN),
     GGML("glslc and the headers of Vulkan and SPIR-V", "", "-DGGML_VULKAN=ON"), NULL},
    /* Its default kernels are for Adreno, and with them it refuses any other GPU. */
    {&llama_cpp, VIA(OPENCL) | BY_INTEL, GGML_OPENCL(" -DGGML_OPENCL_USE_ADRENO_KERNELS=OFF")},
    {&llama_cpp, VIA(OPENCL), GGML_OPENCL("")},
    {&executorch, VIA(VULKAN), "build it with -DEXECUTORCH_BUILD_VULKAN=ON", NULL, NULL},
    {&executorch, VIA(CUDA), "build it with -DEXECUTORCH_BUILD_CUDA=ON", NULL, NULL},
    {&ncnn, 0, "install it", "pip install ncnn", NULL},
};

/* A route that is ready is judged just as a choice judges it. For the others, and under an override
 * that is to go, the chip stands in for what a driver would say. NULL if the runtime cannot use it
 * in that precision; `why_not`, which may be NULL, has the reason if it can in none. */
static const struct execution_provider *usable_engine(const struct exam *exam, int runtime,
                                                      const struct way *way, int precision,
                                                      struct reason *why_not)
{
    struct device device = *exam->device;
    struct route route = {.api = way->finding.api};
    if (way->route && way->route->state == STATE_READY &&
        override_verdict(exam, way->route) != VERDICT_FIXABLE) {
        route = *way->route;
    } else {
        SET_TEXT(device.vendor, "%s", exam->chip.vendor);
        if (exam->chip.target[0])
            SET_TEXT(device.arch, "%s", exam->chip.target);
    }
    return runtime_can_use(runtime, &device, &route, why_not)
               ? runtime_find_provider(runtime, &device, &route, precision, false)
               : NULL;
}

#define ONNXRUNTIME_GPU "pip install 'onnxruntime-gpu[cuda,cudnn]"

/* The first engine is the current wheel's. A card that has another, or a driver for CUDA 12, needs
 * the last wheel for CUDA 12. The wheels for Arm are all for CUDA 13, and have no TensorRT
 * provider. cuDNN 9.11 dropped the cards before Turing. */
static void advise_onnxruntime_cuda(struct exam *exam, int runtime, const struct way *way,
                                    struct finding *finding)
{
    const struct execution_provider *provider = usable_engine(exam, runtime, way, FP32, NULL);
    const long driver = cuda_driver(exam->profile);
    const bool on_arm = host_is_arm(exam->profile);
    const bool is_older =
        !on_arm && (driver == 12 ||
                    (provider && provider != runtime_provider_for_api(runtime, ACCEL_API_CUDA)));
    if (exam->facts & JETSON) {
        add_step(finding, REASON_INSTALL_RUNTIME, JETSON_BUILD, NULL);
        return;
    }
    add_step(finding, REASON_INSTALL_RUNTIME, "install it with CUDA's libraries",
             !is_older              ? ONNXRUNTIME_GPU "'"
             : exam->facts & LEGACY ? ONNXRUNTIME_GPU "<1.27' 'nvidia-cudnn-cu12<9.11'"
                                    : ONNXRUNTIME_GPU "<1.27'");
    add_step(finding, REASON_INSTALL_RUNTIME,
             "load those before the first session, or it falls back to the CPU",
             "import onnxruntime; onnxruntime.preload_dlls()");
    if (!on_arm && usable_engine(exam, runtime, way, INT8, NULL))
        add_step(finding, REASON_INSTALL_RUNTIME,
                 "for int8 only, add TensorRT 10 (it cannot load 11, which pip would pick)",
                 say(exam, "pip install 'tensorrt-cu%d-libs<11'", is_older ? 12 : 13));
    if (!driver)
        note_least_driver(exam, finding, is_older ? 12 : 13);
}

static void advise_build(struct exam *exam, int runtime, const struct way *way,
                         struct finding *finding)
{
    const struct exporter *export = runtime_find_exporter(runtimes[runtime], "pt2");
    if (runtimes[runtime] == &onnxruntime && finding->api == ACCEL_API_CUDA)
        advise_onnxruntime_cuda(exam, runtime, way, finding);
    FOR_EACH(build, builds, LENGTH(builds)) {
        if (build->runtime != runtimes[runtime] ||
            !facts_hold(exam->facts | BIT(finding->api), build->facts))
            continue;
        if (!build->command || !(exam->facts & ON_ANDROID)) /* an app is built elsewhere */
            add_step(finding, REASON_INSTALL_RUNTIME, build->step, build->command);
        if (exam->chip.target[0])
            finding->build_target = say_filled(exam, build->target);
        break;
    }
    if (runtimes[runtime]->unmaintained)
        add_note(finding, REASON_UNMAINTAINED, "it is no longer maintained");
    else if (export && export->recipe)
        add_step(finding, REASON_EXPORT_MODEL, "convert a PyTorch model", export->how);
    else if (export) /* Its export depends on the device and the precision. */
        add_step(finding, REASON_EXPORT_MODEL, "get the lines that export a PyTorch model",
                 say(exam, "accel-probe select MODEL --runtime %s", runtime_words[runtime]));
}

static void raise_doubt(const struct exam *exam, struct finding *finding)
{
    const struct doubt *doubt = doubt_about(exam, finding->runtime, finding->api);
    if (!doubt || finding->verdict == VERDICT_CANNOT)
        return;
    if (!doubt->keeps_build) {
        drop_tips(&finding->steps, REASON_INSTALL_RUNTIME);
        drop_tips(&finding->notes, REASON_NEEDS_DRIVER);
    }
    if (doubt->verdict > finding->verdict)
        conclude(finding, doubt->verdict, doubt->code, doubt->message);
    else
        add_note(finding, doubt->code, doubt->message);
    if (doubt->step.code && !tips_have(&finding->steps, doubt->step.code))
        tips_add(&finding->steps, doubt->step);
}

static struct finding judge(struct exam *exam, int runtime, const struct way *way)
{
    struct finding finding = way->finding;
    struct reason why_not;
    const struct execution_provider *provider = runtime_provider_for_api(runtime, finding.api);
    const char *api = api_titles[finding.api];
    const struct execution_provider *usable = usable_engine(exam, runtime, way, FP32, &why_not);
    finding.runtime = runtime_words[runtime];
    finding.build_target = NULL;
    if (finding.verdict == VERDICT_CANNOT) {
        finding.reason.message =
            say(exam, "it needs %s, and %s", api,
                finding.reason.code == REASON_NO_DRIVER ? "that has no driver here"
                                                        : finding.reason.message);
    } else if (provider->targets && exam->facts & NEW_CHIP &&
               !(way->route && route_is_overridden(exam->device, way->route))) {
        conclude(&finding, VERDICT_UNKNOWN, REASON_NEWER_THAN_FACTS, NEWER_THAN_FACTS);
    } else if (!usable) {
        const bool can_update =
            why_not.code == REASON_API_TOO_OLD && exam->facts & (BY_AMD | BY_NVIDIA | BY_INTEL);
        conclude(&finding, can_update ? VERDICT_FIXABLE : VERDICT_CANNOT, why_not.code,
                 say(exam, "%s", why_not.message));
        if (can_update)
            add_step(&finding, REASON_UPDATE_DRIVER, "update the driver", NULL);
    } else if (finding.reason.code == REASON_BAD_OVERRIDE ||
               finding.reason.code == REASON_TARGET_OVERRIDDEN) {
        finding.reason.message = say(exam, "it needs %s, and %s", api, finding.reason.message);
    } else if (finding.verdict != VERDICT_WORKS) {
        conclude(&finding, finding.verdict, REASON_API_NOT_READY,
                 say(exam, "it needs %s first", api));
    } else if (finding.api == ACCEL_API_NATIVE) {
        conclude(&finding, VERDICT_WORKS, REASON_SUPPORTED, "on any CPU");
    } else {
        /* Through CUDA, the step names the wheel, which also depends on the driver and the CPU. */
        const bool needs = usable->needs && runtimes[runtime] != &pytorch &&
                           !(runtimes[runtime] == &onnxruntime && finding.api == ACCEL_API_CUDA);
        conclude(
            &finding, VERDICT_WORKS, REASON_SUPPORTED,
            say(exam, "through %s%s%s", api, needs ? ", with " : "", needs ? usable->needs : ""));
    }
    if (runtimes[runtime] == &pytorch)
        torch_refine(exam, way, &finding);
    else if (finding.verdict != VERDICT_CANNOT)
        advise_build(exam, runtime, way, &finding);
    raise_doubt(exam, &finding);
    return finding;
}

/* "CUDA or ROCm" */
static struct label show_apis(int runtime)
{
    struct label label = {""};
    int left = 0;
    for (int api = API_COUNT - 1; api > ACCEL_API_NATIVE; api--)
        left += runtime_provider_for_api(runtime, api) != NULL;
    for (int api = API_COUNT - 1; api > ACCEL_API_NATIVE; api--)
        if (runtime_provider_for_api(runtime, api) && left--)
            ADD_TEXT(label.text, "%s%s", api_titles[api], left > 1 ? ", " : left ? " or " : "");
    return label;
}

static struct finding judge_without_api(struct exam *exam, int runtime)
{
    struct finding finding = {runtime_words[runtime], .api = UNKNOWN};
    const struct label apis = show_apis(runtime);
    const bool is_torch = runtimes[runtime] == &pytorch, is_npu = exam->device->kind == KIND_NPU;
    if (is_torch && exam->facts & BY_INTEL)
        torch_judge_xpu(exam, &finding);
    else if (is_torch && !is_npu && exam->chip.vendor[0])
        conclude(&finding, VERDICT_CANNOT, REASON_OTHER_VENDOR,
                 say(exam, "it needs %s, and this GPU is %s's", apis.text, exam->chip.vendor));
    else if (is_torch && !is_npu && !(exam->facts & ON_ANDROID))
        conclude(&finding, VERDICT_UNKNOWN, REASON_UNIDENTIFIED,
                 say(exam, "it needs %s, and the profile names no vendor", apis.text));
    else
        conclude(&finding, VERDICT_CANNOT, REASON_RUNTIME_LACKS_API,
                 say(exam, "it uses %s, and no such driver reaches this device", apis.text));
    raise_doubt(exam, &finding);
    return finding;
}

static void mention_backend(struct exam *exam, int runtime, struct finding *finding)
{
    const char *backend = makers_backend(runtime, exam->device);
    if (!backend)
        return;
    const char *message = say(exam, "%s's back end (%s) may reach it, and is not measured",
                              exam->chip.vendor[0] ? exam->chip.vendor : "its vendor", backend);
    if (finding->verdict == VERDICT_CANNOT)
        conclude(finding, VERDICT_UNKNOWN, REASON_UNMEASURED_BACKEND, message);
    else
        add_note(finding, REASON_UNMEASURED_BACKEND, message);
}

/* Of two APIs that work, one whose BLAS library fails is the worse. */
static bool is_better(const struct finding *a, const struct finding *b)
{
    return a->verdict != b->verdict ? a->verdict < b->verdict
                                    : !tips_have(&a->notes, REASON_LIBRARY_FAILED) &&
                                          tips_have(&b->notes, REASON_LIBRARY_FAILED);
}

/* The API's best route counts. False if the device has no way through it. */
static bool judge_api(struct exam *exam, const struct ways *ways, int runtime, int api,
                      struct finding *best)
{
    bool found = false;
    FOR_EACH(way, ways->items, ways->count) {
        if (way->finding.api != api || way_is_foreign(way))
            continue;
        const struct finding finding = judge(exam, runtime, way);
        if (!found || is_better(&finding, best))
            *best = finding;
        found = true;
    }
    return found;
}

size_t uses_find(struct exam *exam, const struct ways *ways, int runtime,
                 struct finding findings[API_COUNT])
{
    size_t count = 0;
    unsigned seen = 0;
    /* Among equals, the runtime's own order stands. */
    FOR_EACH(provider, runtimes[runtime]->providers, runtimes[runtime]->provider_count) {
        for (int api = 0; api < API_COUNT; api++) {
            struct finding finding;
            if (!(provider->apis & ~seen & BIT(api)) ||
                !judge_api(exam, ways, runtime, api, &finding))
                continue;
            size_t at = count++;
            for (; at && is_better(&finding, &findings[at - 1]); at--)
                findings[at] = findings[at - 1];
            findings[at] = finding;
        }
        seen |= provider->apis;
    }
    if (!count)
        findings[count++] = judge_without_api(exam, runtime);
    mention_backend(exam, runtime, findings);
    for (size_t i = 1; i < count; i++)
        findings[i].is_runner_up = true;
    return count;
}
