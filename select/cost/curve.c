#include "select/cost/curve.h"

#include <math.h>
#include <string.h>

/* At this multiple of the widest test, a fixed cost no longer counts. */
#define FAR_FACTOR 64

double curve_at(const struct curve *curve, double width)
{
    struct curve_point below = {0};
    for (const struct curve_point *point = curve->points; point < curve->points + curve->count;
         point++) {
        if (width <= point->width)
            return below.seconds + (point->seconds - below.seconds) * (width - below.width) /
                                       (point->width - below.width);
        below = *point;
    }
    return curve->count ? below.seconds * width / below.width : 0;
}

void curve_add(struct curve *curve, struct curve_point point)
{
    int at = 0;
    while (at < curve->count && curve->points[at].width < point.width)
        at++;
    if (at < curve->count && curve->points[at].width == point.width) {
        curve->points[at].seconds = fmin(curve->points[at].seconds, point.seconds);
    } else if (curve->count < (int)LENGTH(curve->points)) {
        memmove(curve->points + at + 1, curve->points + at, (curve->count++ - at) * sizeof point);
        curve->points[at] = point;
    } else if (at == curve->count) {
        curve->points[at - 1] = point;
    }
}

double curve_widest(const struct curve *curve)
{
    return curve->count ? curve->points[curve->count - 1].width : 0;
}

struct curve curve_line(double seconds_each, double idle)
{
    const double far = 1e18;
    return (struct curve){.points = {CURVE_POINT(1, (1 + idle) * seconds_each),
                                     CURVE_POINT(far, (far + idle) * seconds_each)},
                          .count = 2};
}

struct curve curve_scaled(struct curve curve, double width_factor, double seconds_factor)
{
    for (int i = 0; i < curve.count; i++) {
        curve.points[i].width *= width_factor;
        curve.points[i].seconds *= seconds_factor;
    }
    return curve;
}

struct curve curve_lower(const struct curve *a, const struct curve *b)
{
    struct curve lower = {0};
    if (!a->count || !b->count)
        return a->count ? *a : *b;
    FOR_EACH(point, a->points, a->count)
        curve_add(&lower,
                  CURVE_POINT(point->width, fmin(point->seconds, curve_at(b, point->width))));
    FOR_EACH(point, b->points, b->count)
        curve_add(&lower,
                  CURVE_POINT(point->width, fmin(point->seconds, curve_at(a, point->width))));
    return lower;
}

void curve_finish(struct curve *curve, struct curve fallback)
{
    if (!curve->count)
        *curve = fallback;
    for (int i = 1; i < curve->count; i++)
        curve->points[i].seconds = fmax(curve->points[i].seconds, curve->points[i - 1].seconds);
}

void curve_extend(struct curve *curve, const struct curve *floor, bool has_latency)
{
    if (!curve->count || !floor->count)
        return;
    const struct curve_point last = curve->points[curve->count - 1],
                             before = curve->count > 1 && has_latency
                                          ? curve->points[curve->count - 2]
                                          : (struct curve_point){0};
    const double slope = fmin(last.seconds / last.width,
                              (last.seconds - before.seconds) / (last.width - before.width));
    const double far = fmax(last.width, curve_widest(floor)) * FAR_FACTOR;
    for (int i = 0; i <= floor->count; i++) {
        const double width = i < floor->count ? floor->points[i].width : far;
        const double own = last.seconds + slope * (width - last.width);
        if (width > last.width)
            curve_add(curve, CURVE_POINT(width, fmax(own, curve_at(floor, width))));
    }
}
