/* The scheduling, in simulated time: the planner, the outcome of a job, and retries. */
#include "tests/support/support.h"

#include "profiler/outcome.h"
#include "profiler/retry.h"
#include "profiler/route_state.h"

#define NEVER 1e9

/* How one API's driver behaves. Each part of the suite takes PART_SECONDS to run. */
struct driver {
    double start, compile; /* the second is paid for each precision */
    double extra_seconds;  /* for each part of the large tests */
    bool hangs_in_kernel;
};
#define PART_SECONDS 0.075
#define CPU_PART_SECONDS 0.025

static struct simulation {
    struct accel_profile *profile;
    struct driver drivers[API_COUNT];
    double now, unix_time;
    int starts[API_COUNT];
    char jobs[512];
    struct route_filter filter;
    struct budget budget;
    struct planner planner;
    struct timeouts timeouts;
} sim;

static struct device *add_device(int kind, int api, int units)
{
    struct device *device = profile_add_device(sim.profile);
    struct route *route = device_add_route(device);
    SET_TEXT(device->id, "%s%zu", kind == KIND_CPU ? "cpu" : "gpu",
             MAX(sim.profile->device_count, 2) - 2);
    SET_TEXT(device->arch, "sm_86");
    SET_TEXT(device->vendor, "NVIDIA");
    device->kind = kind;
    device->compute_units = units;
    device->memory_bytes = 24 * GIB;
    route->api = api;
    route->index = 0;
    route->startup_ms = sim.drivers[api].start * 1000;
    return device;
}

static void begin(int api, struct driver driver, int cards)
{
    accel_profile_free(sim.profile);
    sim = (struct simulation){.profile = profile_new(), .unix_time = 1e9};
    sim.drivers[api] = driver;
    add_device(KIND_CPU, ACCEL_API_NATIVE, 8);
    while (cards--)
        add_device(KIND_DGPU, api, 80);
}

/* Lets `seconds` pass unless the job ends first. Returns whether they did. */
static bool pass(const struct benchmark_job *job, double seconds, struct job_outcome *outcome)
{
    const int api = job->route->api;
    const double grace =
        outcome->activity == ACTIVITY_WAITING ? budget_grace_left(&sim.budget, api) : 0;
    const double reserve = outcome->activity == ACTIVITY_TESTING
                               ? plan_reserve_in_test(job, &sim.budget, sim.now)
                               : job->reserve;
    const double left = sim.budget.deadline - reserve - sim.now + grace;
    const double passed = fmin(seconds, fmin(left, job->silence + grace));
    sim.now += passed;
    budget_extend(&sim.budget, api, fmin(passed, grace));
    outcome->silent_seconds = passed;
    outcome->stalled_seconds += passed;
    outcome->ending = passed < seconds ? ENDING_OUT_OF_TIME : ENDING_ANSWERED;
    return passed == seconds;
}

static void start_driver(const struct benchmark_job *job, struct job_outcome *outcome)
{
    const int api = job->route->api;
    if (sim.planner.running_apis & BIT(api))
        return;
    sim.starts[api]++;
    pass(job, sim.drivers[api].start, outcome);
}

static struct job_outcome simulate_job(const struct benchmark_job *job)
{
    struct route *route = job->route;
    const struct driver *driver = &sim.drivers[route->api];
    struct job_outcome outcome = {
        .reason = {.code = REASON_TIMEOUT, .message = "the driver did not answer"}};
    start_driver(job, &outcome);
    for (int part = 0; part < 2 * PARTS_OF_ONE_SIZE && !outcome.ending; part++) {
        if (!(job->parts & ~route->finished_parts & BIT(part)))
            continue;
        if (outcome.tests_begun && sim.now >= sim.budget.deadline - job->aim_reserve)
            break;
        outcome.test = (struct score){.test = {KERNEL_MATMUL,
                                               part % PRECISION_COUNT,
                                               {64, 64, 64 + part},
                                               .threads = UNKNOWN},
                                      .seconds = 1e-6};
        outcome.has_test = ++outcome.tests_begun;
        outcome.activity = ACTIVITY_WAITING;
        if (!pass(job, part < PRECISION_COUNT ? driver->compile : 0, &outcome))
            break;
        outcome.activity = ACTIVITY_TESTING;
        const double extra = BIT(part) & ORDINARY_PARTS ? 0 : driver->extra_seconds;
        const double usual = route->api == ACCEL_API_NATIVE ? CPU_PART_SECONDS : PART_SECONDS;
        if (!pass(job, driver->hangs_in_kernel ? NEVER : usual + extra, &outcome))
            break;
        route_set_score(route, &outcome.test);
        route->precisions[part % PRECISION_COUNT] = SUPPORT_NATIVE;
        route->finished_parts |= (int)BIT(part);
        outcome.scores++;
        outcome.stalled_seconds = 0;
    }
    route_summarize(route);
    return outcome;
}

