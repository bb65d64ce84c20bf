/* The CPU as far as it is known without a worker. */
#include "profiler/merge.h"

#include "base/text.h"
#include "os/os.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void host_read_free_memory(struct accel_profile *profile, const struct resource_limits *limits)
{
    struct device *cpu = profile_cpu(profile);
    if (!os_variable("HWLOC_FSROOT") && !os_variable("HWLOC_XMLFILE"))
        cpu->available_bytes = fmin(limits->available_bytes, cpu->memory_bytes);
}

bool host_add_plain_cpu(struct accel_profile *profile, const struct resource_limits *limits)
{
    struct device *cpu = profile_add_device(profile);
    struct route *route = cpu ? device_add_route(cpu) : NULL;
    if (!route)
        return false;
    SET_TEXT(cpu->id, "cpu0");
    SET_TEXT(cpu->name, UNLISTED_CPU_NAME);
    cpu->kind = KIND_CPU;
    cpu->threads = threads_within_quota(limits->cpus, limits->cpu_quota);
    cpu->memory_bytes = limits->memory_bytes;
    cpu->shares_host_memory = true;
    cpu->cpu.quota_cpus = limits->cpu_quota;
    route->api = ACCEL_API_NATIVE;
    route->index = 0;
    return true;
}
