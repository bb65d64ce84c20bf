/* One route's scores as a table. */
#pragma once

#include "core/profile.h"
#include "report/writer.h"

/* native, vulkan:1, or opencl:0:1 with the platform first */
struct label describe_route(const struct route *route);

/* A kernel and shape, with a column for each precision. */
struct score_row {
    const char *kernel, *unit;
    struct label shape, threads, rates[PRECISION_COUNT];
};

/* False unless `score` is the first of its row. */
bool score_row_at(const struct route *route, const struct score *score, struct score_row *row);
void text_put_scores(struct writer *out, const struct device *device, const struct route *route);

/* A line for each set of variants that failed where another worked. */
void put_failed_variants(struct writer *out, const struct route *route, int indent);
