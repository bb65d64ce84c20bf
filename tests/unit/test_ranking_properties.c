/* What must hold of any machine, model and request. Each round draws all three. */
#include "core/profile_json.h"
#include "core/ranking.h"
#include "select/rank.h"
#include "store/fleet_files.h"
#include "tests/support/onnx_text.h"
#include "tests/support/rankings.h"

enum { ROUNDS = 300 };

#define ONE_OF(...)                                                                                \
    (const char *[]){                                                                              \
        __VA_ARGS__}[random_below(sizeof(const char *[]){__VA_ARGS__} / sizeof(char *))]

struct draw {
    struct accel_profile *profile;
    const char *model; /* a built-in workload's name, a config, or text for onnx_model */
    struct accel_options options;
    struct accel_workload *workload;
};

/* Spread evenly over its orders of magnitude, in three digits. */
static double between(double least, double most)
{
    return strtod(formatted("%.3g", least * pow(most / least, random_below(1001) / 1000.0)), NULL);
}

static const char *some_route(const char *api, int index, double gflops)
{
    const char *narrow = formatted(ONE_OF("", "\"fp16_gflops\": %g,", "\"int8_gops\": %g,",
                                          "\"fp16_gflops\": %g, \"int8_gops\": %g,"),
                                   gflops * between(1, 4), gflops * between(1, 8));
    return formatted("{\"api\": \"%s\", \"index\": %d, \"startup_ms\": %g, \"peaks\": {%s"
                     " \"fp32_gflops\": %g, \"memory_gbytes_per_s\": %g, \"launch_us\": %g,"
                     " \"transfer_gbytes_per_s\": %g}}",
                     api, index, between(1, 900), narrow, gflops, between(10, 900), between(1, 90),
                     between(2, 30));
}

static const char *some_gpu(int index)
{
    const double gflops = between(100, 40000);
    const char *vendor = ONE_OF("cuda", "rocm", "opencl");
    return formatted("\"kind\": \"%s\", \"name\": \"%s\", \"arch\": \"%s\", \"memory_bytes\": %g,"
                     " \"routes\": [%s, %s]",
                     ONE_OF("igpu", "dgpu"),
                     ONE_OF("A GPU", "G\\u00e9 \\\"2\\\" \\\\ \\ud83d\\ude00"),
                     *vendor == 'c' ? "sm_86" : "gfx1100", between(5e8, 5e10),
                     some_route(vendor, index, gflops), some_route("vulkan", index, gflops / 2));
}

static struct accel_profile *profile_from(const char *text)
{
    struct accel_profile *profile;
    struct accel_error error;
    if (profile_read_file(write_text("profile.json", text), &profile, &error))
        fail_msg("%s", error.message);
    return profile;
}

/* Half have a measured CPU, and some have two GPUs that are alike. */
static struct accel_profile *some_profile(void)
{
    static char *measured;
    const char *cpu = formatted("{\"id\": \"cpu0\", \"kind\": \"cpu\", \"threads\": %u,"
                                " \"memory_bytes\": %g, \"routes\": [%s]}",
                                1 + random_below(32), between(4e9, 2e11),
                                some_route("native", 0, between(20, 3000)));
    measured = measured
                   ? measured
                   : json_dumps(json_at(parse_json(read_file(MEASURED, NULL)), "devices.0"), 0);
    const char *devices = random_below(2) ? measured : cpu, *gpu = NULL;
    for (int i = 0, count = (int)random_below(4); i < count; i++) {
        gpu = gpu && !random_below(4) ? gpu : some_gpu(i);
        devices = formatted("%s, {\"id\": \"gpu%d\", %s}", devices, i, gpu);
    }
    return profile_from(formatted("{\"schema\": 1, \"devices\": [%s]}", devices));
}

