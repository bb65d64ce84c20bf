#include "probe/cpu.h"

#include "core/allowance.h"
#include "core/os.h"
#include "core/text.h"
#include "probe/cpu_features.h"

#include <hwloc.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_CPUINFO_BYTES = 32 << 20 };

/* Cores of one design differ by a few percent where the maker favours the best ones. */
#define SAME_KIND_CLOCK_RATIO 1.08

struct core {
    hwloc_obj_t object;
    int efficiency; /* hwloc's order of kinds; higher is faster */
    int max_mhz, threads;
    long part;        /* Arm's number for the design */
    const char *type; /* Intel's name for it */
};

struct machine {
    hwloc_topology_t topology;
    const char *root; /* "" for this machine; NULL for an XML file, which has no /proc */
    char *cpuinfo;
    struct allowance allowance;
    struct core *cores; /* fastest first */
    int core_count;
};

/* The value of the first "key : value" line of `text`. */
static char *cpuinfo_value(const char *text, const char *key, char value[128])
{
    value[0] = '\0';
    for (const char *at = text; at && (at = strstr(at, key)); at++) {
        if ((at == text || at[-1] == '\n') &&
            sscanf(at + strlen(key), "%*[ \t:]%127[^\n]", value) == 1)
            break;
    }
    return text_clean(text_trim(value));
}

static long part_of(const struct machine *machine, int cpu)
{
    char heading[32], part[128];
    snprintf(heading, sizeof heading, "processor\t: %d\n", cpu);
    if (!machine->cpuinfo || !strstr(machine->cpuinfo, "CPU part"))
        return 0;
    return strtol(cpuinfo_value(strstr(machine->cpuinfo, heading), "CPU part", part), NULL, 16);
}

static struct core describe_core(const struct machine *machine, hwloc_obj_t object, bool with_part)
{
    struct core core = {object, .threads = hwloc_bitmap_weight(object->cpuset), .type = ""};
    unsigned count = 0;
    struct hwloc_info_s *infos = NULL;
    int kind = hwloc_cpukinds_get_by_cpuset(machine->topology, object->cpuset, 0);
    if (kind >= 0)
        hwloc_cpukinds_get_info(machine->topology, kind, NULL, &core.efficiency, &count, &infos, 0);
    for (unsigned i = 0; i < count; i++) {
        if (strcmp(infos[i].name, "FrequencyMaxMHz") == 0)
            core.max_mhz = (int)strtol(infos[i].value, NULL, 10);
        else if (strcmp(infos[i].name, "CoreType") == 0)
            core.type = infos[i].value;
    }
    if (with_part)
        core.part = part_of(machine, hwloc_bitmap_first(object->cpuset));
    return core;
}

static int faster_first(const void *left, const void *right)
{
    const struct core *a = left, *b = right;
    if (a->efficiency != b->efficiency)
        return b->efficiency - a->efficiency;
    if (a->part != b->part)
        return a->part < b->part ? 1 : -1;
    return (int)a->object->logical_index - (int)b->object->logical_index;
}

static void machine_close(struct machine *machine)
{
    if (machine->topology)
        hwloc_topology_destroy(machine->topology);
    free(machine->cpuinfo);
    free(machine->cores);
}

static bool load_topology(struct machine *machine)
{
    setenv("HWLOC_PLUGINS_PATH", "/dev/null", 1); /* its plugins load GPU drivers */
    if (hwloc_topology_init(&machine->topology) != 0)
        return false;
    /* The x86 component would mix this CPU's caches into a recording. */
    if (machine->root && machine->root[0])
        hwloc_topology_set_components(machine->topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST,
                                      "x86");
    if (hwloc_topology_load(machine->topology) != 0)
        return false;
    if (hwloc_topology_is_thissystem(machine->topology)) {
        hwloc_bitmap_t affinity = hwloc_bitmap_alloc();
        if (affinity && !hwloc_bitmap_from_ulongs(affinity, LENGTH(machine->allowance.affinity),
                                                  machine->allowance.affinity))
            hwloc_topology_restrict(machine->topology, affinity, 0);
        hwloc_bitmap_free(affinity);
    }
    return true;
}

