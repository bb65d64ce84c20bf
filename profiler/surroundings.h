/* What advice depends on beside the hardware: the distribution, a container, missing groups. */
#ifndef PROFILER_SURROUNDINGS_H
#define PROFILER_SURROUNDINGS_H

#include "core/profile.h"

/* A few small reads under `root`, which is empty for this machine. No device is opened. */
void surroundings_read(const char *root, struct host *host);

#endif