static const char *some_network(void)
{
    const int side = (int)between(4, 200), depth = 1 + (int)random_below(8);
    int width = 3;
    const char *text = formatted("input t0 fp32 batch,3,%d,%d;", side, side);
    for (int i = 0; i < depth; i++) {
        const int next = random_below(3) ? (int)between(4, 900) : width;
        const int kernel = 1 + 2 * (int)random_below(2), groups = next == width ? width : 1;
        text = formatted("%s external w%d fp32 %d,%d,%d,%d;"
                         " c%d = Conv t%d w%d auto_pad=SAME_UPPER group=%d; t%d = %s c%d;",
                         text, i, next, width / groups, kernel, kernel, i, i, i, groups, i + 1,
                         ONE_OF("Relu", "Sigmoid", "Softmax", "GlobalAveragePool", "x:Odd"), i);
        width = next;
    }
    return formatted("%s p = GlobalAveragePool t%d; f = Flatten p; external h fp32 %d,%d;"
                     " y = MatMul f h; output y;",
                     text, depth, width, (int)between(2, 9000));
}

static const char *some_config(void)
{
    const int width = 64 * (int)between(1, 64);
    return formatted("{%s, \"hidden_size\": %d, \"intermediate_size\": %d, \"vocab_size\": %d,"
                     " \"num_hidden_layers\": %u, \"num_attention_heads\": 4,"
                     " \"num_key_value_heads\": 4, \"max_position_embeddings\": 4096}",
                     ONE_OF("\"model_type\": \"llama\", \"architectures\": [\"LlamaForCausalLM\"]",
                            "\"model_type\": \"bert\""),
                     width, 4 * width, (int)between(100, 100000), 1 + random_below(4));
}

static struct accel_workload *workload_from(const char *text, const struct accel_options *options)
{
    struct accel_workload *workload;
    struct accel_error error;
    const struct accel_model model = *text == '@'   ? (struct accel_model){.path = text}
                                     : *text == '{' ? (struct accel_model){"m", text, strlen(text)}
                                                    : onnx_model(text);
    if (accel_inspect(&model, options, &workload, &error))
        fail_msg("%s", error.message);
    return workload;
}

static struct draw draw(void)
{
    struct draw drawn = {some_profile(), .options.size = sizeof drawn.options};
    drawn.model = random_below(2)   ? some_network()
                  : random_below(5) ? some_config()
                                    : "@mobilenet-v2";
    drawn.options.batch = (uint32_t)between(1, 64);
    drawn.options.train = !random_below(5);
    drawn.options.convert = random_below(2);
    if (!drawn.options.train)
        drawn.options.runtime = ONE_OF(NULL, NULL, "any", "pytorch", "litert", "llama.cpp", "ncnn");
    drawn.workload = workload_from(drawn.model, &drawn.options);
    return drawn;
}

static void draw_free(struct draw drawn)
{
    accel_profile_free(drawn.profile);
    accel_workload_free(drawn.workload);
}

static struct accel_ranking *ranking_of(struct draw drawn)
{
    struct accel_ranking *ranking;
    struct accel_error error;
    if (accel_rank(drawn.profile, &drawn.workload, 1, &drawn.options, &ranking, &error) && !ranking)
        fail_msg("%s", error.message);
    return ranking;
}

static char *kept(char *text)
{
    char *copy = formatted("%s", text);
    accel_free(text);
    return copy;
}

static char *answer_of(struct draw drawn)
{
    struct accel_ranking *ranking = ranking_of(drawn);
    char *text = kept(accel_ranking_format(ranking, ACCEL_FORMAT_JSON, 0));
    accel_ranking_free(ranking);
    return text;
}

static void assert_same_text(const char *a, const char *b)
{
    size_t at = 0;
    while (a[at] && a[at] == b[at])
        at++;
    if (a[at] != b[at])
        fail_msg("%.400s\n    is now\n%.400s", a + at - MIN(at, 200), b + at - MIN(at, 200));
}

