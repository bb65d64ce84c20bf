/* Finding the devices: the CPU, the bus and each API at once, each in a worker of its own. */
#ifndef LIB_LISTING_H
#define LIB_LISTING_H

#include "lib/mission.h"

/* Adds each API's state and the merged devices, and waits `patience` seconds for a driver. If the
 * CPU cannot be listed there is no device. False when memory is short. */
bool mission_list(struct mission *mission, unsigned apis, double patience,
                  struct accel_profile *profile);

#endif
