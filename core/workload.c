#include "core/workload.h"

#include <stdlib.h>

const char *const layer_kind_words[] = {
    "conv",       "depthwise", "matmul",  "clamp",   "activation", "math", "elementwise",
    "batch_norm", "norm",      "softmax", "pool",    "reduce",     "copy", "gather",
    "transpose",  "convert",   "view",    "unknown", NULL,
};

void accel_workload_free(struct accel_workload *workload)
{
    if (!workload)
        return;
    free(workload->inputs);
    free(workload->outputs);
    free(workload->layers);
    arena_free(&workload->arena);
    free(workload);
}
