#include "probe/identity.h"

#include "os/os.h"

#include <math.h>
#include <string.h>

static const struct {
    uint32_t id;
    const char *name, *also;
} vendors[] = {
    {VENDOR_AMD, "AMD", "Advanced Micro"},
    {VENDOR_NVIDIA, "NVIDIA", NULL},
    {VENDOR_INTEL, "Intel", NULL},
    {0x5143, "Qualcomm", NULL},
    {0x13B5, "Arm", NULL},
    {0x14E4, "Broadcom", NULL},
    {0x144D, "Samsung", NULL},
    {0x1010, "Imagination", NULL},
    {0x106B, "Apple", NULL},
    {0x10001, "Vivante", "VeriSilicon"},
};

/* A layer's device can be software too, so these match anywhere in a name. */
static const char *const software_names[] = {"llvmpipe", "softpipe", "SwiftShader",
                                             "Basic Render Driver", "FPGA Emulation"};
/* Layers put the real name in brackets after their own. */
static const char *const layer_prefixes[] = {"Microsoft Direct3D12", "Virtio-GPU ", "zink"};
/* A last bracket with one of these describes the driver. */
static const char *const driver_remarks[] = {"(RADV ", "(NVK ", "LLVM", "DRM "};

static bool begins_like(const char *text, const char *start)
{
    return start && strncasecmp(text, start, strlen(start)) == 0;
}

void identity_set_vendor(struct device *device, uint32_t id, const char *name)
{
    const char *by_id = NULL, *by_name = name;
    for (size_t i = 0; i < LENGTH(vendors); i++) {
        if (id == vendors[i].id)
            by_id = vendors[i].name;
        if (begins_like(name, vendors[i].name) || begins_like(name, vendors[i].also))
            by_name = vendors[i].name;
    }
    text_trim(SET_TEXT(device->vendor, "%s", by_id ? by_id : by_name));
}

void identity_set_pci_id(struct device *device, uint32_t vendor_id, uint32_t device_id)
{
    if (vendor_id && vendor_id <= 0xFFFF && device_id && device_id <= 0xFFFF)
        SET_TEXT(device->pci_id, "%04x:%04x", vendor_id, device_id);
}

void identity_set_address(struct device *device, int64_t domain, uint32_t bus, uint32_t slot,
                          uint32_t function)
{
    /* 0000:00:00.0 is the host bridge; in other domains, virtual machines put GPUs there. */
    if (domain > 0xFFFFF || bus > 0xFF || slot > 0x1F || function > 7 ||
        (domain <= 0 && !bus && !slot && !function))
        return;
    device->pci[0] = '\0';
    if (domain != UNKNOWN)
        SET_TEXT(device->pci, "%04x:", (unsigned)domain);
    ADD_TEXT(device->pci, "%02x:%02x.%u", bus, slot, function);
}

void identity_set_uuid(struct device *device, const uint8_t uuid[16])
{
    if (memcmp(uuid, (const uint8_t[16]){0}, 16) == 0)
        return;
    for (int i = 0; i < 16; i++)
        ADD_TEXT(device->uuid, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", uuid[i]);
}

static bool mentions(const char *text, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strstr(text, words[i]))
            return true;
    return false;
}

void identity_set_name(struct device *device, struct route *route, const char *name)
{
    char text[256], *start = text_trim(SET_TEXT(text, "%s", name)), *bracket;
    route->software |= mentions(start, software_names, LENGTH(software_names));
    for (size_t i = 0; i < LENGTH(layer_prefixes); i++) {
        if (starts_with(start, layer_prefixes[i]) && (bracket = strchr(start, '(')) &&
            ends_with(start, ")")) {
            start[strlen(start) - 1] = '\0';
            start = bracket + 1;
            route->layered = true;
        }
    }
    bracket = strrchr(start, '(');
    if (bracket && bracket > start && mentions(bracket, driver_remarks, LENGTH(driver_remarks)))
        *bracket = '\0';
    text_trim(SET_TEXT(device->name, "%s", start));
}

double identity_bytes(uint64_t bytes)
{
    return bytes && bytes < UINT64_C(1) << 50 ? (double)bytes : NAN;
}

int identity_count(uint32_t count)
{
    return count && count <= 4096 ? (int)count : UNKNOWN; /* one that does not know says 9999 */
}

void identity_set_precisions(struct route *route)
{
    route->precisions[FP32] = SUPPORT_NATIVE;
    route->precisions[FP16] = list_has(route->features, "fp16") ? SUPPORT_NATIVE : SUPPORT_EMULATED;
    route->precisions[INT8] =
        list_has(route->features, "int8_dot") ? SUPPORT_NATIVE : SUPPORT_EMULATED;
}

bool identity_amd_counts_wgps(const char *target)
{
    const char *pairs = os_variable("GPU_ENABLE_WGP_MODE");
    return strlen(target) == strlen("gfx1000") && !(pairs && pairs[0] == '0');
}

void route_refuse(struct route *route, enum state state, enum reason_code code, const char *format,
                  ...)
{
    SET_TEXT_FROM_ARGUMENTS(route->reason.message, format);
    route->reason.code = code;
    route->state = state;
}

void route_refuse_as_hidden(struct route *route, const char *variable, const char *value)
{
    route_refuse(route, STATE_HIDDEN, REASON_HIDDEN_BY_VARIABLE, "%s=%.200s hides it", variable,
                 value[0] ? value : "''");
}

struct route *identity_add_device(struct accel_profile *profile, int api, struct device **device)
{
    *device = profile_add_device(profile);
    struct route *route = *device ? device_add_route(*device) : NULL;
    if (route)
        route->api = api;
    return route;
}
