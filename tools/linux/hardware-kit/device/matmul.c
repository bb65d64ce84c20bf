/* Times every variant of the matrix multiplication, where a score keeps only the fastest. */
#include "base/base.h"
#include "os/os.h"
#include "tools/linux/hardware-kit/device/device.h"

#include <math.h>
#include <string.h>

enum { FIRST_SIDE = 512, SAMPLES = 7, MOST_REPEATS = 1 << 12, MOST_VARIANTS = 32 };

/* A sample is long enough to outweigh the wait at its end. */
#define SAMPLE_SECONDS 0.01
/* An idle GPU needs a while to raise its clock. A short run does not wait for that. */
#define WARM_UP_SECONDS 0.15
/* Watchdogs reset a GPU that one kernel holds for much longer. */
#define LONGEST_RUN_SECONDS 0.2

struct comparison {
    struct gpu_under_test *card;
    bool is_short;
    /* Each variant's latest rate, which says whether it may run a larger test. */
    struct rate {
        const char *variant;
        double operations_per_second;
    } rates[MOST_VARIANTS];
};

struct test matmul_test(enum precision precision, int m, int n, int k)
{
    return (struct test){
        .kernel = KERNEL_MATMUL, .precision = precision, .shape = {m, n, k}, .threads = UNKNOWN};
}

bool prepare_test(struct gpu_under_test *card, const struct test *test, struct operands *operands)
{
    const char *unused;
    return operands_make(operands, test, false, &card->workspace) &&
           card->backend->prepare(card->gpu, operands, &unused) == PREPARED;
}

bool use_variant(struct gpu_under_test *card, const char *variant)
{
    card->backend->driver->stage(card->gpu, variant);
    return card->backend->driver->use(card->gpu, variant);
}

double time_runs(struct gpu_under_test *card, int repeats)
{
    const double start = os_now();
    card->backend->run(card->gpu, repeats);
    return os_now() - start;
}

static double median_seconds(const struct comparison *comparison)
{
    struct gpu_under_test *card = comparison->card;
    const double warm = os_now() + (comparison->is_short ? 0 : WARM_UP_SECONDS);
    double samples[SAMPLES];
    size_t count = 0;
    int repeats = 1;
    for (bool grows = true; (grows || os_now() < warm) && gpu_ok(card->gpu);) {
        grows = time_runs(card, repeats) < SAMPLE_SECONDS && repeats < MOST_REPEATS;
        repeats *= grows ? 2 : 1;
    }
    do
        samples[count++] = time_runs(card, repeats) / repeats;
    while (count < (comparison->is_short ? 1 : SAMPLES) && may_go_on(card));
    return median(samples, count);
}

static struct rate *rate_of(struct comparison *comparison, const char *variant)
{
    struct rate *rate = comparison->rates;
    while (rate < &comparison->rates[MOST_VARIANTS - 1] && rate->variant &&
           strcmp(rate->variant, variant) != 0)
        rate++;
    rate->variant = variant;
    return rate;
}

static struct json *line_for(const struct test *test, const char *variant)
{
    struct json *line = json_new_document();
    json_put_string(line, "precision", test_precision_word(test));
    json_put_string(line, "shape", test_show_shape(test).text);
    json_put_string(line, "variant", variant);
    json_put_bool(line, "library", test->library);
    json_put_bool(line, "cube", test->shape[0] == test->shape[2]);
    return line;
}

static void report_fault(struct gpu_under_test *card, const struct test *test, const char *variant)
{
    struct reason fault;
    if (!card->backend->driver->take_fault(card->gpu, &fault))
        return;
    struct json *line = line_for(test, variant);
    json_put_string(line, "failure", fault.message);
    print_line(line);
    if (fault.code == REASON_KERNEL_FAULTED || fault.code == REASON_DEVICE_LOST)
        give_up("the context is of no more use");
}

static void time_variant(struct comparison *comparison, const struct operands *operands,
                         const char *variant)
{
    struct gpu_under_test *card = comparison->card;
    const struct test *test = &operands->test;
    const double operations = 2 * test_width(test) * test_depth(test);
    struct rate *rate = rate_of(comparison, variant);
    if (rate->operations_per_second > 0 &&
        operations / rate->operations_per_second > LONGEST_RUN_SECONDS)
        return;
    print_line(line_for(test, variant)); /* This names the culprit of a crash or a hang. */
    if (use_variant(card, variant)) {
        card->backend->run(card->gpu, 1);
        card->backend->driver->fetch(card->gpu);
        if (gpu_ok(card->gpu) && !reference_verify(operands, VERIFIED_OUTPUTS))
            gpu_fail(card->gpu, REASON_WRONG_RESULT, "its result is wrong");
        const double seconds = gpu_ok(card->gpu) ? median_seconds(comparison) : NAN;
        if (gpu_ok(card->gpu)) {
            struct json *line = line_for(test, variant);
            rate->operations_per_second = operations / seconds;
            json_put_real(line, "seconds", seconds);
            json_put_real(line, "giga_ops", operations / seconds / 1e9);
            print_line(line);
        }
    }
    report_fault(card, test, variant);
}

static void time_all(struct comparison *comparison, const struct test *test)
{
    struct gpu_under_test *card = comparison->card;
    const char *names[MAX_KERNEL_VARIANTS];
    const int count = card->backend->driver->list_variants(card->gpu, test, names);
    struct operands operands;
    if (count && may_go_on(card) && prepare_test(card, test, &operands))
        for (int i = 0; i < count && may_go_on(card); i++)
            time_variant(comparison, &operands, names[i]);
    report_fault(card, test, "");
}

/* Ours come first, so that a library that crashes or hangs does not hide them. */
static void compare_at(struct comparison *comparison, struct test test)
{
    time_all(comparison, &test);
    test.library = comparison->card->backend->has_library;
    if (test.library)
        time_all(comparison, &test);
    const struct route *route = comparison->card->gpu->route;
    /* cuBLAS has TF32 on the GPUs that have bf16. We have no kernel for it. */
    test.tf32 =
        test.precision == FP32 && route->api == ACCEL_API_CUDA && list_has(route->features, "bf16");
    if (test.tf32)
        time_all(comparison, &test);
}

void compare_variants(struct gpu_under_test *card, enum precision precision, int largest_side)
{
    struct comparison comparison = {.card = card, .is_short = largest_side <= FIRST_SIDE};
    if (card->gpu->route->precisions[precision] == SUPPORT_ABSENT)
        return;
    for (int side = FIRST_SIDE; side <= largest_side; side *= 2)
        compare_at(&comparison, matmul_test(precision, side, side, side));
    /* These are a transformer's layer over a prompt, and for one generated token. */
    if (!comparison.is_short)
        compare_at(&comparison, matmul_test(precision, 128, 3072, 768));
    compare_at(&comparison, matmul_test(precision, 1, largest_side, largest_side));
}
