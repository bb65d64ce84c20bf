/* Time against size, from a few measured points. */
#ifndef SELECT_COST_CURVE_H
#define SELECT_COST_CURVE_H

#include "base/base.h"

/* Seconds for each step of depth, by width (see core/suite.h), launch excluded. It never falls. */
struct curve {
    struct curve_point {
        double width, seconds;
    } points[16];
    int count;
};

/* Beyond its ends, a curve keeps the rate of the nearest point. */
double curve_at(const struct curve *curve, double width);
/* Keeps the points in order of width. A full curve gives up its widest for a wider one. */
void curve_add(struct curve *curve, struct curve_point point);
/* 0 for an empty curve. */
double curve_widest(const struct curve *curve);

/* A straight line that starts as if there were `idle` more to do. */
struct curve curve_line(double seconds_each, double idle);
struct curve curve_scaled(struct curve curve, double width_factor, double seconds_factor);
/* The lower of the two at each width. Either may be empty. */
struct curve curve_lower(const struct curve *a, const struct curve *b);

/* Uses `fallback` where nothing was measured, and irons out the noise that would let more work
 * take less time. */
void curve_finish(struct curve *curve, struct curve fallback);
/* Continues the curve past its widest point, nowhere below `floor`. With `has_latency`, it goes on
 * at the slope of its last two points, since part of their time does not grow with the size. */
void curve_extend(struct curve *curve, const struct curve *floor, bool has_latency);

#endif
