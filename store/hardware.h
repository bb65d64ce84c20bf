/* The hardware's share of a fingerprint. What these mix also names the files in legacy_name_hash.h,
 * so a new fact belongs in fingerprint.c. */
#ifndef STORE_HARDWARE_H
#define STORE_HARDWARE_H

#include <stdint.h>

void hardware_hash_cpu(uint64_t *hash);
/* Android's files keep their times through an update, and NNAPI's drivers are hidden. */
void hardware_hash_android_build(uint64_t *hash);
/* The PCI functions, the device nodes, and the limits under which a driver may not load. */
void hardware_hash_devices(uint64_t *hash);
/* Each path that matches, and whether it may be opened. A job on a cluster sees every GPU's node,
 * and may open only its own. */
void hardware_hash_paths(uint64_t *hash, const char *pattern);

#endif
