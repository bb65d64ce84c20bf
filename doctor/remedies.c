/* From the documentation of ROCm, CUDA, WSL, Android and the container tools, December 2026. */
#include "doctor/remedies.h"

#include "doctor/packages.h"

#include <string.h>

#define NO_LIBRARY "no_driver,no_loader,no_device,no_runtime"
#define NO_KERNEL "no_kernel_driver,no_kernel_support"
#define CLOSED "no_device_node,no_permission"
#define BROKEN "driver_failed,driver_mismatch,driver_not_ready,broken_library,not_listed"
#define ANY_FAULT NO_LIBRARY "," NO_KERNEL "," CLOSED "," BROKEN

enum outlook {
    SURE,
    IF_SUPPORTED, /* unknown for a chip that is newer than the tables */
    UNCERTAIN,
    HOPELESS,
};

#define INSTALL IF_SUPPORTED, .code = "install_driver"
#define PASS_IN(flags) SURE, "container_flag", "start the container with it", flags " IMAGE"
#define JOIN_GROUPS "sudo usermod -aG {groups} \"$USER\""
#define JUST(outlook, code_, step_) outlook, .code = (code_), .step = (step_)

/* The first that applies counts. */
static const struct remedy {
    const char *causes;
    unsigned facts;
    enum outlook outlook;
    const char *code, *step, *command; /* with a code alone, packages.c has the rest */
} remedies[] = {
    {"ambiguous", .outlook = UNCERTAIN},
    {"unsupported", .outlook = HOPELESS},
    {"passed_through", 0,
     JUST(SURE, "kernel_driver", "unbind it from vfio-pci, or work in that machine")},
    {"bad_override", 0, SURE, "unset_variable", "remove it", "unset HSA_OVERRIDE_GFX_VERSION"},
    {"stub_library", 0, JUST(SURE, "unset_variable", "take its folder off LD_LIBRARY_PATH")},
    {"compute_prohibited", 0, SURE, "compute_mode", "allow computing",
     "sudo nvidia-smi --compute-mode=DEFAULT"},
    {"device_busy,out_of_memory", 0, SURE, "retry", "once it is free, try again",
     "accel-probe bench"},
    {"driver_timeout", 0, UNCERTAIN, "retry", "give it longer, and update it if that fails",
     "accel-probe bench"},

    {NO_LIBRARY, ON_ANDROID | VIA(OPENCL), UNCERTAIN, "android_manifest",
     "if the phone has one, an app sees it only with this in its manifest",
     "<uses-native-library android:name=\"libOpenCL.so\" android:required=\"false\"/>"},
    {NO_LIBRARY "," NO_KERNEL "," CLOSED, ON_ANDROID, .outlook = HOPELESS},
    {BROKEN, ON_ANDROID, JUST(UNCERTAIN, "update_driver", "only a system update can change that")},

    {NO_KERNEL, ON_MUSL | BY_NVIDIA,
     JUST(SURE, "use_glibc", "NVIDIA's driver needs a host whose distribution has glibc")},
    {NO_LIBRARY ",broken_library", ON_MUSL | BY_NVIDIA,
     JUST(SURE, "use_glibc", "NVIDIA's driver needs glibc, so " USE_GLIBC)},
    {NO_LIBRARY ",broken_library", ON_MUSL | VIA(ROCM),
     JUST(IF_SUPPORTED, "use_glibc", "AMD's ROCm needs glibc, so " USE_GLIBC)},
    {NO_LIBRARY ",broken_library", ON_MUSL | BY_INTEL | VIA(OPENCL),
     JUST(IF_SUPPORTED, "use_glibc", "Intel's packages need glibc, so " USE_GLIBC)},

    /* The container has the node, and may not open it. */
    {"missing_group", IN_KUBERNETES,
     JUST(SURE, "container_flag",
          "add the groups that own the device ({groups}) to the pod's "
          "securityContext.supplementalGroups")},
    {"missing_group", IN_APPTAINER, SURE, "join_group",
     "on the host, join the group, and log in again", JOIN_GROUPS},
    {"missing_group", BY_NVIDIA | IN_PODMAN,
     PASS_IN("podman run --device nvidia.com/gpu=all --group-add keep-groups")},
    {"missing_group", JETSON | IN_CONTAINER, PASS_IN("docker run --runtime nvidia{add_groups}")},
    {"missing_group", BY_NVIDIA | IN_CONTAINER, PASS_IN("docker run --gpus all{add_groups}")},
    {"no_permission", BY_NVIDIA | IN_PODMAN, SURE, "container_flag",
     "where SELinux confines it, start it so",
     "podman run --device nvidia.com/gpu=all --security-opt=label=disable IMAGE"},
    {"no_permission", BY_NVIDIA | IN_CONTAINER, SURE, "restart_container",
     "restart the container: its cgroup loses the GPU when the host runs systemctl daemon-reload. "
     "To prevent that, make the links in /dev/char on the host after each boot",
     "sudo nvidia-ctk system create-dev-char-symlinks --create-all"},
    {"no_permission", IN_KUBERNETES,
     JUST(SURE, "container_flag",
          "add the group that owns the device to the pod's securityContext.supplementalGroups; a "
          "device that the pod mounts with hostPath must come from its device plugin instead")},

    /* NVIDIA's libraries come into a container from its host. */
    {NO_LIBRARY "," CLOSED, BY_NVIDIA | IN_KUBERNETES,
     JUST(SURE, "container_flag", "ask for nvidia.com/gpu in the pod's resource limits")},
    {NO_LIBRARY "," CLOSED, BY_NVIDIA | IN_PODMAN,
     PASS_IN("podman run --device nvidia.com/gpu=all")},
    {NO_LIBRARY "," CLOSED, BY_NVIDIA | IN_APPTAINER, PASS_IN("apptainer run --nv")},
    {NO_LIBRARY "," CLOSED, JETSON | IN_CONTAINER, PASS_IN("docker run --runtime nvidia")},
    {NO_LIBRARY "," CLOSED, BY_NVIDIA | IN_CONTAINER | VIA(CUDA), SURE, "container_flag",
     "with the NVIDIA Container Toolkit on the host, start it so", "docker run --gpus all IMAGE"},
    {NO_LIBRARY "," CLOSED, BY_NVIDIA | IN_CONTAINER,
     PASS_IN("docker run --gpus all -e NVIDIA_DRIVER_CAPABILITIES=all")},

    /* WSL's GPU belongs to Windows, and a Linux kernel driver breaks the way to it. */
    {ANY_FAULT, IN_WSL | VIA(CUDA),
     JUST(SURE, "windows_driver",
          "update NVIDIA's driver in Windows and restart WSL; install none in Linux")},
    {ANY_FAULT, IN_WSL | VIA(ROCM),
     JUST(UNCERTAIN, "windows_driver",
          "update AMD's driver in Windows, and install ROCm 7.13 or later with AMD's librocdxg, "
          "which serves only some cards under WSL and needs no /dev/kfd")},
    {NO_LIBRARY, IN_WSL | BY_INTEL | VIA(OPENCL), INSTALL},
    {ANY_FAULT, IN_WSL,
     JUST(UNCERTAIN, "windows_driver",
          "under WSL that takes a driver in Windows and Mesa's layer over Direct3D 12")},

    {CLOSED, IN_KUBERNETES,
     JUST(SURE, "container_flag", "ask for the GPU in the pod's resource limits")},
    {CLOSED, IN_PODMAN, PASS_IN("podman run {nodes} --group-add keep-groups")},
    {"no_device_node", BY_AMD | IN_APPTAINER, PASS_IN("apptainer run --rocm")},
    {CLOSED, IN_APPTAINER,
     JUST(SURE, "container_flag",
          "start it without --contain, as a user who may open the device on the host")},
    {CLOSED, IN_CONTAINER, PASS_IN("docker run {nodes}{add_groups}")},
    {"no_device_node", JETSON,
     JUST(SURE, "kernel_driver",
          "give a container --runtime nvidia, or else boot JetPack's own kernel")},
    {"no_device_node", BY_NVIDIA, SURE, "kernel_driver",
     "give a container --gpus all, or else make the nodes", "sudo nvidia-modprobe -u -c 0"},
    {"no_device_node", 0, SURE, "container_flag", "if this is one, start it so",
     "docker run {nodes} IMAGE"},
    {"no_permission", 0, SURE, "join_group", "join the group, and log in again", JOIN_GROUPS},

    {"no_driver,no_kernel_support", VIA(ROCM) | NAMELESS_CHIP,
     JUST(UNCERTAIN, "identify_chip", "give the profile the chip's arch or pci_id")},
    {NO_KERNEL, IN_CONTAINER,
     JUST(IF_SUPPORTED, "kernel_driver", "install its vendor's kernel driver on the host")},
    {NO_KERNEL, BY_NVIDIA, INSTALL},
    {NO_KERNEL, VIA(ROCM),
     JUST(IF_SUPPORTED, "kernel_driver",
          "boot a recent kernel with amdgpu, its firmware and CONFIG_HSA_AMD")},
    {NO_KERNEL, 0,
     JUST(IF_SUPPORTED, "kernel_driver", "boot a recent kernel with its driver and firmware")},
    {NO_LIBRARY, UNDER_RADEON | VIA(VULKAN), SURE, "kernel_driver",
     "Mesa's RADV needs the amdgpu kernel driver, so boot with",
     "radeon.si_support=0 radeon.cik_support=0 amdgpu.si_support=1 amdgpu.cik_support=1"},
    {NO_LIBRARY, 0, INSTALL},

    {"no_compiler", VIA(ROCM), JUST(SURE, "install_driver", "install libhiprtc too")},
    {"too_old,not_listed,unavailable", VIA(ROCM),
     JUST(IF_SUPPORTED, "update_driver", "install a recent ROCm from AMD")},
    {"not_listed", 0, JUST(IF_SUPPORTED, "update_driver", "update the driver")},
    {"driver_not_ready", VIA(CUDA), SURE, "start_service", "on a machine with NVSwitch, start it",
     "sudo systemctl start nvidia-fabricmanager"},
    {"driver_mismatch", 0, SURE, "reboot", "the two must be of one version", "sudo reboot"},
    {"broken_library", 0,
     JUST(SURE, "update_driver", "reinstall it, with the libraries that it needs")},
    {BROKEN, 0, SURE, "update_driver", "update or reinstall the driver, and try again",
     "accel-probe bench"},
};

