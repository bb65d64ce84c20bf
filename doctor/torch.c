/* From PyTorch's release matrix, ROCm's TheRock, Triton's README and users' reports, December 2026.
 * The targets of the official wheels are in select/runtimes/pytorch.c. */
#include "doctor/torch.h"

#include "doctor/precision.h"

#define AMD_INDEX "https://stable.repo.amd.com/rocm/whl-next/"

/* The longest kept first. A driver runs the wheels of its own major version and earlier ones. */
static const struct wheel {
    int first, last, least_driver;
    const char *step, *command;
} cuda_wheels[] = {
    {75, 9999, 13, "install the CUDA 13.0 build", TORCH_FROM("cu130")},
    {50, 90, 12, "install the CUDA 12.6 build, which ends with 2.14", TORCH_FROM("cu126")},
    {75, 9999, 12, "install the CUDA 12.8 build, which ends with 2.11", TORCH_FROM("cu128")},
    {37, 90, 11, "install the CUDA 11.8 build, which ends with 2.7", TORCH_FROM("cu118")},
};

/* Of compute capabilities. */
struct span {
    int first, last;
};

/* One that has no target here is a recent chip. */
static struct span span_of(const struct chip *chip)
{
    const int capability = chip_capability(chip);
    return capability ? (struct span){capability, capability} : (struct span){75, 120};
}

/* A driver of 0 is not known. */
static const struct wheel *find_wheel(struct span span, long driver)
{
    FOR_EACH(wheel, cuda_wheels, LENGTH(cuda_wheels))
        if (span.first >= wheel->first && span.last <= wheel->last &&
            (!driver || driver >= wheel->least_driver))
            return wheel;
    return NULL;
}

/* One for all the machine's GPUs that have any, or else one for this GPU. */
static const struct wheel *choose_wheel(const struct exam *exam, long driver)
{
    struct span all = span_of(&exam->chip);
    FOR_EACH(device, exam->profile->devices, exam->profile->device_count) {
        const struct chip chip = chip_of(device);
        const struct span span = span_of(&chip);
        if (chip_capability(&chip) && find_wheel(span, driver))
            all = (struct span){MIN(all.first, span.first), MAX(all.last, span.last)};
    }
    const struct wheel *wheel = find_wheel(all, driver);
    return wheel ? wheel : find_wheel(span_of(&exam->chip), driver);
}

void note_least_driver(struct exam *exam, struct finding *finding, int version)
{
    add_note(finding, REASON_NEEDS_DRIVER,
             say(exam,
                 "that build needs a driver for CUDA %d; once the driver works, run doctor again "
                 "for the build that fits it",
                 version));
}

static void advise_cuda(struct exam *exam, struct finding *finding)
{
    const long driver = cuda_driver(exam->profile);
    const struct wheel *wheel = choose_wheel(exam, driver);
    if (chip_capability(&exam->chip))
        finding->build_target = say_filled(exam, "TORCH_CUDA_ARCH_LIST={dotted}");
    /* The official wheels for Arm have Thor's sm_110, and no earlier board's target. */
    if (exam->facts & JETSON && chip_capability(&exam->chip) < 110) {
        add_step(finding, REASON_INSTALL_RUNTIME, JETSON_BUILD, NULL);
        return;
    }
    if (!wheel && (wheel = choose_wheel(exam, 0))) {
        conclude(finding, MAX(finding->verdict, VERDICT_FIXABLE), REASON_API_TOO_OLD,
                 "the driver is too old for its builds");
        add_step(finding, REASON_UPDATE_DRIVER, "update it", NULL);
    }
    if (!wheel)
        return;
    add_step(finding, REASON_INSTALL_RUNTIME, wheel->step, wheel->command);
    if (driver < wheel->least_driver)
        note_least_driver(exam, finding, wheel->least_driver);
}

static bool some_chip_has(const struct accel_profile *profile, unsigned facts)
{
    FOR_EACH(device, profile->devices, profile->device_count)
        if (facts_hold(chip_of(device).facts, facts))
            return true;
    return false;
}

