#include "select/threads.h"

#include <math.h>

#define THREADS_TO_FILL_THE_BUS 4.0

/* Short timings fit inside a quota's period, so they do not show its throttling. */
static double throttling_at(const struct device *device, int threads)
{
    return device->cpu.quota_cpus > 0 ? fmax(threads / device->cpu.quota_cpus, 1) : 1;
}

static double slowdown_at(const struct device *device, const struct route *route, int threads)
{
    /* Peaks alone are taken to be those of all the threads. */
    const int measured = route->best_threads > 0 ? route->best_threads : device->threads;
    if (route->api != ACCEL_API_NATIVE || measured < 1 || threads < 1)
        return 1;
    struct curve rates = {0};
    FOR_EACH(score, route->scores, route->score_count)
        if (score->test.kernel == KERNEL_THREAD_SCALING && score->test.threads > 0 &&
            !score_failed(score))
            curve_add(&rates, (struct point){score->test.threads, 1 / score->seconds});
    if (!rates.count)
        curve_add(&rates, (struct point){1, 1});
    for (int i = 1; i < rates.count; i++)
        rates.points[i].seconds = fmax(rates.points[i].seconds, rates.points[i - 1].seconds);
    return curve_at(&rates, measured) / curve_at(&rates, threads) * throttling_at(device, threads);
}

void speeds_set_threads(struct speeds *speeds, const struct device *device,
                        const struct route *route, int threads)
{
    speeds->throttling = throttling_at(device, threads);
    speeds->thread_doublings = log2(MAX(threads, 1));
    speeds->slowdown = slowdown_at(device, route, threads);
    speeds->slowdown_alone = slowdown_at(device, route, 1);
    speeds->slowdown_streaming = fmin(
        speeds->slowdown, fmax(THREADS_TO_FILL_THE_BUS / MAX(threads, 1), 1) * speeds->throttling);
}
