/* A device's peaks as its attributes suggest them, for when there are no scores. */
#ifndef SELECT_COST_ATTRIBUTES_H
#define SELECT_COST_ATTRIBUTES_H

#include "core/profile.h"

/* What the benchmarks would be likely to find on this route of a GPU or of the CPU, in every
 * precision, whether the route has it or not. Scores and the device's name play no part. All
 * figures are NAN for an NPU and for a software route; those for transfers and launches may be. */
struct peaks attributes_peaks(const struct device *device, const struct route *route);

/* Whether that rests on a count of units of a known design. If not, it is a guess from the device's
 * kind and the size of its memory. */
bool attributes_suffice(const struct device *device);

#endif
