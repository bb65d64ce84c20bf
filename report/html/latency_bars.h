/* Latencies as bars with their ranges, on one linear axis, for a page. */
#ifndef REPORT_HTML_LATENCY_BARS_H
#define REPORT_HTML_LATENCY_BARS_H

#include "report/writer.h"

enum { MOST_ROWS = 200 };

/* Slower bars run off the axis, so that those that matter can be told apart. */
#define LONGEST_OVER_CHOICE 12

struct bar {
    const char *name, *detail, *tag;
    double ms, low_ms, high_ms;
    bool chosen, measured;
};

struct scale {
    double step_ms;
    int steps;
};

/* The shortest with round steps that holds this. */
struct scale scale_for(double longest_ms);
void put_bar(struct page *page, struct scale scale, struct bar bar);
void put_axis(struct page *page, struct scale scale);
/* Says how many of `count` rows lie beyond MOST_ROWS, if any do. */
void put_omission(struct page *page, size_t count);

#endif
