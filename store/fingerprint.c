#include "store/fingerprint.h"

#include "core/drivers.h"
#include "core/hash.h"
#include "core/os.h"
#include "core/vendor_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __ANDROID__
#include <sys/system_properties.h>
#endif

#ifdef __x86_64__
#include <cpuid.h>
#define TRIPLET "x86_64-linux-gnu"
#else
#define TRIPLET "aarch64-linux-gnu"
#endif

#define CPUS "/sys/devices/system/cpu"
#define LIBRARY_FOLDERS "/usr/lib/" TRIPLET ":/usr/lib64:/usr/lib:/usr/local/lib"

/* /proc/cpuinfo is not among them: reading it can wake every core and take 10 ms. */
static const char *const telling_files[] = {
    CPUS "/modalias",
    CPUS "/online",
    CPUS "/cpu0/regs/identification/midr_el1",
    CPUS "/cpu0/cpufreq/cpuinfo_max_freq",
    CPUS "/cpu0/cpufreq/scaling_governor",
    "/sys/module/nvidia/version",
    "/sys/module/amdgpu/version",
};

/* How the names start of the variables that pick, hide or tune a device or a driver. */
static const char *const telling_variables[] = {
    "ACCEL_PROBE_LIBRARY_PATH=",
    "ACCEL_PROBE_MAX_ISA=",
    "HWLOC_",
    "LD_LIBRARY_PATH=",
    "OCL_",
    "OPENCL_",
    "VK_",
    "MESA_",
    "DRI_PRIME=",
    "RUSTICL_",
    "POCL_",
    "LP_",
    "RADV_",
    "ANV_",
    "AMD_",
    "GPU_",
    "ROCR_",
    "HIP_",
    "HSA_",
    "ROCM_PATH=",
    "ROCBLAS_",
    "CUDA_",
    "CUBLAS_",
    "NVIDIA_VISIBLE_DEVICES=",
    "__NV_",
    "__VK_",
    "NODEVICE_SELECT=",
    "DISABLE_LAYER_",
    "NEO",
};

/* With either, Mesa puts the display's GPU first. Their values change from login to login. */
static const char *const display_variables[] = {"DISPLAY", "WAYLAND_DISPLAY"};

static void mix_cpu_identity(uint64_t *hash)
{
    unsigned long capabilities[] = {getauxval(AT_HWCAP), getauxval(AT_HWCAP2)};
    mix(hash, capabilities, sizeof capabilities);
#ifdef __x86_64__
    for (unsigned leaf = 0x80000002; leaf <= 0x80000004; leaf++) { /* the brand's name */
        unsigned words[4];
        __cpuid(leaf, words[0], words[1], words[2], words[3]);
        mix(hash, words, sizeof words);
    }
#endif
}

/* A worker inherits the limits, under which a driver may not load; a setuid caller's gets no
 * variables. */
static void mix_process(uint64_t *hash)
{
    struct rlimit space = {0}, data = {0};
    getrlimit(RLIMIT_AS, &space);
    getrlimit(RLIMIT_DATA, &data);
    const uint64_t facts[] = {space.rlim_cur, data.rlim_cur, getauxval(AT_SECURE)};
    mix(hash, facts, sizeof facts);
}

/* One read gives every PCI function's address, ids and driver, and touches none of them. The
 * columns between, interrupts and memory ranges, change from boot to boot. */
static void mix_bus(uint64_t *hash)
{
    const size_t address_and_ids = sizeof "0100\t10de1eb8" - 1;
    char *functions, *rest;
    size_t length;
    if (os_read_file("/proc/bus/pci/devices", MAX_PROFILE_BYTES, &functions, &length) != 0)
        return;
    for (char *line = strtok_r(functions, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        const char *driver = strrchr(line, '\t');
        mix(hash, line, strnlen(line, address_and_ids));
        mix_text(hash, driver ? driver : "");
    }
    free(functions);
}

static void mix_access(uint64_t *hash, const char *node)
{
    mix_text(hash, access(node, F_OK) ? "" : access(node, R_OK | W_OK) ? "closed" : "open");
}

/* A job on a cluster sees every GPU's node, and may open only its own. */
static void mix_each(uint64_t *hash, const char *pattern)
{
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        mix_text(hash, found.gl_pathv[i]);
        mix_access(hash, found.gl_pathv[i]);
    }
    globfree(&found);
}

static void mix_nodes(uint64_t *hash)
{
    static const char *const nodes[] = {"/dev/nvidiactl",
                                        "/dev/nvmap",
                                        "/dev/kfd",
                                        "/dev/kgsl-3d0",
                                        "/dev/mali0",
                                        "/dev/dxg",
                                        "/sys/class/drm/renderD128",
                                        "/sys/class/accel/accel0"};
    for (size_t i = 0; i < LENGTH(nodes); i++)
        mix_access(hash, nodes[i]);
    mix_each(hash, "/dev/dri/renderD*");
}

static bool mix_file(uint64_t *hash, const char *path)
{
    struct stat facts;
    if (stat(path, &facts) != 0)
        return false;
    const int64_t stamp[] = {facts.st_size, facts.st_mtim.tv_sec, facts.st_mtim.tv_nsec};
    mix_text(hash, path);
    mix(hash, stamp, sizeof stamp);
    return true;
}

