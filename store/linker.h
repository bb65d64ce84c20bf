/* Finds the file that a worker's dynamic linker would load for a name, without loading it. */
#ifndef STORE_LINKER_H
#define STORE_LINKER_H

#include "os/os.h"

struct linker {
    char *cache; /* the bytes of glibc's ld.so.cache, with a NUL after them; or NULL */
    size_t cache_bytes;
};

void linker_open(struct linker *linker);
void linker_close(struct linker *linker);

/* The path that the cache has for `name` on this architecture, or NULL. */
const char *linker_cached_path(const struct linker *linker, const char *name);
/* Searches LD_LIBRARY_PATH, the cache and the system's folders, in that order. */
bool linker_find(const struct linker *linker, const char *name, char path[PATH_BYTES]);

#endif
