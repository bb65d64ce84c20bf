#include "base/text.h"
#include "os/file.h"
#include "probe/identity.h"
#include "probe/linux/bus.h"
#include "probe/linux/pci_bus.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { ANY_DEVICE = 0xFFFF };
enum { BASE_CLASS_DISPLAY = 3, CLASS_ENCRYPTION = 0x1080, CLASS_ACCELERATOR = 0x1200 };

/* Display functions that compute nothing: servers' management chips, and emulated adapters. */
static const struct {
    uint16_t vendor, first, last;
} display_only[] = {
    {0x1A03, 0, ANY_DEVICE},  /* ASPEED */
    {0x102B, 0x0522, 0x0524}, /* Matrox G200 in management chips */
    {0x102B, 0x0530, 0x0539}, /* and their successors */
    {0x19E5, 0x1711, 0x1711}, /* Huawei iBMC */
    {0x1013, 0x00B8, 0x00B8}, /* Cirrus, in QEMU and Xen */
    {0x1234, 0x1111, 0x1111}, /* QEMU */
    {0x1AF4, 0, ANY_DEVICE},  /* virtio */
    {0x1B36, 0, ANY_DEVICE},  /* QXL */
    {0x1D0F, 0x1111, 0x1111}, /* Amazon EC2 */
    {0x15AD, 0, ANY_DEVICE},  /* VMware */
    {0x80EE, 0, ANY_DEVICE},  /* VirtualBox */
    {0x1414, 0, ANY_DEVICE},  /* Hyper-V, and WSL's way to the host's GPU */
};

static bool is_display(const struct pci_function *function)
{
    return function->class >> 8 == BASE_CLASS_DISPLAY;
}

static bool same_slot(const struct pci_function *a, const struct pci_function *b)
{
    return a->domain == b->domain && a->bus == b->bus && a->slot == b->slot;
}

static bool is_gpu(const struct pci_bus *bus, const struct pci_function *function)
{
    for (size_t i = 0; i < LENGTH(display_only); i++)
        if (function->vendor_id == display_only[i].vendor &&
            function->device_id >= display_only[i].first &&
            function->device_id <= display_only[i].last)
            return false;
    FOR_EACH(other, bus->functions, bus->count)
        if (same_slot(other, function) && other->number < function->number && is_display(other))
            return false; /* a second display function of one GPU */
    return is_display(function) ||
           (function->class == CLASS_ACCELERATOR && function->vendor_id == VENDOR_AMD);
}

/* Bus 0 is no sign, since virtual machines put cards there. Intel's have a fixed address, and
 * AMD's either that or a slot that they share with the CPU's security processor. */
static bool is_integrated(const struct pci_bus *bus, const struct pci_function *function)
{
    bool on_root_bus = function->domain == 0 && function->bus == 0;
    if (function->vendor_id != VENDOR_AMD)
        return function->vendor_id == VENDOR_INTEL && on_root_bus && function->slot == 2;
    FOR_EACH(other, bus->functions, bus->count)
        if (same_slot(other, function) && other->class == CLASS_ENCRYPTION)
            return true;
    return on_root_bus && function->slot == 1;
}

static void describe_link(const struct pci_function *function, const char *folder,
                          struct device *device)
{
    static const double generations[] = {2.5, 5, 8, 16, 32, 64};
    char text[32];
    os_read_text(text, sizeof text, "%s/power/runtime_status", folder);
    if (strcmp(text, "suspended") == 0) /* asking would wake it */
        return;
    double rate =
        os_read_text(text, sizeof text, "%s/max_link_speed", folder) ? strtod(text, NULL) : 0;
    long lanes =
        os_read_text(text, sizeof text, "%s/max_link_width", folder) ? strtol(text, NULL, 10) : 0;
    const uint32_t link = rate ? 0 : pci_link_capabilities(function); /* on older kernels */
    if (link) {
        size_t generation = (link & 0xF) - 1;
        rate = generation < LENGTH(generations) ? generations[generation] : 0;
        lanes = link >> 4 & 0x3F;
    }
    if (rate >= 1 && rate <= 1024 && lanes >= 1 && lanes <= 32) {
        device->link_gtransfers_per_s = rate;
        device->link_lanes = (int)lanes;
    }
}

static void describe_names(const struct pci_bus *bus, const struct pci_function *function,
                           struct device *device)
{
    const struct pci_names names = pci_names_of(bus, function);
    identity_set_vendor(device, function->vendor_id, names.vendor);
    SET_TEXT(device->pci_id, "%04x:%04x", function->vendor_id, function->device_id);
    const char *name = names.device[0] ? names.device : device->pci_id;
    /* The list has "GA106 [GeForce RTX 3060]": people know the part in brackets. */
    const char *product = strchr(name, '[') ? strchr(name, '[') + 1 : name;
    text_trim(
        SET_TEXT(device->name, "%s %.*s", device->vendor, (int)strcspn(product, "]"), product));
}

static bool add_function(const struct pci_bus *bus, const struct pci_function *function,
                         const char *root, struct accel_profile *profile)
{
    char address[32], folder[PATH_BYTES], accel_node[PATH_BYTES + 8];
    SET_TEXT(address, "%04x:%02x:%02x.%u", function->domain, function->bus, function->slot,
             function->number);
    snprintf(folder, sizeof folder, "%.4000s/sys/bus/pci/devices/%s", root, address);
    snprintf(accel_node, sizeof accel_node, "%s/accel", folder);
    const bool gpu = is_gpu(bus, function);
    if (!gpu && function->class != CLASS_ACCELERATOR && access(accel_node, F_OK) != 0)
        return true;

    struct device *device = profile_add_device(profile);
    if (!device)
        return false;
    device->kind = !gpu ? KIND_NPU : is_integrated(bus, function) ? KIND_IGPU : KIND_DGPU;
    device->shares_host_memory = device->kind == KIND_IGPU;
    SET_TEXT(device->pci, "%s", address);
    bus_uevent_value(folder, "DRIVER", device->kernel_driver, sizeof device->kernel_driver);
    describe_names(bus, function, device);
    if (device->kind != KIND_IGPU) {
        char bytes[32];
        os_read_text(bytes, sizeof bytes, "%s/mem_info_vram_total", folder); /* amdgpu's */
        device->memory_bytes = identity_bytes(strtoull(bytes, NULL, 10));
        describe_link(function, folder, device);
    }
    bus_check_access(root, folder, device);
    return true;
}

bool pci_add_devices(const char *root, struct accel_profile *profile)
{
    char sysfs[PATH_BYTES], devices[PATH_BYTES + 8];
    snprintf(sysfs, sizeof sysfs, "%s/sys/bus/pci", root);
    snprintf(devices, sizeof devices, "%s/devices", sysfs);
    if (access(devices, R_OK) != 0) /* boards and phones often have no such bus */
        return true;

    struct pci_bus bus;
    bool added = pci_bus_open(&bus, sysfs);
    FOR_EACH(function, bus.functions, bus.count)
        added = added && add_function(&bus, function, root, profile);
    pci_bus_close(&bus);
    return added;
}
