/* The page of list and bench. */
#include "report/html/html.h"
#include "report/peaks.h"
#include "report/text/scores.h"

#include <stdlib.h>

struct leader {
    const struct device *device;
    const struct route *route;
    double value;
};

static struct leader leader_in(const struct accel_profile *profile, int figure)
{
    struct leader best = {0};
    FOR_EACH(device, profile->devices, profile->device_count)
        FOR_EACH(route, device->routes, device->route_count)
            if (!route->software && route_figure(route, figure) > best.value)
                best = (struct leader){device, route, route_figure(route, figure)};
    return best;
}

static void put_summary(struct page *page, const struct accel_profile *profile)
{
    const struct leader first = leader_in(profile, FP32);
    const bool timed = figure_scale(profile, FP32);
    put(page, "<div class=\"card answer\">\n");
    if (first.device)
        put_html(page, "<h1>%s (%s) has the highest fp32 peak: %s.</h1>\n", first.device->id,
                 first.device->name, show_peak(FP32, first.value).text);
    else
        put_html(page, "<h1>%d device%s%s.</h1>\n", (int)profile->device_count,
                 profile->device_count == 1 ? "" : "s", timed ? "" : ", not timed yet");
    put(page, "<dl class=\"tiles\">\n");
    for (int figure = 0; figure < FIGURE_COUNT; figure++) {
        const struct leader best = leader_in(profile, figure);
        char name[32], where[200];
        if (best.device)
            put_tile(page, SET_TEXT(name, "Best %s", figure_name(figure)),
                     show_peak(figure, best.value).text,
                     SET_TEXT(where, "%s, %s", best.device->id, show_route(best.route).text));
    }
    put(page, "</dl>\n");
    if (timed && !profile->complete && !profile->warnings.count)
        put(page, "<p class=\"warning\">Some tests have not run yet.</p>\n");
    FOR_EACH(warning, profile->warnings.items, profile->warnings.count)
        put_html(page, "<p class=\"warning\">Warning: %s</p>\n", warning->message);
    put(page, timed ? "<p>Peaks do not say where a model runs fastest. For that:</p>\n"
                      "<pre>accel-probe select MODEL --format html -o report.html</pre>\n"
                    : "<p>To time every route:</p>\n"
                      "<pre>accel-probe bench --format html -o report.html</pre>\n");
    put(page, "</div>\n");
}

struct points {
    struct roofline_point items[MAX_ROOFLINE_POINTS];
    struct label names[MAX_ROOFLINE_POINTS];
};

/* With no model, the matrix products that were timed show how much of the roof a shape reaches. */
static void add_products(struct roofline *roofline, struct points *points)
{
    const struct route *route = roofline->route;
    const int precision = route_first_precision(route);
    roofline->points = points->items;
    FOR_EACH(score, route->scores, route->score_count) {
        const struct test *test = &score->test;
        if (test->kernel != KERNEL_MATMUL || test->precision != precision || score_failed(score) ||
            test->threads != route->best_threads || roofline->point_count == MAX_ROOFLINE_POINTS)
            continue;
        const double m = (double)test->shape[0], n = (double)test->shape[1], k = test_depth(test);
        struct label *name = &points->names[roofline->point_count];
        *name = test_show_shape(test);
        points->items[roofline->point_count++] = (struct roofline_point){
            .name = name->text,
            .op = kernel_words[test->kernel],
            .is_gemm = true,
            .layers = 1,
            .operations = 2 * m * n * k,
            .bytes = (m * k + k * n + m * n) * precision_bytes[precision],
            .ms = score->seconds * 1000,
        };
    }
}

static void put_roofs(struct page *page, const struct accel_profile *profile, struct points *points)
{
    struct roofline rooflines[MAX_ROOFLINES];
    size_t count = 0;
    FOR_EACH(device, profile->devices, profile->device_count) {
        const struct route *route = device_fastest_route(device);
        if (route && rooflines_add(rooflines, &count, (struct roofline){device, .route = route}))
            add_products(&rooflines[count - 1], &points[count - 1]);
    }
    if (!count)
        return;
    open_section(page, "Rooflines",
                 "Memory limits the speed under the slope, and arithmetic under the flat part. "
                 "Each dot is a matrix product that was timed, in the bold roof's precision; one "
                 "above the slope ran from a cache.");
    put_rooflines(page, rooflines, count, "The profile has only its peaks.");
    close_section(page);
}

char *profile_html(const struct accel_profile *profile, users_fn *users)
{
    struct points *points = malloc(MAX_ROOFLINES * sizeof *points);
    if (!points)
        return NULL;
    struct page page;
    html_open(&page, NULL, profile);
    put_summary(&page, profile);
    put_devices(&page, profile, users, NULL);
    put_roofs(&page, profile, points);
    free(points);
    return html_close(&page);
}
