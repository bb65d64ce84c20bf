/* Telling the user which variable leaves a broken driver out. */
#ifndef PROFILER_EXCLUSION_H
#define PROFILER_EXCLUSION_H

#include "profiler/session.h"

/* Adds "; NAME=value leaves `what` out", or nothing. */
void exclusion_append(struct reason *reason, const struct environment *environment,
                      const char *what);

/* The same for a route that failed while it was timed. No API says which file a route came from, so
 * each driver lists its devices alone. */
void exclusion_find_for_route(struct probe_session *session, const struct environment *environment,
                              const struct device *device, struct route *route);

#endif
