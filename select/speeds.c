#include "select/speeds.h"

#include "select/threads.h"

#include <math.h>
#include <string.h>

/* For a route that has only peaks. Real layers reach this share of a peak rate, and a GPU idles
 * until a layer has this many outputs for each GFLOP/s of its fp32 peak. */
#define SHARE_OF_PEAK 0.75
#define DEPTHWISE_SHARE_OF_PEAK 0.15
#define OUTPUTS_TO_FILL_A_GFLOP 4.0

#define DISTURBED_SHARE 0.2

/* For a route that lacks even these. */
#define ASSUMED_OPS_PER_BYTE 20.0
#define ASSUMED_BUS_GBYTES_PER_S 10.0
#define ASSUMED_CPU_LAUNCH_US 2.0
#define ASSUMED_GPU_LAUNCH_US 8.0
#define LAUNCHES_PER_ROUND_TRIP 4.0

double curve_at(const struct curve *curve, double width)
{
    struct point below = {0, 0};
    for (const struct point *point = curve->points; point < curve->points + curve->count; point++) {
        if (width <= point->width)
            return below.seconds + (point->seconds - below.seconds) * (width - below.width) /
                                       (point->width - below.width);
        below = *point;
    }
    return curve->count ? below.seconds * width / below.width : 0;
}

void curve_add(struct curve *curve, struct point point)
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

/* A straight line that starts as if there were `idle` more to do. */
static struct curve line(double seconds_each, double idle)
{
    const double far = 1e18;
    return (struct curve){{{1, (1 + idle) * seconds_each}, {far, (far + idle) * seconds_each}}, 2};
}

static struct curve scaled(struct curve curve, double width_factor, double seconds_factor)
{
    for (int i = 0; i < curve.count; i++) {
        curve.points[i].width *= width_factor;
        curve.points[i].seconds *= seconds_factor;
    }
    return curve;
}

/* Uses `fallback` where nothing was measured, and irons out the noise that would let more work
 * take less time. */
static void settle(struct curve *curve, struct curve fallback)
{
    if (!curve->count)
        *curve = fallback;
    for (int i = 1; i < curve->count; i++)
        curve->points[i].seconds = fmax(curve->points[i].seconds, curve->points[i - 1].seconds);
}

/* A CPU does a wider product at no worse a rate, so a point that says otherwise met a busy moment.
 */
static void forgive_slow_moments(struct curve *curve)
{
    for (struct point *point = curve->points + 1; point < curve->points + curve->count; point++)
        point->seconds = fmin(point->seconds, point[-1].seconds * point->width / point[-1].width);
}

static double net_seconds(const struct speeds *speeds, const struct score *score)
{
    return fmax(score->seconds - speeds->launch_seconds, score->seconds / 10);
}

static void add_score(struct speeds *speeds, struct curve *bandwidth, const struct score *score)
{
    const struct test *test = &score->test;
    struct precision_speeds *own = &speeds->by_precision[test->precision];
    struct curve *const curves[KERNEL_COUNT] = {
        [KERNEL_MATMUL] = &own->matmul,           [KERNEL_CONV3X3] = &own->conv,
        [KERNEL_DEPTHWISE3X3] = &own->depthwise,  [KERNEL_SOFTMAX] = &own->softmax,
        [KERNEL_ELEMENTWISE] = &own->elementwise, [KERNEL_CONVERT] = &own->convert,
        [KERNEL_BANDWIDTH] = bandwidth,           [KERNEL_UPLOAD] = &speeds->upload,
        [KERNEL_DOWNLOAD] = &speeds->download,
    };
    double seconds = net_seconds(speeds, score);
    double width = test_width(test), depth = test_depth(test);
    own->saturates |= score->reduced_range;
    if (test->kernel == KERNEL_ROUND_TRIP)
        speeds->round_trip_seconds = score->seconds;
    else if (test->kernel == KERNEL_MATMUL && test->shape[0] == 1)
        curve_add(&own->weights,
                  (struct point){width * depth * precision_bytes[test->precision], seconds});
    else if (curves[test->kernel])
        curve_add(curves[test->kernel], (struct point){width, seconds / depth});
}

/* Weights stream no faster than the memory that a set of their size comes from. */
static void bound_weights(struct curve *weights, const struct curve *bandwidth)
{
    struct curve measured = *weights;
    double widest = measured.count ? measured.points[measured.count - 1].width : 0;
    *weights = *bandwidth;
    for (int i = 0; i < measured.count; i++)
        curve_add(weights, measured.points[i]);
    for (struct point *point = weights->points; point < weights->points + weights->count; point++)
        if (point->width <= widest)
            point->seconds =
                fmax(curve_at(bandwidth, point->width), curve_at(&measured, point->width));
    settle(weights, *bandwidth);
}

/* Runtimes take convolutions from the same maker, so these gain what the products gain. */
static void credit_library(struct precision_speeds *own, const struct speeds *speeds,
                           const struct route *route, int precision)
{
    struct curve ours = {0};
    FOR_EACH(score, route->scores, route->score_count)
        if (!score_failed(score) && score->test.precision == precision && !score->test.library &&
            score->test.kernel == KERNEL_MATMUL && score->test.shape[0] > 1)
            curve_add(&ours, (struct point){test_width(&score->test),
                                            net_seconds(speeds, score) / test_depth(&score->test)});
    settle(&ours, own->matmul);
    FOR_EACH(point, own->conv.points, own->conv.count)
        point->seconds *=
            fmin(curve_at(&own->matmul, point->width) / curve_at(&ours, point->width), 1);
}

