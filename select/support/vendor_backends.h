/* The back ends that NPUs' makers have added to runtimes. No probe reaches them. */
#ifndef SELECT_SUPPORT_VENDOR_BACKENDS_H
#define SELECT_SUPPORT_VENDOR_BACKENDS_H

#include "core/profile.h"

/* Its name in the runtime's words, or NULL. */
const char *vendor_backend(int runtime, const struct device *device);

#endif
