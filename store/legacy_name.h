/* Profiles that were stored without keys are named by another hash. A call that may not list the
 * devices has only that name to tell whether one still describes this machine. */
#ifndef STORE_LEGACY_NAME_H
#define STORE_LEGACY_NAME_H

#include "core/profile.h"
#include "os/host.h"

/* It names users' files, so it must not change. */
uint64_t legacy_name_hash(const struct host *host, const struct allowance *allowance);

#endif
