/* How the first release named a machine's profile. Users still have such files. */
#include "base/hash.h"
#include "os/drivers.h"
#include "os/file.h"
#include "os/host.h"
#include "os/library.h"
#include "os/os.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define FILES                                                                                      \
    "devices/system/cpu/modalias,devices/system/cpu/online,"                                       \
    "devices/system/cpu/cpu0/regs/identification/midr_el1,"                                        \
    "devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq,"                                            \
    "devices/system/cpu/cpu0/cpufreq/scaling_governor,module/nvidia/version,module/amdgpu/version"
#define VARIABLE_PREFIXES                                                                          \
    "ACCEL_PROBE_LIBRARY_PATH=,ACCEL_PROBE_MAX_ISA=,HWLOC_,LD_LIBRARY_PATH=,OCL_,OPENCL_,VK_,"     \
    "MESA_,DRI_PRIME=,RUSTICL_,POCL_,LP_,RADV_,ANV_,AMD_,GPU_,ROCR_,HIP_,HSA_,ROCM_PATH=,"         \
    "ROCBLAS_,CUDA_,CUBLAS_,NVIDIA_VISIBLE_DEVICES=,__NV_,__VK_,NODEVICE_SELECT=,DISABLE_LAYER_,"  \
    "NEO"

static bool mix_file(void *hash, const char *name)
{
    char found[PATH_BYTES];
    struct stat facts;
    const bool is_bare = name[0] && !strchr(name, '/');
    const char *path = is_bare ? found : name;
    if ((is_bare && !linker_find(&(struct linker){0}, name, found)) || stat(path, &facts) != 0)
        return false;
    const int64_t stamp[] = {facts.st_size, facts.st_mtim.tv_sec, facts.st_mtim.tv_nsec};
    hash_mix_text(hash, path);
    hash_mix(hash, stamp, sizeof stamp);
    return true;
}

static void mix_folder(void *hash, const char *path)
{
    mix_file(hash, path);
}

static bool mix_every_file(void *hash, const char *name)
{
    mix_file(hash, name);
    return false;
}

static bool mix_whole_path(void *hash, const char *name)
{
    return strchr(name, '/') && mix_file(hash, name);
}

/* Each name is tried in every folder before the next name. */
static bool mix_search(uint64_t *hash, enum accel_api api, const char *names,
                       bool (*take)(void *hash, const char *name))
{
    for (char name[32]; list_next(&names, name, sizeof name);)
        if (vendor_files_search(api, name, take, hash))
            return true;
    return false;
}

static void mix_drivers(uint64_t *hash, enum accel_api api, const char *loader)
{
    struct drivers *drivers = malloc(sizeof *drivers);
    mix_file(hash, loader);
    if (!drivers)
        return;
    drivers_find(drivers, api, &(struct environment){.lines = ""});
    FOR_EACH(driver, drivers->items, drivers->count) {
        mix_file(hash, driver->manifest);
        mix_file(hash, driver->library);
    }
    free(drivers);
}

static void mix_vendors(uint64_t *hash)
{
    if (mix_search(hash, ACCEL_API_ROCM, HIP_RUNTIMES, mix_file)) {
        mix_search(hash, ACCEL_API_ROCM, HIP_COMPILERS, mix_file);
        mix_search(hash, ACCEL_API_ROCM,
                   ROCBLAS_FOR_HIP_7 "," ROCBLAS_FOR_HIP_6 "," ROCBLAS_FOR_HIP_5, mix_file);
    }
    if (mix_search(hash, ACCEL_API_CUDA, CUDA_DRIVERS, mix_file)) {
        mix_search(hash, ACCEL_API_CUDA, CUBLAS_FOR_CUDA_13, mix_file);
        os_hash_partitions(hash, ACCEL_API_CUDA);
    }
    os_hash_partitions(hash, ACCEL_API_ROCM);
    mix_search(hash, ACCEL_API_OPENCL, opencl_libraries(), mix_every_file);
    mix_search(hash, ACCEL_API_NNAPI, NNAPI_LIBRARY, mix_whole_path);
    os_hash_android_build(hash);
}

static void mix_prefixed_variables(uint64_t *hash)
{
    uint64_t sum = 0;
    char prefix[32];
    for (const char *prefixes = VARIABLE_PREFIXES; list_next(&prefixes, prefix, sizeof prefix);) {
        for (char **variable = environ; variable && *variable; variable++) {
            uint64_t own = HASH_START;
            if (!starts_with(*variable, prefix))
                continue;
            hash_mix_text(&own, *variable);
            sum += own;
        }
    }
    hash_mix(hash, &sum, sizeof sum);
    hash_mix_text(hash, os_variable("DISPLAY") ? "set" : "");
    hash_mix_text(hash, os_variable("WAYLAND_DISPLAY") ? "set" : "");
}

uint64_t os_keyless_hash(const struct host *host, const struct resource_limits *limits)
{
    uint64_t hash = HASH_START;
    char text[2048], file[64];
    hash_mix_text(&hash, SET_TEXT(text, "1 1 %s %s %.0f %.0f", host->os, host->power,
                                  limits->cpu_quota * 1000, limits->memory_bytes / (64 * MIB)));
    hash_mix(&hash, &limits->affinity, sizeof limits->affinity);
    os_hash_cpu(&hash);
    os_hash_devices(&hash);
    for (const char *files = FILES; list_next(&files, file, sizeof file);) {
        os_read_text(text, sizeof text, "/sys/%s", file);
        hash_mix_text(&hash, text);
    }
    mix_drivers(&hash, ACCEL_API_OPENCL, OPENCL_LOADER);
    mix_drivers(&hash, ACCEL_API_VULKAN, VULKAN_LOADER);
    drivers_visit_vulkan_folders("implicit_layer.d", mix_folder, &hash);
    mix_vendors(&hash);
    mix_prefixed_variables(&hash);
    return hash;
}
