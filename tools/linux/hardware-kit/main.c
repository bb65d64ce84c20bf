/* The hardware kit's options, and the division of its time among the steps. */
#include "os/os.h"
#include "tools/linux/hardware-kit/kit.h"

#include <errno.h>
#include <ftw.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_FAILED_CHECK = 1, EXIT_UNUSABLE = 2 };

/* This leaves half a minute of the promised eight for stopping programs and for cleaning up. */
#define MOST_SECONDS 450.0
#define ENUMERATION_SHARE 0.15

static const char usage[] =
    "Usage: run [OPTION...] [STEP...]\n"
    "\n"
    "Steps, all by default:\n"
    "  cold        first and second calls, with empty caches\n"
    "  bench       the whole suite, with and without cuBLAS or rocBLAS\n"
    "  kernels     each matrix multiplication of ours beside that library's\n"
    "  neighbour   select, beside a program that fills or loads the card\n"
    "  pytorch     real models beside our predictions, in $PYTHON or python3\n"
    "  race        ResNet-50 in that Python's PyTorch and ONNX Runtime\n"
    "\n"
    "Options:\n"
    "  -o, --output FILE   the recordings: accel-probe-recordings.json\n"
    "  --device ID         the GPU to test, such as gpu1: the first discrete one\n"
    "  --api NAME          cuda, rocm, vulkan or opencl: the first that is ready\n"
    "  --seconds N         the time for all steps: 450, which is also the most\n"
    "  --short             small sizes, which try the kit and not the card\n"
    "\n"
    "Exit status: 0 no check failed, 1 some did, 2 the kit could not run.\n";

/* A step gets its weight's share of the time that is left, so what one saves goes to the rest. */
static const struct kit_step {
    const char *name;
    void (*run)(struct kit *kit);
    double weight;
} steps[] = {
    {.name = "cold", .run = step_cold, .weight = 3},
    {.name = "bench", .run = step_bench, .weight = 5},
    {.name = "kernels", .run = step_kernels, .weight = 4},
    {.name = "neighbour", .run = step_neighbour, .weight = 4},
    {.name = "pytorch", .run = step_pytorch, .weight = 5},
    {.name = "race", .run = step_race, .weight = 3},
};

struct kit_request {
    const char *device, *api;
    double seconds;
    unsigned steps;
};

static bool add_step(struct kit_request *request, const char *name)
{
    for (size_t i = 0; i < LENGTH(steps); i++) {
        if (strcmp(steps[i].name, name) == 0) {
            request->steps |= BIT(i);
            return true;
        }
    }
    return false;
}

static bool parse(int argc, char **argv, struct kit *kit, struct kit_request *request)
{
    static const struct option options[] = {
        {.name = "output", .has_arg = required_argument, .val = 'o'},
        {.name = "device", .has_arg = required_argument, .val = 'd'},
        {.name = "api", .has_arg = required_argument, .val = 'a'},
        {.name = "seconds", .has_arg = required_argument, .val = 't'},
        {.name = "short", .val = 's'},
        {.name = "help", .val = 'h'},
        {0},
    };
    char *end = "";
    for (int letter; !*end && (letter = getopt_long(argc, argv, "o:h", options, NULL)) != -1;) {
        switch (letter) {
        case 'o':
            kit->output = optarg;
            break;
        case 'd':
            request->device = optarg;
            break;
        case 'a':
            request->api = optarg;
            break;
        case 't':
            request->seconds = strtod(optarg, &end);
            break;
        case 's':
            kit->is_short = true;
            break;
        case 'h':
            fputs(usage, stdout);
            exit(EXIT_SUCCESS);
        default:
            return false;
        }
    }
    for (int i = optind; i < argc; i++)
        if (!add_step(request, argv[i]))
            return false;
    request->steps = request->steps ? request->steps : BIT(LENGTH(steps)) - 1;
    return !*end && request->seconds > 0 && request->seconds <= MOST_SECONDS;
}

static void note_interruption(int number)
{
    (void)number;
    interrupted = true;
}

static bool prepare(struct kit *kit)
{
    const char *temporary = os_variable("TMPDIR") ? os_variable("TMPDIR") : "/tmp";
    char *self = realpath("/proc/self/exe", NULL);
    if (!self) {
        perror("/proc/self/exe");
        return false;
    }
    *strrchr(self, '/') = '\0';
    kit->programs = self;
    if (!recordings_save(kit)) {
        fprintf(stderr, "%s cannot be written: %s\n", kit->output, strerror(errno));
        return false;
    }
    const char *work = mkdtemp(formatted("%s/accel-probe-kit-XXXXXX", temporary));
    if (!work || !(kit->work = realpath(work, NULL))) {
        fprintf(stderr, "No folder can be made in %s: %s\n", temporary, strerror(errno));
        return false;
    }
    anonymize_begin(kit);
    setenv("ACCEL_PROBE_WORKER", formatted("%s/accel-probe-worker", self), true);
    unsetenv("ACCEL_PROBE_DEVICE");
    unsetenv("ACCEL_PROBE_API");
    unsetenv("ACCEL_PROBE_PRECISION");
    signal(SIGCHLD, SIG_DFL);
    signal(SIGINT, note_interruption);
    signal(SIGTERM, note_interruption);
    signal(SIGHUP, note_interruption);
    signal(SIGPIPE, note_interruption);
    return true;
}

static void run_steps(struct kit *kit, unsigned chosen, double end)
{
    for (size_t i = 0; i < LENGTH(steps); i++) {
        if (!(chosen & BIT(i)))
            continue;
        double weights = 0;
        for (size_t later = i; later < LENGTH(steps); later++)
            weights += chosen & BIT(later) ? steps[later].weight : 0;
        kit->step = steps[i].name;
        kit->deadline = os_now() + (end - os_now()) * steps[i].weight / weights;
        use_cache(kit, kit->step);
        use_driver_cache(kit, "shared");
        if (seconds_left(kit) > 0)
            steps[i].run(kit);
        else
            verdict(kit, kit->step, SKIP, interrupted ? "interrupted" : "no time was left");
        recordings_save(kit);
    }
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    remove(path);
    return 0;
}

int main(int argc, char **argv)
{
    const double started = os_now();
    struct kit kit = {.output = "accel-probe-recordings.json", .step = "list"};
    recordings_begin(&kit);
    struct kit_request request = {.seconds = MOST_SECONDS};
    if (!parse(argc, argv, &kit, &request)) {
        fputs(usage, stderr);
        return EXIT_UNUSABLE;
    }
    if (!prepare(&kit))
        return EXIT_UNUSABLE;
    printf("accel-probe %s hardware kit, for at most %.0f s\n\n", ACCEL_VERSION, request.seconds);
    kit.deadline = started + request.seconds * ENUMERATION_SHARE;
    use_driver_cache(&kit, "list");
    activate_python(&kit);
    if (choose_target(&kit, request.device, request.api))
        run_steps(&kit, request.steps, started + request.seconds);
    json_put_bool(kit.recordings, "short", kit.is_short);
    json_put_real(kit.recordings, "seconds", os_now() - started);
    const bool saved = recordings_save(&kit);
    nftw(kit.work, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    const size_t failures = summarize(&kit);
    printf(saved ? "The recordings are in %s.\n" : "%s could not be written.\n", kit.output);
    return !saved || interrupted ? EXIT_UNUSABLE : failures ? EXIT_FAILED_CHECK : EXIT_SUCCESS;
}
