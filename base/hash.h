/* FNV-1a, for the names of cached files and to notice spoilt ones. */
#pragma once

#include <stdint.h>
#include <string.h>

#define HASH_START UINT64_C(0xcbf29ce484222325)

static inline void hash_mix(uint64_t *hash, const void *data, size_t size)
{
    for (size_t i = 0; i < size; i++)
        *hash = (*hash ^ ((const uint8_t *)data)[i]) * 0x100000001b3;
}

static inline void hash_mix_text(uint64_t *hash, const char *text)
{
    hash_mix(hash, text, strlen(text) + 1);
}
