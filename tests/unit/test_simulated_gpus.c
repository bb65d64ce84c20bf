/* The suite and the cost model on GPUs that have a speed model of their own. With FIGURES=1, it
 * prints each prediction over what the speed model gives, and tries further cards. */
#include "core/profile_json.h"
#include "model/model.h"
#include "select/cost/plan.h"
#include "select/runtimes/common.h"
#include "store/fleet_files.h"
#include "tests/fakes/card/backend.h"
#include "tests/support/support.h"

#define ALLOWED_ERROR 1.25

enum { SMALL, DESKTOP, DATA_CENTRE, BOARD, LAPTOP };

/* The first three are near a GTX 1650, an RTX 4090 and an H100. */
// clang-format off
static const struct card cards[] = {
/*                       TFLOP/s     cache       memory            microseconds
 *   name          units fp32 matrix MiB  GB/s   GB/s  GiB  bus    launch latency wait */
    {"small",       14,  2.9, 0,     1,   400,   128,  4,   6,     5,   3,   10, .own_share = 0},
    {"desktop",     128, 82,  165,   72,  5000,  950,  24,  20,    2.5, 2,   6,  .own_share = 0.7},
    {"data centre", 132, 60,  900,   50,  7000,  3000, 80,  25,    3,   2.5, 6,  .own_share = 0.35},

    {"board",       8,   1.3, 10,    2,   250,   60,   8,   10,    10,  6,   40, .own_share = 0.6},
    {"laptop",      24,  11,  44,    32,  1300,  250,  8,   10,    4,   2,   10, .own_share = 0.7},
    {"older",       80,  15,  120,   6,   2500,  850,  32,  11,    4,   3,   8,  .own_share = 0.5,
     .evicts_oldest = true},
    {"large cache", 170, 105, 210,   96,  7000,  1700, 32,  40,    2,   1.5, 5,  .own_share = 0.7,
     .evicts_oldest = true},
    {"many units",  304, 160, 1300,  256, 12000, 4500, 192, 40,    5,   4,   12, .own_share = 0.3},
};
// clang-format on

/* Two runtimes whose kernels are exactly the card's. The first is like PyTorch, with a slow host,
 * and the second fuses like a compiler. */
static const struct runtime_kernels eager = {
    .assumed = {[DISPATCH_US] = 12},
    .library_precisions = FLOATS,
    .tf32_kinds = BIT(LAYER_CONV),
    .quantizes_inline = true,
};
static const struct runtime_kernels fusing = {
    .library_precisions = FLOATS,
    .fused_after_conv = EPILOGUE_KINDS | BIT(LAYER_MATH),
    .fused_after_matmul = EPILOGUE_KINDS | BIT(LAYER_MATH),
    .quantizes_inline = true,
};

static struct accel_profile *profile;
static struct route_curves curves;

static struct route *survey(struct simulation *simulation)
{
    accel_profile_free(profile);
    profile = simulated_profile(simulation);
    simulate_survey(simulation, profile);
    route_curves_init(&curves, NULL, profile->devices, profile->devices->routes, UNKNOWN);
    return profile->devices->routes;
}

static size_t count_disturbed(void)
{
    size_t count = 0;
    FOR_EACH(score, profile->devices->routes->scores, profile->devices->routes->score_count)
        count += score->disturbed;
    return count;
}

static unsigned all_but(unsigned precisions, bool convolutions)
{
    return ALL_PARTS &
           ~(suite_parts(GROUP_BASIC, precisions) | suite_parts(GROUP_LIBRARY, precisions) |
             suite_parts(GROUP_CONVOLUTION, convolutions ? precisions : 0));
}

static struct accel_workload *workload_for(const char *name, uint32_t batch, const char *weights)
{
    struct accel_workload *workload;
    const struct accel_options options = {
        .size = sizeof options, .batch = batch, .weights = weights};
    assert_int_equal(model_read(&(struct accel_model){.path = name}, &options, &workload, NULL),
                     ACCEL_OK);
    return workload;
}

