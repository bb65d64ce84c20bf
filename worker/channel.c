#include "worker/channel.h"

#include "core/fields.h"
#include "os/os.h"
#include "worker/protocol.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <stdnoreturn.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

static atomic_bool is_ending, has_kernels_in_flight;

/* With whatever a driver started. */
static noreturn void end_all(void)
{
    if (getpgrp() == getpid())
        kill(0, SIGKILL);
    _exit(EXIT_FAILURE);
}

void channel_send(struct json *record)
{
    char *line = json_finish(record, JSON_STYLE_COMPACT);
    if (!line)
        _exit(EXIT_FAILURE);
    for (const char *at = line; *at;) {
        ssize_t sent = send(WORKER_SOCKET, at, strlen(at), MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            end_all();
        at += MAX(sent, 0);
    }
    free(line);
}

void channel_send_waiting(bool is_waiting)
{
    struct json *record = json_new_document();
    json_put_bool(record, "waiting", is_waiting);
    channel_send(record);
}

void channel_begin_kernels(void)
{
    has_kernels_in_flight = true;
    if (is_ending)
        end_all();
}

void channel_end_kernels(void)
{
    has_kernels_in_flight = false;
}

const char *channel_request_text(const struct json *request, const char *key)
{
    const char *text = json_text(json_get(request, key));
    return text ? text : "";
}

/* The library's end closes when it gives up or its process dies, unless a fork of that has it too.
 */
static void *end_with_caller(void *unused)
{
    enum { GLANCE_MS = 250 };
    (void)unused;
    struct pollfd socket = {.fd = WORKER_SOCKET}; /* a hang-up is reported unasked */
    for (const pid_t parent = getppid(); getppid() == parent && poll(&socket, 1, GLANCE_MS) <= 0;)
        continue;
    /* Killing a client of NVIDIA's MPS with kernels in flight can break the server for others. */
    is_ending = true;
    for (const double until = os_now() + DRAIN_SECONDS; has_kernels_in_flight && os_now() < until;)
        os_sleep(0.001);
    end_all();
}

/* Holding the application's pipes or locks open would stall whoever waits on them. */
static void close_inherited_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    for (int fd = WORKER_SOCKET + 1; !folder && fd < 1024; fd++)
        close(fd);
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        long fd = strtol(entry->d_name, NULL, 10);
        if (fd > WORKER_SOCKET && fd != dirfd(folder))
            close((int)fd);
    }
    if (folder)
        closedir(folder);
    fcntl(WORKER_SOCKET, F_SETFD, FD_CLOEXEC);
}

/* When memory runs out, the kernel must kill this process and not the application. */
static void volunteer_for_oom_killer(void)
{
    FILE *adjustment = fopen("/proc/self/oom_score_adj", "we");
    if (adjustment) {
        fputs("1000", adjustment);
        fclose(adjustment);
    }
}

void channel_open(void)
{
    close_inherited_descriptors();
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    signal(SIGXFSZ, SIG_IGN); /* a driver whose cache is too large to write is not broken */
    volunteer_for_oom_killer();
    pthread_t watcher;
    if (pthread_create(&watcher, NULL, end_with_caller, NULL) == 0)
        pthread_detach(watcher);
}
