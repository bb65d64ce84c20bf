/* A profile: what a machine has and how fast it is. */
#ifndef CORE_PROFILE_H
#define CORE_PROFILE_H

#include "base/error.h"
#include "core/environment.h"
#include "core/suite.h"
#include "core/words.h"

enum { MAX_DEVICES = 256, MAX_ROUTES = 16, MAX_SCORES = 2048, MAX_PROFILE_BYTES = 4 << 20 };

/* A matrix product that fails in one of these ways withdraws its precision. */
#define WITHDRAWING_FAILURES "wrong_result,build_failed,kernel_crashed"

/* A test that fails in one of these ways may succeed when more memory is free. */
#define MEMORY_FAILURES "no_room,out_of_memory"

#define LIBRARY_NOT_FOUND "none"

enum device_kind { KIND_CPU, KIND_IGPU, KIND_DGPU, KIND_NPU };
enum state {
    STATE_READY,
    STATE_ABSENT,
    STATE_HIDDEN,
    STATE_DENIED,
    STATE_UNSUPPORTED,
    STATE_FAILED,
    STATE_TIMEOUT,
};
enum support { SUPPORT_ABSENT, SUPPORT_EMULATED, SUPPORT_NATIVE };

extern const char *const device_kind_words[], *const state_words[], *const support_words[];

/* One verified timing, or with a `failure` the reason that there is none. */
struct score {
    struct test test;
    char implementation[32];
    double seconds; /* the median */
    double spread;  /* the interquartile range over the median */
    /* Where Vulkan's cooperative matrices won, the best time without them; otherwise 0. */
    double seconds_without_matrices;
    bool disturbed;
    bool reduced_range;            /* int8 that is right only with 7-bit weights */
    char failed_variants[64];      /* a list of those that could not run, or were wrong */
    struct reason variant_failure; /* the first of those */
    struct reason failure;
};

struct peaks {
    double giga_ops[PRECISION_COUNT]; /* a multiply-add counts as two */
    double memory_gbytes_per_s, transfer_gbytes_per_s, launch_us;
};

struct route {
    int api;
    char api_version[32], driver[64], driver_version[64];
    char target[32]; /* what HIP takes the device's `arch` to be; an override changes it */
    int index, platform_index;
    bool software; /* the CPU posing as a GPU */
    bool layered;  /* on top of another API, or a virtual machine's host */
    int state;
    struct reason reason; /* while it is ready: why its tests are put off */
    char features[64];    /* a list of fp16, bf16, int8, int8_dot and matrix */
    double max_allocation_bytes, local_memory_bytes, startup_ms;
    int max_group_size, subgroup_size;
    int best_threads;
    char scores_from[32]; /* the identical device that was timed in its place */
    char library[32];     /* the file of cuBLAS or rocBLAS that ran; LIBRARY_NOT_FOUND; or empty if
                             untried */
    bool complete;        /* nothing is left to measure */
    int finished_parts;   /* of the suite: see core/suite.h */
    int postponed_parts; /* a whole default budget was too short for these, so they wait for more */
    int precisions[PRECISION_COUNT]; /* enum support */
    struct peaks peaks;
    struct score *scores;
    size_t score_count;
};

enum { CPU_LIST_BYTES = 128 };

struct core_kind {
    int cores, threads, max_mhz;
    char cpus[CPU_LIST_BYTES]; /* see cpu_list.h */
};

struct cpu_layout {
    int packages, cores, hardware_threads, numa_nodes;
    double quota_cpus;
    double cache_bytes[3];          /* one level 1 (data), 2 and 3 cache of the fastest core */
    struct core_kind core_kinds[8]; /* fastest first */
    size_t core_kind_count;
};

/* What the CPU is called until a worker has listed it. */
#define UNLISTED_CPU_NAME "CPU"

struct device {
    char id[32];
    int kind;
    char name[128], vendor[64], arch[32], pci[32], uuid[64];
    char pci_id[16], kernel_driver[32];
    char parent[32]; /* of a partition: its card's id */
    int partition;
    double link_gtransfers_per_s; /* the most that its PCIe link can do */
    int link_lanes;
    int compute_units, max_mhz;
    int memory_bus_bits, memory_mhz;
    double last_cache_bytes; /* all of the last-level caches that this process can use, together */
    int threads;             /* that this process can run at once */
    char features[512];      /* a comma-separated list */
    double memory_bytes, available_bytes;
    bool shares_host_memory;
    struct cpu_layout cpu;
    struct route *routes;
    size_t route_count;
    struct reason reason; /* why no API lists it */

