/* A model's layers against the limits of one device. */
#pragma once

#include "core/profile.h"
#include "core/workload.h"

enum { MAX_ROOFLINES = 12, MAX_ROOFLINE_POINTS = 96 };

/* Layers that fall on about the same spot. The values are their sums. */
struct roofline_point {
    const char *name, *op; /* of the first */
    bool is_gemm, generates;
    enum layer_kind kind;
    int layers;
    double operations, bytes, ms;
};

struct roofline {
    const struct device *device;
    const struct route *route;
    const struct candidate *candidate; /* the device's best; NULL, with no dots, if it has none */
    int identical_devices;             /* later devices that would look the same */
    struct roofline_point *points;
    size_t point_count;
    double ms_by_kind[LAYER_KIND_COUNT];
};

/* The ready route with the highest peak, a software one only for lack of another; or NULL. */
const struct route *device_fastest_route(const struct device *device);

/* Adds a device's roofline, or counts the device as the twin of an earlier one. NULL in that case,
 * or if there are MAX_ROOFLINES already. */
struct roofline *rooflines_add(struct roofline *rooflines, size_t *count, struct roofline roofline);
