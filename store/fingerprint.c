#include "store/fingerprint.h"

#include "base/hash.h"
#include "os/os.h"
#include "store/driver_files.h"
#include "store/hardware.h"
#include "store/variables.h"

#define CPUS "/sys/devices/system/cpu"

/* /proc/cpuinfo is not among them: reading it can wake every core and take 10 ms. */
static const struct {
    const char *path;
    unsigned apis; /* whose scores depend on it */
} system_files[] = {
    {CPUS "/modalias", BIT(ACCEL_API_NATIVE)},
    {CPUS "/online", BIT(ACCEL_API_NATIVE)},
    {CPUS "/cpu0/regs/identification/midr_el1", ~0U},
    {CPUS "/cpu0/cpufreq/cpuinfo_max_freq", BIT(ACCEL_API_NATIVE)},
    {CPUS "/cpu0/cpufreq/scaling_governor", BIT(ACCEL_API_NATIVE)},
    {"/sys/module/nvidia/version", BIT(ACCEL_API_CUDA)},
    {"/sys/module/amdgpu/version", BIT(ACCEL_API_ROCM)},
};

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
    hardware_hash_cpu(&common);
    hardware_hash_android_build(&common);
    for (int api = 0; api < API_COUNT; api++)
        fingerprint->keys[api].settings = common;
    /* Every GPU's driver but NVIDIA's comes with the kernel. */
    mix_settings(fingerprint, ~(BIT(ACCEL_API_NATIVE) | BIT(ACCEL_API_CUDA)), host->os);
    mix_settings(fingerprint, BIT(ACCEL_API_NATIVE),
                 SET_TEXT(text, "%.0f", allowance->cpu_quota * 1000));
    mix(&fingerprint->keys[ACCEL_API_NATIVE].settings, allowance->affinity,
        sizeof allowance->affinity);
    FOR_EACH(file, system_files, LENGTH(system_files)) {
        os_read_text(text, sizeof text, "%s", file->path);
        mix_settings(fingerprint, file->apis, text);
    }
    /* The total memory moves a little from boot to boot. */
    mix_text(&fingerprint->hash, SET_TEXT(text, "%.0f", allowance->memory_bytes / (64 * MIB)));
}

struct fingerprint fingerprint(const struct host *host, const struct allowance *allowance)
{
    struct fingerprint result = {.hash = HASH_START, .host = *host, .allowance = *allowance};
    uint64_t *hash = &result.hash;
    mix_host(&result, host, allowance);
    hardware_hash_devices(hash);
    fingerprint_add_driver_files(&result);
    if (result.keys[ACCEL_API_CUDA].driver_count) {
        hardware_hash_paths(hash, "/dev/nvidia[0-9]*");
        hardware_hash_paths(hash, "/proc/driver/nvidia/capabilities/gpu*/mig/gi*");
    }
    hardware_hash_paths(hash, "/sys/class/kfd/kfd/topology/nodes/*"); /* one for each partition */
    fingerprint_add_variables(&result);
    FOR_EACH(key, result.keys, API_COUNT) {
        const uint64_t facts[] = {key->settings, key->driver_count};
        mix(hash, facts, sizeof facts);
        mix(hash, key->drivers, key->driver_count * sizeof *key->drivers);
    }
    result.devices_hash = result.hash;
    FOR_EACH(key, result.keys, API_COUNT)
        mix(hash, &key->library, sizeof key->library);
    return result;
}
