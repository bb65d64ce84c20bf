#include "kernels/thread_sweep.h"

/* By how much another thread count must win. */
#define THREAD_GAIN 1.1

/* The problem grows with the CPU, so that each thread has as much to do as on a small one. Counts
 * below this fraction of all the threads would take too long over it, and scale linearly anyway. */
enum { WIDEST_SPAN = 16 };

/* Powers of two, and the counts at which the kind of thread or the package changes; ascending. */
struct thread_sweep thread_sweep_plan(const struct device *device, const struct route *route)
{
    const struct cpu_layout *cpu = &device->cpu;
    const int limit = route->api == ACCEL_API_NATIVE ? device->threads : 0;
    const int64_t rows = 192 * (int64_t)((MAX(limit, 1) - 1) / WIDEST_SPAN + 1),
                  columns = 128 * (int64_t)MIN(limit, WIDEST_SPAN);
    struct thread_sweep sweep = {.test = {.kernel = KERNEL_THREAD_SCALING,
                                          .precision = FP32,
                                          .shape = {rows, columns, 384}}};
    int cores_so_far = 0;
    size_t kind = 0;
    for (int threads = 1; threads <= limit; threads++) {
        bool ends_kind =
            kind < cpu->core_kind_count && threads == cores_so_far + cpu->core_kinds[kind].cores;
        if (ends_kind)
            cores_so_far += cpu->core_kinds[kind++].cores;
        const bool ends_package = cpu->packages > 1 && threads == cpu->cores / cpu->packages;
        bool wanted = ends_kind || ends_package ||
                      ((threads & (threads - 1)) == 0 && threads >= limit / WIDEST_SPAN);
        if (threads == limit || (wanted && sweep.length < MAX_THREAD_COUNTS - 1)) {
            sweep.test.threads = sweep.counts[sweep.length] = threads;
            sweep.known[sweep.length++] = route_find_score(route, &sweep.test);
        }
    }
    return sweep;
}

/* A thread for each of the fastest cores, unless another count clearly beats that. A tie is no
 * reason for fewer: under a hypervisor, two cores may share one for a moment. */
int thread_sweep_best(const struct thread_sweep *sweep, const struct device *device,
                      const struct route *route)
{
    struct test test = sweep->test;
    const struct cpu_layout *cpu = &device->cpu;
    int best =
        cpu->core_kind_count ? MIN(device->threads, cpu->core_kinds[0].cores) : device->threads;
    test.threads = best;
    const struct score *leader = route_find_score(route, &test);
    for (int i = 0; i < sweep->length; i++) {
        test.threads = sweep->counts[i];
        const struct score *score = route_find_score(route, &test);
        if (score && !score_failed(score) &&
            (!leader || !(score->seconds * THREAD_GAIN >= leader->seconds))) {
            leader = score;
            best = test.threads;
        }
    }
    return best;
}