static bool machine_open(struct machine *machine)
{
    const char *recording = os_variable("HWLOC_FSROOT");
    *machine = (struct machine){.root = recording ? recording : ""};
    allowance_read(machine->root, &machine->allowance);
    if (!load_topology(machine))
        return false;

    char path[PATH_BYTES];
    size_t length;
    snprintf(path, sizeof path, "%s/proc/cpuinfo", machine->root);
    if (recording || hwloc_topology_is_thissystem(machine->topology))
        os_read_file(path, MAX_CPUINFO_BYTES, &machine->cpuinfo, &length);
    else
        machine->root = NULL;

    int depth = hwloc_get_type_or_below_depth(machine->topology, HWLOC_OBJ_CORE);
    machine->core_count = (int)hwloc_get_nbobjs_by_depth(machine->topology, depth);
    machine->cores = calloc(MAX(machine->core_count, 1), sizeof *machine->cores);
    if (!machine->cores || !machine->core_count)
        return false;
    /* Where every core has one clock, only part numbers tell big from little. */
    bool with_parts = hwloc_cpukinds_get_nr(machine->topology, 0) <= 1;
    for (int i = 0; i < machine->core_count; i++)
        machine->cores[i] =
            describe_core(machine, hwloc_get_obj_by_depth(machine->topology, depth, i), with_parts);
    qsort(machine->cores, machine->core_count, sizeof *machine->cores, faster_first);
    return true;
}

static bool same_kind(const struct core *a, const struct core *b)
{
    return a->part == b->part && strcmp(a->type, b->type) == 0 &&
           MAX(a->max_mhz, b->max_mhz) <= MIN(a->max_mhz, b->max_mhz) * SAME_KIND_CLOCK_RATIO;
}

static void describe_layout(const struct machine *machine, struct cpu_layout *cpu)
{
    hwloc_topology_t topology = machine->topology;
    cpu->cores = machine->core_count;
    cpu->hardware_threads = hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PU);
    cpu->numa_nodes = hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_NUMANODE);
    cpu->quota_cpus = machine->allowance.cpu_quota;
    /* A package of which we may use only the memory stays in the topology. */
    int packages = 0;
    for (hwloc_obj_t at = NULL; (at = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_PACKAGE, at));)
        packages += !hwloc_bitmap_iszero(at->cpuset);
    cpu->packages = MAX(packages, 1);

    for (hwloc_obj_t above = machine->cores[0].object; above; above = above->parent)
        if (hwloc_obj_type_is_dcache(above->type) && above->attr->cache.size &&
            above->attr->cache.depth - 1 < LENGTH(cpu->cache_bytes))
            cpu->cache_bytes[above->attr->cache.depth - 1] = (double)above->attr->cache.size;

    const struct core *leader = NULL;
    for (const struct core *core = machine->cores; core < machine->cores + cpu->cores; core++) {
        if (!leader ||
            (!same_kind(leader, core) && cpu->core_kind_count < LENGTH(cpu->core_kinds))) {
            leader = core;
            cpu->core_kinds[cpu->core_kind_count++].max_mhz =
                core->max_mhz ? core->max_mhz : UNKNOWN;
        }
        cpu->core_kinds[cpu->core_kind_count - 1].cores++;
        cpu->core_kinds[cpu->core_kind_count - 1].threads += core->threads;
    }
}

/* hwloc keeps such facts on the package, or on the root where it cannot tell packages apart. */
static const char *info_above(hwloc_obj_t object, const char *name)
{
    const char *value = NULL;
    for (; object && !value; object = object->parent)
        value = hwloc_obj_get_info_by_name(object, name);
    return value ? value : "";
}

