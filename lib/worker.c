#include "lib/worker.h"

#include "core/fields.h"
#include "core/profile.h"
#include "core/protocol.h"
#include "core/text.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TICK_MS = 50 };

/* A process that is stuck in a driver may not die when it is killed. */
#define REAP_SECONDS 0.5

struct link {
    int socket;
    char *request, *unsent;
    char *received; /* the start of a record whose end is still to come */
    size_t length;
};

/* Returns 0 or an errno. */
static int spawn(const char *path, int socket, pid_t *pid)
{
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    int problem = posix_spawn_file_actions_init(&files);
    if (problem)
        return problem;
    problem = posix_spawnattr_init(&attributes);
    if (!problem) {
        /* A group of its own, so that whatever it starts can be killed with it. */
        posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK |
                                                  POSIX_SPAWN_SETSIGDEF);
        posix_spawnattr_setsigmask(&attributes, &none);
        posix_spawnattr_setsigdefault(&attributes, &all);
        problem = posix_spawn_file_actions_adddup2(&files, socket, WORKER_SOCKET);
        for (int fd = 0; fd < WORKER_SOCKET && !problem; fd++)
            problem = posix_spawn_file_actions_addopen(&files, fd, "/dev/null", O_RDWR, 0);
        if (!problem)
            problem = posix_spawn(pid, path, &files, &attributes, (char *[]){(char *)path, NULL},
                                  environ);
        posix_spawnattr_destroy(&attributes);
    }
    posix_spawn_file_actions_destroy(&files);
    return problem;
}

/* Above the standard streams, which may be closed, and above the worker's own number for it. */
static int moved_up(int fd)
{
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, WORKER_SOCKET + 1);
    close(fd);
    return moved;
}

static int start(const char *path, struct link *link, pid_t *pid)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return errno;
    link->socket = moved_up(ends[0]);
    int theirs = moved_up(ends[1]);
    int problem = link->socket < 0 || theirs < 0 ? EMFILE : spawn(path, theirs, pid);
    if (theirs >= 0)
        close(theirs);
    return problem;
}

static void send_some(struct link *link)
{
    ssize_t sent =
        send(link->socket, link->unsent, strlen(link->unsent), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent < 0 && errno != EAGAIN && errno != EINTR)
        *link->unsent = '\0'; /* it has gone, which reading will show */
    link->unsent += MAX(sent, 0);
    if (!*link->unsent)
        shutdown(link->socket, SHUT_WR);
}

static enum verdict receive_some(const struct errand *errand, struct link *link)
{
    enum { CHUNK = 16384 };
    char *grown =
        link->length < MAX_PROFILE_BYTES ? realloc(link->received, link->length + CHUNK) : NULL;
    if (!grown)
        return NONSENSE;
    link->received = grown;
    ssize_t got = recv(link->socket, grown + link->length, CHUNK, MSG_DONTWAIT);
    if (got <= 0)
        return got < 0 && (errno == EAGAIN || errno == EINTR) ? CARRY_ON : NONSENSE;

    enum verdict verdict = CARRY_ON;
    char *line = grown, *end = grown + link->length + got;
    for (char *newline; verdict == CARRY_ON && (newline = memchr(line, '\n', end - line));
         line = newline + 1) {
        json_t *record = json_loadb(line, newline - line, 0, NULL);
        verdict = record ? errand->receive(errand->context, record) : NONSENSE;
        json_decref(record);
    }
    link->length = end - line;
    memmove(grown, line, link->length);
    return verdict;
}

static enum ending converse(const struct errand *errand, struct link *link)
{
    static const enum ending endings[] = {
        [FINISHED] = WORKER_FINISHED, [NONSENSE] = WORKER_DIED, [CANCEL] = WORKER_CANCELLED};
    for (double left; (left = errand->deadline - os_now()) > 0;) {
        struct pollfd ready = {link->socket, (short)(POLLIN | (*link->unsent ? POLLOUT : 0)), 0};
        poll(&ready, 1, (int)fmin(ceil(left * 1000), TICK_MS));
        if (ready.revents & POLLOUT)
            send_some(link);
        enum verdict verdict = ready.revents & ~POLLOUT ? receive_some(errand, link)
                                                        : errand->receive(errand->context, NULL);
        if (verdict != CARRY_ON)
            return endings[verdict];
    }
    return WORKER_TIMED_OUT;
}

/* Returns the wait status, or UNKNOWN: the application may ignore SIGCHLD or reap it first. */
static int stop(pid_t pid)
{
    /* While it is unreaped, its number cannot have gone to another process. */
    siginfo_t unused;
    if (waitid(P_PID, pid, &unused, WEXITED | WNOHANG | WNOWAIT) != 0)
        return UNKNOWN;
    kill(-pid, SIGKILL);
    int status;
    for (double end = os_now() + REAP_SECONDS; os_now() < end; os_sleep(0.0002)) {
        pid_t reaped = waitpid(pid, &status, WNOHANG);
        if (reaped)
            return reaped == pid ? status : UNKNOWN;
    }
    return UNKNOWN;
}

static void explain(enum ending ending, int status, struct reason *reason)
{
    if (ending == WORKER_TIMED_OUT)
        reason_set(reason, "timeout", "the worker did not answer within the budget");
    else if (status != UNKNOWN && WIFSIGNALED(status) && WTERMSIG(status) != SIGKILL)
        reason_set(reason, "worker_crashed", "the worker crashed with signal %d", WTERMSIG(status));
    else if (status != UNKNOWN && WIFEXITED(status))
        reason_set(reason, "worker_crashed",
                   "the worker exited with status %d before it had answered", WEXITSTATUS(status));
    else
        reason_set(reason, "worker_crashed", "the worker gave no proper answer");
}

enum ending worker_run(const struct errand *errand, json_t *request, struct reason *reason)
{
    request = json_with(request, "protocol", json_integer(PROTOCOL_VERSION));
    request = json_with(request, "suite", json_integer(SUITE_REVISION));
    struct link link = {.socket = -1, .request = json_to_text(request, false)};
    link.unsent = link.request;
    pid_t pid = 0;
    enum ending ending = WORKER_NOT_STARTED;
    int problem = link.request ? start(errand->path, &link, &pid) : ENOMEM;
    if (problem) {
        reason_set(reason, problem == ENOENT ? "worker_missing" : "worker_not_started",
                   "the worker %.200s could not be started: %s", errand->path, strerror(problem));
    } else {
        ending = converse(errand, &link);
        int status = stop(pid);
        if (ending != WORKER_FINISHED)
            explain(ending, status, reason);
    }
    if (link.socket >= 0)
        close(link.socket);
    free(link.request);
    free(link.received);
    return ending;
}
