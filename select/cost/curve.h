/* A curve gives time as a piecewise linear function of size, through a few measured points. */
#pragma once

#include "base/base.h"

/* It holds the seconds for each step of depth by width (see core/suite.h), without the launch. A
 * finished curve never falls. */
struct curve {
    struct curve_point {
        double width, seconds;
    } points[16];
    int count;
};

#define CURVE_POINT(width_, seconds_)                                                              \
    ((struct curve_point){.width = (width_), .seconds = (seconds_)})

/* Beyond its ends, a curve keeps the rate of the nearest point. */
double curve_at(const struct curve *curve, double width);
/* Keeps the points in order of width. In a full curve, a wider point replaces the widest. */
void curve_add(struct curve *curve, struct curve_point point);
/* Returns the width of the last point, or 0 for an empty curve. */
double curve_widest(const struct curve *curve);

/* Returns a straight line that is offset by the time of `idle` units of work. */
struct curve curve_line(double seconds_each, double idle);
struct curve curve_scaled(struct curve curve, double width_factor, double seconds_factor);
/* Returns the lower of the two at each width. Either may be empty. */
struct curve curve_lower(const struct curve *a, const struct curve *b);

/* Replaces an empty curve by `fallback`, and removes the noise that would let more work take less
 * time. */
void curve_finish(struct curve *curve, struct curve fallback);
/* Continues the curve past its widest point, nowhere below `floor`. With `has_latency`, it goes on
 * at the slope of its last two points, since part of their time does not grow with the size. */
void curve_extend(struct curve *curve, const struct curve *floor, bool has_latency);