static const struct reason usual_causes[] = {
    [STATE_ABSENT] = {"no_driver", "no driver"},
    [STATE_HIDDEN] = {"hidden_by_variable", "a variable hides it"},
    [STATE_DENIED] = {"no_permission", "this user may not open it"},
    [STATE_UNSUPPORTED] = {"unsupported", "the driver does not support it"},
    [STATE_FAILED] = {"driver_failed", "the driver failed"},
    [STATE_TIMEOUT] = {"driver_timeout", "the driver did not answer in time"},
};

static const struct remedy *find_remedy(const char *code, unsigned facts)
{
    FOR_EACH(remedy, remedies, LENGTH(remedies))
        if (list_has(remedy->causes, code) && facts_hold(facts, remedy->facts))
            return remedy;
    return NULL;
}

/* In a container, one code covers three causes: a node that it was not given, a group that its
 * user lacks, and a cgroup's refusal. */
static const struct remedy *find_for_cause(const struct exam *exam, const char *code,
                                           const char *message, unsigned facts)
{
    const struct remedy *remedy = NULL;
    if (facts & IN_CONTAINER && strcmp(code, "no_permission") == 0) {
        if (exam->profile->host.missing_groups[0])
            remedy = find_remedy("missing_group", facts);
        else if (strstr(message, " given "))
            remedy = find_remedy("no_device_node", facts);
    }
    return remedy ? remedy : find_remedy(code, facts);
}

