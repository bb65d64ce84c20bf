/* One round of a race. runners/python/runner.py does the same for the runners in Python. */
#include "runners/runner.h"

#include "os/os.h"
#include "os/process.h"

enum { MAX_RUNS = 1000, MAX_GLANCES = 30 };

/* The kernel may count other threads' time only at its ticks, which can be 10 ms apart. */
#define GLANCE_SECONDS 0.011

void timing_wait_until_idle(void)
{
    for (int glances = 0; glances < MAX_GLANCES; glances++) {
        const double before = os_busy_seconds();
        os_sleep(GLANCE_SECONDS);
        if (os_busy_seconds() - before < GLANCE_SECONDS / 10)
            return;
    }
}

void timing_measure(struct runner_job *job, void (*run)(struct runner_job *job))
{
    double ms[MAX_RUNS], now = os_now();
    const double end = now + json_number_or(json_get(job->request, "seconds"), 0);
    size_t count = 0;
    do {
        const double start = now;
        run(job);
        now = os_now();
        ms[count++] = (now - start) * 1000;
    } while (now < end && count < MAX_RUNS);
    json_put_real(job->answer, "latency_ms", median(ms, count));
    json_put_rounded(job->answer, "peak_bytes", os_peak_bytes());
}
