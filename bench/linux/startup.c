/* How long whole commands take, in turn with clinfo and vulkaninfo, which only list devices.
 * Usage: startup ACCEL_PROBE RESNET50_ONNX BERT_ONNX FIRST_CALL, with ACCEL_PROBE_CACHE set. */
#include "base/text.h"
#include "bench/bench.h"
#include "os/file.h"
#include "os/os.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { COLD_ROUNDS = 9, ROUNDS = 101 };

struct timed_command {
    const char *title;
    char *words[8];
    double ms[ROUNDS];
    long peak_kib; /* the largest of it and its children */
};

static void run(struct timed_command *command, int round)
{
    posix_spawn_file_actions_t files;
    struct rusage usage;
    pid_t pid;
    int status;
    REQUIRE(posix_spawn_file_actions_init(&files) == 0);
    REQUIRE(posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0) == 0);
    REQUIRE(posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO) == 0);
    double start = os_now();
    require(posix_spawnp(&pid, command->words[0], &files, NULL, command->words, environ) == 0 &&
                wait4(pid, &status, 0, &usage) == pid && status == 0,
            command->title);
    command->ms[round] = (os_now() - start) * 1000;
    command->peak_kib = MAX(command->peak_kib, usage.ru_maxrss);
    posix_spawn_file_actions_destroy(&files);
}

static void time_calls(const char *program, const char *model)
{
    double first[ROUNDS], later[ROUNDS];
    char command[2 * PATH_BYTES], line[64], *rest;
    for (int round = 0; round < ROUNDS; round++) {
        FILE *output =
            popen(SET_TEXT(command, "'%s' '%s'", program, model), "r"); // NOLINT(cert-env33-c)
        REQUIRE(output && fgets(line, sizeof line, output) && pclose(output) == 0);
        first[round] = strtod(line, &rest);
        later[round] = strtod(rest, NULL);
    }
    printf("warm accel_choose, ResNet-50: %.2f ms as a process's first call, %.2f ms after that\n",
           median(first, ROUNDS), median(later, ROUNDS));
}

/* Of copies of this machine's profile, with its software devices, as bench saves it. */
static void time_fleets(char *program, char *model)
{
    enum { FLEET_ROUNDS = 3 };
    char folder[] = "/tmp/accel-probe-fleet-XXXXXX", path[PATH_BYTES], *text;
    size_t length;
    REQUIRE(mkdtemp(folder));
    struct timed_command save = {
        .title = "bench",
        .words = {program, "bench", "--json", "-o", SET_TEXT(path, "%s/0.json", folder)},
        .ms = {0},
        .peak_kib = 0};
    run(&save, 0);
    REQUIRE(os_read_file(path, SIZE_MAX, &text, &length) == 0);
    printf("\nFleets of profiles of %s: medians of %d rounds\n", show_bytes((double)length).text,
           FLEET_ROUNDS);
    for (int count = 1, wanted = 100; wanted <= 10000; wanted *= 10) {
        struct timed_command select = {.title = "fleet",
                                       .words = {program, "select", model, "--profile", folder},
                                       .ms = {0},
                                       .peak_kib = 0};
        for (char copy[PATH_BYTES]; count < wanted; count++)
            REQUIRE(link(path, SET_TEXT(copy, "%s/%d.json", folder, count)) == 0);
        for (int round = 0; round < FLEET_ROUNDS; round++)
            run(&select, round);
        printf("select, %5d hosts      %9.1f %9.1f\n", count, median(select.ms, FLEET_ROUNDS),
               (double)select.peak_kib / KIB);
    }
    free(text);
    run(
        &(struct timed_command){
            .title = "rm", .words = {"rm", "-r", folder}, .ms = {0}, .peak_kib = 0},
        0);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 5);
    struct timed_command cold = {.title = "cold select, ResNet-50",
                                 .words = {argv[1], "select", argv[2], "--refresh"},
                                 .ms = {0},
                                 .peak_kib = 0};
    struct timed_command warm[] = {
        {"clinfo -l", {"clinfo", "-l"}, {0}, 0},
        {"vulkaninfo --summary", {"vulkaninfo", "--summary"}, {0}, 0},
        {"list, with no cache", {argv[1], "list", "--no-cache"}, {0}, 0},
        {"warm select, ResNet-50", {argv[1], "select", argv[2]}, {0}, 0},
        {"warm select, @resnet50", {argv[1], "select", "@resnet50"}, {0}, 0},
        {"inspect, BERT-base", {argv[1], "inspect", argv[3]}, {0}, 0},
    };
    for (int round = 0; round < COLD_ROUNDS; round++)
        run(&cold, round);
    for (size_t step = 0; step < ROUNDS * LENGTH(warm); step++)
        run(&warm[step % LENGTH(warm)], (int)(step / LENGTH(warm)));

    printf("\nWhole commands: medians of %d rounds (cold: %d)\n", ROUNDS, COLD_ROUNDS);
    printf("%-24s %9s %9s  %s\n", "", "ms", "peak MiB", "as fast as clinfo");
    printf("%-24s %9.1f %9.1f\n", cold.title, median(cold.ms, COLD_ROUNDS),
           (double)cold.peak_kib / KIB);
    for (size_t i = 0; i < LENGTH(warm); i++)
        printf("%-24s %9.1f %9.1f  %.1fx\n", warm[i].title, median(warm[i].ms, ROUNDS),
               (double)warm[i].peak_kib / KIB,
               median(warm[0].ms, ROUNDS) / median(warm[i].ms, ROUNDS));
    printf("list takes %.2f of the time of clinfo and vulkaninfo together\n",
           median(warm[2].ms, ROUNDS) / (median(warm[0].ms, ROUNDS) + median(warm[1].ms, ROUNDS)));
    time_calls(argv[4], argv[2]);
    time_fleets(argv[1], argv[2]);
    return 0;
}
