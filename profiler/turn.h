/* One route's turn to be timed: a worker, and another after each crash. */
#ifndef PROFILER_TURN_H
#define PROFILER_TURN_H

#include "profiler/mission.h"

struct turn {
    struct mission *mission;
    const struct environment *environment;
    struct device *device;
    struct route *route;
    double aim;      /* when it should end; the first tests may run on */
    double deadline; /* when it must */
    bool others_wait;
    double first_fraction, last_fraction; /* of the whole call's progress */
};

/* A route that has scores and then times out stays ready, but is left alone until a retry. */
bool route_rests(const struct route *route);
/* One that was stopped in a long build, or gained nothing, has one more turn, after the others. */
bool route_is_put_off(const struct route *route);
/* Whether a call with `seconds` would spend most of them on opening it. */
bool route_starts_too_slowly(const struct route *route, double seconds);

void turn_take(const struct turn *turn);

#endif