/* Returns the verdict. */
static int apply(struct exam *exam, struct finding *finding, const struct remedy *remedy)
{
    if (!remedy)
        return VERDICT_UNKNOWN;
    bool sure =
        remedy->outlook == SURE || (remedy->outlook == IF_SUPPORTED && !(exam->facts & NEW_CHIP));
    if (remedy->step)
        add_step(finding, remedy->code, say_filled(exam, remedy->step),
                 say_filled(exam, remedy->command));
    else if (remedy->code)
        sure &= advise_package(exam, finding);
    return sure ? VERDICT_FIXABLE : remedy->outlook == HOPELESS ? VERDICT_CANNOT : VERDICT_UNKNOWN;
}

/* The cause begins with the variable; one that a person wrote may not. */
static int unhide(struct exam *exam, struct finding *finding, const char *message)
{
    static const char *const variables[] = {"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES",
                                            "ROCR_VISIBLE_DEVICES"};
    if (starts_with(message, "NVIDIA_VISIBLE_DEVICES")) /* it acts as a container starts */
        return apply(exam, finding,
                     find_remedy("no_device_node",
                                 exam->facts | BY_NVIDIA | IN_CONTAINER | BIT(finding->api)));
    const char *first = NULL, *name = NULL;
    FOR_EACH(variable, variables, LENGTH(variables)) {
        const char *at = strstr(message, *variable);
        if (at && (!first || at < first)) {
            first = at;
            name = *variable;
        }
    }
    add_step(finding, "unset_variable", name ? "remove it" : "remove the variable that hides it",
             name ? say(exam, "unset %s", name) : NULL);
    return VERDICT_FIXABLE;
}

