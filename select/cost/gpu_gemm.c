/* This file builds a GPU's matmul and convolution curves for each set of kernels that a runtime may
 * use. */
#include "select/cost/route_curves.h"

#include <math.h>
#include <stdlib.h>

enum kernel_source { OURS, OURS_WITHOUT_MATRICES, LIBRARY, LIBRARY_IN_TF32 };

/* By the data sheets, this holds on every NVIDIA GPU that has TF32. */
#define TF32_SLOWDOWN_FROM_16_BITS 2
#define FIRST_CAPABILITY_WITH_TF32 80

/* Older scores do not have this time, and fp32's never used cooperative matrices. */
static double seconds_without_matrices(const struct route *route, const struct score *score)
{
    if (!variant_uses_matrix_units(score->implementation))
        return score->seconds;
    if (score->seconds_without_matrices > 0)
        return score->seconds_without_matrices;
    struct test in_fp32 = score->test;
    in_fp32.precision = FP32;
    const struct score *plain = route_find_score(route, &in_fp32);
    return plain ? plain->seconds : NAN;
}

/* Returns the score's time without the launch, or NAN if it is not of this precision and source. */
static double seconds_of(const struct route_curves *curves, const struct route *route,
                         const struct score *score, enum precision precision,
                         enum kernel_source source)
{
    const struct test *test = &score->test;
    if (test->precision != precision || test->library != (source >= LIBRARY) ||
        test->tf32 != (source == LIBRARY_IN_TF32) || !test_is_gemm(test) || score_failed(score) ||
        test->threads != route->best_threads)
        return NAN;
    return route_curves_net_seconds(curves, source == OURS_WITHOUT_MATRICES
                                                ? seconds_without_matrices(route, score)
                                                : score->seconds);
}

/* Until the device is full, a wider matmul takes no longer for each step of depth. So whatever the
 * narrowest takes beyond the others is the fixed cost of starting and ending a kernel. */
static double find_fixed_seconds(const struct route_curves *curves, const struct route *route,
                                 enum precision precision, enum kernel_source source)
{
    double width = INFINITY, depth = 0, seconds = 0, least_per_step = INFINITY;
    FOR_EACH(score, route->scores, route->score_count) {
        const struct test *test = &score->test;
        const double own = seconds_of(curves, route, score, precision, source);
        if (isnan(own) || test->kernel != KERNEL_MATMUL || test->shape[0] == 1)
            continue;
        least_per_step = fmin(least_per_step, own / test_depth(test));
        if (test_width(test) < width) {
            width = test_width(test);
            depth = test_depth(test);
            seconds = own;
        }
    }
    return depth ? fmax(seconds - depth * least_per_step, 0) : 0;
}

/* A narrower matmul can always run as part of a wider one. */
static void lower_narrow_points(struct curve *curve)
{
    for (int i = curve->count - 2; i >= 0; i--)
        curve->points[i].seconds = fmin(curve->points[i].seconds, curve->points[i + 1].seconds);
}

static void collect(struct gemm_curves *gemm, const struct route_curves *curves,
                    const struct route *route, enum precision precision, enum kernel_source source)
{
    gemm->fixed_seconds = find_fixed_seconds(curves, route, precision, source);
    FOR_EACH(score, route->scores, route->score_count) {
        const struct test *test = &score->test;
        const double whole = seconds_of(curves, route, score, precision, source);
        if (isnan(whole))
            continue;
        const double seconds = fmax(whole - gemm->fixed_seconds, whole / 100);
        const double width = test_width(test), depth = test_depth(test);
        if (test->kernel == KERNEL_MATMUL && test->shape[0] == 1)
            curve_add(&gemm->weights,
                      CURVE_POINT(width * depth * precision_bytes[precision], seconds));
        else
            curve_add(test->kernel == KERNEL_MATMUL ? &gemm->matmul : &gemm->conv,
                      CURVE_POINT(width, seconds / depth));
    }
    lower_narrow_points(&gemm->matmul);
    lower_narrow_points(&gemm->conv);
}

/* Convolutions are benchmarked at fewer sizes, and only in our kernels. At other sizes, and in
 * cuBLAS or rocBLAS, their ratio to matmuls is taken to be that of our nearest measurement. */
