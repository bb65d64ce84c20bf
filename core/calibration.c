#include "core/calibration.h"

static const struct field calibration_fields[] = {
    {FIELD(calibration, runtime, TEXT), .required = true},
    {FIELD(calibration, runtime_version, TEXT)},
    {FIELD(calibration, revision, TEXT)},
    {FIELD(calibration, timings, INT)},
    {CUSTOM_FIELD("factors")},
    {0},
};

static const char *const row_words[CALIBRATED_PRECISIONS] = {[FP32] = "fp32",
                                                             [FP16] = "fp16",
                                                             [INT8] = "int8_static",
                                                             [BF16] = "bf16",
                                                             [DYNAMIC_INT8] = "int8_dynamic"};

void calibration_init(struct calibration *calibration)
{
    *calibration = (struct calibration){0};
    for (int row = 0; row < CALIBRATED_PRECISIONS; row++)
        FOR_EACH(factor, calibration->factors[row], MAX_COEFFICIENTS)
            *factor = 1;
}

/* A row ends with its last factor that is not 1. */
void calibration_to_json(struct json *json, const struct calibration *calibration)
{
    struct json *rows =
        json_put_object(fields_write(json, calibration_fields, calibration), "factors");
    for (int row = 0; row < CALIBRATED_PRECISIONS; row++) {
        struct json *array = json_put_array(rows, row_words[row]);
        size_t count = MAX_COEFFICIENTS;
        while (count && calibration->factors[row][count - 1] == 1)
            count--;
        FOR_EACH(factor, calibration->factors[row], count)
            json_put_real(array, NULL, *factor);
    }
}

/* A later release may have more coefficients, and its calibrations then have another revision. */
int calibration_from_json(const struct json *json, struct calibration *calibration,
                          const struct fields_place *place)
{
    const double most = LARGEST_CALIBRATION_FACTOR;
    calibration_init(calibration);
    for (int row = 0; row < CALIBRATED_PRECISIONS; row++) {
        size_t count = 0;
        JSON_FOR_ITEMS(item, json_get(json_get(json, "factors"), row_words[row])) {
            const double factor = json_number(item);
            if (!(factor >= 1 / most && factor <= most))
                return fields_fail(place, "factors", "expected numbers from %g to %g", 1 / most,
                                   most);
            if (count < MAX_COEFFICIENTS)
                calibration->factors[row][count++] = factor;
        }
    }
    return fields_read(json, calibration_fields, calibration, place);
}
