#include "profiler/worker.h"

#include "base/text.h"
#include "core/fields.h"
#include "core/profile.h"
#include "os/linux/application_files.h"
#include "os/host.h"
#include "profiler/worker_environment.h"
#include "worker/protocol.h"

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

enum { TICK_MS = 20 };

/* A process that is stuck in a driver may not die when it is killed. */
#define REAP_SECONDS 0.5

/* Returns 0 or an errno. */
static int spawn(const char *path, int socket, pid_t *pid)
{
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t none, all;
    sigemptyset(&none);
    /* With glibc 2.17 the child exits if a signal in the set cannot be reset: SIGKILL, SIGSTOP, and
     * the real-time signals that the C library keeps for itself. */
    sigemptyset(&all);
    for (int signal = 1; signal <= SIGRTMAX; signal++)
        if (signal != SIGKILL && signal != SIGSTOP && (signal <= SIGSYS || signal >= SIGRTMIN))
            sigaddset(&all, signal);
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
        char **variables = worker_environment();
        problem = problem || variables ? problem : ENOMEM;
        if (!problem)
            problem = posix_spawn(pid, path, &files, &attributes, (char *[]){(char *)path, NULL},
                                  variables);
        free((void *)variables);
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
    if (!worker->is_alive || worker->killed_at)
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

static void release_request(struct worker *worker)
{
    free(worker->request);
    free(worker->received);
    worker->request = worker->unsent = worker->received = NULL;
    worker->length = 0;
}

static void end(struct worker *worker, enum worker_phase phase)
{
    worker->wait_status = worker->is_alive ? reap(worker) : UNKNOWN;
    worker->is_alive = false;
    worker->phase = worker->refusal.code ? WORKER_NOT_STARTED : phase;
    if (worker->socket >= 0)
        close(worker->socket);
    release_request(worker);
}

/* Starts a process, and forgets any earlier one. */
static void run(struct worker *worker, const char *path, char *request)
{
    *worker = (struct worker){.receive = worker->receive,
                              .context = worker->context,
                              .api = worker->api,
                              .persistent = worker->persistent,
                              .last_heard = os_now(),
                              .path = path,
                              .socket = -1,
                              .request = request,
                              .unsent = request};
    const int problem = worker->request ? launch(worker) : ENOMEM;
    if (!problem) {
        allowance_pass_on(worker->pid); /* It does nothing until it has the request. */
        worker->phase = WORKER_RUNNING;
        worker->is_alive = true;
        return;
    }
    worker->out_of_memory = problem == ENOMEM;
    reason_set(&worker->refusal,
               problem == ENOENT ? REASON_WORKER_MISSING : REASON_WORKER_NOT_STARTED,
               "the worker %.200s could not be started: %s", worker->path, strerror(problem));
    end(worker, WORKER_NOT_STARTED);
}

struct json *worker_new_request(const char *job)
{
    struct json *request = json_new_document();
    json_put_string(request, "job", job);
    return request;
}

void worker_start(struct worker *worker, const char *path, struct json *request)
{
    struct application_files libraries;
    application_files_find(&libraries);
    json_put_string(request, "libraries", libraries.lines);
    json_put_integer(request, "protocol", PROTOCOL_VERSION);
    json_put_integer(request, "suite", SUITE_REVISION);
    char *text = json_finish(request, JSON_STYLE_COMPACT);
    if (!worker->is_alive || !text) {
        worker_stop(worker);
        run(worker, path, text);
        return;
    }
    worker->request = worker->unsent = text;
    worker->phase = WORKER_RUNNING;
    worker->last_heard = os_now();
    worker->is_reused = true;
    worker->has_spoken = worker->restarted = false;
}

static bool died_of_a_kill(const struct worker *worker)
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
    worker->was_killed = died_of_a_kill(worker);
    /* One that died while it was idle has not met this request. */
    const bool was_stale = worker->is_reused && !worker->has_spoken;
    if (!was_stale && (worker->restarted || !worker->was_killed)) {
        free(request);
        return;
    }
    run(worker, worker->path, request);
    worker->restarted = !was_stale;
}

void worker_stop(struct worker *worker)
{
    if (worker->is_alive)
        end(worker, worker->phase == WORKER_RUNNING ? WORKER_STOPPED : worker->phase);
}

