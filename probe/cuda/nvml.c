#include "probe/cuda/nvml.h"

#include "base/text.h"
#include "os/library.h"

#include <dlfcn.h>
#include <math.h>

static bool try_loading(void *library, const char *path)
{
    return (*(void **)library = dlopen(path, RTLD_LAZY | RTLD_LOCAL));
}

bool nvml_start(struct nvml *nvml)
{
    void *library;
    if (!vendor_files_search(ACCEL_API_CUDA, "libnvidia-ml.so.1", try_loading, (void *)&library))
        return false;
    int (*init)(void) = dlsym(library, "nvmlInit_v2");
    *nvml = (struct nvml){
        .get_memory = dlsym(library, "nvmlDeviceGetMemoryInfo"),
        .get_utilization = dlsym(library, "nvmlDeviceGetUtilizationRates"),
        .find_by_address = dlsym(library, "nvmlDeviceGetHandleByPciBusId_v2"),
        .find_by_uuid = dlsym(library, "nvmlDeviceGetHandleByUUID"),
    };
    return init && nvml->get_memory && init() == 0;
}

struct nvml_status nvml_query(const struct nvml *nvml, const char *pci, const char *uuid,
                              bool is_partition)
{
    struct nvml_status status = {.free_bytes = NAN, .utilization = NAN};
    struct nvml_memory memory;
    struct nvml_utilization load;
    char name[80];
    void *card;
    SET_TEXT(name, "%s-%s", is_partition ? "MIG" : "GPU", uuid);
    if (!(!is_partition && pci[0] && nvml->find_by_address && !nvml->find_by_address(pci, &card)) &&
        !(uuid[0] && nvml->find_by_uuid && !nvml->find_by_uuid(name, &card)))
        return status;
    if (!nvml->get_memory(card, &memory))
        status.free_bytes = (double)memory.free;
    if (nvml->get_utilization && !nvml->get_utilization(card, &load))
        status.utilization = load.gpu_percent / 100.0;
    return status;
}
