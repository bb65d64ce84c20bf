/* The CPU, as far as this process may use it. hwloc's variables replay a recorded machine. */
#pragma once

#include "core/profile.h"

/* Adds cpu0 with its native route. */
int cpu_find(struct accel_profile *profile, struct accel_error *error);

/* The OS's CPU numbers in the order that threads should take them: a thread a core, fast cores
 * first, and then each core's other threads. Returns how many there are. */
int cpu_placement(int *cpus, int capacity);
