#include "probe/rocm/rocm.h"

#include "os/host.h"
#include "os/os.h"
#include "probe/identity.h"
#include "probe/linux/kfd.h"
#include "probe/vendor/vendor.h"

#include <string.h>

struct rocm_host {
    struct kfd kfd;
    struct rocm_visibility visible;
};

static void read_target(const struct vendor *vendor, struct route *route)
{
    _Alignas(16) char properties[HIP_PROPERTIES_ROOM] = "";
    const bool newer = vendor->get_properties_6;
    (newer ? vendor->get_properties_6 : vendor->get_properties_5)(properties, route->index);
    /* Code that is built without what follows the colon, as in gfx90a:xnack-, runs either way. */
    const char *target = properties + (newer ? HIP_6_TARGET_OFFSET : HIP_5_TARGET_OFFSET);
    if (starts_with(target, "gfx"))
        SET_TEXT(route->target, "%.*s", (int)strspn(target, "gfx0123456789abcdef"), target);
}

/* Older runtimes give all of a card's partitions one address, so the place in the list counts. */
static const struct kfd_gpu *node_of(const struct rocm_host *host, const struct device *device,
                                     int index)
{
    const struct rocm_visibility *visible = &host->visible;
    const size_t up_to_function = strcspn(device->pci, ".");
    if ((size_t)index < visible->count && up_to_function &&
        strncmp(visible->gpus[index]->pci, device->pci, up_to_function) == 0)
        return visible->gpus[index];
    return device->pci[0] ? kfd_gpu_of(&host->kfd, device) : NULL;
}

/* For all GPUs, or with a node's number after it for one. */
static bool is_overridden(void)
{
    for (char *const *variable = os_environment(); *variable; variable++)
        if (starts_with(*variable, ROCM_OVERRIDE))
            return true;
    return false;
}

static void copy_kfd_facts(const struct kfd_gpu *gpu, struct device *device)
{
    memcpy(device->pci, gpu->pci, sizeof device->pci);
    identity_set_pci_id(device, VENDOR_AMD, gpu->device_id);
    device->partition = gpu->partition;
    device->compute_units = gpu->compute_units;
    /* Without an override HIP's word counts: old kernels misname some chips. */
    if (gpu->target[0] && is_overridden())
        memcpy(device->arch, gpu->target, sizeof device->arch);
}

/* Code for another generation can hang the GPU, and the desktop with it. */
static bool can_run_code_of(const struct amd_family *own, const struct amd_family *other)
{
    return strcmp(own->generation, other->generation) == 0 &&
           (list_has(own->features, "int8_dot") || !list_has(other->features, "int8_dot"));
}

static void describe(const struct vendor *vendor, int handle, struct device *device,
                     struct route *route, const void *host)
{
    (void)handle;
    read_target(vendor, route);
    identity_set_vendor(device, VENDOR_AMD, "");
    memcpy(device->arch, route->target, sizeof device->arch);
    if (device->compute_units > 0 && identity_amd_counts_wgps(device->arch))
        device->compute_units *= 2;
    const struct kfd_gpu *gpu = node_of(host, device, route->index);
    if (gpu)
        copy_kfd_facts(gpu, device);

    const struct amd_family *family = amd_family_of(route->target);
    SET_TEXT(route->driver, "HIP");
    SET_TEXT(route->driver_version, "%s.%d", route->api_version, vendor->patch);
    SET_TEXT(route->features, "%s", family->features);
    if (vendor->major < 5)
        route_refuse(route, STATE_UNSUPPORTED, REASON_TOO_OLD, "HIP is older than 5.0");
    else if (!route->target[0])
        route_refuse(route, STATE_UNSUPPORTED, REASON_UNAVAILABLE,
                     "HIP names no gfx target for it");
    else if (!can_run_code_of(amd_family_of(device->arch), family))
        route_refuse(route, STATE_UNSUPPORTED, REASON_BAD_OVERRIDE,
                     ROCM_OVERRIDE " passes it off as %s, whose code it cannot run", route->target);
}

int rocm_find(struct accel_profile *profile, struct accel_error *error)
{
    struct rocm_host host;
    kfd_read(os_root(), &host.kfd);
    rocm_visibility_read(&host.visible, os_root(), &host.kfd);
    return vendor_find(ACCEL_API_ROCM, describe, &host, profile, error);
}
