/* Sets of CPUs, written as Linux and taskset write them: "0-3,8". */
#pragma once

#include "base/base.h"

enum { MAX_CPUS = 4096, CPU_LIST_BYTES = 128 };

struct cpu_list {
    bool has[MAX_CPUS];
};

/* The same set with a bit for each CPU, as an affinity mask. */
struct cpu_mask {
    unsigned long words[MAX_CPUS / (8 * sizeof(unsigned long))];
};

static inline bool cpu_mask_has(const struct cpu_mask *mask, int cpu)
{
    const size_t bits = 8 * sizeof *mask->words;
    return (unsigned)cpu < MAX_CPUS && mask->words[cpu / bits] >> cpu % bits & 1;
}

static inline void cpu_mask_add(struct cpu_mask *mask, int cpu)
{
    const size_t bits = 8 * sizeof *mask->words;
    if ((unsigned)cpu < MAX_CPUS)
        mask->words[cpu / bits] |= 1UL << cpu % bits;
}

/* Returns false if the text is not such a list. Some CPUs may have been added by then. */
bool cpu_list_add(struct cpu_list *list, const char *text);
/* Returns `text`, which is empty if the list does not fit. */
char *cpu_list_write(const struct cpu_list *list, char text[CPU_LIST_BYTES]);
