/* Rooflines as SVG, on logarithmic axes that all devices share. */
#include "report/html/html.h"
#include "report/peaks.h"
#include "report/text/scores.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Narrow enough that the text keeps its size on a phone. */
enum { WIDTH = 320, HEIGHT = 250, LEFT = 48, RIGHT = 288, TOP = 8, BOTTOM = 212 };
enum { NUMBERED = 3, MOST_TICKS = 6, LINE = 11, BADGE = 8 };

/* A dot with less of the time does not stretch the axes, and gets no number. */
#define NOTABLE_SHARE 0.015

/* In powers of ten. */
struct axis {
    double low, high;
};

struct plot {
    struct page *page;
    struct axis x, y;
};

struct spot {
    double x, y;
};

static double intensity_of(const struct roofline_point *dot)
{
    return dot->operations / dot->bytes;
}

static double speed_of(const struct roofline_point *dot)
{
    return dot->operations / dot->ms / 1e6;
}

static double total_ms(const struct roofline *roofline)
{
    double ms = 0;
    FOR_EACH(part, roofline->ms_by_kind, LAYER_KIND_COUNT)
        ms += *part;
    return ms;
}

/* The precision whose roof is in use. */
static int used_precision(const struct roofline *roofline)
{
    const struct candidate *candidate = roofline->candidate;
    return candidate && !candidate->upcasts_to_fp32 &&
                   route_figure(roofline->route, candidate->precision)
               ? candidate->precision
               : route_first_precision(roofline->route);
}

static void stretch(struct axis *axis, double value)
{
    const double power = fmin(fmax(log10(value), -9), 12);
    if (isnormal(value)) {
        axis->low = fmin(axis->low, floor(power - 0.05));
        axis->high = fmax(axis->high, power + 0.25);
    }
}

static void fit_axes(struct plot *plot, const struct roofline *roofline)
{
    const double bandwidth = route_figure(roofline->route, BANDWIDTH), all = total_ms(roofline);
    for (int precision = 0; precision < PRECISION_COUNT; precision++) {
        const double peak = route_figure(roofline->route, precision);
        stretch(&plot->y, peak);
        stretch(&plot->y, peak / 10);
        stretch(&plot->x, 2 * peak / bandwidth);
        stretch(&plot->x, peak / bandwidth / 4);
    }
    FOR_EACH(dot, roofline->points, roofline->point_count) {
        if (dot->ms >= all * NOTABLE_SHARE) {
            stretch(&plot->x, intensity_of(dot));
            stretch(&plot->y, speed_of(dot));
        }
    }
}

static double share_along(struct axis axis, double value)
{
    return fmin(fmax((log10(value) - axis.low) / (axis.high - axis.low), 0), 1);
}

static struct spot spot_at(const struct plot *plot, double intensity, double speed)
{
    return (struct spot){LEFT + (RIGHT - LEFT) * share_along(plot->x, intensity),
                         BOTTOM - (BOTTOM - TOP) * share_along(plot->y, speed)};
}

static struct label show_power(int power)
{
    struct label label;
    if (power < -3 || power > 8)
        SET_TEXT(label.text, "1e%d", power);
    else
        SET_TEXT(label.text, "%g%s", pow(10, power < 3 ? power : power % 3),
                 power >= 6   ? "M"
                 : power >= 3 ? "k"
                              : "");
    return label;
}

static int tick_step(struct axis axis)
{
    return 1 + (int)(axis.high - axis.low) / (MOST_TICKS + 1);
}

static void put_axes(const struct plot *plot)
{
    for (int power = (int)plot->x.low; power <= plot->x.high; power += tick_step(plot->x)) {
        const double x = spot_at(plot, pow(10, power), 1).x;
        put_html(plot->page,
                 "<path class=\"grid\" d=\"M%g %dV%d\"/>"
                 "<text x=\"%g\" y=\"%d\" text-anchor=\"middle\">%s</text>\n",
                 x, TOP, BOTTOM, x, BOTTOM + 15, show_power(power).text);
    }
    for (int power = (int)plot->y.low; power <= plot->y.high; power += tick_step(plot->y)) {
        const double y = spot_at(plot, 1, pow(10, power)).y;
        put_html(plot->page,
                 "<path class=\"grid\" d=\"M%d %gH%d\"/>"
                 "<text x=\"%d\" y=\"%g\" text-anchor=\"end\">%s</text>\n",
                 LEFT, y, RIGHT, LEFT - 5, y + 4, show_power(power).text);
    }
    put_html(plot->page,
             "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\">intensity (operations per byte)</text>"
             "<text transform=\"translate(12 %d) rotate(-90)\" text-anchor=\"middle\">"
             "speed (GOP/s)</text>\n",
             (LEFT + RIGHT) / 2, HEIGHT - 5, (TOP + BOTTOM) / 2);
}

