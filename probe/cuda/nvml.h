/* NVIDIA's management library, which tells a card's free memory and load without a context on it.
 */
#pragma once

#include "base/base.h"

struct nvml_memory {
    unsigned long long total, free, used;
};

struct nvml_utilization {
    unsigned gpu_percent, memory_percent;
};

/* Every function returns 0 or an error. Any but the first may be NULL. */
struct nvml {
    int (*get_memory)(void *card, struct nvml_memory *memory);
    int (*get_utilization)(void *card, struct nvml_utilization *utilization);
    int (*find_by_address)(const char *address, void **card);
    int (*find_by_uuid)(const char *uuid, void **card);
};

/* Each is NAN where NVML does not say. */
struct nvml_status {
    double free_bytes, utilization;
};

/* False if it is not installed or does not start. */
bool nvml_start(struct nvml *nvml);
/* Either of `pci` and `uuid` may be empty. A MIG instance is found only by its UUID. */
struct nvml_status nvml_query(const struct nvml *nvml, const char *pci, const char *uuid,
                              bool is_partition);