/* The same way to run the model in another ranking; NULL if it is rejected there. */
static const struct candidate *twin_in(const struct accel_ranking *ranking,
                                       const struct candidate *a)
{
    FOR_EACH(b, ranking->candidates, ranking->ranked_count)
        if (strcmp(a->device, b->device) == 0 && a->api == b->api && a->precision == b->precision &&
            a->conversion == b->conversion)
            return b;
    return NULL;
}

static noreturn void fail_for(struct draw drawn, const struct candidate *candidate,
                              const char *problem)
{
    fail_msg("%s, %s, %s in %s: %s\nbatch %u, train %u, of %s\n%.3000s", candidate->device,
             api_words[candidate->api], precision_words[candidate->precision], candidate->runtime,
             problem, drawn.options.batch, drawn.options.train, drawn.model,
             json_shown(parse_json(json_finish(profile_to_json(json_new_document(), drawn.profile),
                                               JSON_STYLE_PRECISE)),
                        "devices"));
}

TEST(a_profile_survives_a_round_trip)
{
    for (int round = 0; round < ROUNDS / 3; round++) {
        struct draw drawn = draw(), again = drawn;
        const char *text = kept(accel_profile_format(drawn.profile, ACCEL_FORMAT_JSON, 0));
        again.profile = profile_from(text);
        assert_same_text(text, kept(accel_profile_format(again.profile, ACCEL_FORMAT_JSON, 0)));
        assert_same_text(answer_of(drawn), answer_of(again));
        accel_profile_free(again.profile);
        draw_free(drawn);
    }
}

TEST(a_workload_survives_a_round_trip)
{
    for (int round = 0; round < ROUNDS / 3; round++) {
        struct draw drawn = draw(), again = drawn;
        const char *text = kept(accel_workload_format(drawn.workload, ACCEL_FORMAT_JSON, 0));
        again.workload = workload_from(text, NULL);
        assert_same_text(text, kept(accel_workload_format(again.workload, ACCEL_FORMAT_JSON, 0)));
        assert_same_text(answer_of(drawn), answer_of(again));
        accel_workload_free(again.workload);
        draw_free(drawn);
    }
}

/* In arithmetic, in moving data, or in all ways. A measured route's scores change together. */
static void speed_up(struct route *route, double factor, unsigned ways)
{
    struct peaks *peaks = &route->peaks;
    ways = route->score_count ? 3 : ways;
    FOR_EACH(score, route->scores, route->score_count)
        score->seconds /= factor;
    FOR_EACH(rate, peaks->giga_ops, PRECISION_COUNT)
        *rate *= ways & 1 ? factor : 1;
    peaks->memory_gbytes_per_s *= ways & 2 ? factor : 1;
    peaks->transfer_gbytes_per_s *= ways & 2 ? factor : 1;
    peaks->launch_us /= ways == 3 ? factor : 1;
}

/* How many candidates of other devices come before it. */
static int rivals_ahead(const struct accel_ranking *ranking, const struct candidate *candidate)
{
    int count = 0;
    FOR_EACH(other, ranking->candidates, candidate - ranking->candidates)
        count += strcmp(other->device, candidate->device) != 0;
    return count;
}

TEST(a_faster_device_never_ranks_lower)
{
    int compared = 0;
    for (int round = 0; round < ROUNDS; round++) {
        const struct draw drawn = draw();
        struct accel_ranking *before = ranking_of(drawn);
        struct device *device = &drawn.profile->devices[random_below(drawn.profile->device_count)];
        const double factor = between(1.01, 8);
        const unsigned ways = 1 + random_below(3);
        FOR_EACH(route, device->routes, device->route_count)
            speed_up(route, factor, ways);
        struct accel_ranking *after = ranking_of(drawn);
        FOR_EACH(old, before->candidates, before->ranked_count) {
            const struct candidate *now = twin_in(after, old);
            if (strcmp(old->device, device->id) != 0)
                continue;
            compared++;
            /* A GPU that waits for the host gains nothing, give or take a rounding error. */
            if (!now || now->latency_ms > old->latency_ms * (1 + 1e-12))
                fail_for(drawn, old,
                         formatted("it is slower (ways %u, %g): %g to %g", ways, factor,
                                   old->latency_ms, now ? now->latency_ms : NAN));
            if (rivals_ahead(after, now) > rivals_ahead(before, old))
                fail_for(drawn, old, formatted("it ranks lower (ways %u, %g)", ways, factor));
            if (old == before->choice && strcmp(after->choice->device, device->id) != 0)
                fail_for(drawn, old, "it is no longer chosen");
        }
        accel_ranking_free(before);
        accel_ranking_free(after);
        draw_free(drawn);
    }
    assert_true(compared > ROUNDS);
}

