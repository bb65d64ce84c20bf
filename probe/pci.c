#include "core/os.h"
#include "core/text.h"
#include "probe/bus.h"
#include "probe/identity.h"

#include <pci/pci.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { ANY_DEVICE = 0xFFFF };
enum { CLASS_ENCRYPTION = 0x1080, CLASS_ACCELERATOR = 0x1200 };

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

static bool is_display(const struct pci_dev *function)
{
    return function->device_class >> 8 == PCI_BASE_CLASS_DISPLAY;
}

static bool same_slot(const struct pci_dev *a, const struct pci_dev *b)
{
    return a->domain == b->domain && a->bus == b->bus && a->dev == b->dev;
}

static bool is_gpu(const struct pci_access *bus, const struct pci_dev *function)
{
    for (size_t i = 0; i < LENGTH(display_only); i++)
        if (function->vendor_id == display_only[i].vendor &&
            function->device_id >= display_only[i].first &&
            function->device_id <= display_only[i].last)
            return false;
    for (const struct pci_dev *other = bus->devices; other; other = other->next)
        if (same_slot(other, function) && other->func < function->func && is_display(other))
            return false; /* a second display function of one GPU */
    return is_display(function) ||
           (function->device_class == CLASS_ACCELERATOR && function->vendor_id == VENDOR_AMD);
}

/* Bus 0 is no sign, since virtual machines put cards there. Intel's have a fixed address, and
 * AMD's either that or a slot that they share with the CPU's security processor. */
static bool is_integrated(const struct pci_access *bus, const struct pci_dev *function)
{
    bool on_root_bus = function->domain == 0 && function->bus == 0;
    if (function->vendor_id != VENDOR_AMD)
        return function->vendor_id == VENDOR_INTEL && on_root_bus && function->dev == 2;
    for (const struct pci_dev *other = bus->devices; other; other = other->next)
        if (same_slot(other, function) && other->device_class == CLASS_ENCRYPTION)
            return true;
    return on_root_bus && function->dev == 1;
}

static void describe_link(struct pci_dev *function, const char *folder, struct device *device)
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
    /* Older kernels lack those files. Only root may read this far into the registers. */
    const struct pci_cap *express =
        rate ? NULL : pci_find_cap(function, PCI_CAP_ID_EXP, PCI_CAP_NORMAL);
    if (express) {
        uint32_t link = pci_read_long(function, (int)express->addr + PCI_EXP_LNKCAP);
        size_t generation = (link & PCI_EXP_LNKCAP_SPEED) - 1;
        rate = generation < LENGTH(generations) ? generations[generation] : 0;
        lanes = (link & PCI_EXP_LNKCAP_WIDTH) >> 4;
    }
    if (rate > 0 && lanes >= 1 && lanes <= 32) {
        device->link_gtransfers_per_s = rate;
        device->link_lanes = (int)lanes;
    }
}

static void describe_names(struct pci_access *bus, const struct pci_dev *function,
                           struct device *device)
{
    const int vendor = function->vendor_id, flags = PCI_LOOKUP_NO_NUMBERS;
    char buffer[256];
    const char *name =
        pci_lookup_name(bus, buffer, sizeof buffer, flags | PCI_LOOKUP_VENDOR, vendor);
    identify_vendor(device, vendor, name ? name : "");
    SET_TEXT(device->pci_id, "%04x:%04x", vendor, function->device_id);
    name = pci_lookup_name(bus, buffer, sizeof buffer, flags | PCI_LOOKUP_DEVICE, vendor,
                           function->device_id);
    name = name ? name : device->pci_id;
    /* The list has "GA106 [GeForce RTX 3060]": people know the part in brackets. */
    const char *product = strchr(name, '[') ? strchr(name, '[') + 1 : name;
    text_trim(
        SET_TEXT(device->name, "%s %.*s", device->vendor, (int)strcspn(product, "]"), product));
}

static bool add_function(struct pci_access *bus, struct pci_dev *function, const char *root,
                         struct accel_profile *profile)
{
    char address[32], folder[PATH_BYTES], accel_node[PATH_BYTES + 8];
    SET_TEXT(address, "%04x:%02x:%02x.%d", function->domain, function->bus, function->dev,
             function->func);
    snprintf(folder, sizeof folder, "%.4000s/sys/bus/pci/devices/%s", root, address);
    snprintf(accel_node, sizeof accel_node, "%s/accel", folder);
    const bool gpu = is_gpu(bus, function);
    if (!gpu && function->device_class != CLASS_ACCELERATOR && access(accel_node, F_OK) != 0)
        return true;

    struct device *device = profile_add_device(profile);
    if (!device)
        return false;
    device->kind = !gpu ? KIND_NPU : is_integrated(bus, function) ? KIND_IGPU : KIND_DGPU;
    device->shares_host_memory = device->kind == KIND_IGPU;
    SET_TEXT(device->pci, "%s", address);
    uevent_value(folder, "DRIVER", device->kernel_driver, sizeof device->kernel_driver);
    describe_names(bus, function, device);
    if (device->kind != KIND_IGPU) {
        char bytes[32];
        os_read_text(bytes, sizeof bytes, "%s/mem_info_vram_total", folder); /* amdgpu's */
        device->memory_bytes = plausible_bytes(strtoull(bytes, NULL, 10));
        describe_link(function, folder, device);
    }
    explain_if_closed(root, folder, device);
    return true;
}

bool pci_add_devices(const char *root, struct accel_profile *profile)
{
    char sysfs[PATH_BYTES], devices[PATH_BYTES + 8];
    snprintf(sysfs, sizeof sysfs, "%s/sys/bus/pci", root);
    snprintf(devices, sizeof devices, "%s/devices", sysfs);
    if (access(devices, R_OK) != 0) /* boards and phones often have no such bus */
        return true;

    struct pci_access *bus = pci_alloc();
    bus->method = PCI_ACCESS_SYS_BUS_PCI;
    pci_set_param(bus, "sysfs.path", sysfs);
    pci_init(bus);
    pci_scan_bus(bus);
    for (struct pci_dev *function = bus->devices; function; function = function->next)
        pci_fill_info(function, PCI_FILL_IDENT | PCI_FILL_CLASS);
    bool added = true;
    for (struct pci_dev *function = bus->devices; function && added; function = function->next)
        added = add_function(bus, function, root, profile);
    pci_cleanup(bus);
    return added;
}
