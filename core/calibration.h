/* A calibration corrects one runtime's cost coefficients for one route. It comes from timing small
 * graphs in that runtime. */
#pragma once

#include "core/fields.h"
#include "core/words.h"

/* A runtime has other kernels for each enum precision, and for dynamic int8 beside static int8. */
enum { DYNAMIC_INT8 = PRECISION_COUNT, CALIBRATED_PRECISIONS, MAX_COEFFICIENTS = 80 };

/* A factor lies between this and its reciprocal. */
#define LARGEST_CALIBRATION_FACTOR 100.0

struct calibration {
    char runtime[32], runtime_version[64];
    char revision[17]; /* a hash of the coefficients, for which alone the factors hold */
    int timings;
    double factors[CALIBRATED_PRECISIONS][MAX_COEFFICIENTS]; /* by enum coefficient */
};

/* Sets every factor to 1, and empties the rest. */
void calibration_init(struct calibration *calibration);
void calibration_to_json(struct json *json, const struct calibration *calibration);
int calibration_from_json(const struct json *json, struct calibration *calibration,
                          const struct fields_place *place);
