/* Compiled kernels, beside the profiles. Drivers trust what they are given, so it has a checksum.
 */
#include "kernels/gpu/gpu.h"

#include "base/hash.h"
#include "os/file.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_CODE_BYTES = 32 << 20 };

static bool name_file(const struct gpu *gpu, uint64_t key, char path[PATH_BYTES])
{
    const char *const facts[] = {gpu->device->name, gpu->device->pci_id, gpu->device->arch,
                                 gpu->route->driver, gpu->route->driver_version};
    for (size_t i = 0; i < LENGTH(facts); i++)
        hash_mix_text(&key, facts[i]);
    return gpu->cache_folder[0] && snprintf(path, PATH_BYTES, "%s/kernels-%016" PRIx64 ".bin",
                                            gpu->cache_folder, key) < PATH_BYTES;
}

static uint64_t checksum(const void *code, size_t bytes)
{
    uint64_t sum = HASH_START;
    hash_mix(&sum, code, bytes);
    return sum;
}

void *code_cache_load(const struct gpu *gpu, uint64_t key, size_t *bytes)
{
    char path[PATH_BYTES], *file;
    size_t length;
    uint64_t sum;
    *bytes = 0;
    if (!name_file(gpu, key, path) || os_read_trusted(path, MAX_CODE_BYTES, &file, &length))
        return NULL;
    if (length > sizeof sum) {
        length -= sizeof sum;
        memcpy(&sum, file + length, sizeof sum);
        *bytes = sum == checksum(file, length) ? length : 0;
    }
    if (!*bytes)
        free(file);
    return *bytes ? file : NULL;
}

void code_cache_store(const struct gpu *gpu, uint64_t key, const void *code, size_t bytes)
{
    char path[PATH_BYTES];
    const uint64_t sum = checksum(code, bytes);
    char *file = bytes + sizeof sum <= MAX_CODE_BYTES && name_file(gpu, key, path)
                     ? malloc(bytes + sizeof sum)
                     : NULL;
    if (!file)
        return;
    memcpy(file, code, bytes);
    memcpy(file + bytes, &sum, sizeof sum);
    os_replace_file(path, file, bytes + sizeof sum, REPLACE_CACHE);
    free(file);
}