static void send_some(struct worker *worker)
{
    ssize_t sent =
        send(worker->socket, worker->unsent, strlen(worker->unsent), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent < 0 && errno != EAGAIN && errno != EINTR)
        worker->unsent += strlen(worker->unsent); /* it has gone, which reading will show */
    worker->unsent += MAX(sent, 0);
    if (!*worker->unsent && !worker->persistent)
        shutdown(worker->socket, SHUT_WR);
}

static enum record_status handle_record(struct worker *worker, const struct json *record)
{
    const struct json *error = json_get(record, "error");
    const char *message = json_text(json_get(error, "message"));
    const struct json *waiting = json_get(record, "waiting");
    worker->last_heard = os_now();
    worker->has_spoken = true;
    worker->is_waiting = json_is(waiting, JSON_TYPE_TRUE);
    if (waiting)
        return RECORD_MORE;
    if (!error)
        return worker->receive(worker->context, record);
    reason_set(&worker->refusal, REASON_WORKER_REFUSED, "%s",
               message ? message : "the worker refused");
    return RECORD_LAST;
}

/* The socket does not show it while a process that a driver forked holds the other end. */
static bool has_exited(pid_t pid)
{
    siginfo_t child = {0};
    return waitid(P_PID, pid, &child, WEXITED | WNOHANG | WNOWAIT) == 0 ? child.si_pid
                                                                        : errno == ECHILD;
}

void worker_drain(struct worker *worker, double seconds)
{
    shutdown(worker->socket, SHUT_RDWR);
    for (const double until = os_now() + seconds; !has_exited(worker->pid) && os_now() < until;)
        os_sleep(0.001);
}

static void take_answer(struct worker *worker)
{
    if (!worker->persistent || worker->refusal.code) {
        end(worker, WORKER_FINISHED);
        return;
    }
    worker->phase = WORKER_FINISHED;
    worker->wait_status = UNKNOWN;
    release_request(worker);
}

static enum record_status receive_some(struct worker *worker)
{
    enum { CHUNK = 16384 };
    if (worker->length >= MAX_PROFILE_BYTES)
        return RECORD_INVALID;
    char *grown = realloc(worker->received, worker->length + CHUNK);
    if (!grown)
        return RECORD_NO_MEMORY;
    worker->received = grown;
    const bool alive = !has_exited(worker->pid);
    ssize_t got = recv(worker->socket, grown + worker->length, CHUNK, MSG_DONTWAIT);
    if (got <= 0)
        return got < 0 && ((errno == EAGAIN && alive) || errno == EINTR) ? RECORD_MORE : RECORD_EOF;

    enum record_status status = RECORD_MORE;
    char *line = grown, *stop = grown + worker->length + got;
    for (char *newline; status == RECORD_MORE && (newline = memchr(line, '\n', stop - line));
         line = newline + 1) {
        struct arena arena = {0};
        const struct json *record = json_parse(line, newline - line, &arena, NULL);
        status = record            ? handle_record(worker, record)
                 : arena.exhausted ? RECORD_NO_MEMORY
                                   : RECORD_INVALID;
        arena_free(&arena);
    }
    worker->length = stop - line;
    memmove(grown, line, worker->length);
    return status;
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
        enum record_status status = receive_some(running[i]);
        running[i]->out_of_memory = status == RECORD_NO_MEMORY;
        if (status == RECORD_EOF)
            end_or_restart(running[i]);
        else if (status == RECORD_LAST)
            take_answer(running[i]);
        else if (status != RECORD_MORE)
            end(running[i], WORKER_DIED);
    }
    return slept;
}

void worker_explain(const struct worker *worker, const char *subject, struct reason *reason)
{
    const int status = worker->wait_status;
    if (worker->phase == WORKER_NOT_STARTED)
        *reason = worker->refusal;
    else if (worker->phase != WORKER_DIED && worker->phase != WORKER_FINISHED)
        reason_set(reason, REASON_TIMEOUT, "%s did not answer within the budget", subject);
    else if (status != UNKNOWN && WIFSIGNALED(status) && WTERMSIG(status) != SIGKILL)
        reason_set(reason, REASON_WORKER_CRASHED, "%s crashed with signal %d", subject,
                   WTERMSIG(status));
    else if (status != UNKNOWN && WIFEXITED(status))
        reason_set(reason, REASON_WORKER_CRASHED, "%s exited with status %d before it had answered",
                   subject, WEXITSTATUS(status));
    else
        reason_set(reason, REASON_WORKER_CRASHED, "%s gave no proper answer", subject);
}
