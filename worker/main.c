/* accel-probe-worker: the only program that touches a device. See core/protocol.h. */
#include "core/allowance.h"
#include "core/os.h"
#include "core/profile_json.h"
#include "core/protocol.h"
#include "kernels/cpu/native.h"
#include "kernels/nnapi/session.h"
#include "kernels/opencl/session.h"
#include "kernels/survey.h"
#include "kernels/vendor/session.h"
#include "kernels/vulkan/session.h"
#include "probe/bus.h"
#include "probe/vendor.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <stdnoreturn.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct backend *const backends[API_COUNT] = {
    [ACCEL_API_NATIVE] = &native_backend, [ACCEL_API_OPENCL] = &opencl_backend,
    [ACCEL_API_VULKAN] = &vulkan_backend, [ACCEL_API_ROCM] = &rocm_backend,
    [ACCEL_API_CUDA] = &cuda_backend,     [ACCEL_API_NNAPI] = &nnapi_backend,
};

/* With whatever a driver started. */
static noreturn void end_all(void)
{
    if (getpgrp() == getpid())
        kill(0, SIGKILL);
    _exit(EXIT_FAILURE);
}

static void send_record(json_t *record)
{
    char *line = json_to_text(record, false);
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

static void send_starting(void *context, const struct test *test, const char *variant,
                          double fraction)
{
    (void)context;
    struct score pending = {.test = *test, .seconds = NAN, .spread = NAN};
    SET_TEXT(pending.implementation, "%s", variant);
    reason_set(&pending.failure, "unfinished", "the test has not ended");
    send_record(json_pack("{sosf}", "starting", score_to_json(&pending), "fraction", fraction));
}

static void send_score(void *context, const struct score *score)
{
    (void)context;
    send_record(json_pack("{so}", "score", score_to_json(score)));
}

static void send_fault_and_exit(void *context, const struct reason *fault)
{
    (void)context;
    send_record(json_pack("{s{ssss}}", "fault", "code", fault->code, "message", fault->message));
    _exit(EXIT_FAILURE);
}

static void send_device(void *device)
{
    send_record(json_pack("{so}", "device", device_to_json(device)));
}

static const char *text_in(const struct tree *request, const char *key)
{
    const char *text = tree_text(tree_get(request, key));
    return text ? text : "";
}

static int list(int (*find)(struct accel_profile *, struct accel_error *),
                struct accel_profile *profile, struct accel_error *error)
{
    int status = find(profile, error);
    for (size_t i = 0; i < profile->device_count; i++)
        if (!profile->devices[i].id[0]) /* until the library has merged and numbered them */
            SET_TEXT(profile->devices[i].id, "found%zu", i);
    if (!status)
        send_record(json_pack("{so}", "profile", profile_to_json(profile)));
    return status;
}

static int measure(const struct backend *backend, const struct tree *request, double deadline,
                   struct accel_profile *profile, struct accel_error *error)
{
    struct json_place place = {.error = error};
    int status = device_from_json(tree_get(request, "device"), profile, &place);
    if (status)
        return status;
    struct device *device = &profile->devices[0];
    if (device->route_count != 1)
        return fail(error, ACCEL_ERROR_USAGE, "bad_request", "the device must have one route");
    struct allowance allowance;
    allowance_read("", &allowance);
    survey_run(&(struct survey){
        .backend = backend,
        .device = device,
        .route = device->routes,
        .thorough = tree_is(tree_get(request, "thorough"), JSON_TRUE),
        .cache_folder = text_in(request, "cache"),
        .free_host_bytes = allowance.available_bytes,
        .now = os_now,
        .deadline = deadline,
        .starting = send_starting,
        .scored = send_score,
        .faulted = send_fault_and_exit,
        .finished = send_device,
        .context = device,
    });
    return ACCEL_OK;
}

static int serve(const struct tree *request, double started, struct accel_error *error)
{
    const char *job = text_in(request, "job"),
               *api_name = tree_get(request, "api") ? text_in(request, "api") : "native";
    const double seconds = tree_number(tree_get(request, "seconds"));
    if (tree_number(tree_get(request, "protocol")) != PROTOCOL_VERSION ||
        tree_number(tree_get(request, "suite")) != SUITE_REVISION || !job[0] || isnan(seconds))
        return fail(error, ACCEL_ERROR_USAGE, "worker_mismatch",
                    "the worker is from accel-probe " ACCEL_VERSION ", and the library is not");
    int api = word_find(api_words, api_name);
    if (api == UNKNOWN || !backends[api])
        return fail(error, ACCEL_ERROR_USAGE, "worker_mismatch", "the worker has no %s", api_name);

    struct variable variable;
    for (const char *lines = text_in(request, "environment"); environment_next(&lines, &variable);)
        setenv(variable.name, variable.value, true);
    vendor_prefer_files(text_in(request, "libraries"));

    struct accel_profile *profile = profile_new();
    int status = !profile                  ? fail_memory(error)
                 : strcmp(job, "bus") == 0 ? list(bus_find, profile, error)
                 : strcmp(job, "list") == 0
                     ? list(backends[api]->find, profile, error)
                     : measure(backends[api], request, started + seconds, profile, error);
    accel_profile_free(profile);
    return status;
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

int main(void)
{
    double started = os_now();
    struct stat socket;
    if (fstat(WORKER_SOCKET, &socket) != 0 || !S_ISSOCK(socket.st_mode)) {
        fputs("accel-probe-worker is started by libaccel-probe. Try: accel-probe --help\n", stderr);
        return ACCEL_ERROR_USAGE;
    }
    close_inherited_descriptors();
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    signal(SIGXFSZ, SIG_IGN); /* a driver whose cache is too large to write is not broken */
    pthread_t watcher;
    if (pthread_create(&watcher, NULL, end_with_caller, NULL) == 0)
        pthread_detach(watcher);

    char *text = NULL;
    size_t length = 0;
    os_read_all(WORKER_SOCKET, MAX_PROFILE_BYTES, &text, &length);
    struct arena arena = {0};
    const struct tree *request = text ? tree_parse(text, length, &arena) : NULL;
    struct accel_error error;
    int status = serve(request, started, &error);
    if (status)
        send_record(json_pack("{s{ssss}}", "error", "code", error.code, "message", error.message));
    arena_free(&arena);
    free(text);
    return status;
}