static double operations_of(const struct layer *layer)
{
    static const double each[LAYER_KIND_COUNT] = {[LAYER_DEPTHWISE] = DEPTHWISE_OPERATIONS,
                                                  [LAYER_MATH] = EXP_OPERATIONS,
                                                  [LAYER_NORM] = 8,
                                                  [LAYER_SOFTMAX] = SOFTMAX_OPERATIONS};
    return layer->output_elements *
           (layer->kind == LAYER_POOL ? layer->k : fmax(each[layer->kind], 1));
}

/* The runtime's plan says only what is fused, and in which precision. */
static double true_layer_seconds(const struct card *card, const struct runtime_kernels *runtime,
                                 const struct layer *layer, const struct planned_layer *step,
                                 double all_weights)
{
    const double size = precision_bytes[step->data == UNKNOWN ? step->arithmetic : step->data];
    const double written = layer->output_elements * size,
                 read = layer->kind == LAYER_GATHER ? written : layer->input_elements * size;
    if (layer->kind == LAYER_VIEW)
        return 0;
    if (step->fused)
        return card_stream(card, fmax(read - written, 0), 0, operations_of(layer)) -
               card->latency_us * 1e-6;
    if (layer->kind != LAYER_CONV && layer->kind != LAYER_MATMUL)
        return card_stream(card, read + written, written, operations_of(layer));
    const bool in_tf32 = step->arithmetic == FP32 && runtime->tf32_kinds & BIT(layer->kind);
    const struct gemm_job job = {
        .groups = layer->groups,
        .m = layer->m,
        .n = layer->n,
        .k = layer->k,
        .arithmetic = in_tf32 ? TF32 : step->arithmetic,
        .gathers = layer->window > 1,
        .data_bytes = read + written,
        .weight_bytes = step->weight_bytes,
        .weight_set_bytes = all_weights,
    };
    return card_gemm(card, &job,
                     runtime->library_precisions & BIT(step->arithmetic) ? BY_LIBRARY : BY_US);
}

/* One call: the host queues each layer while the GPU works, and then waits for the results. */
static double true_ms(const struct card *card, const struct cost_scenario *scenario,
                      enum layer_phase phase)
{
    const struct accel_workload *workload = scenario->workload;
    struct execution_plan plan;
    struct cost sizes;
    double host = 0, gpu = 0, bus = card->wait_us * 1e-6;
    assert_true(execution_plan_init(&plan, scenario, &sizes));
    for (size_t i = 0; i < workload->layer_count; i++) {
        const struct layer *layer = &workload->layers[i];
        if (layer->phase != phase)
            continue;
        if (!plan.layers[i].fused && layer->kind != LAYER_VIEW) {
            host += fmax(scenario->kernels->assumed[DISPATCH_US], card->launch_us) * 1e-6;
            gpu = fmax(gpu + card->launch_us * 1e-6, host);
        }
        gpu +=
            true_layer_seconds(card, scenario->kernels, layer, &plan.layers[i], sizes.weight_bytes);
    }
    free(plan.layers);
    for (size_t i = 0; i < workload->input_count + workload->output_count; i++) {
        const struct port *port = i < workload->input_count
                                      ? &workload->inputs[i]
                                      : &workload->outputs[i - workload->input_count];
        bus +=
            (card->launch_us + card->wait_us) * 1e-6 + port->bytes / card->bus_gbytes_per_s / 1e9;
    }
    return (gpu + bus) * 1000 * (phase == PHASE_GENERATE ? workload->language.generate : 1);
}

static struct cost_scenario scenario_of(const struct accel_workload *workload,
                                        const struct runtime_kernels *runtime, int precision)
{
    return (struct cost_scenario){workload, &curves, runtime, .precision = precision,
                                  .changes_precision = !workload->language.context};
}