static void fill_gaps(struct speeds *speeds, const struct route *route, int precision,
                      const struct curve *bandwidth)
{
    struct precision_speeds *own = &speeds->by_precision[precision];
    const struct precision_speeds *fp32 = &speeds->by_precision[FP32];
    const double *peaks = route->peaks.giga_ops, bytes = precision_bytes[precision];
    const bool on_cpu = route->api == ACCEL_API_NATIVE;
    double idle =
        on_cpu ? 0 : OUTPUTS_TO_FILL_A_GFLOP * (peaks[FP32] > 0 ? peaks[FP32] : peaks[precision]);
    own->estimated = !own->matmul.count;
    if (route->precisions[precision] == SUPPORT_ABSENT ||
        (own->estimated && !(peaks[precision] > 0))) {
        own->matmul.count = 0;
        return;
    }
    settle(&own->matmul, line(2e-9 / peaks[precision] / SHARE_OF_PEAK, idle));
    if (route->api == ACCEL_API_CUDA || route->api == ACCEL_API_ROCM)
        credit_library(own, speeds, route, precision);
    settle(&own->conv, own->matmul);
    if (on_cpu && !own->estimated) {
        forgive_slow_moments(&own->matmul);
        forgive_slow_moments(&own->conv);
    }
    bound_weights(&own->weights, bandwidth);

    /* A 16-bit float with no kernels of its own moves half the bytes if it is native. */
    bool like_fp32 = precision != FP32 && fp32->matmul.count && !fp32->estimated;
    double gain = route->precisions[precision] == SUPPORT_NATIVE ? 4 / bytes : 1;
    settle(&own->elementwise,
           like_fp32 ? scaled(fp32->elementwise, gain, 1) : scaled(*bandwidth, 1 / (3 * bytes), 1));
    settle(&own->softmax, like_fp32 ? fp32->softmax : scaled(*bandwidth, 1 / (4 * bytes), 1));
    settle(&own->depthwise, like_fp32
                                ? fp32->depthwise
                                : scaled(own->matmul, 1, SHARE_OF_PEAK / DEPTHWISE_SHARE_OF_PEAK));
    settle(&own->convert, scaled(*bandwidth, 1 / (4 + bytes), 1));
}

static double given_or(double figure, double otherwise)
{
    return figure > 0 ? figure : otherwise;
}

/* NNAPI has no kernel for bandwidth, but its largest product of one row streams weights. */
static double known_memory_rate(const struct speeds *speeds, const struct route *route)
{
    struct point largest = {0, NAN};
    FOR_EACH(own, speeds->by_precision, PRECISION_COUNT)
        FOR_EACH(point, own->weights.points, own->weights.count)
            if (route->api == ACCEL_API_NNAPI && point->width > largest.width)
                largest = *point;
    return given_or(route->peaks.memory_gbytes_per_s, largest.width / largest.seconds / 1e9);
}

void speeds_make(struct speeds *speeds, const struct device *device, const struct route *route,
                 int threads)
{
    const struct peaks *peaks = &route->peaks;
    const bool on_cpu = route->api == ACCEL_API_NATIVE;
    struct curve bandwidth = {0};
    *speeds = (struct speeds){
        .launch_seconds = 1e-6 * given_or(peaks->launch_us,
                                          on_cpu ? ASSUMED_CPU_LAUNCH_US : ASSUMED_GPU_LAUNCH_US),
    };
    speeds_set_threads(speeds, device, route, threads);
    speeds->round_trip_seconds = speeds->launch_seconds * LAUNCHES_PER_ROUND_TRIP;
    FOR_EACH(score, route->scores, route->score_count)
        if (!score_failed(score) && score->test.threads == route->best_threads)
            add_score(speeds, &bandwidth, score);

    size_t disturbed = 0;
    FOR_EACH(score, route->scores, route->score_count)
        disturbed += score->disturbed;
    speeds->disturbed = (double)disturbed > (double)route->score_count * DISTURBED_SHARE;

    double first_peak = NAN;
    for (int precision = PRECISION_COUNT - 1; precision >= 0; precision--)
        first_peak = given_or(peaks->giga_ops[precision], first_peak);
    const double known_rate = known_memory_rate(speeds, route);
    double memory_rate = given_or(known_rate, given_or(first_peak, 1) / ASSUMED_OPS_PER_BYTE);
    double bus_rate =
        given_or(peaks->transfer_gbytes_per_s,
                 device->shares_host_memory ? memory_rate / 2 : ASSUMED_BUS_GBYTES_PER_S);
    speeds->assumed_bandwidth = !bandwidth.count && !(known_rate > 0);
    settle(&bandwidth, line(1e-9 / memory_rate, 0));
    settle(&speeds->upload, line(1e-9 / bus_rate, 0));
    settle(&speeds->download, speeds->upload);
    for (int precision = 0; precision < PRECISION_COUNT; precision++)
        fill_gaps(speeds, route, precision, &bandwidth);
}
