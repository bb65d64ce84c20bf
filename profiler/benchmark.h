/* Runs the planner's jobs, one worker at a time. */
#ifndef PROFILER_BENCHMARK_H
#define PROFILER_BENCHMARK_H

#include "profiler/plan.h"
#include "profiler/session.h"

void benchmark_routes(struct probe_session *session, struct planner *planner,
                      struct accel_profile *profile);

#endif
