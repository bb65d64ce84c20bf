/* Route curves give the time of our own kernels on one route at any size. They are interpolated
 * from the route's scores, and drawn from its peaks where scores are missing. */
#pragma once

#include "core/profile.h"
#include "select/cost/curve.h"
#include "select/cost/runtime_kernels.h"

/* These describe one set of matmul and convolution kernels. An empty `matmul` means no such set. */
struct gemm_curves {
    struct curve matmul, conv;
    struct curve weights; /* the time to stream so many bytes of weights that are used once */
    double fixed_seconds; /* on a GPU, what each kernel takes beyond its launch and its curves */
};

struct precision_curves {
    union {
        struct gemm_curves fastest; /* it is empty if nothing is known of this precision */
        struct curve matmul;        /* the same as fastest.matmul */
    };
    /* These two are empty if they were not measured, or if `fastest` is the only set. */
    struct gemm_curves own;     /* our kernels; on Vulkan, those without cooperative matrices */
    struct gemm_curves library; /* cuBLAS or rocBLAS */
    struct curve depthwise, elementwise, softmax, convert;
    bool estimated; /* the matmul has no score, so its curve comes from the peak */
    bool saturates; /* int8 is right only with 7-bit weights */
};

struct route_curves {
    struct precision_curves by_precision[PRECISION_COUNT];
    struct gemm_curves tf32;
    struct curve upload, download; /* by bytes */
    double launch_seconds, round_trip_seconds;
    double throttling;       /* the slowdown from a CPU quota, which applies to host time too */
    double host_slowdown;    /* the CPU's time for scalar code, over the reference CPU's */
    double thread_doublings; /* the factor of a runtime's JOIN_US; 0 off the CPU */
    /* The slowdowns from a quota or from using fewer threads than were measured: for arithmetic,
     * for reading memory, and for single-threaded work. */
    double slowdown, slowdown_streaming, slowdown_serial;
    double thread_gain; /* of the count that was measured, over one thread */
    enum isa_family family;
    bool has_amx;
    bool is_wide_amd; /* Its AVX-512 is twice as fast as its AVX2. */
    bool on_vulkan;
    bool assumed_bandwidth;
    bool disturbed; /* other programs disturbed enough scores to matter */
};

/* `host` is the machine's CPU, or NULL. */
void route_curves_init(struct route_curves *curves, const struct device *host,
                       const struct device *device, const struct route *route, int threads);
/* Returns the set of kernels with which a runtime runs this kind of layer. */
const struct gemm_curves *route_curves_gemm(const struct route_curves *curves,
                                            const struct runtime_kernels *kernels,
                                            enum precision precision, enum layer_kind kind);
/* Returns a score's time without the launch. */
double route_curves_net_seconds(const struct route_curves *curves, double seconds);
/* Slows `weights` so that weights never stream faster than a plain read of the same size. */
void route_curves_bound_weights(struct curve *weights, const struct curve *bandwidth);

/* In gpu_gemm.c. The first sets a precision's `fastest`, `own` and `library`, and leaves those
 * without scores empty. The second sets `tf32`, once every precision has its curves. */
void gpu_gemm_init(struct route_curves *curves, const struct route *route, enum precision precision,
                   const struct curve *bandwidth);
void gpu_gemm_init_tf32(struct route_curves *curves, const struct device *device,
                        const struct route *route, const struct curve *bandwidth);

/* In thread_scaling.c. The first sets the members that depend on a CPU's thread count. The second
 * is for finished curves: it also scales the launch, which was timed at the route's best count. */
void route_curves_set_threads(struct route_curves *curves, const struct device *device,
                              const struct route *route, int threads);
void route_curves_rescale_threads(struct route_curves *curves, const struct device *device,
                                  const struct route *route, int threads);
/* Returns the time to move so many bytes, which took `seconds` on the threads that were measured.
 */
double route_curves_moving_seconds(const struct route_curves *curves, double seconds, double bytes,
                                   double serial_share);
/* Returns the next lower count that is worth trying, or 0 after 1. That is a power of two, or the
 * number of cores in a package, of the faster kinds, or in all. */
int thread_scaling_next_lower(const struct cpu_layout *cpu, int threads);

/* Returns the slowdown of work of which `serial_share` runs on one thread (Amdahl's law). */
static inline double route_curves_slowdown(const struct route_curves *curves, double serial_share)
{
    return serial_share * curves->slowdown_serial + (1 - serial_share) * curves->slowdown;
}

/* Returns the time of scalar code that takes so long on one thread of the reference CPU. */
static inline double route_curves_scalar_seconds(const struct route_curves *curves, double ns,
                                                 double serial_share)
{
    return ns * 1e-9 * curves->host_slowdown * route_curves_slowdown(curves, serial_share) /
           curves->thread_gain;
}