/* Without a bandwidth, the roof is flat. */
static void put_roof(const struct plot *plot, double peak, double bandwidth, bool used)
{
    const double least = pow(10, plot->x.low);
    const double foot = bandwidth ? fmax(least, pow(10, plot->y.low) / bandwidth) : least;
    const struct spot ridge = spot_at(plot, bandwidth ? peak / bandwidth : least, peak),
                      start = spot_at(plot, foot, bandwidth ? foot * bandwidth : peak);
    if (used)
        put_html(plot->page, "<path class=\"under\" d=\"M%g %dV%gL%g %gH%dV%dZ\"/>", start.x,
                 BOTTOM, start.y, ridge.x, ridge.y, RIGHT, BOTTOM);
    put_html(plot->page, "<path class=\"roof%s\" d=\"M%g %gL%g %gH%d\"/>\n", used ? " used" : "",
             start.x, start.y, ridge.x, ridge.y, RIGHT);
}

/* The roof in use has its name beside it, and the other names make way. */
static void put_roofs(const struct plot *plot, const struct roofline *roofline)
{
    const struct route *route = roofline->route;
    int order[PRECISION_COUNT], count = 0, used = 0; /* from the highest down */
    double heights[PRECISION_COUNT] = {0};
    for (int precision = 0; precision < PRECISION_COUNT; precision++) {
        if (!route_figure(route, precision))
            continue;
        int at = count++;
        for (; at && route_figure(route, order[at - 1]) < route_figure(route, precision); at--)
            order[at] = order[at - 1];
        order[at] = precision;
    }
    for (int i = 0; i < count; i++) {
        heights[i] = fmax(spot_at(plot, 1, route_figure(route, order[i])).y + 4, (i + 1) * LINE);
        used = order[i] == used_precision(roofline) ? i : used;
    }
    for (int i = used - 1; i >= 0; i--)
        heights[i] = fmin(heights[i], heights[i + 1] - LINE);
    for (int i = 0; i < count; i++) {
        heights[i] = i ? fmax(heights[i], heights[i - 1] + LINE) : heights[i];
        put_roof(plot, route_figure(route, order[i]), route_figure(route, BANDWIDTH), i == used);
        put_html(plot->page, "<text class=\"%s\" x=\"%d\" y=\"%g\">%s</text>\n",
                 i == used ? "used" : "", RIGHT + 4, heights[i], precision_words[order[i]]);
    }
}

static void put_dot_name(struct page *page, const struct roofline_point *dot)
{
    put_html(page, "%s", text_trim(fitted(dot->name[0] ? dot->name : dot->op, 30).text));
    if (dot->layers > 1)
        put_html(page, " and %d like it", dot->layers - 1);
    if (dot->generates)
        put(page, ", while generating");
}

/* `share` is of the time, or NAN for a score. */
static void put_dot(const struct plot *plot, const struct roofline_point *dot, double share)
{
    struct page *page = plot->page;
    const struct spot at = spot_at(plot, intensity_of(dot), speed_of(dot));
    const double radius = isnan(share) ? 4.5 : fmax(18 * sqrt(share), 2), side = 1.25 * radius;
    if (at.x == LEFT || at.x == RIGHT || at.y == TOP || at.y == BOTTOM)
        return;
    if (dot->is_gemm)
        put_html(page, "<circle class=\"product\" cx=\"%g\" cy=\"%g\" r=\"%g\"><title>", at.x, at.y,
                 radius);
    else
        put_html(page, "<path class=\"other\" d=\"M%g %gl%g %g %g %g %g %gz\"><title>", at.x,
                 at.y - side, side, side, -side, side, -side, -side);
    put_dot_name(page, dot);
    put_html(page, ": %s, %s, %s operations per byte</title>", show_duration(dot->ms).text,
             show_peak(FP32, speed_of(dot)).text, show_figure(intensity_of(dot)).text);
    put(page, dot->is_gemm ? "</circle>\n" : "</path>\n");
}

/* In a row below their dots, in the dots' order, so that neither numbers nor lines cross. */
static void put_numbers(const struct plot *plot, const struct roofline_point *points, int count)
{
    struct spot spots[NUMBERED], middle = {0};
    for (int i = 0; i < count; i++) {
        spots[i] = spot_at(plot, intensity_of(&points[i]), speed_of(&points[i]));
        middle.x += spots[i].x / count;
        middle.y = fmax(middle.y, spots[i].y);
    }
    const double gap = 3 * BADGE, y = fmin(middle.y + 4 * BADGE, BOTTOM - BADGE - 1),
                 first = fmin(fmax(middle.x, LEFT + gap), RIGHT - gap * count);
    for (int i = 0; i < count; i++) {
        double x = first;
        for (int j = 0; j < count; j++)
            x += gap * (spots[j].x < spots[i].x || (spots[j].x == spots[i].x && j < i));
        put_html(plot->page,
                 "<path class=\"lead\" d=\"M%g %gL%g %g\"/>"
                 "<circle class=\"lead\" cx=\"%g\" cy=\"%g\" r=\"%d\"/>"
                 "<text class=\"used\" x=\"%g\" y=\"%g\" text-anchor=\"middle\">%d</text>\n",
                 spots[i].x, spots[i].y, x, y, x, y, BADGE, x, y + 4, i + 1);
    }
}