static void describe_identity(const struct machine *machine, unsigned features,
                              struct device *device)
{
    static const char *const vendors[][2] = {
        {"GenuineIntel", "Intel"}, {"AuthenticAMD", "AMD"}, {"HygonGenuine", "Hygon"},
        {"0x41", "Arm"},           {"0x48", "HiSilicon"},   {"0x4e", "NVIDIA"},
        {"0x51", "Qualcomm"},      {"0x53", "Samsung"},     {"0x61", "Apple"},
        {"0xc0", "Ampere"},
    };
    hwloc_obj_t core = machine->cores[0].object;
    char value[128];
    SET_TEXT(device->arch, "%s",
             features & BIT(CPU_SSE2)   ? "x86_64"
             : features & BIT(CPU_NEON) ? "aarch64"
                                        : info_above(core, "Architecture"));

    if (!cpuinfo_value(machine->cpuinfo, "vendor_id", value)[0] &&
        !cpuinfo_value(machine->cpuinfo, "CPU implementer", value)[0])
        SET_TEXT(value, "%s", info_above(core, "CPUVendor"));
    SET_TEXT(device->vendor, "%s", value);
    for (size_t i = 0; i < LENGTH(vendors); i++)
        if (strcmp(value, vendors[i][0]) == 0)
            SET_TEXT(device->vendor, "%s", vendors[i][1]);

    /* Arm kernels name the chip under "Hardware", if anywhere; their model name says nothing. */
    if (!cpuinfo_value(machine->cpuinfo, "Hardware", device->name)[0])
        text_trim(SET_TEXT(device->name, "%s", info_above(core, "CPUModel")));
    if (!device->name[0])
        text_trim(SET_TEXT(device->name, "%s %s CPU", device->vendor, device->arch));
}

static void describe_memory(const struct machine *machine, struct device *device)
{
    double in_nodes = (double)hwloc_get_root_obj(machine->topology)->total_memory;
    device->memory_bytes = in_nodes ? in_nodes : NAN;
    if (machine->root) {
        device->memory_bytes = fmin(device->memory_bytes, machine->allowance.memory_bytes);
        device->available_bytes = machine->allowance.available_bytes;
    }
    if (device->available_bytes > device->memory_bytes)
        device->available_bytes = device->memory_bytes;
    device->shares_host_memory = true;
}

static int add_cpu(const struct machine *machine, struct accel_profile *profile,
                   struct accel_error *error)
{
    struct device *device = profile_add_device(profile);
    struct route *route = device ? device_add_route(device) : NULL;
    if (!route)
        return fail_memory(error);
    unsigned features = machine->root && !machine->root[0]
                            ? cpu_features_here()
                            : cpu_features_in(machine->cpuinfo ? machine->cpuinfo : "");
    SET_TEXT(device->id, "cpu0");
    device->kind = KIND_CPU;
    describe_identity(machine, features, device);
    describe_layout(machine, &device->cpu);
    describe_memory(machine, device);
    device->threads = threads_within_quota(device->cpu.hardware_threads, device->cpu.quota_cpus);
    cpu_features_list(cpu_features_masked(features, &profile->warnings), device->features,
                      sizeof device->features);
    route->api = ACCEL_API_NATIVE;
    route->index = 0;
    return ACCEL_OK;
}

int cpu_find(struct accel_profile *profile, struct accel_error *error)
{
    struct machine machine;
    int status = machine_open(&machine) ? add_cpu(&machine, profile, error)
                                        : fail(error, ACCEL_ERROR_SYSTEM, "no_topology",
                                               "hwloc could not read the CPU's topology");
    machine_close(&machine);
    return status;
}

int cpu_placement(int *cpus, int capacity)
{
    struct machine machine;
    int count = 0;
    bool opened = machine_open(&machine);
    for (int sibling = 0, before = -1; opened && count > before; sibling++) {
        before = count;
        for (int i = 0; i < machine.core_count && count < capacity; i++) {
            hwloc_obj_t thread = hwloc_get_obj_inside_cpuset_by_type(
                machine.topology, machine.cores[i].object->cpuset, HWLOC_OBJ_PU, sibling);
            if (thread && allowance_has_cpu(&machine.allowance, (int)thread->os_index))
                cpus[count++] = (int)thread->os_index;
        }
    }
    machine_close(&machine);
    return count;
}
