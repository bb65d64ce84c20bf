/* Programs under a deadline. They write to files and are never waited for blindly, so that one that
 * is stuck in a driver, where not even SIGKILL ends it, cannot hold the kit up. */
#include "os/file.h"
#include "os/os.h"
#include "tools/linux/hardware-kit/kit.h"

#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <stdnoreturn.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_OUTPUT_BYTES = 64 << 20, KEPT_ERROR_BYTES = 2000, MAX_WORDS = 40 };

#define POLL_SECONDS 0.001
/* A process gets this long after each of SIGTERM and SIGKILL. */
#define GRACE_SECONDS 1.0

volatile sig_atomic_t interrupted;

double seconds_left(const struct kit *kit)
{
    return interrupted ? 0 : fmax(kit->deadline - os_now(), 0);
}

void use_cache(const struct kit *kit, const char *name)
{
    setenv("ACCEL_PROBE_CACHE", formatted("%s/cache-%s", kit->work, name), true);
}

void use_driver_cache(const struct kit *kit, const char *name)
{
    static const char *const variables[] = {
        "XDG_CACHE_HOME",      "CUDA_CACHE_PATH",       "__GL_SHADER_DISK_CACHE_PATH",
        "AMD_COMGR_CACHE_DIR", "MIOPEN_USER_DB_PATH",   "MIOPEN_CUSTOM_CACHE_DIR",
        "POCL_CACHE_DIR",      "MESA_SHADER_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR",
        "TRITON_CACHE_DIR",
    };
    FOR_EACH(variable, variables, LENGTH(variables)) {
        const char *folder = formatted("%s/drivers-%s/%s", kit->work, name, *variable);
        os_make_folders(folder);
        setenv(*variable, folder, true);
    }
}

static bool redirect(int descriptor, const char *path, int flags)
{
    const int file = open(path, flags, 0600);
    return file == descriptor || (file >= 0 && dup2(file, descriptor) >= 0 && close(file) == 0);
}

static noreturn void become(const struct process *process, const char *const *words)
{
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    if (redirect(STDIN_FILENO, "/dev/null", O_RDONLY) &&
        redirect(STDOUT_FILENO, process->out, O_WRONLY | O_CREAT) &&
        redirect(STDERR_FILENO, process->err, O_WRONLY | O_CREAT))
        execvp(words[0], (char *const *)words);
    _exit(NOT_INSTALLED);
}

struct process process_start(struct kit *kit, const char *name, const char *const *words)
{
    static int count;
    struct process process = {.name = name, .started = os_now(), .status = UNKNOWN};
    process.out = formatted("%s/%d.out", kit->work, ++count);
    process.err = formatted("%s/%d.err", kit->work, count);
    process.ending = NO_TIME;
    if (seconds_left(kit) <= 0)
        return process;
    const pid_t pid = fork();
    if (pid == 0)
        become(&process, words);
    if (pid > 0)
        setpgid(pid, pid);
    process.pid = MAX(pid, 0);
    process.ending = pid > 0 ? "is still running" : "could not be started";
    return process;
}

static bool has_ended(struct process *process)
{
    int status;
    if (process->pid && waitpid(process->pid, &status, WNOHANG) == process->pid) {
        process->pid = 0;
        process->seconds = os_now() - process->started;
        process->status = WIFEXITED(status) ? WEXITSTATUS(status) : UNKNOWN;
        process->ending = WIFEXITED(status) ? formatted("ended with status %d", process->status)
                                            : formatted("died of signal %d", WTERMSIG(status));
    }
    return !process->pid;
}

bool process_wait(const struct kit *kit, struct process *process, double seconds)
{
    for (const double end = os_now() + seconds;
         !has_ended(process) && os_now() < end && seconds_left(kit) > 0;)
        os_sleep(POLL_SECONDS);
    return !process->pid;
}