/* It takes an extra for each of the machine's targets. */
static const char *say_amd_wheel(struct exam *exam)
{
    char extras[256] = "", extra[32];
    FOR_EACH(device, exam->profile->devices, exam->profile->device_count) {
        const struct chip chip = chip_of(device);
        if (chip.facts & AMD_WHEEL)
            ADD_ITEM(extras, SET_TEXT(extra, "device-%s", chip.target));
    }
    return say(exam, "pip install 'torch[%s]' --index-url " AMD_INDEX, extras);
}

/* The variable applies to every GPU of AMD's. */
static bool all_take_override(const struct accel_profile *profile)
{
    FOR_EACH(device, profile->devices, profile->device_count)
        if ((chip_of(device).facts & (BY_AMD | OVERRIDE_HELPS)) == BY_AMD)
            return false;
    return true;
}

static void advise_unofficial(struct exam *exam, const struct way *way, struct finding *finding)
{
    const bool has_wheel = exam->facts & AMD_WHEEL;
    finding->steps = way->finding.steps;
    conclude(finding, MAX(way->finding.verdict, has_wheel ? VERDICT_FIXABLE : VERDICT_UNKNOWN),
             REASON_RUNTIME_LACKS_TARGET, say_filled(exam, "the official build lacks {target}"));
    if (has_wheel)
        add_step(finding, REASON_INSTALL_RUNTIME, "install AMD's own build", say_amd_wheel(exam));
    else
        add_step(finding, REASON_BUILD_RUNTIME, "a build from source may work", NULL);
    if (exam->facts & OVERRIDE_HELPS && all_take_override(exam->profile))
        add_note(finding, REASON_OVERRIDE_WORKS,
                 "or run the official one with HSA_OVERRIDE_GFX_VERSION=10.3.0");
}

/* Its wheels bring HIP with them. */
static void drop_hip_package(struct finding *finding)
{
    if (tips_have(&finding->steps, REASON_INSTALL_DRIVER) &&
        finding->reason.code == REASON_API_NOT_READY)
        finding->reason.message = "it needs HIP, which its ROCm build brings along";
    drop_tips(&finding->steps, REASON_INSTALL_DRIVER);
}

static void advise_rocm(struct exam *exam, const struct way *way, struct finding *finding)
{
    if (finding->reason.code == REASON_RUNTIME_LACKS_TARGET && exam->chip.target[0] &&
        !(exam->facts & TOO_OLD))
        advise_unofficial(exam, way, finding);
    else if (finding->verdict == VERDICT_CANNOT)
        return;
    else if (facts_hold(exam->facts, IN_WSL | AMD_WHEEL))
        add_step(finding, REASON_INSTALL_RUNTIME, "install AMD's own build", say_amd_wheel(exam));
    else
        add_step(finding, REASON_INSTALL_RUNTIME, "install the ROCm build",
                 some_chip_has(exam->profile, BY_AMD | LEGACY) ? TORCH_FROM("rocm7.2")
                                                               : TORCH_FROM("rocm7.14"));
    drop_hip_package(finding);
    if (exam->chip.target[0])
        finding->build_target = say_filled(exam, "PYTORCH_ROCM_ARCH={target}");
    if (exam->facts & OVERRIDE_HARMS && way->finding.reason.code != REASON_BAD_OVERRIDE)
        add_note(finding, REASON_NO_OVERRIDE,
                 "set no HSA_OVERRIDE_GFX_VERSION: it fails on this chip");
    if (exam->facts & BAD_GRADIENTS)
        add_note(finding, REASON_BAD_GRADIENTS,
                 "wrong gradients are reported; compare them with the CPU's");
}

void torch_refine(struct exam *exam, const struct way *way, struct finding *finding)
{
    if (finding->api == ACCEL_API_NATIVE && exam->facts & ON_ANDROID)
        add_note(finding, REASON_UNMAINTAINED, "PyTorch Mobile gave way to ExecuTorch");
    else if (finding->api == ACCEL_API_NATIVE)
        add_step(finding, REASON_INSTALL_RUNTIME, "install the CPU build", TORCH_FROM("cpu"));
    else if (way->finding.verdict != VERDICT_CANNOT && finding->api == ACCEL_API_ROCM)
        advise_rocm(exam, way, finding);
    else if (finding->verdict != VERDICT_CANNOT)
        advise_cuda(exam, finding);
    if (finding->verdict != VERDICT_CANNOT && way->route && way->route->state == STATE_READY)
        add_training_settings(exam, way->route, finding);
}

