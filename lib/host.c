#include "lib/host.h"

#include "core/os.h"
#include "core/text.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/utsname.h>
#include <unistd.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

#define SUPPLIES "/sys/class/power_supply"
#define CPUS "/sys/devices/system/cpu"

/* /proc/cpuinfo is not among them: reading it can wake every core and take 10 ms. */
static const char *const telling_files[] = {
    CPUS "/modalias",
    CPUS "/online",
    CPUS "/cpu0/regs/identification/midr_el1",
    CPUS "/cpu0/cpufreq/cpuinfo_max_freq",
    CPUS "/cpu0/cpufreq/scaling_governor",
};

static const char *const telling_variables[] = {"ACCEL_PROBE_MAX_ISA=", "HWLOC_"};

/* "mains", "battery", or "" on a machine that does not say. */
static const char *power_source(void)
{
    const char *source = "";
    DIR *supplies = opendir(SUPPLIES);
    for (struct dirent *entry; supplies && source[0] != 'm' && (entry = readdir(supplies));) {
        char online[4], scope[16];
        /* Only adapters have "online", unless they are part of a device such as a mouse. */
        if (entry->d_name[0] == '.' ||
            !os_read_text(online, sizeof online, SUPPLIES "/%s/online", entry->d_name))
            continue;
        os_read_text(scope, sizeof scope, SUPPLIES "/%s/scope", entry->d_name);
        if (strcmp(scope, "Device") != 0)
            source = online[0] == '0' ? "battery" : "mains";
    }
    if (supplies)
        closedir(supplies);
    return source;
}

void host_describe(struct host *host)
{
    struct utsname system;
    if (uname(&system) == 0) {
        SET_TEXT(host->name, "%s", system.nodename);
        SET_TEXT(host->os, "%s %s %s", system.sysname, system.release, system.machine);
    }
    SET_TEXT(host->power, "%s", power_source());
}

static void mix(uint64_t *hash, const void *data, size_t size)
{
    for (size_t i = 0; i < size; i++) /* FNV-1a */
        *hash = (*hash ^ ((const uint8_t *)data)[i]) * 0x100000001b3;
}

static void mix_text(uint64_t *hash, const char *text)
{
    mix(hash, text, strlen(text) + 1);
}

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

/* One read gives every PCI function's address, ids and driver, and touches none of them. The
 * columns between, interrupts and memory ranges, change from boot to boot. */
static void mix_bus(uint64_t *hash)
{
    static const char *const nodes[] = {"/sys/class/drm/renderD128", "/sys/class/accel/accel0"};
    const size_t address_and_ids = sizeof "0100\t10de1eb8" - 1;
    char *functions, *rest;
    size_t length;
    for (size_t i = 0; i < LENGTH(nodes); i++)
        mix_text(hash, access(nodes[i], F_OK) == 0 ? nodes[i] : "");
    if (os_read_file("/proc/bus/pci/devices", MAX_PROFILE_BYTES, &functions, &length) != 0)
        return;
    for (char *line = strtok_r(functions, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        const char *driver = strrchr(line, '\t');
        mix(hash, line, strnlen(line, address_and_ids));
        mix_text(hash, driver ? driver : "");
    }
    free(functions);
}

uint64_t host_fingerprint(const struct host *host, const struct allowance *allowance)
{
    uint64_t hash = 0xcbf29ce484222325;
    /* The host's name is left out, since containers get a new one every time. The total memory
     * moves a little from boot to boot. */
    char text[2048];
    mix_text(&hash, SET_TEXT(text, "%d %d %s %s %.0f %.0f", SCHEMA_VERSION, SUITE_REVISION,
                             host->os, host->power, allowance->cpu_quota * 1000,
                             allowance->memory_bytes / (64 * MIB)));
    mix(&hash, allowance->affinity, sizeof allowance->affinity);
    mix_cpu_identity(&hash);
    mix_bus(&hash);
    for (size_t i = 0; i < LENGTH(telling_files); i++) {
        os_read_text(text, sizeof text, "%s", telling_files[i]);
        mix_text(&hash, text);
    }
    for (size_t i = 0; i < LENGTH(telling_variables); i++)
        for (char **variable = environ; variable && *variable; variable++)
            if (starts_with(*variable, telling_variables[i]))
                mix_text(&hash, *variable);
    return hash;
}

bool host_add_plain_cpu(struct accel_profile *profile, const struct allowance *allowance)
{
    struct device *cpu = profile_add_device(profile);
    struct route *route = cpu ? device_add_route(cpu) : NULL;
    if (!route)
        return false;
    SET_TEXT(cpu->id, "cpu0");
    SET_TEXT(cpu->name, "CPU");
    cpu->kind = KIND_CPU;
    cpu->threads = threads_within_quota(allowance->cpus, allowance->cpu_quota);
    cpu->memory_bytes = allowance->memory_bytes;
    cpu->shares_host_memory = true;
    cpu->cpu.quota_cpus = allowance->cpu_quota;
    route->api = ACCEL_API_NATIVE;
    route->index = 0;
    return true;
}
