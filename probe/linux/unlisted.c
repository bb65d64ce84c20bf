/* Says why CUDA or HIP would not list a GPU that is on the bus. */
#include "os/file.h"
#include "os/host.h"
#include "os/os.h"
#include "probe/cuda/cuda.h"
#include "probe/identity.h"
#include "probe/linux/bus.h"
#include "probe/linux/kfd.h"
#include "probe/rocm/rocm.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void bus_read_nvidia_version(char *version, size_t size)
{
    os_read_text(version, size, "%s/sys/module/nvidia/version", os_root());
    text_clean(version);
}

/* A container sees every card on the bus, but has nodes only for those that it was given. */
static bool lacks_own_node(const char *root, const struct device *device, char *node, size_t size)
{
    char facts[2048], path[PATH_BYTES];
    os_read_text(facts, sizeof facts, "%s/proc/driver/nvidia/gpus/%s/information", root,
                 device->pci);
    const char *minor = strstr(facts, "Device Minor:");
    if (!minor)
        return false;
    text_set(node, size, "/dev/nvidia%ld", strtol(strchr(minor, ':') + 1, NULL, 10));
    snprintf(path, sizeof path, "%.4000s%s", root, node);
    return access(path, R_OK | W_OK) != 0;
}

void cuda_explain_unlisted(const char *root, const struct device *device, bool is_alone,
                           struct route *route)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    const char *given = os_variable("NVIDIA_VISIBLE_DEVICES");
    char node[32];
    if (!list_has("nvidia,nvgpu", device->kernel_driver))
        route_refuse(route, STATE_UNSUPPORTED, REASON_NO_KERNEL_SUPPORT,
                     "CUDA needs NVIDIA's own kernel driver, and it has %s",
                     device->kernel_driver[0] ? device->kernel_driver : "none");
    else if (device->reason.code)
        route_refuse(route, STATE_DENIED, device->reason.code, "%s", device->reason.message);
    else if (lacks_own_node(root, device, node, sizeof node))
        route_refuse(route, STATE_DENIED, REASON_NO_PERMISSION,
                     "%s is missing or closed; a container must be given the device", node);
    else if (visible && !(is_alone && cuda_shows_first(visible)))
        route_refuse_as_hidden(route, "CUDA_VISIBLE_DEVICES", visible);
    else if (given && strcmp(given, "all") != 0)
        route_refuse_as_hidden(route, "NVIDIA_VISIBLE_DEVICES", given);
}

static void explain_no_node(const struct kfd *kfd, const struct device *device, struct route *route)
{
    if (strcmp(device->kernel_driver, "amdgpu") != 0)
        route_refuse(route, STATE_UNSUPPORTED, REASON_NO_KERNEL_SUPPORT,
                     "ROCm needs the amdgpu kernel driver, and it has %s",
                     device->kernel_driver[0] ? device->kernel_driver : "none");
    else if (kfd->withholds)
        route_refuse(route, STATE_DENIED, REASON_NO_PERMISSION,
                     "the container was not given it (--device=/dev/kfd --device=/dev/dri)");
    else
        route_refuse(route, STATE_UNSUPPORTED, REASON_NO_KERNEL_SUPPORT, "%s",
                     kfd->present ? "the kernel's compute driver, KFD, does not support this chip"
                                  : "the kernel has no compute driver, KFD, running");
}

/* A missing node costs its own GPU, and one that is closed costs them all. */
static bool has_closed_node(const char *root, const struct kfd *kfd, const struct kfd_gpu *own,
                            struct reason *reason)
{
    char node[32];
    if (bus_node_is_inaccessible(root, "/dev/kfd", reason))
        return true;
    FOR_EACH(gpu, kfd->gpus, kfd->count)
        if (bus_node_is_inaccessible(root, SET_TEXT(node, "/dev/dri/renderD%u", gpu->render_minor),
                                     reason) &&
            (gpu == own || reason->code == REASON_NO_PERMISSION))
            return true;
    return false;
}

static bool is_version(const char *text)
{
    unsigned part;
    char more;
    return sscanf(text, "%u.%u.%u%c", &part, &part, &part, &more) == 3;
}

void rocm_explain_unlisted(const char *root, const struct kfd *kfd, const struct device *device,
                           struct route *route)
{
    const struct kfd_gpu *gpu = kfd_gpu_of(kfd, device);
    if (!gpu) {
        explain_no_node(kfd, device, route);
        return;
    }
    struct rocm_visibility visible;
    struct reason closed;
    rocm_visibility_read(&visible, root, kfd);
    const char *hider = visible.hidden_by[gpu - kfd->gpus], *override = getenv(ROCM_OVERRIDE);
    if (has_closed_node(root, kfd, gpu, &closed)) {
        route_refuse(route, STATE_DENIED, closed.code, "%s", closed.message);
    } else if (override && !is_version(override)) {
        route_refuse(route, STATE_FAILED, REASON_BAD_OVERRIDE,
                     ROCM_OVERRIDE "=%.64s is not three numbers, such as 10.3.0", override);
    } else if (hider) {
        route_refuse_as_hidden(route, hider, getenv(hider));
        if (!starts_with(hider, "ROCR") && getenv("ROCR_VISIBLE_DEVICES"))
            ADD_TEXT(route->reason.message,
                     "; it counts within ROCR_VISIBLE_DEVICES, so set only one of them");
        else if (starts_with(hider, "CUDA"))
            ADD_TEXT(route->reason.message, "; HIP obeys that too");
    }
}
