/* How much of the machine this process may use right now. Cheap enough for every call. */
#ifndef OS_HOST_H
#define OS_HOST_H

#include "base/base.h"
#include "base/cpu_list.h"

#include <sys/types.h>

struct allowance {
    int cpus;               /* in the affinity mask, without any pinning by OpenMP */
    double cpu_quota;       /* in CPUs; NAN without one */
    double memory_bytes;    /* the host's, or a cgroup's limit if lower; NAN if unknown */
    double available_bytes; /* cache that can be reclaimed counts as free */
    unsigned long affinity[MAX_CPUS / (8 * sizeof(unsigned long))];
};

/* `root` is "" for this machine, or a folder that holds a recording of /proc and /sys. */
void allowance_read(const char *root, struct allowance *allowance);
/* Gives a child the same CPUs, where it has inherited fewer. Call this before it starts threads
 * that should have them. */
void allowance_pass_on(pid_t child);
bool allowance_has_cpu(const struct allowance *allowance, int cpu);

/* How many of `cpus` threads can run without being throttled by `cpu_quota`. */
int threads_within_quota(int cpus, double cpu_quota);

#endif
