#include "probe/cuda/cuda.h"

#include "probe/linux/bus.h"
#include "probe/identity.h"
#include "probe/vendor/vendor.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The last that a capability reaches counts. sm_61 has fp16, but at a 64th of the speed of fp32. */
static const struct cuda_generation {
    int capability;
    const char *features;
} generations[] = {
    {50, "int8"},
    {53, "fp16,int8"},
    {61, "int8,int8_dot"},
    {62, "fp16,int8,int8_dot"},
    {75, "fp16,int8,int8_dot,matrix"},
    {80, "fp16,bf16,int8,int8_dot,matrix"},
};

int cuda_capability(const struct device *device)
{
    const long number = starts_with(device->arch, "sm_") ? strtol(device->arch + 3, NULL, 10) : 0;
    return (int)MIN(number, 999);
}

/* A MIG instance has a UUID of its own. The library numbers a card's instances. */
static void identify_instance(const struct vendor *vendor, int handle, struct device *device)
{
    uint8_t card[16] = {0}, own[16];
    vendor->get_card_uuid(card, handle);
    if (!vendor->get_own_uuid || vendor->get_own_uuid(own, handle))
        memcpy(own, card, sizeof own);
    identity_set_uuid(device, own);
    if (strstr(device->name, " MIG ") || memcmp(own, card, sizeof own) != 0)
        device->partition = 0;
}

static void number_instances(struct accel_profile *profile)
{
    FOR_EACH(device, profile->devices, profile->device_count)
        FOR_EACH(earlier, profile->devices, device - profile->devices)
            if (device->partition != UNKNOWN && strcmp(earlier->pci, device->pci) == 0)
                device->partition++;
}

static void describe(const struct vendor *vendor, int handle, struct device *device,
                     struct route *route, const void *context)
{
    (void)context;
    const int major = vendor_query(vendor, CUDA_CAPABILITY_MAJOR, handle);
    identity_set_vendor(device, VENDOR_NVIDIA, "");
    identify_instance(vendor, handle, device);
    SET_TEXT(device->arch, "sm_%d%d", major, vendor_query(vendor, CUDA_CAPABILITY_MINOR, handle));
    SET_TEXT(route->driver, "NVIDIA");
    os_read_text(route->driver_version, sizeof route->driver_version,
                 "%s/sys/module/nvidia/version", bus_root());
    text_clean(route->driver_version);
    FOR_EACH(generation, generations, LENGTH(generations))
        if (cuda_capability(device) >= generation->capability)
            SET_TEXT(route->features, "%s", generation->features);

    if (!route->features[0])
        route_refuse(route, STATE_UNSUPPORTED, REASON_TOO_OLD, "it is older than sm_%d",
                     generations[0].capability);
    else if (vendor_query(vendor, CUDA_COMPUTE_MODE, handle) == CUDA_MODE_PROHIBITED)
        route_refuse(route, STATE_DENIED, REASON_COMPUTE_PROHIBITED,
                     "its compute mode is Prohibited (nvidia-smi --compute-mode)");
}

/* Then it cannot be the reason that there is no GPU at all. */
static bool shows_first(const char *visible)
{
    return strcmp(visible, "0") == 0 || starts_with(visible, "0,");
}

int cuda_find(struct accel_profile *profile, struct accel_error *error)
{
    const int status = vendor_find(ACCEL_API_CUDA, describe, NULL, profile, error);
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    struct api_status *own = profile->apis;
    number_instances(profile);
    /* WSL's bus shows no card of which this could be said. */
    if (bus_is_wsl() && visible && !shows_first(visible) && own->reason.code == REASON_NO_DEVICE) {
        own->state = STATE_HIDDEN;
        reason_set(&own->reason, REASON_HIDDEN_BY_VARIABLE,
                   "CUDA_VISIBLE_DEVICES=%.200s hides every GPU", visible);
    }
    return status;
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
    else if (visible && !(is_alone && shows_first(visible)))
        route_refuse_as_hidden(route, "CUDA_VISIBLE_DEVICES", visible);
    else if (given && strcmp(given, "all") != 0)
        route_refuse_as_hidden(route, "NVIDIA_VISIBLE_DEVICES", given);
}
