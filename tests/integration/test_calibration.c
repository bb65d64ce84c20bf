/* The stacks, the fit of a calibration, and its use in a ranking. */
#include "model/model.h"
#include "model/stacks.h"
#include "runners/runner.h"
#include "select/cost/calibrate.h"
#include "select/evaluate.h"
#include "select/rank.h"
#include "store/calibrations.h"
#include "store/fleet_files.h"
#include "tests/support/rankings.h"
#include "tests/support/workloads.h"

enum { MOST_SAMPLES = 128 };

static struct accel_workload *read_model(const char *path, uint32_t batch)
{
    struct accel_workload *workload;
    struct accel_error error;
    if (model_read(&AT_PATH(path), &OPTIONS(.batch = batch), &workload, &error))
        fail_msg("%s", error.message);
    return workload;
}

static struct accel_workload *written_as_onnx(size_t stack, const char *conversion,
                                              struct accel_workload **own)
{
    struct json *request = json_new_document(), *graph = json_put_object(request, "graph");
    *own = model_make_stack(stack, (struct stack_options){2, 1, true}, graph);
    json_put_string(graph, "conversion", conversion);
    struct json *input = json_put_object(json_put_array(request, "inputs"), NULL);
    json_put_string(input, "name", "x");
    fields_put_dims(input, "shape", (*own)->inputs->dims, (*own)->inputs->rank);
    onnx_stack_write(&(struct runner_job){.request = request}, scratch("stack.onnx"));
    free(json_finish(request, JSON_STYLE_COMPACT));
    return read_model(scratch("stack.onnx"), 0);
}

TEST(each_stack_is_written_as_the_graph_that_is_predicted)
{
    static const struct {
        const char *conversion;
        enum precision precision;
        bool dynamic;
    } variants[] = {{"none", FP32, false},
                    {"fp16", FP16, false},
                    {"int8_static", INT8, false},
                    {"int8_dynamic", INT8, true}};
    for (size_t stack = 0; stack < stack_count; stack++) {
        for (size_t i = 0; i < LENGTH(variants); i++) {
            struct accel_workload *own,
                *file = written_as_onnx(stack, variants[i].conversion, &own);
            assert_false(file->guessed);
            assert_number(file->macs, own->macs);
            assert_number(file->outputs->bytes, own->outputs->bytes);
            FOR_EACH(layer, file->layers, file->layer_count) {
                if (!layer_is_gemm(layer) || !layer->weight_elements)
                    continue;
                assert_int_equal(layer->precision, variants[i].precision);
                assert_int_equal(layer->dynamic, variants[i].dynamic);
            }
            accel_workload_free(own);
            accel_workload_free(file);
        }
    }
}

struct priced {
    struct accel_workload *workload;
    struct route_curves curves;
    struct cost_scenario scenario;
};

static void price(struct priced *priced, const char *profile_path, enum runtime_id runtime,
                  enum accel_api api)
{
    struct accel_profile *profile;
    struct accel_ranking *ranking;
    const struct rank_request request = {
        .options = &DEFAULTS, .runtime = runtime, .apis = BIT(api), .precisions = BIT(FP32)};
    assert_int_equal(profile_read_file(profile_path, &profile, NULL), ACCEL_OK);
    assert_int_equal(
        select_rank(&(struct rank_query){profile, &priced->workload, 1, &request}, &ranking, NULL),
        ACCEL_OK);
    assert_true(candidate_scenario(
        &(struct rank_input){.profile = profile, .workloads = &priced->workload}, ranking->choice,
        ranking->choice->threads, &priced->curves, &priced->scenario));
    accel_ranking_free(ranking);
    accel_profile_free(profile);
}

static double ms_with(struct cost_scenario scenario, const struct calibration *calibration)
{
    struct cost cost;
    scenario.calibration = calibration;
    assert_true(cost_compute(&scenario, &cost));
    return cost.ms;
}

/* The runtime has slower kernels than we assume, its times are noisy, and a few are far off. */
static void assert_recovers(const char *profile, enum runtime_id runtime, enum accel_api api,
                            int batch)
{
    static struct priced stacks[MOST_SAMPLES], network;
    struct calibration_sample samples[MOST_SAMPLES];
    struct calibration truth, fitted;
    calibration_init(&truth);
    truth.factors[FP32][CONV_FACTOR] = truth.factors[FP32][POINTWISE_FACTOR] = 2.2;
    truth.factors[FP32][LINEAR_FACTOR] = truth.factors[FP32][DEPTHWISE_FACTOR] = 1.8;
    truth.factors[FP32][STREAMING_FACTOR] = truth.factors[FP32][CONV_PASSES] = 2;
    truth.factors[FP32][DISPATCH_US] = 3;
    for (size_t i = 0; i < stack_count; i++) {
        stacks[i].workload = model_make_stack(
            i, (struct stack_options){stack_is_small(i) ? 1 : batch, batch, false}, NULL);
        price(&stacks[i], profile, runtime, api);
        const double noise = (0.95 + random_below(100) / 1000.0) * (i % 12 == 11 ? 4 : 1);
        samples[i] = (struct calibration_sample){stacks[i].scenario,
                                                 ms_with(stacks[i].scenario, &truth) * noise};
    }
    assert_true(calibration_fit(&fitted, runtime, samples, stack_count));
    assert_memory_equal(fitted.factors[INT8], fitted.factors[FP32], sizeof *fitted.factors);
    for (const char *const *name = PATHS("@resnet50", "@mobilenet-v2", "@bert-base"); *name;
         name++) {
        network.workload = read_model(*name, (uint32_t)batch);
        price(&network, profile, runtime, api);
        const double true_ms = ms_with(network.scenario, &truth);
        assert_true(true_ms > 1.3 * ms_with(network.scenario, NULL));
        assert_near(ms_with(network.scenario, &fitted), true_ms, 0.15);
        accel_workload_free(network.workload);
    }
    for (size_t i = 0; i < stack_count; i++)
        accel_workload_free(stacks[i].workload);
}

