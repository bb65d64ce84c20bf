#include "store/fingerprint.h"

#include "core/hash.h"
#include "core/os.h"
#include "store/driver_files.h"
#include "store/variables.h"

#include <glob.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <unistd.h>

#ifdef __ANDROID__
#include <sys/system_properties.h>
#endif

#ifdef __x86_64__
#include <cpuid.h>
#endif

#define CPUS "/sys/devices/system/cpu"

/* /proc/cpuinfo is not among them: reading it can wake every core and take 10 ms. */
static const struct {
    const char *path;
    unsigned apis; /* whose scores depend on it */
} telling_files[] = {
    {CPUS "/modalias", BIT(ACCEL_API_NATIVE)},
    {CPUS "/online", BIT(ACCEL_API_NATIVE)},
    {CPUS "/cpu0/regs/identification/midr_el1", ~0U},
    {CPUS "/cpu0/cpufreq/cpuinfo_max_freq", BIT(ACCEL_API_NATIVE)},
    {CPUS "/cpu0/cpufreq/scaling_governor", BIT(ACCEL_API_NATIVE)},
    {"/sys/module/nvidia/version", BIT(ACCEL_API_CUDA)},
    {"/sys/module/amdgpu/version", BIT(ACCEL_API_ROCM)},
};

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

static void mix_settings(struct fingerprint *fingerprint, unsigned apis, const char *text)
{
    for (int api = 0; api < API_COUNT; api++)
        if (apis & BIT(api))
            mix_text(&fingerprint->keys[api].settings, text);
}

static void mix_host(struct fingerprint *fingerprint, const struct host *host,
                     const struct allowance *allowance)
{
    char text[2048];
    uint64_t common = HASH_START;
    /* The host's name is left out, since containers get a new one every time. The CPU counts for
     * every API, because it sets the cost of a launch. */
    mix_text(&common, SET_TEXT(text, "%d %d %s", SCHEMA_VERSION, SUITE_REVISION, host->power));
    mix_cpu_identity(&common);
#ifdef __ANDROID__ /* Its files keep their times through an update, and NNAPI's are hidden. */
    char build[PROP_VALUE_MAX] = "";
    __system_property_get("ro.build.fingerprint", build);
    mix_text(&common, build);
#endif
    for (int api = 0; api < API_COUNT; api++)
        fingerprint->keys[api].settings = common;
    /* Every GPU's driver but NVIDIA's comes with the kernel. */
    mix_settings(fingerprint, ~(BIT(ACCEL_API_NATIVE) | BIT(ACCEL_API_CUDA)), host->os);
    mix_settings(fingerprint, BIT(ACCEL_API_NATIVE),
                 SET_TEXT(text, "%.0f", allowance->cpu_quota * 1000));
    mix(&fingerprint->keys[ACCEL_API_NATIVE].settings, allowance->affinity,
        sizeof allowance->affinity);
    FOR_EACH(file, telling_files, LENGTH(telling_files)) {
        os_read_text(text, sizeof text, "%s", file->path);
        mix_settings(fingerprint, file->apis, text);
    }
    /* The total memory moves a little from boot to boot. */
    mix_text(&fingerprint->hash, SET_TEXT(text, "%.0f", allowance->memory_bytes / (64 * MIB)));
}

struct fingerprint fingerprint(const struct host *host, const struct allowance *allowance)
{
    struct fingerprint result = {.hash = HASH_START};
    uint64_t *hash = &result.hash;
    SET_TEXT(result.power, "%s", host->power);
    mix_host(&result, host, allowance);
    mix_process(hash);
    mix_bus(hash);
    mix_nodes(hash);
    mix_driver_files(&result);
    if (result.keys[ACCEL_API_CUDA].driver_count) {
        mix_each(hash, "/dev/nvidia[0-9]*");
        mix_each(hash, "/proc/driver/nvidia/capabilities/gpu*/mig/gi*");
    }
    mix_each(hash, "/sys/class/kfd/kfd/topology/nodes/*"); /* one for each partition */
    mix_variables(&result);
    FOR_EACH(key, result.keys, API_COUNT) {
        const uint64_t facts[] = {key->settings, key->library, key->driver_count};
        mix(hash, facts, sizeof facts);
        mix(hash, key->drivers, key->driver_count * sizeof *key->drivers);
    }
    return result;
}
