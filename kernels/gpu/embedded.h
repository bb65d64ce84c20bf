/* Files that the build puts into the worker: see kernels/kernels.mk. */
#pragma once

#include <string.h>

struct embedded {
    const char *name;
    const void *data; /* with a NUL after it */
    size_t bytes;
};

extern const struct embedded opencl_sources[], vulkan_shaders[], cuda_programs[], vendor_source[];

/* NULL when the build left it out. */
static inline const struct embedded *embedded_find(const struct embedded *table, const char *name)
{
    while (table->name && strcmp(table->name, name) != 0)
        table++;
    return table->name ? table : NULL;
}