static void stop(struct process *process)
{
    static const int signals[] = {SIGTERM, SIGKILL};
    FOR_EACH(number, signals, LENGTH(signals)) {
        if (process->pid)
            kill(-process->pid, *number);
        for (const double end = os_now() + GRACE_SECONDS; !has_ended(process) && os_now() < end;)
            os_sleep(POLL_SECONDS);
    }
    process->pid = 0;
    process->seconds = os_now() - process->started;
    process->ending = process->status == 0 ? "ended when asked"
                      : interrupted        ? "was interrupted"
                                           : "was stopped at its deadline";
}

static char *read_output(const char *path)
{
    char *text;
    size_t length;
    return os_read_file(path, MAX_OUTPUT_BYTES, &text, &length) == 0 ? text : formatted("%s", "");
}

/* Only the last whole lines are kept, since a name that is cut in half could not be taken out. */
static void put_error_lines(struct json *lines, const struct process *process)
{
    char *text = read_output(process->err), *rest;
    if (strlen(text) > KEPT_ERROR_BYTES)
        text = strchrnul(text + strlen(text) - KEPT_ERROR_BYTES, '\n');
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        json_put_string(lines, NULL, text_clean(line));
}

struct json *process_finish(struct kit *kit, struct process *process)
{
    if (!has_ended(process))
        stop(process);
    struct json *run = json_put_object(kit->runs, NULL);
    json_put_string(run, "step", kit->step);
    json_put_string(run, "name", process->name);
    json_put_real(run, "seconds", process->seconds);
    json_put_string(run, "ending", process->ending);
    put_error_lines(json_put_array(run, "stderr"), process);
    return run;
}

/* Drivers may print lines of their own in between. */
const struct json *process_lines(struct kit *kit, const struct process *process)
{
    struct json *lines = json_new(JSON_TYPE_ARRAY, &kit->arena);
    char *text = read_output(process->out), *rest;
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        const struct json *object =
            line[0] == '{' ? json_parse(line, strlen(line), &kit->arena, NULL) : NULL;
        if (object)
            json_put(lines, NULL, object);
    }
    free(text);
    return lines;
}

const struct json *run_for_lines(struct kit *kit, const char *name, const char *const *words,
                                 double seconds, struct process *process)
{
    *process = process_start(kit, name, words);
    process_wait(kit, process, seconds);
    struct json *run = process_finish(kit, process);
    const struct json *lines = process_lines(kit, process);
    json_put(run, "output", lines);
    return lines;
}

struct probe_call call_probe(struct kit *kit, const char *name, const char *const *words)
{
    const char *command[MAX_WORDS] = {formatted("%s/accel-probe", kit->programs)};
    struct json *arguments = json_new(JSON_TYPE_ARRAY, &kit->arena);
    size_t count = 1;
    for (; *words && count < MAX_WORDS - 2; words++) {
        command[count++] = *words;
        json_put_string(arguments, NULL, *words);
    }
    command[count] = "--json";
    struct process process = process_start(kit, name, command);
    process_wait(kit, &process, INFINITY);
    struct json *run = process_finish(kit, &process);
    const char *output = read_output(process.out);
    struct probe_call call = {.json = json_parse(output, strlen(output), &kit->arena, NULL),
                              .seconds = process.seconds};
    if (at(call.json, "error"))
        call.failure = text_at(call.json, "error.message");
    else if (process.status != 0 || !call.json)
        call.failure = formatted("accel-probe %s", process.ending);
    json_put(run, "arguments", arguments);
    json_remove(call.json, "hosts");            /* It only repeats the choice. */
    if (call.json && !at(call.json, "devices")) /* Profiles are kept by name. */
        json_put(run, "output", call.json);
    return call;
}

const char *show_choice(struct probe_call call)
{
    const struct json *choice = at(call.json, "choice");
    return call.failure ? call.failure
                        : formatted("%s by %s, %s, %s", text_at(choice, "device"),
                                    text_at(choice, "api"), text_at(choice, "basis"),
                                    show_duration(number_at(choice, "latency_ms")).text);
}