void torch_judge_xpu(struct exam *exam, struct finding *finding)
{
    if (exam->facts & TOO_OLD) {
        conclude(finding, VERDICT_CANNOT, REASON_CHIP_TOO_OLD,
                 "it supports no Intel GPU older than Arc");
        return;
    }
    if (exam->facts & NEW_CHIP)
        conclude(finding, VERDICT_UNKNOWN, REASON_NEWER_THAN_FACTS, NEWER_THAN_FACTS);
    else if (exam->facts & NAMELESS_CHIP)
        conclude(finding, VERDICT_UNKNOWN, REASON_UNIDENTIFIED,
                 "it needs an Arc GPU or a later one");
    else
        conclude(finding, VERDICT_FIXABLE, REASON_UNMEASURED_BACKEND,
                 "it needs Intel's Level Zero driver, which is not probed");
    add_step(finding, REASON_INSTALL_RUNTIME, "install the XPU build, and use device=\"xpu\"",
             TORCH_FROM("xpu"));
}

/* PyTorch's GPU builds bring Triton along, and torch.compile makes its GPU code with it. */
static struct finding judge_compiler(struct exam *exam, const struct finding *torch,
                                     const char *name)
{
    struct finding finding = {name, torch->api, .steps = torch->steps};
    if (torch->verdict == VERDICT_CANNOT)
        conclude(&finding, VERDICT_CANNOT, REASON_NEEDS_PYTORCH,
                 "it needs a GPU that PyTorch can use");
    else if (exam->facts & NEW_CHIP)
        conclude(&finding, VERDICT_UNKNOWN, REASON_NEWER_THAN_FACTS, NEWER_THAN_FACTS);
    else if (exam->facts & NAMELESS_CHIP || !exam->chip.vendor[0])
        conclude(&finding, VERDICT_UNKNOWN, REASON_UNIDENTIFIED, "the profile names no target");
    else if (!(exam->facts & TRITON))
        conclude(&finding, VERDICT_CANNOT, REASON_RUNTIME_LACKS_TARGET,
                 say(exam, "Triton has no code for %s",
                     exam->chip.target[0] ? exam->chip.target : "this chip"));
    else if (torch->verdict == VERDICT_WORKS)
        conclude(&finding, VERDICT_WORKS, REASON_SUPPORTED, "it comes with PyTorch");
    else
        conclude(&finding, torch->verdict, REASON_NEEDS_PYTORCH,
                 "Triton supports the chip, and comes with PyTorch");
    if (finding.verdict != VERDICT_CANNOT && exam->facts & TRITON_UNTESTED)
        add_note(&finding, REASON_UNTESTED_TARGET, "Triton's authors do not test this chip");
    return finding;
}

struct finding judge_triton(struct exam *exam, const struct finding *torch)
{
    struct finding finding = {"triton", .api = UNKNOWN};
    if (exam->device->kind == KIND_CPU)
        conclude(&finding, VERDICT_CANNOT, REASON_RUNTIME_LACKS_API, "it compiles only for GPUs");
    else
        finding = judge_compiler(exam, torch, finding.runtime);
    if (finding.verdict != VERDICT_CANNOT && exam->chip.target[0])
        finding.build_target =
            say_filled(exam, exam->facts & BY_AMD ? "GPUTarget(\"hip\", \"{target}\", {wave})"
                                                  : "GPUTarget(\"cuda\", {number}, 32)");
    return finding;
}

struct finding judge_torch_compile(struct exam *exam, const struct finding *torch)
{
    struct finding finding = {"torch.compile", torch->api, .steps = torch->steps};
    if (exam->device->kind != KIND_CPU)
        return judge_compiler(exam, torch, finding.runtime);
    if (exam->facts & ON_ANDROID)
        conclude(&finding, VERDICT_CANNOT, REASON_NEEDS_PYTORCH, "an app has no compiler to call");
    else
        conclude(&finding, torch->verdict, REASON_SUPPORTED, "with a C++ compiler installed");
    return finding;
}
