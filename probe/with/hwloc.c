#include "base/text.h"
#include "os/os.h"
#include "probe/cpu/topology.h"

#include <hwloc.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool load(hwloc_topology_t tree, const struct resource_limits *limits)
{
    /* The x86 component binds to every CPU in turn, even outside our affinity, and never comes back
     * from one that a real-time task holds. Linux tells us all that we need without it. */
    hwloc_topology_set_components(tree, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    if (hwloc_topology_load(tree) != 0)
        return false;
    if (hwloc_topology_is_thissystem(tree)) {
        hwloc_bitmap_t affinity = hwloc_bitmap_alloc();
        if (affinity && !hwloc_bitmap_from_ulongs(affinity, LENGTH(limits->affinity.words),
                                                  limits->affinity.words))
            hwloc_topology_restrict(tree, affinity, 0);
        hwloc_bitmap_free(affinity);
    }
    return true;
}

static void describe_core(hwloc_topology_t tree, hwloc_obj_t object, struct core *core)
{
    for (int cpu = hwloc_bitmap_first(object->cpuset);
         cpu >= 0 && cpu < MAX_CPUS && core->threads < MAX_CORE_THREADS;
         cpu = hwloc_bitmap_next(object->cpuset, cpu))
        core->cpus[core->threads++] = cpu;

    unsigned count = 0;
    struct hwloc_info_s *infos = NULL;
    int kind = hwloc_cpukinds_get_by_cpuset(tree, object->cpuset, 0);
    if (kind >= 0)
        hwloc_cpukinds_get_info(tree, kind, NULL, &core->efficiency, &count, &infos, 0);
    FOR_EACH(info, infos, count) {
        if (strcmp(info->name, "FrequencyMaxMHz") == 0)
            core->max_mhz = (int)MIN(strtoul(info->value, NULL, 10), INT_MAX);
        else if (strcmp(info->name, "CoreType") == 0)
            SET_TEXT(core->type, "%s", info->value);
    }

    for (hwloc_obj_t above = object; above; above = above->parent)
        if (hwloc_obj_type_is_dcache(above->type) &&
            above->attr->cache.depth - 1 < LENGTH(core->cache_bytes))
            core->cache_bytes[above->attr->cache.depth - 1] = (double)above->attr->cache.size;
}

/* hwloc keeps such facts on the package, or on the root where it cannot tell packages apart. */
static const char *info_above(hwloc_obj_t object, const char *name)
{
    const char *value = NULL;
    for (; object && !value; object = object->parent)
        value = hwloc_obj_get_info_by_name(object, name);
    return value ? value : "";
}

static double outermost_cache_bytes(hwloc_obj_t object)
{
    if (hwloc_obj_type_is_dcache(object->type) && object->attr->cache.size)
        return hwloc_bitmap_iszero(object->cpuset) ? 0 : (double)object->attr->cache.size;
    double bytes = 0;
    FOR_EACH(child, object->children, object->arity)
        bytes += outermost_cache_bytes(*child);
    return bytes;
}

static bool describe(hwloc_topology_t tree, struct topology *topology)
{
    const int depth = hwloc_get_type_or_below_depth(tree, HWLOC_OBJ_CORE);
    const int count = (int)hwloc_get_nbobjs_by_depth(tree, depth);
    if (!count || !(topology->cores = calloc(count, sizeof *topology->cores)))
        return false;
    for (; topology->core_count < count; topology->core_count++)
        describe_core(tree, hwloc_get_obj_by_depth(tree, depth, topology->core_count),
                      &topology->cores[topology->core_count]);

    /* A package of which we may use only the memory stays in the tree. */
    for (hwloc_obj_t at = NULL; (at = hwloc_get_next_obj_by_type(tree, HWLOC_OBJ_PACKAGE, at));)
        topology->packages += !hwloc_bitmap_iszero(at->cpuset);
    topology->numa_nodes = hwloc_get_nbobjs_by_type(tree, HWLOC_OBJ_NUMANODE);
    const double in_nodes = (double)hwloc_get_root_obj(tree)->total_memory;
    topology->memory_bytes = in_nodes ? in_nodes : NAN;
    topology->last_cache_bytes = outermost_cache_bytes(hwloc_get_root_obj(tree));

    hwloc_obj_t core = hwloc_get_obj_by_depth(tree, depth, 0);
    SET_TEXT(topology->arch, "%s", info_above(core, "Architecture"));
    SET_TEXT(topology->vendor, "%s", info_above(core, "CPUVendor"));
    SET_TEXT(topology->model, "%s", info_above(core, "CPUModel"));
    return true;
}

bool topology_read(const char *root, const struct resource_limits *limits,
                   struct topology *topology)
{
    hwloc_topology_t tree;
    *topology = (struct topology){0};
    os_set_variable("HWLOC_PLUGINS_PATH", ""); /* Its plugins load GPU drivers. */
    if (hwloc_topology_init(&tree) != 0)
        return false;
    const bool read = load(tree, limits) && describe(tree, topology);
    topology->described = read && !root[0] && !hwloc_topology_is_thissystem(tree);
    hwloc_topology_destroy(tree);
    return read;
}