static int costliest_first(const void *left, const void *right)
{
    const struct roofline_point *a = left, *b = right;
    return a->ms != b->ms ? (a->ms < b->ms) - (a->ms > b->ms) : strcmp(a->name, b->name);
}

static void put_heading(struct page *page, const struct roofline *roofline)
{
    const struct candidate *candidate = roofline->candidate;
    const int used = used_precision(roofline);
    const double bandwidth = route_figure(roofline->route, BANDWIDTH);
    put_html(page, "<figcaption><h3>%s &middot; %s", roofline->device->id, roofline->device->name);
    if (roofline->identical_devices)
        put_html(page, ", and %d more like it", roofline->identical_devices);
    put_html(page, "</h3><small>%s", show_route(roofline->route).text);
    if (used != UNKNOWN)
        put_html(page, ", %s: %s", precision_words[used],
                 show_peak(used, route_figure(roofline->route, used)).text);
    if (bandwidth)
        put_html(page, ", %s", show_peak(BANDWIDTH, bandwidth).text);
    put(page, "</small>");
    if (candidate)
        put_html(page, "<small>About %s in %s, with %s</small>",
                 show_duration(candidate->latency_ms).text, candidate_precision_name(candidate),
                 candidate->runtime_title);
    put(page, "</figcaption>\n");
}

static void put_remarks(struct page *page, const struct roofline *roofline)
{
    const struct candidate *candidate = roofline->candidate;
    if (candidate->rejection.code)
        put_html(page, "<p class=\"note warning\">Rejected: %s.</p>\n",
                 candidate->rejection.message);
    if (candidate->fallback_operator)
        put(page, "<p class=\"note\">Layers that fall back to the CPU are left out.</p>\n");
    if (candidate->gpu_layers > 0 && candidate->gpu_layers < candidate->all_layers)
        put_html(page, "<p class=\"note\">Drawn as if all layers fit; %d of %d do.</p>\n",
                 candidate->gpu_layers, candidate->all_layers);
}

static void put_roofline(const struct plot *plot, const struct roofline *roofline,
                         const char *without_dots)
{
    struct page *page = plot->page;
    struct roofline_point points[MAX_ROOFLINE_POINTS];
    const double all = roofline->candidate ? total_ms(roofline) : NAN;
    for (size_t i = 0; i < roofline->point_count; i++)
        points[i] = roofline->points[i];
    qsort(points, roofline->point_count, sizeof *points, costliest_first);
    int numbered = 0;
    while (numbered < (int)MIN(roofline->point_count, NUMBERED) &&
           points[numbered].ms >= all * NOTABLE_SHARE)
        numbered++;

    put(page, "<figure class=\"card\">");
    put_heading(page, roofline);
    put_html(page, "<svg viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"Roofline of %s\">\n",
             WIDTH, HEIGHT, roofline->device->id);
    put_axes(plot);
    put_roofs(plot, roofline);
    for (size_t i = 0; i < roofline->point_count; i++)
        put_dot(plot, &points[i], points[i].ms / all);
    put_numbers(plot, points, numbered);
    put(page, "</svg>\n<div><ol>\n");
    for (int i = 0; i < numbered; i++) {
        put_html(page, "<li><b>%g%%</b> ", round(percent_of(points[i].ms, all)));
        put_dot_name(page, &points[i]);
        put(page, "</li>\n");
    }
    put(page, "</ol>\n");
    if (roofline->candidate)
        put_remarks(page, roofline);
    else if (!roofline->point_count)
        put_html(page, "<p class=\"note\">%s</p>\n", without_dots);
    put(page, "</div></figure>\n");
}

void put_rooflines(struct page *page, const struct roofline *rooflines, size_t count,
                   const char *without_dots)
{
    struct plot plot = {page, {0, 2}, {INFINITY, -INFINITY}};
    FOR_EACH(roofline, rooflines, count)
        fit_axes(&plot, roofline);
    if (plot.y.low > plot.y.high)
        plot.y = plot.x;
    if (plot.y.high - plot.y.low < 3) /* so that it has three ticks */
        plot.y.high = ceil(plot.y.high);
    put(page, "<div class=\"cards\">\n");
    FOR_EACH(roofline, rooflines, count)
        put_roofline(&plot, roofline, without_dots);
    put(page, "</div>\n");
    if (count == MAX_ROOFLINES)
        put_html(page, "<p class=\"note\">At most %d devices are drawn.</p>\n", MAX_ROOFLINES);
}
