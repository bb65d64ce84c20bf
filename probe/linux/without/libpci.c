/* The bus from sysfs alone, which has numbers but no names. */
#include "os/file.h"
#include "probe/linux/pci_bus.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>

static unsigned hex_in(const char *folder, const char *address, const char *name)
{
    char text[16];
    os_read_text(text, sizeof text, "%s/%s/%s", folder, address, name);
    return (unsigned)strtoul(text, NULL, 16);
}

static void add_function(struct pci_bus *bus, const char *folder, const char *address)
{
    struct pci_function *function = &bus->functions[bus->count];
    if (sscanf(address, "%8x:%2x:%2x.%1x", &function->domain, &function->bus, &function->slot,
               &function->number) != 4)
        return;
    function->vendor_id = hex_in(folder, address, "vendor");
    function->device_id = hex_in(folder, address, "device");
    function->class = hex_in(folder, address, "class") >> 8;
    bus->count++;
}

bool pci_bus_open(struct pci_bus *bus, const char *sysfs)
{
    char folder[PATH_BYTES];
    struct dirent **entries = NULL;
    snprintf(folder, sizeof folder, "%s/devices", sysfs);
    const int count = scandir(folder, &entries, NULL, NULL);
    *bus = (struct pci_bus){.functions = calloc(MAX(count, 1), sizeof *bus->functions)};
    for (int i = 0; i < count; i++) {
        if (bus->functions)
            add_function(bus, folder, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return bus->functions;
}

void pci_bus_close(struct pci_bus *bus)
{
    free(bus->functions);
}

struct pci_names pci_names_of(const struct pci_bus *bus, const struct pci_function *function)
{
    (void)bus, (void)function;
    return (struct pci_names){.vendor = "", .device = ""};
}

uint32_t pci_link_capabilities(const struct pci_function *function)
{
    (void)function;
    return 0;
}