/* Returns how many predictions are further off than is allowed. */
static int count_misses(const struct card *card, const struct accel_workload *workload,
                        int precision)
{
    int misses = 0;
    for (int phase = PHASE_FORWARD;
         phase <= (workload->language.context ? PHASE_GENERATE : PHASE_FORWARD); phase++) {
        double ratios[2];
        for (int fuses = 0; fuses < 2; fuses++) {
            const struct cost_scenario scenario =
                scenario_of(workload, fuses ? &fusing : &eager, precision);
            struct cost cost;
            assert_true(cost_compute(&scenario, &cost));
            ratios[fuses] = cost.ms_by_phase[phase] / true_ms(card, &scenario, phase);
        }
        const bool is_miss = !(fmax(ratios[0], ratios[1]) < ALLOWED_ERROR &&
                               fmin(ratios[0], ratios[1]) > 1 / ALLOWED_ERROR);
        if (is_miss || getenv("FIGURES"))
            print_message("%-12s %-14s batch %-3.0f %s %-8s eager %.2f  fusing %.2f%s\n",
                          card->name, workload->name, workload_batch(workload),
                          precision_words[precision], phase_words[phase], ratios[0], ratios[1],
                          is_miss ? "  missed" : "");
        misses += is_miss;
    }
    return misses;
}

static int count_card_misses(const struct card *card)
{
    static const char *const networks[] = {"@resnet50", "@mobilenet-v2", "@bert-base"};
    int misses = 0;
    survey(&(struct simulation){*card, ACCEL_API_CUDA, .has_library = true,
                                .skipped_parts = suite_parts(GROUP_LIBRARY, BIT(INT8)) |
                                                 suite_parts(GROUP_CONVOLUTION, BIT(INT8))});
    assert_int_equal(count_disturbed(), 0);
    FOR_EACH(network, networks, LENGTH(networks)) {
        for (uint32_t batch = 1; batch <= 256; batch *= getenv("FIGURES") ? 16 : 256) {
            struct accel_workload *workload = workload_for(*network, batch, NULL);
            misses += count_misses(card, workload, FP32) + count_misses(card, workload, FP16);
            accel_workload_free(workload);
        }
    }
    for (int quantized = 0; quantized < 2; quantized++) {
        struct accel_workload *workload =
            workload_for("@llama3-8b", 1, quantized ? "q4_k_m" : NULL);
        misses += count_misses(card, workload, workload->precision);
        accel_workload_free(workload);
    }
    return misses;
}

TEST(small_layers_need_no_large_tests)
{
    static const char *const networks[] = {"@resnet50", "@mobilenet-v2", "@bert-base"};
    FOR_EACH(card, cards, DATA_CENTRE + 1) {
        survey(&(struct simulation){*card, ACCEL_API_CUDA, .has_library = true,
                                    .skipped_parts =
                                        all_but(BIT(FP32), true) | (ALL_PARTS & ~ORDINARY_PARTS)});
        FOR_EACH(network, networks, LENGTH(networks)) {
            struct accel_workload *workload = workload_for(*network, 1, NULL);
            assert_int_equal(count_misses(card, workload, FP32), 0);
            accel_workload_free(workload);
        }
    }
}

TEST(predictions_are_near_what_the_speed_model_gives)
{
    int misses = 0;
    FOR_EACH(card, cards, getenv("FIGURES") ? LENGTH(cards) : DATA_CENTRE + 1)
        misses += count_card_misses(card);
    assert_int_equal(misses, 0);
}

/* With a runtime's own figures, and what the last survey measured. */
static double predicted_ms(const char *name, const struct runtime *runtime, int precision)
{
    struct accel_workload *workload = workload_for(name, 64, NULL);
    const struct execution_provider *provider = runtime->providers;
    while (!(provider->apis & BIT(profile->devices->routes->api)))
        provider++;
    const struct cost_scenario scenario = scenario_of(workload, provider->kernels, precision);
    struct cost cost;
    assert_true(cost_compute(&scenario, &cost));
    accel_workload_free(workload);
    return cost.breakdown.ms_by_limit[LIMIT_COMPUTE];
}

static void forget_scores(bool (*is_forgotten)(const struct score *score))
{
    struct route *route = profile->devices->routes;
    size_t kept = 0;
    FOR_EACH(score, route->scores, route->score_count)
        if (!is_forgotten(score))
            route->scores[kept++] = *score;
    route->score_count = kept;
    route->finished_parts = 0;
    route_curves_init(&curves, NULL, profile->devices, route, UNKNOWN);
}

static bool is_in_tf32(const struct score *score)
{
    return score->test.tf32;
}

