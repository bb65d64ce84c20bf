/* A route's scores as curves from which any size can be read. Where scores are missing, the curves
 * are drawn from its peaks. */
#ifndef SELECT_COST_ROUTE_CURVES_H
#define SELECT_COST_ROUTE_CURVES_H

#include "core/profile.h"
#include "select/cost/coefficients.h"
#include "select/cost/curve.h"

/* The speed of one set of kernels for matmuls and convolutions. */
struct products {
    struct curve matmul, conv;
    struct curve weights; /* by their bytes, when each is used once */
    double fixed_seconds; /* on a GPU, what each takes beyond its launch and its curves */
};

struct precision_speeds {
    union {
        struct products fastest;
        struct curve matmul; /* the same as fastest.matmul */
    };
    /* These have no matmul curve where they are unmeasured, or are all that there is. */
    struct products own;     /* our kernels; on Vulkan, those without cooperative matrices */
    struct products library; /* cuBLAS or rocBLAS */
    struct curve depthwise, elementwise, softmax, convert;
    bool estimated; /* the matrix product has no score */
    bool saturates;
};

struct speeds {
    struct precision_speeds by_precision[PRECISION_COUNT]; /* no matmul curve: no figure */
    struct products tf32;          /* no matmul curve: the GPU has no TF32 */
    struct curve upload, download; /* by bytes */
    double launch_seconds, round_trip_seconds;
    double throttling;       /* by a quota, which slows the host's own time too */
    double thread_doublings; /* 0 off the CPU */
    /* From running on fewer threads than were measured, or under a quota: for arithmetic, for
     * reading memory, and for work that one thread does. */
    double slowdown, slowdown_streaming, slowdown_alone;
    bool on_vulkan;
    bool assumed_bandwidth;
    bool disturbed; /* enough scores are that it matters */
};

void speeds_make(struct speeds *speeds, const struct device *device, const struct route *route,
                 int threads);
/* The kernels with which a runtime runs this kind of layer. */
const struct products *speeds_products(const struct speeds *speeds,
                                       const struct behaviour *behaviour, int precision, int kind);

/* A score's time without the launch. */
double speeds_net_seconds(const struct speeds *speeds, double seconds);
/* Weights stream no faster than the memory that a set of their size comes from. */
void speeds_bound_weights(struct curve *weights, const struct curve *bandwidth);

#endif
