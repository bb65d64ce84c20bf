/* The cores that this process may use: from hwloc in with/, or from sysfs in without/. */
#pragma once

#include "os/host.h"

enum { MAX_CORE_THREADS = 8 };

struct core {
    int cpus[MAX_CORE_THREADS], threads;
    int efficiency; /* higher is faster */
    int max_mhz;    /* 0 if unknown */
    char type[16];  /* Intel's name for the design */
    double cache_bytes[3];
    long part; /* Arm's number for the design; this and the next are left to cpu.c */
    int place;
};

struct topology {
    struct core *cores; /* for free() */
    int core_count, packages, numa_nodes;
    double memory_bytes;     /* NAN if unknown */
    double last_cache_bytes; /* the sum of the outermost caches of those cores; 0 if unknown */
    bool described;          /* by an XML file or a formula, so /proc says nothing of it */
    char arch[32], vendor[64], model[128]; /* for when /proc/cpuinfo does not say */
};

/* `root` is "" for this machine, or the folder that HWLOC_FSROOT names. */
bool topology_read(const char *root, const struct resource_limits *limits,
                   struct topology *topology);
