/* The back ends that NPUs' makers have added to runtimes. No probe reaches them. */
#ifndef DOCTOR_BACKENDS_H
#define DOCTOR_BACKENDS_H

#include "core/profile.h"

/* Its name in the runtime's words, or NULL. */
const char *makers_backend(int runtime, const struct device *device);

#endif
