#include "base/text.h"
#include "probe/linux/pci_bus.h"

#include <pci/pci.h>
#include <stdlib.h>

bool pci_bus_open(struct pci_bus *bus, const char *sysfs)
{
    struct pci_access *access = pci_alloc();
    access->method = PCI_ACCESS_SYS_BUS_PCI;
    pci_set_param(access, "sysfs.path", (char *)sysfs);
    pci_init(access);
    pci_scan_bus(access);
    size_t count = 0;
    for (struct pci_dev *at = access->devices; at; at = at->next)
        count++;
    *bus = (struct pci_bus){
        .functions = calloc(count + 1, sizeof *bus->functions), .count = 0, .handle = access};
    for (struct pci_dev *at = access->devices; at && bus->functions; at = at->next) {
        pci_fill_info(at, PCI_FILL_IDENT | PCI_FILL_CLASS);
        bus->functions[bus->count++] = (struct pci_function){.domain = at->domain,
                                                             .bus = at->bus,
                                                             .slot = at->dev,
                                                             .number = at->func,
                                                             .vendor_id = at->vendor_id,
                                                             .device_id = at->device_id,
                                                             .class = at->device_class,
                                                             .handle = at};
    }
    return bus->functions;
}

void pci_bus_close(struct pci_bus *bus)
{
    pci_cleanup(bus->handle);
    free(bus->functions);
}

struct pci_names pci_names_of(const struct pci_bus *bus, const struct pci_function *function)
{
    struct pci_names names;
    char buffer[sizeof names.device];
    const char *name =
        pci_lookup_name(bus->handle, buffer, sizeof buffer,
                        PCI_LOOKUP_NO_NUMBERS | PCI_LOOKUP_VENDOR, function->vendor_id);
    SET_TEXT(names.vendor, "%s", name ? name : "");
    name = pci_lookup_name(bus->handle, buffer, sizeof buffer,
                           PCI_LOOKUP_NO_NUMBERS | PCI_LOOKUP_DEVICE, function->vendor_id,
                           function->device_id);
    SET_TEXT(names.device, "%s", name ? name : "");
    return names;
}

uint32_t pci_link_capabilities(const struct pci_function *function)
{
    const struct pci_cap *express = pci_find_cap(function->handle, PCI_CAP_ID_EXP, PCI_CAP_NORMAL);
    return express ? pci_read_long(function->handle, (int)express->addr + PCI_EXP_LNKCAP) : 0;
}