/* One call for a built-in model, or for none. Returns its jobs' devices, in order. */
static const char *call(const char *model, struct accel_options options, double cpu_share)
{
    struct accel_workload *workload = NULL;
    options.size = sizeof options;
    if (model)
        assert_int_equal(
            accel_inspect(&(struct accel_model){.path = model}, &options, &workload, NULL), 0);
    assert_int_equal(
        filter_make(&sim.filter, PURPOSE_CHOOSE, &options, &workload, model != NULL, NULL), 0);
    accel_workload_free(workload);
    struct retry_history *history = &sim.profile->history;
    sim.now = 0;
    sim.jobs[0] = '\0';
    sim.timeouts = (struct timeouts){0};
    sim.budget = budget_start(0, options.budget_ms, false, sim.filter.apis & ~history->graced_apis);
    sim.budget.cpu_share = cpu_share;
    sim.planner = (struct planner){.filter = &sim.filter, .budget = &sim.budget};
    const struct retries retries = history->tried_at
                                       ? retries_due(history, &sim.budget, sim.unix_time, 8 * GIB)
                                       : (struct retries){0};
    retry_reopen_routes(&retries, &sim.planner, sim.profile);
    for (struct benchmark_job job; plan_next(&sim.planner, sim.profile, sim.now, &job);) {
        const struct job_outcome outcome = simulate_job(&job);
        const unsigned api = BIT(job.route->api) & ~BIT(ACCEL_API_NATIVE);
        ADD_TEXT(sim.jobs, "%s%s", sim.jobs[0] ? " " : "", job.device->id);
        sim.planner.running_apis = (sim.planner.running_apis & ~api) | (outcome.ending ? 0 : api);
        assert_int_equal(outcome_apply(&outcome, &sim.budget, job.route, &sim.timeouts), NEXT_JOB);
        sim.planner.interrupted_apis = sim.timeouts.interrupted;
    }
    plan_postpone(&sim.planner, sim.profile);
    assert_true(plan_share_scores(&sim.planner, sim.profile));
    const struct retry_attempt attempt = {.unix_time = sim.unix_time,
                                          .spare_bytes = 8 * GIB,
                                          .benchmarked_apis = sim.planner.started_apis,
                                          .timeouts = sim.timeouts};
    if (sim.jobs[0])
        retry_remember(&retries, &attempt, &sim.budget, sim.profile);
    return sim.jobs;
}

#define CALL(model, ...) call(model, (struct accel_options){__VA_ARGS__}, 1)
#define DEFAULTS .budget_ms = 0
#define ROUTE_OF(position) sim.profile->devices[position].routes

TEST(the_first_call_measures_what_the_model_needs_and_the_second_nothing)
{
    static const double starts[] = {0.1, 1, 2.5, 8};
    for (int i = 0; i < 32; i++) {
        const int api = i & 4 ? ACCEL_API_CUDA : ACCEL_API_ROCM, cards = i & 8 ? 8 : 1;
        const char *model = i & 16 ? "@resnet50" : "@llama3-8b";
        const struct accel_options options = {.weights = i & 16 ? NULL : "q4_k_m"};
        begin(api, (struct driver){.start = starts[i % 4], .compile = 0.8}, cards);
        assert_true(starts_with(call(model, options, 1), "gpu0 cpu0"));
        FOR_EACH(device, sim.profile->devices, sim.profile->device_count)
            assert_int_equal(filter_missing_parts(&sim.filter, device->routes), 0);
        assert_int_equal(sim.starts[api], 1);
        assert_true(sim.now - sim.budget.uncharged_seconds <= DEFAULT_BUDGET_SECONDS);
        assert_string_equal(call(model, options, 1), "");
    }
}

