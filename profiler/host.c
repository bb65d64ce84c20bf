#include "profiler/host.h"

#include "base/text.h"
#include "os/os.h"
#include "profiler/surroundings.h"

#include <dirent.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#define SUPPLIES "/sys/class/power_supply"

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

void host_describe_surroundings(struct host *host)
{
    const char *recording = os_variable("HWLOC_FSROOT");
    surroundings_read(recording ? recording : "", host);
}

void host_read_free_memory(struct accel_profile *profile, const struct allowance *allowance)
{
    struct device *cpu = profile_cpu(profile);
    if (!os_variable("HWLOC_FSROOT") && !os_variable("HWLOC_XMLFILE"))
        cpu->available_bytes = fmin(allowance->available_bytes, cpu->memory_bytes);
}

bool host_add_plain_cpu(struct accel_profile *profile, const struct allowance *allowance)
{
    struct device *cpu = profile_add_device(profile);
    struct route *route = cpu ? device_add_route(cpu) : NULL;
    if (!route)
        return false;
    SET_TEXT(cpu->id, "cpu0");
    SET_TEXT(cpu->name, UNLISTED_CPU_NAME);
    cpu->kind = KIND_CPU;
    cpu->threads = threads_within_quota(allowance->cpus, allowance->cpu_quota);
    cpu->memory_bytes = allowance->memory_bytes;
    cpu->shares_host_memory = true;
    cpu->cpu.quota_cpus = allowance->cpu_quota;
    route->api = ACCEL_API_NATIVE;
    route->index = 0;
    return true;
}
