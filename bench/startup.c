/* How long whole commands take, in turn with clinfo and vulkaninfo, which only list devices.
 * Usage: startup ACCEL_PROBE RESNET50_ONNX BERT_ONNX, with ACCEL_PROBE_CACHE set. */
#include "bench/bench.h"
#include "core/os.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { COLD_ROUNDS = 9, ROUNDS = 101 };

struct command {
    const char *title;
    char *words[5];
    double ms[ROUNDS];
    long peak_kib; /* the largest of it and its children */
};

static void run(struct command *command, int round)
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

int main(int argc, char **argv)
{
    REQUIRE(argc == 4);
    struct command cold = {
        "cold select, ResNet-50", {argv[1], "select", argv[2], "--refresh"}, {0}, 0};
    struct command warm[] = {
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

    printf("\nWhole commands: medians of %d turns (cold: %d)\n", ROUNDS, COLD_ROUNDS);
    printf("%-24s %9s %9s  %s\n", "", "ms", "peak MiB", "as fast as clinfo");
    printf("%-24s %9.1f %9.1f\n", cold.title, median(cold.ms, COLD_ROUNDS),
           (double)cold.peak_kib / KIB);
    for (size_t i = 0; i < LENGTH(warm); i++)
        printf("%-24s %9.1f %9.1f  %.1fx\n", warm[i].title, median(warm[i].ms, ROUNDS),
               (double)warm[i].peak_kib / KIB,
               median(warm[0].ms, ROUNDS) / median(warm[i].ms, ROUNDS));
    printf("list takes %.2f of the time of clinfo and vulkaninfo together\n",
           median(warm[2].ms, ROUNDS) / (median(warm[0].ms, ROUNDS) + median(warm[1].ms, ROUNDS)));
    return 0;
}
