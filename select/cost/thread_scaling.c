/* This file models how a CPU's speed depends on the number of threads. */
#include "select/cost/route_curves.h"

#include <math.h>

/* It takes at least this many threads to saturate one package's memory bus, and more if each would
 * otherwise have to read faster than this rate. */
#define THREADS_TO_FILL_A_BUS 4.0
#define GBYTES_PER_S_A_THREAD 15.0

/* Waiting for threads in another package takes this many times as long. */
#define CROSSING_PACKAGES 1.25

/* Short timings fit inside a quota's period, so they do not show its throttling. */
static double throttling_at(const struct device *device, int threads)
{
    return device->cpu.quota_cpus > 0 ? fmax(threads / device->cpu.quota_cpus, 1) : 1;
}

/* Peaks without scores are taken to be those of all the threads. */
static int measured_threads(const struct device *device, const struct route *route)
{
    return route->best_threads > 0 ? route->best_threads : device->threads;
}

static int cores_per_package(const struct cpu_layout *cpu)
{
    return cpu->cores / MAX(cpu->packages, 1);
}

/* Returns throughput by thread count, in a curve whose `seconds` hold rates. Only the largest
 * matmul counts, since a stored profile may also hold a sweep with a smaller one. */
static struct curve sweep_of(const struct device *device, const struct route *route)
{
    struct curve rates = {0};
    double widest = 0;
    FOR_EACH(score, route->scores, route->score_count) {
        if (score->test.kernel != KERNEL_THREAD_SCALING || score->test.threads < 1 ||
            score_failed(score) || test_width(&score->test) < widest)
            continue;
        if (test_width(&score->test) > widest)
            rates.count = 0;
        widest = test_width(&score->test);
        curve_add(&rates, CURVE_POINT(score->test.threads, 1 / score->seconds));
    }
    if (!rates.count) {
        /* A core's second thread adds little to a GEMM. */
        const int cores = device->cpu.cores;
        curve_add(&rates, CURVE_POINT(1, 1));
        if (cores > 0 && cores < device->threads) {
            curve_add(&rates, CURVE_POINT(cores, cores));
            curve_add(&rates, CURVE_POINT(device->threads, cores));
        }
    }
    for (int i = 1; i < rates.count; i++)
        rates.points[i].seconds = fmax(rates.points[i].seconds, rates.points[i - 1].seconds);
    return rates;
}

/* Runtimes' overheads were fitted to the step from one thread to two. That step costs most, since
 * it brings in the synchronization itself. Further threads wake and arrive side by side. */
static double doublings_at(const struct device *device, int threads)
{
    const bool crosses =
        device->cpu.packages > 1 && threads > MAX(cores_per_package(&device->cpu), 2);
    return sqrt(log2(MAX(threads, 1))) * (crosses ? CROSSING_PACKAGES : 1);
}

void route_curves_set_threads(struct route_curves *curves, const struct device *device,
                              const struct route *route, int threads)
{
    const int measured = measured_threads(device, route);
    curves->throttling = throttling_at(device, threads);
    curves->thread_doublings = doublings_at(device, threads);
    curves->slowdown = curves->slowdown_serial = curves->slowdown_streaming = curves->thread_gain =
        1;
    if (route->api != ACCEL_API_NATIVE || measured < 1)
        return;
    const struct curve rates = sweep_of(device, route);
    const double rate = curve_at(&rates, measured);
    const double to_fill = fmax(THREADS_TO_FILL_A_BUS * MAX(device->cpu.packages, 1),
                                route->peaks.memory_gbytes_per_s / GBYTES_PER_S_A_THREAD);
    curves->thread_gain = rate / curve_at(&rates, 1);
    curves->slowdown_serial = curves->thread_gain * throttling_at(device, 1);
    if (threads < 1)
        return;
    curves->slowdown = rate / curve_at(&rates, threads) * curves->throttling;
    curves->slowdown_streaming =
        fmin(curves->slowdown, fmax(to_fill / threads, 1) * curves->throttling);
}

void route_curves_rescale_threads(struct route_curves *curves, const struct device *device,
                                  const struct route *route, int threads)
{
    const int measured = measured_threads(device, route);
    if (route->api != ACCEL_API_NATIVE)
        return;
    route_curves_set_threads(curves, device, route, threads);
    if (route->peaks.launch_us > 0)
        curves->launch_seconds =
            route->peaks.launch_us * 1e-6 * fmin(log2(MAX(threads, 2)) / log2(MAX(measured, 2)), 1);
}

/* Many threads wait for one memory bus, so fewer lose less than they would on arithmetic. */
double route_curves_moving_seconds(const struct route_curves *curves, double seconds, double bytes,
                                   double serial_share)
{
    const double unhindered = bytes * 1e-9 / GBYTES_PER_S_A_THREAD * curves->host_slowdown;
    const double share = MIN(MAX(seconds, unhindered) / curves->thread_gain, seconds);
    return serial_share * share * curves->slowdown_serial +
           (1 - serial_share) *
               MAX(share * curves->slowdown, seconds * MIN(curves->throttling, curves->slowdown));
}

int thread_scaling_next_lower(const struct cpu_layout *cpu, int threads)
{
    int below = threads > 1 ? 1 << (31 - __builtin_clz((unsigned)threads - 1)) : 0;
    if (cores_per_package(cpu) < threads)
        below = MAX(below, cores_per_package(cpu));
    int64_t cores = 0;
    FOR_EACH(kind, cpu->core_kinds, cpu->core_kind_count)
        if ((cores += MAX(kind->cores, 0)) < threads)
            below = MAX(below, (int)cores);
    return cpu->cores < threads ? MAX(below, cpu->cores) : below;
}
