/* A diffusers pipeline is several models and a loop, so code for one module does not run on it. */
#pragma once

#include "base/text.h"
#include "core/workload.h"

static inline bool workload_is_pipeline(const struct accel_workload *workload)
{
    return workload->architecture && ends_with(workload->architecture, "Pipeline");
}
