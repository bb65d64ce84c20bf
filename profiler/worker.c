#include "profiler/worker.h"

#include "core/allowance.h"
#include "core/application_files.h"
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
#include <sys/auxv.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TICK_MS = 20 };

/* A process that is stuck in a driver may not die when it is killed. */
#define REAP_SECONDS 0.5

/* Returns 0 or an errno. */
static int spawn(const char *path, int socket, pid_t *pid)
{
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t none, all;
    /* Variables can make a loader run any library, with a setuid caller's rights. */
    char *const *variables = getauxval(AT_SECURE) || !environ ? (char *[]){NULL} : environ;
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
                                  variables);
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

static int launch(struct worker *worker)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return errno;
    worker->socket = moved_up(ends[0]);
    int theirs = moved_up(ends[1]);
    int problem =
        worker->socket < 0 || theirs < 0 ? EMFILE : spawn(worker->path, theirs, &worker->pid);
    if (theirs >= 0)
        close(theirs);
    return problem;
}

void worker_kill(struct worker *worker)
{
    siginfo_t unused;
    if (worker->phase != WORKER_RUNNING || worker->killed_at)
        return;
    /* Its number must not have gone to another process, as it may once the application has reaped
     * it. What it started may live on. */
    if (waitid(P_PID, worker->pid, &unused, WEXITED | WNOHANG | WNOWAIT) == 0 ||
        (kill(worker->pid, 0) != 0 && errno == ESRCH))
        kill(-worker->pid, SIGKILL);
    worker->killed_at = os_now();
}

/* Returns the wait status, or UNKNOWN: the application may ignore SIGCHLD or reap it first. */
static int reap(struct worker *worker)
{
    int status;
    pid_t reaped;
    worker_kill(worker);
    while (!(reaped = waitpid(worker->pid, &status, WNOHANG)) &&
           os_now() < worker->killed_at + REAP_SECONDS)
        os_sleep(0.0002);
    return reaped == worker->pid ? status : UNKNOWN;
}

static void end(struct worker *worker, enum phase phase)
{
    worker->wait_status = worker->phase == WORKER_RUNNING ? reap(worker) : UNKNOWN;
    worker->phase = worker->refusal.code[0] ? WORKER_NOT_STARTED : phase;
    if (worker->socket >= 0)
        close(worker->socket);
    free(worker->request);
    free(worker->received);
    worker->request = worker->unsent = worker->received = NULL;
}

static void run(struct worker *worker)
{
    worker->unsent = worker->request;
    const int problem = worker->request ? launch(worker) : ENOMEM;
    if (!problem) {
        allowance_pass_on(worker->pid); /* It does nothing until it has the request. */
        worker->phase = WORKER_RUNNING;
        return;
    }
    worker->out_of_memory = problem == ENOMEM;
    reason_set(&worker->refusal, problem == ENOENT ? "worker_missing" : "worker_not_started",
               "the worker %.200s could not be started: %s", worker->path, strerror(problem));
    end(worker, WORKER_NOT_STARTED);
}

void worker_start(struct worker *worker, const char *path, json_t *request)
{
    struct application_files libraries;
    application_files_find(&libraries);
    request = json_with(request, "libraries", json_string(libraries.lines));
    request = json_with(request, "protocol", json_integer(PROTOCOL_VERSION));
    request = json_with(request, "suite", json_integer(SUITE_REVISION));
    *worker =
        (struct worker){worker->receive, worker->context, .last_heard = os_now(),
                        .path = path,    .socket = -1,    .request = json_to_text(request, false)};
    run(worker);
}

static bool was_killed(const struct worker *worker)
{
    const int status = worker->wait_status;
    const int signal = status != UNKNOWN && WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    return signal == SIGKILL || signal == SIGTERM || signal == SIGINT || signal == SIGHUP;
}

/* A user's kill says nothing about a driver. The kernel's, for want of memory, will come again. */
static void end_or_restart(struct worker *worker)
{
    char *request = worker->request;
    worker->request = NULL;
    end(worker, WORKER_DIED);
    if (worker->restarted || !was_killed(worker)) {
        free(request);
        return;
    }
    *worker = (struct worker){worker->receive,      worker->context,   .last_heard = os_now(),
                              .path = worker->path, .restarted = true, .socket = -1,
                              .request = request};
    run(worker);
}

void worker_stop(struct worker *worker)
{
    if (worker->phase == WORKER_RUNNING)
        end(worker, WORKER_STOPPED);
}

