#include "core/workload.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

const char *const layer_kind_words[] = {
    "conv",       "depthwise", "matmul",  "clamp",   "activation", "math", "elementwise",
    "batch_norm", "norm",      "softmax", "pool",    "reduce",     "copy", "gather",
    "transpose",  "convert",   "view",    "unknown", NULL,
};

const char *const encoding_words[] = {"plain", "unsigned", "packed", "packed_int8", NULL};
const char *const phase_words[] = {"forward", "generate", "backward", NULL};

double workload_batch(const struct accel_workload *workload)
{
    const struct port *first = workload->input_count ? workload->inputs : NULL;
    return first && first->rank > 0 ? (double)MAX(first->dims[0], 1) : 1;
}

void accel_workload_free(struct accel_workload *workload)
{
    if (!workload)
        return;
    free(workload->inputs);
    free(workload->outputs);
    free(workload->layers);
    accel_workload_free(workload->as_in_results1);
    arena_free(&workload->arena);
    free(workload);
}

bool layer_has_op(const struct layer *layer, const char *operators)
{
    const char *dot = strrchr(layer->op, '.');
    return list_has(operators, dot ? dot + 1 : layer->op);
}
