/* The topology from sysfs alone. Android may hide any of these files. */
#include "base/cpu_list.h"
#include "base/hash.h"
#include "base/text.h"
#include "os/file.h"
#include "probe/cpu/topology.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <sys/utsname.h>

#define CPUS "%s/sys/devices/system/cpu"

enum { MASK_BYTES = MAX_CPUS / 32 * 9 + 1, MAX_CACHES = 8 };

/* Tells apart the groups of CPUs that a file lists, under its new name or its old. 0 if unknown. */
static uint64_t group_of(const char *root, int cpu, const char *name, const char *old_name)
{
    char mask[MASK_BYTES];
    uint64_t hash = HASH_START;
    if (!os_read_text(mask, sizeof mask, CPUS "/cpu%d/topology/%s", root, cpu, name) &&
        !os_read_text(mask, sizeof mask, CPUS "/cpu%d/topology/%s", root, cpu, old_name))
        return 0;
    hash_mix_text(&hash, mask);
    return hash;
}

/* The group's place among those seen so far, to which a new one is added. */
static int place_of(uint64_t group, uint64_t *seen, int *count)
{
    for (int place = 0; place < *count; place++)
        if (seen[place] == group)
            return place;
    seen[*count] = group;
    return (*count)++;
}

static int number_in(const char *root, int cpu, const char *name)
{
    char text[32];
    os_read_text(text, sizeof text, CPUS "/cpu%d/%s", root, cpu, name);
    const long number = strtol(text, NULL, 10);
    return number > 0 && number <= INT_MAX ? (int)number : 0;
}

static bool read_list(const char *root, const char *name, struct cpu_list *list)
{
    char text[MASK_BYTES];
    return os_read_text(text, sizeof text, "%s/sys/devices/%s", root, name) &&
           cpu_list_add(list, text);
}

struct cpu_cache {
    uint64_t group; /* the CPUs that share it */
    double bytes;
};

/* Returns the core's outermost cache. */
static struct cpu_cache describe_core(const char *root, int cpu, bool is_atom, struct core *core)
{
    size_t last_level = 0;
    int last = 0;
    struct cpu_cache cache = {.group = HASH_START};
    char mask[MASK_BYTES];
    const int capacity = number_in(root, cpu, "cpu_capacity");
    core->max_mhz = number_in(root, cpu, "cpufreq/cpuinfo_max_freq") / 1000;
    core->efficiency = is_atom ? 0 : capacity ? capacity : core->max_mhz + 1;
    SET_TEXT(core->type, "%s", is_atom ? "IntelAtom" : "");
    for (int index = 0; index < MAX_CACHES; index++) {
        char type[16], name[32];
        if (!os_read_text(type, sizeof type, CPUS "/cpu%d/cache/index%d/type", root, cpu, index))
            break;
        const size_t level = number_in(root, cpu, SET_TEXT(name, "cache/index%d/level", index));
        const double bytes =
            KIB * number_in(root, cpu, SET_TEXT(name, "cache/index%d/size", index));
        if (strcmp(type, "Instruction") == 0)
            continue;
        if (level - 1 < LENGTH(core->cache_bytes))
            core->cache_bytes[level - 1] = bytes;
        if (level > last_level && bytes > 0) {
            last_level = level;
            last = index;
            cache.bytes = bytes;
        }
    }
    /* Where the file is hidden, all cores are taken to share one cache. */
    os_read_text(mask, sizeof mask, CPUS "/cpu%d/cache/index%d/shared_cpu_map", root, cpu, last);
    hash_mix_text(&cache.group, mask);
    return cache;
}

static int count_of(const struct cpu_list *list)
{
    int count = 0;
    FOR_EACH(has, list->has, MAX_CPUS)
        count += *has;
    return count;
}

static struct cpu_list usable_cpus(const char *root, const struct resource_limits *limits)
{
    struct cpu_list cpus = {0};
    const bool listed = read_list(root, "system/cpu/online", &cpus);
    for (int cpu = 0, left = limits->cpus; !root[0] && cpu < MAX_CPUS; cpu++)
        cpus.has[cpu] =
            (cpus.has[cpu] || !listed) && cpu_mask_has(&limits->affinity, cpu) && left-- > 0;
    cpus.has[0] |= !count_of(&cpus);
    return cpus;
}

bool topology_read(const char *root, const struct resource_limits *limits,
                   struct topology *topology)
{
    const struct cpu_list cpus = usable_cpus(root, limits);
    struct cpu_list atoms = {0}, nodes = {0};
    struct utsname system;
    uint64_t cores[MAX_CPUS] = {0}, packages[MAX_CPUS] = {0}, caches[MAX_CPUS] = {0};
    int cache_count = 0;
    read_list(root, "cpu_atom/cpus", &atoms);
    read_list(root, "system/node/online", &nodes);
    *topology = (struct topology){.cores = calloc(MAX(count_of(&cpus), 1), sizeof(struct core)),
                                  .numa_nodes = MAX(count_of(&nodes), 1),
                                  .memory_bytes = NAN};
    if (!topology->cores)
        return false;
    if (uname(&system) == 0)
        SET_TEXT(topology->arch, "%s", system.machine);
    for (int cpu = 0; cpu < MAX_CPUS; cpu++) {
        if (!cpus.has[cpu])
            continue;
        const uint64_t group = group_of(root, cpu, "core_cpus", "thread_siblings");
        struct core *core =
            &topology->cores[place_of(group ? group : (uint64_t)cpu, cores, &topology->core_count)];
        place_of(group_of(root, cpu, "package_cpus", "core_siblings"), packages,
                 &topology->packages);
        if (!core->threads) {
            const struct cpu_cache cache = describe_core(root, cpu, atoms.has[cpu], core);
            const int known = cache_count;
            if (place_of(cache.group, caches, &cache_count) == known)
                topology->last_cache_bytes += cache.bytes;
        }
        if (core->threads < MAX_CORE_THREADS)
            core->cpus[core->threads++] = cpu;
    }
    return true;
}
