/* Latencies as bars with their ranges, on one linear axis, for a page. */
#pragma once

#include "report/writer.h"

enum { HTML_MAX_ROWS = 200 };

/* Slower bars run off the axis, so that those that matter can be told apart. */
#define LATENCY_AXIS_MAX_RATIO 12

struct latency_bar {
    const char *name, *detail, *tag;
    double ms, low_ms, high_ms;
    bool chosen, measured;
};

struct latency_axis {
    double step_ms;
    int steps;
};

/* The shortest with round steps that holds this. */
struct latency_axis latency_axis_for(double longest_ms);
void latency_put_bar(struct writer *out, struct latency_axis axis, struct latency_bar bar);
void latency_put_axis(struct writer *out, struct latency_axis axis);
/* Says how many of `count` rows lie beyond MOST_ROWS, if any do. */
void html_put_omitted(struct writer *out, size_t count);