    /* Not stored. */
    double utilization;     /* by other programs just now, from 0 to 1 */
    bool status_is_current; /* for that and its free memory, in this call */
};

struct api_status {
    int api, state; /* as an application finds it, without `environment` */
    struct reason reason;
    struct environment environment; /* leaves its broken drivers out; its routes need that */
};

struct host {
    char name[128], os[128], power[16];
    double measured_at; /* Unix time */

    /* For a diagnosis. */
    char distribution[32], distribution_like[64]; /* os-release's ID, and its list ID_LIKE */
    char codename[32]; /* of the release of Debian or Ubuntu that it is, or is made from */
    char container[16];
    bool wsl;
    char missing_groups[64]; /* a list of those that would open a GPU's node to this user */
};

/* What earlier calls tried, which decides when a failure is checked again. */
struct retry_history {
    double tried_at;    /* Unix time: when a worker last ran */
    int count;          /* of scheduled retries in a row that left something in doubt */
    int rechecks;       /* listings in a row that missed a card */
    double spare_bytes; /* of host memory, that the last call had */
    int graced_apis;    /* the set whose driver has been waited for beyond the budget */
    int short_apis;     /* the set whose last timeout came of too little time */
    double retry_above_seconds[API_COUNT]; /* a call with more time retries a timeout at once */
};

struct accel_profile {
    int suite;
    bool complete;
    struct host host;
    struct api_status apis[API_COUNT];
    size_t api_count;
    struct device *devices;
    size_t device_count;
    struct notes warnings;

    struct retry_history history; /* only the cache stores it */

    /* Not stored. */
    bool replayed;
    double age_seconds; /* of its scores when it was loaded */
};

/* Each of these starts with everything unknown, and is NULL when memory is short. */
struct accel_profile *profile_new(void);
struct device *profile_add_device(struct accel_profile *profile);
struct route *device_add_route(struct device *device);

void device_release(struct device *device);
/* Whether some API lists it. */
bool device_is_reachable(const struct device *device);
/* Whether it is a card that can be used only through its partitions. */
bool device_is_partitioned(const struct device *device);
/* The first CPU, or NULL. */
struct device *profile_cpu(const struct accel_profile *profile);

/* The set of APIs that it covers. */
unsigned profile_apis(const struct accel_profile *profile);
/* NULL when the profile does not cover the API. */
struct api_status *profile_api(const struct accel_profile *profile, int api);

/* The variables that the API's routes need; mostly none. */
const struct environment *profile_environment(const struct accel_profile *profile, int api);

/* Takes the scores of `from`, and all that goes with them. */
bool route_copy_scores(struct route *route, const struct route *from);
/* Whether HIP takes the device for another than it is. */
bool route_is_overridden(const struct device *device, const struct route *route);
/* Whether some test gave a time. */
bool route_has_run(const struct route *route);
/* Whether some test of our own kernels failed with one of this list of codes; and the same for the
 * vendor's library. */
bool route_has_failure(const struct route *route, const char *codes);
bool route_has_library_failure(const struct route *route, const char *codes);
/* Whether cuBLAS or rocBLAS was looked for and not found. */
bool route_lacks_library(const struct route *route);
/* The largest read that gave a time, or NULL. */
const struct score *route_largest_read(const struct route *route);
/* Whether that read may stand for main memory. It may not if a lack of memory or of time kept a
 * larger one from running, since it may then have measured a cache. */
bool route_has_measured_memory(const struct route *route);
const struct score *route_find_score(const struct route *route, const struct test *test);
/* Adds the score, or replaces the one for the same test. */
bool route_set_score(struct route *route, const struct score *score);
/* Sets the peaks from the scores, and withdraws a precision whose matrix product is wrong,
 * crashes or cannot be built. */
void route_summarize(struct route *route);

/* A route that its API does not list is there only to say why. */
static inline bool route_is_listed(const struct route *route)
{
    return route->index != UNKNOWN || route->api == ACCEL_API_NATIVE;
}

static inline bool state_is_failure(int state)
{
    return state == STATE_FAILED || state == STATE_TIMEOUT;
}

static inline bool score_failed(const struct score *score)
{
    return score->failure.code[0] != '\0';
}

/* Whether this variant of a GPU kernel runs on matrix units. */
static inline bool variant_uses_matrix_units(const char *name)
{
    return starts_with(name, "matrix");
}

#endif
