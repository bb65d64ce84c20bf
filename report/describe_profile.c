#include "report/report.h"

#include <math.h>

/* The widest vector set that the CPU has, then what it adds for low precisions. */
static void add_instruction_sets(char *text, size_t size, const char *features)
{
    static const struct {
        const char *feature, *shown, *unless;
    } sets[] = {
        {"avx512f", "AVX-512", ""},
        {"avx2", "AVX2", "avx512f"},
        {"neon", "NEON", ""},
        {"avx512_vnni", "VNNI", ""},
        {"avx_vnni", "VNNI", "avx512_vnni"},
        {"avx512_bf16", "BF16", ""},
        {"amx_int8", "AMX", ""},
        {"dotprod", "dot", "i8mm"},
        {"i8mm", "i8mm", ""},
    };
    const char *separator = ", ";
    for (size_t i = 0; i < LENGTH(sets); i++) {
        if (list_has(features, sets[i].feature) && !list_has(features, sets[i].unless)) {
            text_add(text, size, "%s%s", separator, sets[i].shown);
            separator = " + ";
        }
    }
}

void describe_device(const struct device *device, char *text, size_t size)
{
    static const char *const kinds[] = {"", ", integrated", ", discrete", ", NPU"};
    const struct cpu_layout *cpu = &device->cpu;
    text_add(text, size, "%s", device->parent[0] ? ", partition" : kinds[device->kind]);
    if (cpu->cores > 0)
        text_add(text, size, ", %d core%s", cpu->cores, cpu->cores == 1 ? "" : "s");
    if (cpu->quota_cpus > 0)
        text_add(text, size, ", quota %g", cpu->quota_cpus);
    if (device->kind == KIND_CPU)
        add_instruction_sets(text, size, device->features);
    else if (device->arch[0])
        text_add(text, size, ", %s", device->arch);

    const double unit = device->memory_bytes < GIB ? MIB : GIB;
    const char *unit_name = unit == GIB ? "GiB" : "MiB";
    if (device->kind != KIND_CPU && device->shares_host_memory)
        text_add(text, size, ", shares system memory");
    else if (!isnan(device->available_bytes + device->memory_bytes))
        text_add(text, size, ", %s of %s %s free", show_number(device->available_bytes / unit).text,
                 show_number(device->memory_bytes / unit).text, unit_name);
    else if (!isnan(device->memory_bytes))
        text_add(text, size, ", %s %s", show_number(device->memory_bytes / unit).text, unit_name);
}
