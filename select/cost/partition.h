/* Which layers a device gets, and which fall back to the CPU. */
#ifndef SELECT_COST_PARTITION_H
#define SELECT_COST_PARTITION_H

#include "select/runtimes.h"

struct partition {
    bool *on_host;     /* for each layer; NULL if none is. For free() */
    const char *cause; /* the first operator that the device refuses */
    size_t kept;       /* layers that stay on the device */
};

/* `own_format`: the layers have the runtime's names. False when memory is short. */
bool partition_init(struct partition *partition, const struct accel_workload *workload,
                    const struct operator_support *operators, bool own_format);

#endif
