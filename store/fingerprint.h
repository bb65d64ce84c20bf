/* A number that changes whenever a stored profile may have stopped being true. */
#ifndef STORE_FINGERPRINT_H
#define STORE_FINGERPRINT_H

#include "core/allowance.h"
#include "core/profile.h"

/* From cheap reads alone: it opens no device and loads no driver. */
uint64_t fingerprint(const struct host *host, const struct allowance *allowance);

#endif
