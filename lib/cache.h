/* Profiles on disk, a file a fingerprint, beside compiled kernels and folders of drivers.
 * A cache that cannot be used is never an error. */
#ifndef LIB_CACHE_H
#define LIB_CACHE_H

#include "core/os.h"
#include "core/profile.h"

struct cache {
    char folder[PATH_BYTES]; /* empty when there is none */
    char name[32];           /* of this machine's files, without an ending */
    int lock;
};

enum lock_result { LOCK_HELD, LOCK_BUSY, LOCK_UNAVAILABLE };

/* False when no option or variable says where it is. */
bool cache_folder(const struct accel_options *options, char folder[PATH_BYTES]);

void cache_open(struct cache *cache, const struct accel_options *options, uint64_t fingerprint);
void cache_close(struct cache *cache);

/* NULL when there is nothing usable. */
struct accel_profile *cache_load(const struct cache *cache);
/* Does not wait. The lock is held until cache_close, or the end of the process. */
enum lock_result cache_try_lock(struct cache *cache);
/* Replaces the file in one step and prunes old ones. Returns 0 or an errno. */
int cache_store(const struct cache *cache, const struct accel_profile *profile);

int cache_clear(const struct accel_options *options, struct accel_error *error);

#endif
