/* Timing a profile's routes, one worker at a time. */
#ifndef PROFILER_MEASURE_H
#define PROFILER_MEASURE_H

#include "profiler/mission.h"

/* Whether a worker could add to its scores now.  */
bool route_awaits_tests(const struct route *route);

/* Runs the tests that the routes in the mission's scope still lack. */
void mission_measure(struct mission *mission, struct accel_profile *profile);

#endif
