#include "tests/support/workloads.h"

json_t *inspect_model(struct accel_model model, struct accel_options options)
{
    struct accel_workload *workload;
    struct accel_error error;
    if (accel_inspect(&model, &options, &workload, &error))
        fail_msg("%s", error.message);
    char *text = accel_workload_format(workload, ACCEL_FORMAT_JSON, 0);
    json_t *json = parse_json(text);
    accel_free(text);
    accel_workload_free(workload);
    return json;
}

void assert_refused(struct accel_model model, struct accel_options options, const char *code,
                    const char *part)
{
    struct accel_workload *workload;
    struct accel_error error;
    assert_int_equal(accel_inspect(&model, &options, &workload, &error),
                     strcmp(code, "usage") == 0 ? ACCEL_ERROR_USAGE : ACCEL_ERROR_INPUT);
    assert_null(workload);
    assert_contains(error.message, part);
    assert_string_equal(error.code, code);
}

void assert_survives_damage(struct accel_model model, size_t bytes, int rounds)
{
    uint8_t *copy = malloc(model.bytes);
    int refused = 0;
    for (int round = 0; round < rounds; round++) {
        struct accel_ranking *ranking;
        memcpy(copy, model.data, model.bytes);
        for (uint32_t changes = 1 + random_below(3); changes--;)
            copy[random_below(bytes)] = round % 2 ? random_below(256) : '0' + random_below(10);
        const int status = accel_select(
            &(struct accel_model){"m", copy, model.bytes}, 1,
            &OPTIONS(.profile_paths = PATHS("tests/data/laptop.json"), .train = round % 8 == 0),
            &ranking, NULL);
        assert_true(status <= ACCEL_ERROR_INPUT);
        refused += status == ACCEL_ERROR_INPUT;
        accel_free(accel_ranking_format(ranking, ACCEL_FORMAT_TEXT, 0));
        accel_ranking_free(ranking);
    }
    free(copy);
    assert_in_range(refused, 1, rounds - 1);
}
