/* The hardware's share of a fingerprint. What these mix also names the files in keyless_name.h, so
 * a new fact belongs in fingerprint.c. */
#ifndef STORE_HARDWARE_H
#define STORE_HARDWARE_H

#include <stdint.h>

void mix_cpu_identity(uint64_t *hash);
/* Android's files keep their times through an update, and NNAPI's drivers are hidden. */
void mix_android_build(uint64_t *hash);
/* The PCI functions, the device nodes, and the limits under which a driver may not load. */
void mix_reachable_devices(uint64_t *hash);
/* Each path that matches, and whether it may be opened. A job on a cluster sees every GPU's node,
 * and may open only its own. */
void mix_each(uint64_t *hash, const char *pattern);

#endif
