/* A device's attributes, such as its compute units and clock, suggest its peak rates. The cost
 * model and the benchmark planner use them until there are scores. */
#pragma once

#include "core/profile.h"

/* Returns the peaks that the benchmarks would be likely to find on this route, in every precision,
 * whether the route has it or not. Scores and the device's name play no part. Every peak is NAN for
 * an NPU and for a software route, and those of transfers and launches may be NAN for any. */
struct peaks attributes_peaks(const struct device *device, const struct route *route);

/* Whether those peaks come from a count of compute units of a known architecture. If not, they are
 * a guess from the device's kind and the size of its memory. */
bool attributes_suffice(const struct device *device);