TEST(the_order_of_devices_does_not_matter)
{
    for (int round = 0; round < ROUNDS / 3; round++) {
        const struct draw drawn = draw();
        const char *answer = answer_of(drawn);
        struct device *devices = drawn.profile->devices;
        for (size_t i = 1; i < drawn.profile->device_count; i++) {
            struct device *other = &devices[random_below(i)], held = *other;
            *other = devices[i];
            devices[i] = held;
        }
        assert_same_text(answer, answer_of(drawn));
        draw_free(drawn);
    }
}

TEST(a_larger_batch_never_costs_less)
{
    int compared = 0;
    for (int round = 0; round < ROUNDS; round++) {
        struct draw drawn = draw(), larger = drawn;
        larger.options.batch += (uint32_t)between(1, 30);
        larger.workload = workload_from(drawn.model, &larger.options);
        struct accel_ranking *before = ranking_of(drawn), *after = ranking_of(larger);
        FOR_EACH(now, after->candidates, after->ranked_count) {
            const struct candidate *old = twin_in(before, now);
            compared++;
            /* More layers are left to the CPU, which may be the faster of the two. */
            if (old && now->gpu_layers < old->gpu_layers)
                continue;
            if (!old || now->latency_ms < old->latency_ms)
                fail_for(drawn, now,
                         formatted("a batch of %u is faster: %g to %g", larger.options.batch,
                                   old ? old->latency_ms : NAN, now->latency_ms));
            if (now->memory_bytes < old->memory_bytes)
                fail_for(drawn, now, formatted("a batch of %u is smaller", larger.options.batch));
        }
        if (after->ranked_count && after->candidates->latency_ms < before->candidates->latency_ms)
            fail_for(drawn, after->candidates, "a larger batch has a faster leader");
        accel_ranking_free(before);
        accel_ranking_free(after);
        accel_workload_free(larger.workload);
        draw_free(drawn);
    }
    assert_true(compared > ROUNDS);
}

TEST(choosing_gives_the_choice_of_the_whole_ranking)
{
    int quicker = 0;
    for (int round = 0; round < ROUNDS; round++) {
        struct draw drawn = draw();
        struct rank_request request = {0};
        struct accel_ranking *whole, *brief;
        assert_int_equal(rank_request_parse(&drawn.options, &request, NULL), ACCEL_OK);
        const struct rank_query query = {drawn.profile, &drawn.workload, 1, &request};
        assert_int_equal(select_choose(&query, &brief, NULL), select_rank(&query, &whole, NULL));
        if (whole->choice) {
            assert_string_equal(brief->choice->device, whole->choice->device);
            assert_string_equal(brief->choice->settings, whole->choice->settings);
            assert_int_equal(brief->choice->precision, whole->choice->precision);
            assert_int_equal(brief->choice->api, whole->choice->api);
        }
        quicker += brief->count < whole->count;
        accel_ranking_free(whole);
        accel_ranking_free(brief);
        draw_free(drawn);
    }
    assert_true(quicker > 0);
}

RUN_TESTS(T(choosing_gives_the_choice_of_the_whole_ranking), T(a_profile_survives_a_round_trip),
          T(a_workload_survives_a_round_trip), T(a_faster_device_never_ranks_lower),
          T(the_order_of_devices_does_not_matter), T(a_larger_batch_never_costs_less))
