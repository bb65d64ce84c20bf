/* Sets of CPUs, written as Linux and taskset write them: "0-3,8". */
#ifndef BASE_CPU_LIST_H
#define BASE_CPU_LIST_H

#include "core/profile.h"
#include "os/resource_limits.h"

struct cpu_list {
    bool has[MAX_CPUS];
};

/* False, with some perhaps added, if the text is no such list. */
bool cpu_list_add(struct cpu_list *list, const char *text);
/* The text is empty if the list does not fit. */
char *cpu_list_write(const struct cpu_list *list, char text[CPU_LIST_BYTES]);

/* The CPUs of the fastest kinds of core that give each thread a core. Empty if that takes all. */
char *cpu_layout_fastest_cpus(const struct cpu_layout *cpu, int threads, char text[CPU_LIST_BYTES]);

#endif
