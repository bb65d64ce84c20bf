/* Turns what a driver says of a device into terms that all APIs share, so that routes can merge. */
#pragma once

#include "core/profile.h"

enum { VENDOR_AMD = 0x1002, VENDOR_NVIDIA = 0x10DE, VENDOR_INTEL = 0x8086 };

/* By a known id, or else by the name, since some drivers' ids are garbage. */
void identity_set_vendor(struct device *device, uint32_t id, const char *name);
/* These three ignore what cannot be true. An address whose domain is UNKNOWN is left without it. */
void identity_set_pci_id(struct device *device, uint32_t vendor_id, uint32_t device_id);
void identity_set_address(struct device *device, int64_t domain, uint32_t bus, uint32_t slot,
                          uint32_t function);
void identity_set_uuid(struct device *device, const uint8_t uuid[16]);

/* Sets the name without what drivers wrap it in, and marks the route if the name gives it away as
 * software or layered. */
void identity_set_name(struct device *device, struct route *route, const char *name);

/* NAN for 0, and for what no device has. */
double identity_bytes(uint64_t bytes);
/* The same for units or lanes, with UNKNOWN. */
int identity_count(uint32_t count);

/* From the route's features. Without an instruction for it, a precision still saves memory. */
void identity_set_precisions(struct route *route);

/* From gfx1000 on, AMD's runtimes count pairs of compute units. */
bool identity_amd_counts_wgps(const char *target);

PRINTF(4)
void route_refuse(struct route *route, enum state state, enum reason_code code, const char *format,
                  ...);
void route_refuse_as_hidden(struct route *route, const char *variable, const char *value);

/* A new device with one route of the API, or NULL. */
struct route *identity_add_device(struct accel_profile *profile, int api, struct device **device);