void prescribe(struct exam *exam, struct finding *finding, int state, const struct reason *cause)
{
    const unsigned facts = exam->facts | BIT(finding->api);
    const struct reason *usual = &usual_causes[state];
    cause = cause && cause->code[0] ? cause : usual;
    const struct remedy *remedy = find_for_cause(exam, cause->code, cause->message, facts);
    const int verdict =
        state == STATE_HIDDEN
            ? unhide(exam, finding, cause->message)
            : apply(exam, finding, remedy ? remedy : find_remedy(usual->code, facts));
    conclude(finding, verdict, say(exam, "%s", cause->code),
             say(exam, "%s", cause->message[0] ? cause->message : usual->message));
}

bool is_anothers_failure(const struct api_status *status, unsigned makers)
{
    /* Parts of the names of drivers' files. Those without a maker run on the CPU. */
    static const struct {
        const char *file;
        unsigned maker;
    } drivers[] = {
        {"pocl", 0},
        {"oclgrind", 0},
        {"lvp_icd", 0},
        {"swiftshader", 0},
        {"nvidia.icd", BY_NVIDIA},
        {"nvidia_icd", BY_NVIDIA},
        {"nouveau_icd", BY_NVIDIA},
        {"amdocl", BY_AMD},
        {"amd_icd", BY_AMD},
        {"radeon_icd", BY_AMD},
        {"intel.icd", BY_INTEL},
        {"intel_icd", BY_INTEL},
        {"intel_hasvk", BY_INTEL},
    };
    bool named = false;
    FOR_EACH(driver, drivers, LENGTH(drivers)) {
        if (!strstr(status->reason.message, driver->file))
            continue;
        if (driver->maker & makers)
            return false;
        named = true;
    }
    return named && state_is_failure(status->state);
}

void prescribe_also(struct exam *exam, struct finding *finding, const char *code)
{
    apply(exam, finding, find_for_cause(exam, code, "", exam->facts | BIT(finding->api)));
}
