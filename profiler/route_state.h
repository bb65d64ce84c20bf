/* How far a route's benchmarks have come. A profile stores this as a state and a reason's code. */
#pragma once

#include "core/profile.h"

enum route_state {
    ROUTE_OPEN,           /* its missing tests may run */
    ROUTE_DEFERRED,       /* it was slow, so they run after the other routes' */
    ROUTE_SHARED,         /* they may run, but it was benchmarked beside a busy neighbour */
    ROUTE_TIMED_OUT,      /* they wait for a retry, and it competes meanwhile */
    ROUTE_NO_HOST_MEMORY, /* the same, until the host has more memory */
    ROUTE_OCCUPIED,       /* other programs had the card or its memory, which will pass */
    ROUTE_FAILED,         /* it crashed, hung in a kernel or gave wrong results */
    ROUTE_UNAVAILABLE,    /* it is hidden, denied or unsupported */
};

#define NO_HOST_MEMORY                                                                             \
    {                                                                                              \
        .code = REASON_OUT_OF_HOST_MEMORY,                                                         \
        .message = "this process has too little memory to spare for a driver"                      \
    }

enum route_state route_state(const struct route *route);
/* Only for the states in which the route stays ready. */
void route_set_state(struct route *route, enum route_state state);

static inline bool route_may_be_benchmarked(const struct route *route)
{
    return route_state(route) <= ROUTE_SHARED;
}

/* What its driver took to start when that was last seen; 0 on the CPU. */
double route_start_seconds(const struct route *route);
/* Whether opening a context on it could take the memory that another program needs. */
bool device_is_nearly_full(const struct device *device);
bool device_is_busy(const struct device *device);
