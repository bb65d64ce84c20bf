/* GPUs and NPUs as the kernel shows them, so that one that no API reaches is still listed. */
#ifndef PROBE_BUS_H
#define PROBE_BUS_H

#include "core/profile.h"

/* Adds them without routes: those on PCI in address order, and then the others. Opens no device. */
int bus_find(struct accel_profile *profile, struct accel_error *error);

/* For bus.c. `root` is "" or a recording's folder. libpci ends the process on an error. */
bool pci_add_devices(const char *root, struct accel_profile *profile);

/* The value of a line such as DRIVER=amdgpu in the device's uevent file, or an empty string. */
char *uevent_value(const char *folder, const char *key, char *value, size_t size);

#endif
