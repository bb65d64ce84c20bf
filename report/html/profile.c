/* The page of list and bench. */
#include "report/html/html.h"
#include "report/peaks.h"
#include "report/text/scores.h"

#include <stdlib.h>

struct best_route {
    const struct device *device;
    const struct route *route;
    double value;
};

static struct best_route find_best_route(const struct accel_profile *profile, int metric)
{
    struct best_route best = {0};
    FOR_EACH(device, profile->devices, profile->device_count)
        FOR_EACH(route, device->routes, device->route_count)
            if (!route->software && peak_value(route, metric) > best.value)
                best = (struct best_route){
                    .device = device, .route = route, .value = peak_value(route, metric)};
    return best;
}

static void put_summary(struct writer *out, const struct accel_profile *profile)
{
    const struct best_route first = find_best_route(profile, FP32);
    const bool has_peaks = peak_scale(profile, FP32);
    writer_put(out, "<div class=\"card answer\">\n");
    if (first.device)
        html_put(out, "<h1>%s (%s) has the highest fp32 peak: %s.</h1>\n", first.device->id,
                 first.device->name, peak_show(FP32, first.value).text);
    else
        html_put(out, "<h1>%d device%s%s.</h1>\n", (int)profile->device_count,
                 profile->device_count == 1 ? "" : "s", has_peaks ? "" : ", not timed yet");
    writer_put(out, "<dl class=\"tiles\">\n");
    for (int metric = 0; metric < PEAK_COUNT; metric++) {
        const struct best_route best = find_best_route(profile, metric);
        char name[32], where[200];
        if (best.device)
            html_put_tile(
                out, SET_TEXT(name, "Best %s", peak_name(metric)),
                peak_show(metric, best.value).text,
                SET_TEXT(where, "%s, %s", best.device->id, describe_route(best.route).text));
    }
    writer_put(out, "</dl>\n");
    if (has_peaks && !profile->complete && !profile->warnings.count)
        writer_put(out, "<p class=\"warning\">Some tests have not run yet.</p>\n");
    FOR_EACH(warning, profile->warnings.items, profile->warnings.count)
        html_put(out, "<p class=\"warning\">Warning: %s</p>\n", warning->message);
    writer_put(out, has_peaks ? "<p>Peaks do not say where a model runs fastest. For that:</p>\n"
                                "<pre>accel-probe select MODEL --format html -o report.html</pre>\n"
                              : "<p>To time every route:</p>\n"
                                "<pre>accel-probe bench --format html -o report.html</pre>\n");
    writer_put(out, "</div>\n");
}

struct matmul_points {
    struct roofline_point items[MAX_ROOFLINE_POINTS];
    struct label names[MAX_ROOFLINE_POINTS];
};

/* With no model, the matrix multiplications that were timed show how much of the roof a shape
 * reaches. */
static void add_matmuls(struct roofline *roofline, struct matmul_points *points)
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

static void put_roofs(struct writer *out, const struct accel_profile *profile,
                      struct matmul_points *points)
{
    struct roofline rooflines[MAX_ROOFLINES];
    size_t count = 0;
    FOR_EACH(device, profile->devices, profile->device_count) {
        const struct route *route = device_fastest_route(device);
        if (route &&
            rooflines_add(rooflines, &count, (struct roofline){.device = device, .route = route}))
            add_matmuls(&rooflines[count - 1], &points[count - 1]);
    }
    if (!count)
        return;
    html_open_section(
        out, "Rooflines",
        "Memory limits the speed under the slope, and arithmetic under the flat part. "
        "Each dot is a matrix multiplication that was timed, in the bold roof's precision; one "
        "above the slope ran from a cache.");
    html_put_rooflines(out, rooflines, count, "The profile has only its peaks.");
    html_close_section(out);
}

char *profile_html(const struct accel_profile *profile, report_runtimes_fn *list_runtimes)
{
    struct matmul_points *points = malloc(MAX_ROOFLINES * sizeof *points);
    if (!points)
        return NULL;
    struct writer out;
    html_open(&out, NULL, profile);
    put_summary(&out, profile);
    html_put_devices(&out, profile, list_runtimes, NULL);
    put_roofs(&out, profile, points);
    free(points);
    return html_close(&out);
}
