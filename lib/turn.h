/* One route's turn to be timed: a worker, and another after each crash. */
#ifndef LIB_TURN_H
#define LIB_TURN_H

#include "lib/mission.h"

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

void turn_take(const struct turn *turn);

#endif