TEST(tf32_has_scores_of_its_own_and_counts_where_a_runtime_uses_it)
{
    struct simulation simulation = {cards[DATA_CENTRE], ACCEL_API_CUDA, .has_library = true,
                                    .skipped_parts = all_but(BIT(FP32), true)};
    const struct route *route = survey(&simulation);
    assert_true(simulation.now < 1.5); /* for all that a CNN in fp32 needs */
    assert_string_equal(route->library, "libcublas.so");
    assert_true(route->peaks.giga_ops[FP32] < cards[DATA_CENTRE].fp32_tflops * 1000);
    const double bert = predicted_ms("@bert-base", &any_runtime, FP32);
    assert_true(predicted_ms("@bert-base", &onnxruntime, FP32) < bert / 4);
    assert_true(predicted_ms("@bert-base", &pytorch, FP32) > bert * 0.8);
    assert_true(predicted_ms("@resnet50", &pytorch, FP32) <
                predicted_ms("@resnet50", &any_runtime, FP32) / 3);

    char *text = json_finish(profile_to_json(json_new_document(), profile), JSON_STYLE_PRECISE);
    assert_contains(json_shown(parse_json(text), "devices.0.routes.0.scores"),
                    "'precision':'tf32'");
    struct accel_profile *again;
    write_text("p.json", text);
    free(text);
    assert_int_equal(profile_read_file(scratch("p.json"), &again, NULL), ACCEL_OK);
    FOR_EACH(score, route->scores, route->score_count)
        assert_near(route_find_score(again->devices->routes, &score->test)->seconds, score->seconds,
                    0.01);
    accel_profile_free(again);

    /* A profile from before these tests is given only what it lacks. */
    const size_t all = route->score_count;
    forget_scores(is_in_tf32);
    const size_t kept = route->score_count;
    simulate_survey(&simulation, profile);
    assert_int_equal(route->score_count, all);
    assert_int_equal(simulation.tests, all - kept);
}

static bool is_by_library(const struct score *score)
{
    return score->test.library;
}

TEST(a_slow_library_slows_only_the_runtimes_that_call_it)
{
    struct simulation simulation = {cards[SMALL], ACCEL_API_CUDA, .has_library = true,
                                    .skipped_parts = all_but(BIT(FP16), true)};
    simulation.card.library_fp16_share = 0.15;
    survey(&simulation);
    const double slow = predicted_ms("@resnet50", &pytorch, FP16),
                 best = predicted_ms("@resnet50", &any_runtime, FP16);
    assert_true(slow > 4 * best);
    forget_scores(is_by_library);
    assert_true(predicted_ms("@resnet50", &pytorch, FP16) < slow / 3);
    assert_near(predicted_ms("@resnet50", &any_runtime, FP16), best, 0.1);

    simulation.has_library = false;
    assert_true(route_lacks_library(survey(&simulation)));
}

TEST(cooperative_matrices_speed_up_only_the_runtimes_that_use_them)
{
    const struct runtime *const all[] = {&any_runtime, &ncnn,   &llama_cpp,
                                         &onnxruntime, &litert, &executorch};
    const size_t users = 3;
    double without[LENGTH(all)];
    struct simulation simulation = {cards[BOARD], ACCEL_API_VULKAN,
                                    .skipped_parts = all_but(BIT(FP16), false)};
    simulation.card.matrix_tflops = 0;
    survey(&simulation);
    for (size_t i = 0; i < LENGTH(all); i++)
        without[i] = predicted_ms("@bert-base", all[i], FP16);
    simulation.card = cards[BOARD];
    survey(&simulation);
    for (size_t i = 0; i < LENGTH(all); i++) {
        const double gain = without[i] / predicted_ms("@bert-base", all[i], FP16);
        if (i < users ? gain < 2 : fabs(gain - 1) > 0.1)
            fail_msg("%s gains %g", all[i]->title, gain);
    }
}

static double priced_memory_rate(void)
{
    return 16 * GIB / curve_at(&curves.by_precision[FP32].fastest.weights, 16 * GIB) / 1e9;
}