TEST(what_a_whole_turn_left_waits_for_a_call_with_more_time)
{
    const struct score read = {
        .test = {KERNEL_BANDWIDTH, FP32, {LARGE_READ_BYTES}, .threads = UNKNOWN}, .seconds = 1e-3};
    for (int has_decisive_scores = 0; has_decisive_scores < 2; has_decisive_scores++) {
        begin(ACCEL_API_CUDA, (struct driver){.start = 1, .extra_seconds = 0.5}, 1);
        if (has_decisive_scores)
            route_set_score(ROUTE_OF(1), &read);
        assert_true(starts_with(CALL("@resnet50", .batch = 256), "gpu0 cpu0"));
        assert_true(sim.filter.needed_parts[ACCEL_API_CUDA] &
                    ~(unsigned)ROUTE_OF(1)->finished_parts);
        assert_int_equal(!CALL("@resnet50", .batch = 256)[0], has_decisive_scores);
    }
    assert_true(starts_with(CALL("@resnet50", .batch = 256, .budget_ms = 30000), "gpu0"));
    assert_int_equal(ROUTE_OF(1)->postponed_parts, 0);

    /* A small budget is no whole turn. */
    begin(ACCEL_API_CUDA, (struct driver){.extra_seconds = 0.5}, 1);
    route_set_score(ROUTE_OF(1), &read);
    CALL("@resnet50", .batch = 256, .budget_ms = 2000);
    assert_true(starts_with(CALL("@resnet50", .batch = 256), "gpu0"));
}

TEST(a_cards_other_routes_wait_until_a_call_could_choose_them)
{
    begin(ACCEL_API_VULKAN, (struct driver){.start = 0.5, .extra_seconds = 1}, 1);
    struct route *cuda = device_add_route(&sim.profile->devices[1]);
    cuda->api = ACCEL_API_CUDA;
    cuda->index = 0;
    CALL("@resnet50", .batch = 256);
    assert_int_equal(filter_missing_parts(&sim.filter, cuda), 0);
    assert_true(ROUTE_OF(1)->postponed_parts);
    assert_string_equal(CALL("@resnet50", .batch = 256), "");
    assert_true(starts_with(CALL("@resnet50", .batch = 256, .apis = "native,vulkan"), "gpu0"));
}

TEST(a_last_test_that_outlasts_its_margin_costs_no_second_start)
{
    for (int i = 0; i < 2 * 90; i++) {
        const int api = i % 2 ? ACCEL_API_CUDA : ACCEL_API_ROCM, hundredths = 1 + i / 2;
        begin(api, (struct driver){.start = 8, .extra_seconds = hundredths / 100.0}, 1);
        CALL("@resnet50", .batch = 256);
        assert_int_equal(sim.starts[api], 1);
        assert_true(ROUTE_OF(0)->score_count);
    }
}

TEST(a_model_needs_only_its_own_parts)
{
    begin(ACCEL_API_CUDA, (struct driver){0}, 1);
    CALL("@llama3-8b", .weights = "q4_k_m", .runtime = "llama.cpp");
    const unsigned *parts = &sim.filter.needed_parts[ACCEL_API_CUDA];
    assert_true(*parts & suite_parts(GROUP_BASIC, BIT(INT8)));
    assert_false(*parts & suite_parts(GROUP_CONVOLUTION, BIT(PRECISION_COUNT) - 1));
    CALL("@resnet50", .runtime = "pytorch", .precisions = "fp32");
    const unsigned in_fp32 = suite_parts(GROUP_BASIC, BIT(FP32)) |
                             suite_parts(GROUP_CONVOLUTION, BIT(FP32)) |
                             suite_parts(GROUP_LIBRARY, BIT(FP32));
    assert_int_equal(*parts, in_fp32 & ORDINARY_PARTS);
    CALL("@resnet50", .runtime = "pytorch", .precisions = "fp32", .batch = 64);
    assert_int_equal(*parts, in_fp32);
}

