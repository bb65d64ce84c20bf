/* A GPU's matmuls and convolutions, for each set of kernels that a runtime may use. */
#ifndef SELECT_COST_GPU_GEMM_H
#define SELECT_COST_GPU_GEMM_H

#include "select/cost/route_curves.h"

/* Sets the precision's `fastest`, `own` and `library` from the route's scores. What has no scores
 * stays empty. */
void gpu_gemm_init(struct route_curves *curves, const struct route *route, enum precision precision,
                   const struct curve *bandwidth);
/* Sets speeds->tf32, once every precision has its curves. */
void gpu_gemm_init_tf32(struct route_curves *curves, const struct device *device,
                        const struct route *route, const struct curve *bandwidth);

#endif
