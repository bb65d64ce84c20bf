/* An ONNX decoder is asked about as a whole generation, but a race or an application times one run
 * of its graph. The two are different workloads, and no timing of one is taken for the other. */
#pragma once

#include "model/model.h"

#include <string.h>

/* Makes the options ask about one run, with an empty list of dimensions, which other models ignore.
 * Returns false, and leaves them, if they size the inputs or count tokens already. */
static inline bool one_run_ask(struct accel_options *options)
{
    const bool is_open = !options->dims && !options->shapes && !options->prompt &&
                         !options->generate && !options->context;
    options->dims = is_open ? "" : options->dims;
    return is_open;
}

static inline bool one_run_differs(const struct accel_workload *workload)
{
    return workload->language.context && strcmp(workload->format, "onnx") == 0;
}
