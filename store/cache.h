/* Profiles on disk, a file a fingerprint, beside calibrations, compiled kernels and folders of
 * drivers. A cache that cannot be used is never an error. */
#pragma once

#include "os/file.h"
#include "store/fingerprint.h"

#define CALIBRATION_PREFIX "calibration-"
/* With a user's number, the folder of the headers that were read from the hub. */
#define HUB_PREFIX "hub-headers-"

struct cache {
    char folder[PATH_BYTES]; /* empty when there is none */
    char name[32];           /* of this machine's files, without an ending */
    struct fingerprint fingerprint;
    bool may_list;          /* the caller may start workers to list the devices */
    bool rejected_own_file; /* cache_load found a profile whose devices must be listed again */
    struct os_lock lock;
    bool out_of_memory; /* so a load may have missed what is stored */
};

/* False when no option or variable says where it is. */
bool cache_folder(const struct accel_options *options, char folder[PATH_BYTES]);

void cache_open(struct cache *cache, const struct accel_options *options,
                const struct fingerprint *fingerprint);

/* NULL when there is nothing usable. With ACCEL_CACHE_ONLY, a profile of the same devices that has
 * another name will do. */
struct accel_profile *cache_load(struct cache *cache);
/* Gives each ready route without scores those that were stored for it under other fingerprints and
 * still hold, but no failures or disturbed scores. `host.measured_at` becomes the time of the
 * oldest profile used, unless it is earlier. Returns false only when memory is short. */
bool cache_reuse_scores(struct cache *cache, struct accel_profile *profile);
/* Tries to take the lock of this machine's profile, as os_lock_try does. */
enum lock_result cache_try_lock(struct cache *cache, double deadline);
/* Replaces the file in one step and prunes old ones. Returns 0 or an errno. */
int cache_store(const struct cache *cache, const struct accel_profile *profile);

int cache_clear(const struct accel_options *options, struct accel_error *error);
/* The status of a clearing that ended with 0 or an errno. */
int cache_clear_status(const char *folder, int problem, struct accel_error *error);
