#include "cli/child.h"

#include "cli/cli.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum { OUT, ERR, STREAM_COUNT };
enum {
    CHUNK_BYTES = 16384,
    LAST_CHUNKS = 64,  /* the most that a pipe holds; a process that escaped may write for ever */
    REAPING_MS = 2000, /* a process that is stuck in a driver outlasts SIGKILL */
};

struct stream {
    int fd;
    char line[LINE_BYTES];
    size_t length;
};

struct watch {
    const struct child *child;
    struct stream streams[STREAM_COUNT];
    int signals;
    pid_t pid;
};

static void end_line(struct watch *watch, int which)
{
    struct stream *stream = &watch->streams[which];
    stream->line[stream->length] = '\0';
    if (stream->length)
        watch->child->on_line(watch->child->context, which == ERR, stream->line);
    stream->length = 0;
}

/* False when there is nothing to read just now. */
static bool read_chunk(struct watch *watch, int which)
{
    struct stream *stream = &watch->streams[which];
    char chunk[CHUNK_BYTES];
    const ssize_t got = stream->fd < 0 ? -1 : read(stream->fd, chunk, sizeof chunk);
    if (got == 0) {
        close(stream->fd);
        stream->fd = -1;
    }
    for (ssize_t i = 0; i < got; i++) {
        const bool ends = chunk[i] == '\n' || chunk[i] == '\r';
        const bool blank = chunk[i] == ' ' || chunk[i] == '\t' || !chunk[i];
        /* At a blank if possible, so that a word stays whole. */
        if (ends || stream->length >= (blank ? LINE_BYTES * 3 / 4 : LINE_BYTES - 1))
            end_line(watch, which);
        if (!ends && (!blank || stream->length))
            stream->line[stream->length++] = blank ? ' ' : chunk[i];
    }
    return got > 0;
}

/* In a session of its own: one signal reaches all of it, and it cannot wait for the terminal. */
static int spawn(struct watch *watch, const int *outputs, const sigset_t *mask)
{
    const struct child *child = watch->child;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
    const bool prepared =
        !posix_spawn_file_actions_adddup2(&actions, outputs[OUT], STDOUT_FILENO) &&
        !posix_spawn_file_actions_adddup2(&actions, outputs[ERR], STDERR_FILENO) &&
        !posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    const int problem = prepared ? posix_spawnp(&watch->pid, child->arguments[0], &actions,
                                                &attributes, child->arguments, child->environment)
                                 : ENOMEM;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return problem;
}

/* Returns 0 or an errno. */
static int start(struct watch *watch, const sigset_t *mask)
{
    int outputs[STREAM_COUNT] = {-1, -1}, problem = 0;
    for (int which = 0; which < STREAM_COUNT && !problem; which++) {
        int ends[2] = {-1, -1};
        if (pipe2(ends, O_CLOEXEC) != 0 || fcntl(ends[0], F_SETFL, O_NONBLOCK) != 0)
            problem = errno;
        watch->streams[which].fd = ends[0];
        outputs[which] = ends[1];
    }
    if (!problem)
        problem = spawn(watch, outputs, mask);
    for (int which = 0; which < STREAM_COUNT; which++)
        if (outputs[which] >= 0)
            close(outputs[which]);
    return problem;
}

/* The child stays a zombie, so that its group's id cannot pass to another before the kill. */
static struct ending await_end(struct watch *watch)
{
    const double deadline = seconds_now() + watch->child->timeout_ms / 1000;
    for (;;) {
        struct signalfd_siginfo caught;
        siginfo_t end = {0};
        while (read(watch->signals, &caught, sizeof caught) > 0)
            if (caught.ssi_signo != SIGCHLD)
                return (struct ending){INTERRUPTED, (int)caught.ssi_signo};
        if (waitid(P_PID, watch->pid, &end, WEXITED | WNOHANG | WNOWAIT) == 0 && end.si_pid)
            return (struct ending){end.si_code == CLD_EXITED ? EXITED : KILLED, end.si_status};
        const double left_ms = (deadline - seconds_now()) * 1000;
        if (left_ms <= 0)
            return (struct ending){TIMED_OUT, 0};
        struct pollfd fds[] = {{.fd = watch->streams[OUT].fd, .events = POLLIN},
                               {.fd = watch->streams[ERR].fd, .events = POLLIN},
                               {.fd = watch->signals, .events = POLLIN}};
        poll(fds, STREAM_COUNT + 1, (int)fmin(ceil(left_ms), 60000));
        read_chunk(watch, OUT);
        read_chunk(watch, ERR);
    }
}

/* Also after a success: what it left running would disturb the next run. */
static void finish(struct watch *watch)
{
    kill(-watch->pid, SIGKILL);
    for (int ms = 0; ms < REAPING_MS && waitpid(watch->pid, NULL, WNOHANG) == 0; ms++)
        poll(NULL, 0, 1);
    for (int which = 0; which < STREAM_COUNT; which++) {
        for (int i = 0; i < LAST_CHUNKS && read_chunk(watch, which); i++)
            continue;
        end_line(watch, which);
    }
}

/* Those that would end us, unless we were told to ignore them, as by nohup. */
static void signals_to_watch(sigset_t *set)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    sigemptyset(set);
    sigaddset(set, SIGCHLD);
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++) {
        struct sigaction action;
        if (sigaction(endings[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(set, endings[i]);
    }
}

struct ending child_run(const struct child *child)
{
    sigset_t watched, before;
    signals_to_watch(&watched);
    signal(SIGCHLD, SIG_DFL); /* if it is ignored, the exit status is lost */
    sigprocmask(SIG_BLOCK, &watched, &before);
    struct watch watch = {child,
                          {{.fd = -1}, {.fd = -1}},
                          .signals = signalfd(-1, &watched, SFD_NONBLOCK | SFD_CLOEXEC)};
    struct ending ending = {NOT_STARTED, watch.signals < 0 ? errno : start(&watch, &before)};
    if (!ending.number) {
        ending = await_end(&watch);
        finish(&watch);
    }
    for (int which = 0; which < STREAM_COUNT; which++)
        if (watch.streams[which].fd >= 0)
            close(watch.streams[which].fd);
    if (watch.signals >= 0)
        close(watch.signals);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return ending;
}