static void send_some(struct worker *worker)
{
    ssize_t sent =
        send(worker->socket, worker->unsent, strlen(worker->unsent), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent < 0 && errno != EAGAIN && errno != EINTR)
        worker->unsent += strlen(worker->unsent); /* it has gone, which reading will show */
    worker->unsent += MAX(sent, 0);
    if (!*worker->unsent)
        shutdown(worker->socket, SHUT_WR);
}

static enum verdict hear(struct worker *worker, const struct tree *record)
{
    const struct tree *error = tree_get(record, "error");
    const char *message = tree_text(tree_get(error, "message"));
    worker->last_heard = os_now();
    if (!error)
        return worker->receive(worker->context, record);
    reason_set(&worker->refusal, "worker_refused", "%s", message ? message : "the worker refused");
    return FINISHED;
}

/* The socket does not show it while a process that a driver forked holds the other end. */
static bool has_exited(pid_t pid)
{
    siginfo_t child = {0};
    return waitid(P_PID, pid, &child, WEXITED | WNOHANG | WNOWAIT) == 0 ? child.si_pid
                                                                        : errno == ECHILD;
}

static enum verdict receive_some(struct worker *worker)
{
    enum { CHUNK = 16384 };
    if (worker->length >= MAX_PROFILE_BYTES)
        return NONSENSE;
    char *grown = realloc(worker->received, worker->length + CHUNK);
    if (!grown)
        return NO_MEMORY;
    worker->received = grown;
    const bool alive = !has_exited(worker->pid);
    ssize_t got = recv(worker->socket, grown + worker->length, CHUNK, MSG_DONTWAIT);
    if (got <= 0)
        return got < 0 && ((errno == EAGAIN && alive) || errno == EINTR) ? CARRY_ON : GONE;

    enum verdict verdict = CARRY_ON;
    char *line = grown, *stop = grown + worker->length + got;
    for (char *newline; verdict == CARRY_ON && (newline = memchr(line, '\n', stop - line));
         line = newline + 1) {
        struct arena arena = {0};
        const struct tree *record = tree_parse(line, newline - line, &arena);
        verdict = record ? hear(worker, record) : arena.exhausted ? NO_MEMORY : NONSENSE;
        arena_free(&arena);
    }
    worker->length = stop - line;
    memmove(grown, line, worker->length);
    return verdict;
}

double workers_serve(struct worker *const *workers, size_t count, double deadline)
{
    struct pollfd sockets[MAX_WORKERS];
    struct worker *running[MAX_WORKERS];
    size_t served = 0;
    for (size_t i = 0; i < count && served < MAX_WORKERS; i++) {
        if (workers[i]->phase != WORKER_RUNNING)
            continue;
        const short events = *workers[i]->unsent ? POLLIN | POLLOUT : POLLIN;
        sockets[served] = (struct pollfd){workers[i]->socket, events, 0};
        running[served++] = workers[i];
    }
    const double before = os_now();
    if (served)
        poll(sockets, served, (int)fmax(fmin(ceil((deadline - before) * 1000), TICK_MS), 0));
    const double slept = os_now() - before;
    for (size_t i = 0; i < served; i++) {
        if (sockets[i].revents & POLLOUT)
            send_some(running[i]);
        enum verdict verdict = receive_some(running[i]);
        running[i]->out_of_memory = verdict == NO_MEMORY;
        if (verdict == GONE)
            end_or_restart(running[i]);
        else if (verdict != CARRY_ON)
            end(running[i], verdict == FINISHED ? WORKER_FINISHED : WORKER_DIED);
    }
    return slept;
}

void worker_explain(const struct worker *worker, const char *subject, struct reason *reason)
{
    const int status = worker->wait_status;
    if (worker->phase == WORKER_NOT_STARTED)
        *reason = worker->refusal;
    else if (worker->phase != WORKER_DIED && worker->phase != WORKER_FINISHED)
        reason_set(reason, "timeout", "%s did not answer within the budget", subject);
    else if (status != UNKNOWN && WIFSIGNALED(status) && WTERMSIG(status) != SIGKILL)
        reason_set(reason, "worker_crashed", "%s crashed with signal %d", subject,
                   WTERMSIG(status));
    else if (status != UNKNOWN && WIFEXITED(status))
        reason_set(reason, "worker_crashed", "%s exited with status %d before it had answered",
                   subject, WEXITSTATUS(status));
    else
        reason_set(reason, "worker_crashed", "%s gave no proper answer", subject);
}