/* A folder's time changes when a file comes or goes, as packages replace theirs. */
static void mix_folder(void *hash, const char *path)
{
    mix_file(hash, path);
}

/* Not through the dynamic linker's cache, which changes with every library on the machine. */
static bool mix_library(void *hash, const char *name)
{
    const char *const lists[] = {os_variable("LD_LIBRARY_PATH"), LIBRARY_FOLDERS};
    char path[PATH_BYTES];
    bool done = false;
    if (!name[0] || strchr(name, '/'))
        return mix_file(hash, name);
    for (size_t i = 0; i < LENGTH(lists); i++) {
        for (const char *list = lists[i]; list && *list && !done; list += *list == ':') {
            const int length = (int)strcspn(list, ":");
            snprintf(path, sizeof path, "%.*s/%s", length, list, name);
            done = mix_file(hash, path);
            list += length;
        }
    }
    return done;
}

static void mix_drivers(uint64_t *hash, int api, const char *loader)
{
    struct drivers *drivers = malloc(sizeof *drivers);
    mix_library(hash, loader);
    if (!drivers)
        return;
    drivers_find(drivers, api, &(struct environment){""});
    FOR_EACH(driver, drivers->items, drivers->count) {
        mix_file(hash, driver->manifest);
        mix_library(hash, driver->library);
    }
    free(drivers);
}

static void mix_vendors(uint64_t *hash)
{
    if (vendor_files_search(ACCEL_API_ROCM, HIP_RUNTIMES, mix_library, hash)) {
        vendor_files_search(ACCEL_API_ROCM, HIP_COMPILERS, mix_library, hash);
        vendor_files_search(ACCEL_API_ROCM,
                            ROCBLAS_FOR_HIP_7 "," ROCBLAS_FOR_HIP_6 "," ROCBLAS_FOR_HIP_5,
                            mix_library, hash);
    }
    if (vendor_files_search(ACCEL_API_CUDA, CUDA_DRIVERS, mix_library, hash)) {
        vendor_files_search(ACCEL_API_CUDA, CUBLAS_FOR_CUDA_13, mix_library, hash);
        mix_each(hash, "/dev/nvidia[0-9]*");
        mix_each(hash, "/proc/driver/nvidia/capabilities/gpu*/mig/gi*");
    }
    mix_each(hash, "/sys/class/kfd/kfd/topology/nodes/*"); /* one for each partition */
}

/* A file that is there may not load, so the search goes on. */
static bool mix_every_library(void *hash, const char *name)
{
    mix_library(hash, name);
    return false;
}

static bool mix_whole_path(void *hash, const char *name)
{
    return strchr(name, '/') && mix_file(hash, name);
}

static void mix_phone(uint64_t *hash)
{
    vendor_files_search(ACCEL_API_OPENCL, opencl_libraries(), mix_every_library, hash);
    vendor_files_search(ACCEL_API_NNAPI, NNAPI_LIBRARY, mix_whole_path, hash);
#ifdef __ANDROID__ /* its files keep their times through an update, and NNAPI's drivers are hidden \
                    */
    char build[PROP_VALUE_MAX] = "";
    __system_property_get("ro.build.fingerprint", build);
    mix_text(hash, build);
#endif
}

/* As a sum, since shells and programs pass the same variables on in different orders. */
static void mix_variables(uint64_t *hash)
{
    uint64_t sum = 0;
    for (char **variable = environ; variable && *variable; variable++) {
        for (size_t i = 0; i < LENGTH(telling_variables); i++) {
            uint64_t own = HASH_START;
            if (**variable != telling_variables[i][0] ||
                !starts_with(*variable, telling_variables[i]))
                continue;
            mix_text(&own, *variable);
            sum += own;
        }
    }
    mix(hash, &sum, sizeof sum);
    for (size_t i = 0; i < LENGTH(display_variables); i++)
        mix_text(hash, os_variable(display_variables[i]) ? "set" : "");
}

uint64_t fingerprint(const struct host *host, const struct allowance *allowance)
{
    uint64_t hash = HASH_START;
    /* The host's name is left out, since containers get a new one every time. The total memory
     * moves a little from boot to boot. */
    char text[2048];
    mix_text(&hash, SET_TEXT(text, "%d %d %s %s %.0f %.0f", SCHEMA_VERSION, SUITE_REVISION,
                             host->os, host->power, allowance->cpu_quota * 1000,
                             allowance->memory_bytes / (64 * MIB)));
    mix(&hash, allowance->affinity, sizeof allowance->affinity);
    mix_cpu_identity(&hash);
    mix_process(&hash);
    mix_bus(&hash);
    mix_nodes(&hash);
    for (size_t i = 0; i < LENGTH(telling_files); i++) {
        os_read_text(text, sizeof text, "%s", telling_files[i]);
        mix_text(&hash, text);
    }
    mix_drivers(&hash, ACCEL_API_OPENCL, OPENCL_LOADER);
    mix_drivers(&hash, ACCEL_API_VULKAN, VULKAN_LOADER);
    drivers_visit_vulkan_folders("implicit_layer.d", mix_folder, &hash);
    mix_vendors(&hash);
    mix_phone(&hash);
    mix_variables(&hash);
    return hash;
}
