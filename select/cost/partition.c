/* This file finds the layers that fall back to the CPU. */
#include "select/cost/plan.h"

#include <stdlib.h>

static bool is_unsupported(const struct layer *layer, const struct operator_support *operators,
                           bool own_format)
{
    return own_format && operators->supported
               ? !layer_has_op(layer, operators->supported)
               : layer->kind == LAYER_UNKNOWN || layer_has_op(layer, operators->unsupported);
}

/* Execution alternates between the device and the CPU in segments, of which the even ones are the
 * device's. Each layer joins the earliest segment that its inputs allow. */
static void assign_segments(const struct accel_workload *workload, const bool *on_host,
                            size_t *segments, size_t *sizes)
{
    for (size_t i = 0; i < workload->layer_count; i++) {
        const struct layer *layer = &workload->layers[i];
        FOR_EACH(input, layer->inputs, layer->input_count)
            segments[i] = MAX(segments[i], segments[*input]);
        segments[i] += segments[i] % 2 != on_host[i];
        sizes[segments[i]] += !on_host[i];
    }
}

static bool keep_largest(const struct accel_workload *workload, bool *on_host, int most)
{
    const size_t count = workload->layer_count;
    size_t *segments = calloc(2 * count + 1, sizeof *segments);
    if (!segments)
        return false;
    size_t *sizes = segments + count;
    assign_segments(workload, on_host, segments, sizes);
    while (most--) { /* A segment that stays on the device gets a size of 0. */
        size_t largest = 0;
        for (size_t segment = 0; segment <= count; segment++)
            largest = sizes[segment] > sizes[largest] ? segment : largest;
        sizes[largest] = 0;
    }
    for (size_t i = 0; i < count; i++)
        on_host[i] |= sizes[segments[i]] > 0;
    free(segments);
    return true;
}

bool partition_init(struct partition *partition, const struct accel_workload *workload,
                    const struct operator_support *operators, bool own_format)
{
    *partition = (struct partition){.on_device = workload->layer_count};
    if (!operators)
        return true;
    for (size_t i = 0; i < workload->layer_count; i++) {
        if (!is_unsupported(&workload->layers[i], operators, own_format))
            continue;
        if (!partition->on_host) {
            partition->cause = workload->layers[i].op;
            if (!(partition->on_host = calloc(workload->layer_count, sizeof(bool))))
                return false;
        }
        partition->on_host[i] = true;
    }
    if (!partition->on_host)
        return true;
    if (operators->max_partitions &&
        !keep_largest(workload, partition->on_host, operators->max_partitions))
        return false;
    FOR_EACH(on_host, partition->on_host, workload->layer_count)
        partition->on_device -= *on_host;
    return true;
}