TEST(the_fit_finds_how_a_simulated_runtime_differs)
{
    assert_recovers(MEASURED, ORT_RUNTIME, ACCEL_API_NATIVE, 1);
    assert_recovers(MEASURED, LITERT_RUNTIME, ACCEL_API_NATIVE, 1);
    assert_recovers(LAPTOP, ORT_RUNTIME, ACCEL_API_CUDA, 8);
}

/* Returns a saved profile whose CPU runs ONNX Runtime 1.30's static int8 ten times as slowly. */
static const char *with_slow_int8(void)
{
    struct accel_profile *profile;
    struct calibration calibration;
    assert_int_equal(profile_read_file(MEASURED, &profile, NULL), ACCEL_OK);
    assert_true(calibration_fit(&calibration, ORT_RUNTIME, NULL, 0));
    SET_TEXT(calibration.runtime_version, "1.30.0");
    FOR_EACH(factor, calibration.factors[INT8], CALIBRATED_COEFFICIENTS)
        *factor = 10;
    assert_true(route_set_calibration(profile_cpu(profile)->routes, &calibration));
    char *text = accel_profile_format(profile, ACCEL_FORMAT_JSON, 0);
    const char *path = write_text("calibrated.json", text);
    accel_free(text);
    accel_profile_free(profile);
    return path;
}

static json_t *resnet_on(const char *profile, const char *runtime, const char *version)
{
    return select_for("@resnet50", ON(profile, .runtime = runtime, .runtime_version = version));
}

TEST(a_calibration_changes_the_choice_of_its_own_runtime_and_version)
{
    const char *profile = with_slow_int8();
    assert_choice(resnet_on(MEASURED, "onnxruntime", NULL), "cpu0 native int8");
    for (const char *const *version = PATHS("1.30.0", "1.30.0+local"); *version; version++) {
        json_t *json = resnet_on(profile, "onnxruntime", *version);
        assert_choice(json, "cpu0 native fp32");
        assert_json(json, "choice.calibrated", "true");
        assert_null(strstr(json_shown(json, "assumptions"), "stale_calibration"));
    }
    assert_choice(resnet_on(profile, "litert", NULL), "cpu0 native int8");
    assert_json(resnet_on(profile, "litert", NULL), "choice.calibrated", "false");
}

TEST(one_that_is_out_of_date_is_left_unused_and_named)
{
    const char *profile = with_slow_int8();
    json_t *json = resnet_on(profile, "onnxruntime", "1.30.1");
    assert_choice(json, "cpu0 native int8");
    assert_contains(json_shown(json, "assumptions"), "for ONNX Runtime 1.30.0, not 1.30.1");
    json = resnet_on(edited_profile(profile, "s/\"revision\": \"./\"revision\": \"z/"),
                     "onnxruntime", NULL);
    assert_json(json, "choice.calibrated", "false");
    assert_contains(json_shown(json, "assumptions"), "another version of accel-probe");
}

TEST(a_factor_that_no_fit_gives_is_refused)
{
    for (const char *const *factor = PATHS("0", "-1", "1e9", "null", "\"2\""); *factor; factor++) {
        struct accel_profile *profile;
        struct accel_error error;
        const char *path = edited_profile(with_slow_int8(), formatted("s/^ *10.0,$/%s,/", *factor));
        assert_int_equal(profile_read_file(path, &profile, &error), ACCEL_ERROR_INPUT);
        assert_contains(error.message, "factors: expected numbers from 0.01 to 100");
    }
}

TEST(stored_ones_follow_the_device_and_its_driver)
{
    struct accel_profile *profile, *later;
    assert_int_equal(profile_read_file(with_slow_int8(), &profile, NULL), ACCEL_OK);
    const struct device *cpu = profile_cpu(profile);
    assert_int_equal(calibrations_store(scratch(""), cpu, cpu->routes), 0);
    for (int change = 0; change < 4; change++) {
        assert_int_equal(profile_read_file(MEASURED, &later, NULL), ACCEL_OK);
        struct device *other = profile_cpu(later);
        other->threads += change == 1;
        if (change == 2)
            SET_TEXT(other->routes->driver_version, "2");
        if (change == 3)
            shell("truncate -s 100 %s/calibration-*.json", scratch(""));
        assert_true(calibrations_load(scratch(""), later));
        assert_int_equal(other->routes->calibration_count, change == 0);
        if (!change)
            assert_memory_equal(other->routes->calibrations->factors,
                                cpu->routes->calibrations->factors,
                                sizeof cpu->routes->calibrations->factors);
        accel_profile_free(later);
    }
    accel_profile_free(profile);
}

RUN_TESTS(T(stored_ones_follow_the_device_and_its_driver),
          T(each_stack_is_written_as_the_graph_that_is_predicted),
          T(the_fit_finds_how_a_simulated_runtime_differs),
          T(a_calibration_changes_the_choice_of_its_own_runtime_and_version),
          T(one_that_is_out_of_date_is_left_unused_and_named),
          T(a_factor_that_no_fit_gives_is_refused))