static struct curve convolutions_like(const struct curve *matmul, const struct gemm_curves *ours)
{
    const struct curve *measured = &ours->conv;
    struct curve conv = {0};
    if (!measured->count || !ours->matmul.count || !matmul->count)
        return *matmul;
    const struct curve *const sizes[] = {measured, matmul};
    FOR_EACH(curve, sizes, LENGTH(sizes)) {
        FOR_EACH(point, (*curve)->points, (*curve)->count) {
            const double near =
                fmin(fmax(point->width, measured->points[0].width), curve_widest(measured));
            const double ratio = curve_at(measured, near) / curve_at(&ours->matmul, near);
            curve_add(&conv, CURVE_POINT(point->width, curve_at(matmul, point->width) * ratio));
        }
    }
    lower_narrow_points(&conv);
    return conv;
}

static void derive_conv_and_weights(struct gemm_curves *gemm, const struct gemm_curves *ours,
                                    const struct curve *bandwidth)
{
    if (!gemm->matmul.count)
        return;
    gemm->conv = convolutions_like(&gemm->matmul, ours);
    route_curves_bound_weights(&gemm->weights, bandwidth);
}

static bool is_representative(const struct gemm_curves *library, const struct gemm_curves *ours)
{
    return library->matmul.count && curve_widest(&library->matmul) >=
                                        fmin(curve_widest(&ours->matmul), REPRESENTATIVE_WIDTH);
}

void gpu_gemm_init(struct route_curves *curves, const struct route *route, enum precision precision,
                   const struct curve *bandwidth)
{
    struct precision_curves *all = &curves->by_precision[precision];
    struct gemm_curves *fastest = &all->fastest, *own = &all->own, *library = &all->library;
    struct gemm_curves measured = {0};
    collect(&measured, curves, route, precision, OURS);
    *fastest = measured;
    derive_conv_and_weights(fastest, &measured, bandwidth);
    if (route->api == ACCEL_API_VULKAN) {
        collect(own, curves, route, precision, OURS_WITHOUT_MATRICES);
        derive_conv_and_weights(own, own, bandwidth);
        return;
    }
    collect(library, curves, route, precision, LIBRARY);
    if (!is_representative(library, &measured)) {
        library->matmul.count = 0;
        return;
    }
    derive_conv_and_weights(library, &measured, bandwidth);
    *own = *fastest;
    *fastest = (struct gemm_curves){
        .matmul = curve_lower(&own->matmul, &library->matmul),
        .conv = curve_lower(&own->conv, &library->conv),
        .weights = curve_lower(&own->weights, &library->weights),
        .fixed_seconds = fmin(own->fixed_seconds, library->fixed_seconds),
    };
}

static bool has_tf32(const struct device *device, const struct route *route)
{
    return route->api == ACCEL_API_CUDA &&
           (starts_with(device->arch, "sm_")
                ? strtol(device->arch + sizeof "sm_" - 1, NULL, 10) >= FIRST_CAPABILITY_WITH_TF32
                : route->precisions[BF16] == SUPPORT_NATIVE);
}

static const struct gemm_curves *library_or_ours(const struct precision_curves *curves)
{
    return curves->library.matmul.count ? &curves->library : &curves->fastest;
}

void gpu_gemm_init_tf32(struct route_curves *curves, const struct device *device,
                        const struct route *route, const struct curve *bandwidth)
{
    const struct gemm_curves *fp32 = library_or_ours(&curves->by_precision[FP32]),
                             *fp16 = library_or_ours(&curves->by_precision[FP16]);
    struct gemm_curves *tf32 = &curves->tf32, measured = {0};
    if (!has_tf32(device, route) || !fp32->matmul.count)
        return;
    collect(&measured, curves, route, FP32, OURS);
    collect(tf32, curves, route, FP32, LIBRARY_IN_TF32);
    if (is_representative(tf32, &measured)) {
        derive_conv_and_weights(tf32, &measured, bandwidth);
        return;
    }
    /* TF32 has no scores here, but it runs on the same units as fp16. */
    const struct curve matmul = curve_scaled(fp16->matmul, 1, TF32_SLOWDOWN_FROM_16_BITS),
                       conv = curve_scaled(fp16->conv, 1, TF32_SLOWDOWN_FROM_16_BITS);
    *tf32 = *fp32;
    if (matmul.count) {
        tf32->matmul = curve_lower(&fp32->matmul, &matmul);
        tf32->conv = curve_lower(&fp32->conv, &conv);
    }
}