TEST(the_largest_card_goes_first_and_an_integrated_gpu_after_the_cpu)
{
    begin(ACCEL_API_CUDA, (struct driver){.start = 0.1}, 1);
    add_device(KIND_IGPU, ACCEL_API_VULKAN, 500);
    add_device(KIND_DGPU, ACCEL_API_CUDA, 132);
    assert_true(starts_with(CALL("@resnet50", .budget_ms = 60000), "gpu2 cpu0 gpu0 gpu1"));
}

TEST(a_given_budget_is_a_hard_limit_and_running_out_of_it_is_no_failure)
{
    for (uint32_t ms = 500; ms < 20000; ms *= 3) {
        begin(ACCEL_API_CUDA, (struct driver){.start = 0.1, .compile = NEVER}, 2);
        CALL("@resnet50", .budget_ms = ms);
        assert_true(sim.now <= ms / 1000.0);
        assert_true(route_has_run(ROUTE_OF(0)));
        assert_int_equal(ROUTE_OF(1)->state, STATE_READY);
        assert_int_equal(ROUTE_OF(2)->state, STATE_READY);
        assert_int_equal(sim.timeouts.hung, 0);
        /* It costs such a caller twice at most, and a default call tries again at once. */
        CALL("@resnet50", .budget_ms = ms);
        assert_null(strstr(CALL("@resnet50", .budget_ms = ms), "gpu"));
        sim.drivers[ACCEL_API_CUDA].compile = 1;
        CALL("@resnet50", DEFAULTS);
        assert_int_equal(filter_missing_parts(&sim.filter, ROUTE_OF(2)), 0);
    }
}

TEST(the_grace_has_a_limit_and_is_given_once)
{
    begin(ACCEL_API_ROCM, (struct driver){.start = 5, .compile = NEVER}, 1);
    CALL("@resnet50", DEFAULTS);
    assert_true(sim.now > GRACE_SECONDS && sim.now <= GRACE_SECONDS + DEFAULT_BUDGET_SECONDS);
    assert_int_equal(filter_missing_parts(&sim.filter, ROUTE_OF(0)), 0);
    assert_int_equal(route_state(ROUTE_OF(1)), ROUTE_TIMED_OUT);
    for (int later = 0; later < 3; later++, sim.unix_time += 1e6) {
        CALL("@resnet50", DEFAULTS);
        assert_true(sim.now <= DEFAULT_BUDGET_SECONDS);
    }
}

TEST(a_vulkan_driver_that_hangs_costs_one_budget)
{
    for (int in_kernel = 0; in_kernel < 2; in_kernel++) {
        begin(ACCEL_API_VULKAN,
              (struct driver){.compile = in_kernel ? 0 : NEVER, .hangs_in_kernel = in_kernel}, 1);
        assert_string_equal(CALL("@resnet50", DEFAULTS), "gpu0 cpu0");
        assert_true(sim.now <= DEFAULT_BUDGET_SECONDS);
        assert_int_equal(route_state(ROUTE_OF(1)), in_kernel ? ROUTE_FAILED : ROUTE_TIMED_OUT);
        assert_string_equal(CALL("@resnet50", DEFAULTS), "");
    }
}

TEST(a_small_budget_or_quota_calls_no_slow_kernel_hung)
{
    for (int has_quota = 0; has_quota < 2; has_quota++) {
        begin(ACCEL_API_VULKAN, (struct driver){.hangs_in_kernel = true}, 1);
        call("@resnet50", (struct accel_options){.budget_ms = has_quota ? 0 : 800},
             has_quota ? 0.1 : 1);
        assert_int_equal(ROUTE_OF(1)->state, STATE_READY);
        assert_int_equal(sim.timeouts.hung, 0);
        sim.drivers[ACCEL_API_VULKAN].hangs_in_kernel = false;
        CALL("@resnet50", DEFAULTS);
        assert_true(route_has_run(ROUTE_OF(1)));
    }
}

