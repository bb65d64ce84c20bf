#include "select/cost/partition.h"

#include <stdlib.h>

static bool is_refused(const struct layer *layer, const struct operator_support *operators,
                       bool own_format)
{
    return own_format && operators->supported
               ? !layer_has_op(layer, operators->supported)
               : layer->kind == LAYER_UNKNOWN || layer_has_op(layer, operators->unsupported);
}

/* The device and the CPU take turns, and each layer joins the earliest turn that its inputs allow.
 * The device's turns are the even ones. */
static void take_turns(const struct accel_workload *workload, const bool *on_host, size_t *turns,
                       size_t *sizes)
{
    for (size_t i = 0; i < workload->layer_count; i++) {
        const struct layer *layer = &workload->layers[i];
        FOR_EACH(input, layer->inputs, layer->input_count)
            turns[i] = MAX(turns[i], turns[*input]);
        turns[i] += turns[i] % 2 != on_host[i];
        sizes[turns[i]] += !on_host[i];
    }
}

static bool keep_largest(const struct accel_workload *workload, bool *on_host, int most)
{
    const size_t count = workload->layer_count;
    size_t *turns = calloc(2 * count + 1, sizeof *turns);
    if (!turns)
        return false;
    size_t *sizes = turns + count;
    take_turns(workload, on_host, turns, sizes);
    while (most--) { /* a turn that is kept is struck out */
        size_t largest = 0;
        for (size_t turn = 0; turn <= count; turn++)
            largest = sizes[turn] > sizes[largest] ? turn : largest;
        sizes[largest] = 0;
    }
    for (size_t i = 0; i < count; i++)
        on_host[i] |= sizes[turns[i]] > 0;
    free(turns);
    return true;
}

bool partition_init(struct partition *partition, const struct accel_workload *workload,
                    const struct operator_support *operators, bool own_format)
{
    *partition = (struct partition){.kept = workload->layer_count};
    if (!operators)
        return true;
    for (size_t i = 0; i < workload->layer_count; i++) {
        if (!is_refused(&workload->layers[i], operators, own_format))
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
        partition->kept -= *on_host;
    return true;
}
