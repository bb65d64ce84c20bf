/* A route's scores as curves from which any size can be read. Where scores are missing, the curves
 * are drawn from its peaks. */
#ifndef SELECT_SPEEDS_H
#define SELECT_SPEEDS_H

#include "core/profile.h"

/* Seconds for each step of depth, by width (see core/suite.h), launch excluded. It never falls. */
struct curve {
    struct point {
        double width, seconds;
    } points[12];
    int count;
};

double curve_at(const struct curve *curve, double width);
/* Keeps the points in order of width. A full curve gives up its widest for a wider one. */
void curve_add(struct curve *curve, struct point point);

struct precision_speeds {
    struct curve matmul, conv, depthwise, elementwise, softmax, convert;
    struct curve weights; /* by their bytes, when each is used once */
    bool estimated;       /* the matrix product has no score */
    bool saturates;
};

struct speeds {
    struct precision_speeds by_precision[PRECISION_COUNT]; /* no matmul curve: no figure */
    struct curve upload, download;                         /* by bytes */
    double launch_seconds, round_trip_seconds;
    double throttling;       /* by a quota, which slows the host's own time too */
    double thread_doublings; /* 0 off the CPU */
    /* From running on fewer threads than were measured, or under a quota: for arithmetic, for
     * reading memory, and for work that one thread does. */
    double slowdown, slowdown_streaming, slowdown_alone;
    bool assumed_bandwidth;
    bool disturbed; /* enough scores are that it matters */
};

void speeds_make(struct speeds *speeds, const struct device *device, const struct route *route,
                 int threads);

#endif
