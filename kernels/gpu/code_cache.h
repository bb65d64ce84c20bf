/* Compiled kernels, beside the profiles. Drivers trust what they are given, so it has a checksum.
 */
#ifndef KERNELS_GPU_CODE_CACHE_H
#define KERNELS_GPU_CODE_CACHE_H

#include "kernels/gpu/gpu.h"

/* `key` is a hash of what was compiled; the device and its driver are added to it. The code is for
 * free(), or NULL. */
void *code_cache_load(const struct gpu *gpu, uint64_t key, size_t *bytes);
void code_cache_store(const struct gpu *gpu, uint64_t key, const void *code, size_t bytes);

#endif