TEST(of_identical_cards_an_idle_one_with_room_is_benchmarked)
{
    begin(ACCEL_API_CUDA, (struct driver){0}, 3);
    sim.profile->devices[1].available_bytes = 0.3 * GIB;
    sim.profile->devices[2].utilization = 0.9;
    assert_true(starts_with(CALL("@resnet50", DEFAULTS), "gpu2 cpu0"));
    assert_string_equal(ROUTE_OF(1)->scores_from, "gpu2");

    begin(ACCEL_API_CUDA, (struct driver){0}, 1);
    sim.profile->devices[1].available_bytes = 0.3 * GIB;
    assert_string_equal(CALL("@resnet50", DEFAULTS), "cpu0");
}

TEST(a_card_that_was_occupied_is_tried_at_every_call)
{
    begin(ACCEL_API_CUDA, (struct driver){.start = 8}, 1);
    for (int tries = 0; tries < 20; tries++) {
        ROUTE_OF(1)->state = STATE_FAILED;
        reason_set(&ROUTE_OF(1)->reason, REASON_OUT_OF_MEMORY, "it is full");
        retry_remember(&(struct retries){0},
                       &(struct retry_attempt){.unix_time = sim.unix_time,
                                               .benchmarked_apis = BIT(ACCEL_API_CUDA)},
                       &(struct budget){.graced_apis = VENDOR_APIS}, sim.profile);
    }
    CALL("@resnet50", DEFAULTS);
    assert_int_equal(filter_missing_parts(&sim.filter, ROUTE_OF(1)), 0);
}

/* Whatever the drivers do, a call ends in time, and repeated calls stop starting them. */
TEST(drawn_machines_keep_their_budgets_and_settle)
{
    static const double times[] = {0, 0.05, 0.4, 1.5, 2.5, 8, 30, NEVER};
    static const uint32_t budgets[] = {0, 0, 500, 3000, 10000};
    for (int round = 0; round < 300; round++) {
        begin(ACCEL_API_NATIVE, (struct driver){0}, 0);
        for (int api = ACCEL_API_OPENCL; api <= ACCEL_API_CUDA; api++) {
            sim.drivers[api] = (struct driver){.start = times[random_below(LENGTH(times) - 1)],
                                               .compile = times[random_below(LENGTH(times))],
                                               .hangs_in_kernel = !random_below(6)};
            for (uint32_t cards = random_below(3); cards--;)
                add_device(KIND_IGPU + (int)random_below(2), api, 10 << random_below(3));
        }
        const uint32_t ms = budgets[random_below(LENGTH(budgets))];
        int calls = 0;
        while (call(NULL, (struct accel_options){.budget_ms = ms}, 1)[0]) {
            assert_true(sim.now <= (ms ? ms / 1000.0 : DEFAULT_BUDGET_SECONDS + GRACE_SECONDS));
            if (++calls > 100)
                fail_msg("round %d never settles: %s", round, sim.jobs);
        }
        assert_int_equal(filter_missing_parts(&sim.filter, ROUTE_OF(0)), 0);
    }
    accel_profile_free(sim.profile);
    sim.profile = NULL;
}

RUN_TESTS(T(the_first_call_measures_what_the_model_needs_and_the_second_nothing),
          T(what_a_whole_turn_left_waits_for_a_call_with_more_time),
          T(a_cards_other_routes_wait_until_a_call_could_choose_them),
          T(a_last_test_that_outlasts_its_margin_costs_no_second_start),
          T(a_model_needs_only_its_own_parts),
          T(the_largest_card_goes_first_and_an_integrated_gpu_after_the_cpu),
          T(a_given_budget_is_a_hard_limit_and_running_out_of_it_is_no_failure),
          T(the_grace_has_a_limit_and_is_given_once),
          T(a_vulkan_driver_that_hangs_costs_one_budget),
          T(a_small_budget_or_quota_calls_no_slow_kernel_hung),
          T(of_identical_cards_an_idle_one_with_room_is_benchmarked),
          T(a_card_that_was_occupied_is_tried_at_every_call),
          T(drawn_machines_keep_their_budgets_and_settle))
