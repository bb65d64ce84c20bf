/* A route's scores as curves from which any size can be read. Where scores are missing, the curves
 * are drawn from its peaks. */
#ifndef SELECT_COST_ROUTE_CURVES_H
#define SELECT_COST_ROUTE_CURVES_H

#include "core/profile.h"
#include "select/cost/coefficients.h"
#include "select/cost/curve.h"

/* The speed of one set of kernels for matmuls and convolutions. */
struct gemm_curves {
    struct curve matmul, conv;
    struct curve weights; /* by their bytes, when each is used once */
    double fixed_seconds; /* on a GPU, what each takes beyond its launch and its curves */
};

struct precision_curves {
    union {
        struct gemm_curves fastest;
        struct curve matmul; /* the same as fastest.matmul */
    };
    /* These have no matmul curve where they are unmeasured, or are all that there is. */
    struct gemm_curves own;     /* our kernels; on Vulkan, those without cooperative matrices */
    struct gemm_curves library; /* cuBLAS or rocBLAS */
    struct curve depthwise, elementwise, softmax, convert;
    bool estimated; /* the matrix product has no score */
    bool saturates;
};

struct route_curves {
    struct precision_curves by_precision[PRECISION_COUNT]; /* no matmul curve: no figure */
    struct gemm_curves tf32;       /* no matmul curve: the GPU has no TF32 */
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

void route_curves_init(struct route_curves *curves, const struct device *device,
                       const struct route *route, int threads);
/* The kernels with which a runtime runs this kind of layer. */
const struct gemm_curves *route_curves_gemm(const struct route_curves *curves,
                                            const struct cost_coefficients *coefficients,
                                            enum precision precision, enum layer_kind kind);

/* A score's time without the launch. */
double route_curves_net_seconds(const struct route_curves *curves, double seconds);
/* Weights stream no faster than the memory that a set of their size comes from. */
void route_curves_bound_weights(struct curve *weights, const struct curve *bandwidth);

#endif
