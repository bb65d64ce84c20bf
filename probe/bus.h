/* GPUs and NPUs as the kernel shows them, so that one that no API reaches is still listed. */
#ifndef PROBE_BUS_H
#define PROBE_BUS_H

#include "core/profile.h"

/* Adds them without routes, and with a reason if nothing can reach them. Opens no device. */
int bus_find(struct accel_profile *profile, struct accel_error *error);

/* For bus.c. `root` is "" or a recording's folder. libpci ends the process on an error. */
bool pci_add_devices(const char *root, struct accel_profile *profile);

/* Sets the reason of a device that the kernel keeps from this process. */
void explain_if_closed(const char *root, const char *folder, struct device *device);

/* The value of a line such as DRIVER=amdgpu in the device's uevent file, or an empty string. */
char *uevent_value(const char *folder, const char *key, char *value, size_t size);

#endif