TEST(reads_grow_past_a_cache_that_the_api_does_not_report)
{
    static const int tried[] = {LAPTOP, DESKTOP};
    FOR_EACH(card, tried, LENGTH(tried)) {
        const struct route *route =
            survey(&(struct simulation){cards[*card], ACCEL_API_VULKAN, .hides_cache = true,
                                        .skipped_parts = all_but(BIT(FP32), false)});
        assert_true(test_width(&route_largest_read(route)->test) >=
                    4 * cards[*card].cache_mib * MIB);
        assert_near(route->peaks.memory_gbytes_per_s, cards[*card].memory_gbytes_per_s, 0.05);
    }
}

static bool has_failed(const struct score *score)
{
    return score_failed(score);
}

TEST(a_cache_is_not_taken_for_memory_when_memory_is_short)
{
    for (int on_host = 0; on_host < 2; on_host++) {
        struct simulation simulation = {cards[LAPTOP], ACCEL_API_CUDA,
                                        .skipped_parts = all_but(BIT(FP32), false)};
        *(on_host ? &simulation.free_host_bytes : &simulation.free_gpu_bytes) =
            (on_host ? 120 : 60) * MIB;
        const struct route *route = survey(&simulation);
        assert_true(route->state == STATE_READY && route_has_failure(route, REASON_NO_ROOM));
        assert_true(isnan(route->peaks.memory_gbytes_per_s) && curves.assumed_bandwidth);
        assert_true(priced_memory_rate() < cards[LAPTOP].cache_gbytes_per_s / 2);

        forget_scores(has_failed);
        simulation.free_host_bytes = simulation.free_gpu_bytes = 0;
        simulate_survey(&simulation, profile);
        assert_near(route->peaks.memory_gbytes_per_s, cards[LAPTOP].memory_gbytes_per_s, 0.05);
    }
    /* Three times the cache is not enough to be stored, but is a better guide than a guess. */
    survey(&(struct simulation){cards[LAPTOP], ACCEL_API_CUDA, .free_host_bytes = 400 * MIB,
                                .skipped_parts = all_but(BIT(FP32), false)});
    assert_near(priced_memory_rate(), cards[LAPTOP].memory_gbytes_per_s, 0.1);
}

TEST(scores_taken_beside_a_neighbour_are_marked)
{
    /* It is there throughout, it leaves early, and it comes late. */
    static const double times[][2] = {{0, INFINITY}, {0, 0.4}, {0.15, INFINITY}};
    FOR_EACH(time, times, LENGTH(times)) {
        const struct route *route = survey(&(struct simulation){
            cards[SMALL], ACCEL_API_CUDA, .skipped_parts = all_but(BIT(FP32), false),
            .neighbour_from = (*time)[0], .neighbour_until = (*time)[1]});
        assert_true(curves.disturbed);
        assert_true(count_disturbed() >= route->score_count - ((*time)[0] ? 4 : 0));
    }
}

TEST(a_slow_governor_is_waited_for_and_again_after_each_build)
{
    struct simulation steady = {cards[BOARD], ACCEL_API_OPENCL, .is_integrated = true,
                                .skipped_parts = all_but(BIT(FP32), false)};
    struct simulation slow = steady;
    slow.governor_seconds = 0.1;
    slow.build_seconds = 0.2;
    survey(&steady);
    struct accel_profile *expected = profile;
    profile = NULL;
    const struct route *route = survey(&slow);
    FOR_EACH(score, expected->devices->routes->scores, expected->devices->routes->score_count)
        if (!test_crosses_bus(&score->test))
            assert_near(route_find_score(route, &score->test)->seconds, score->seconds, 0.1);
    assert_int_equal(count_disturbed(), 0);
    assert_true(slow.now - slow.building_seconds < steady.now + 2);
    accel_profile_free(expected);
}

RUN_TESTS(T(small_layers_need_no_large_tests), T(predictions_are_near_what_the_speed_model_gives),
          T(tf32_has_scores_of_its_own_and_counts_where_a_runtime_uses_it),
          T(a_slow_library_slows_only_the_runtimes_that_call_it),
          T(cooperative_matrices_speed_up_only_the_runtimes_that_use_them),
          T(reads_grow_past_a_cache_that_the_api_does_not_report),
          T(a_cache_is_not_taken_for_memory_when_memory_is_short),
          T(scores_taken_beside_a_neighbour_are_marked),
          T(a_slow_governor_is_waited_for_and_again_after_each_build))
