/* A workload's JSON, which is also read as a model. */
#pragma once

#include "core/fields.h"
#include "core/workload.h"

extern const struct field workload_fields[], port_fields[], layer_fields[], language_fields[],
    block_cache_fields[], training_fields[];

/* Returns a new document. Pass it to json_finish. */
struct json *workload_to_json(const struct accel_workload *workload);
