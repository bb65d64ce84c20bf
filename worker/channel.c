#include "worker/worker.h"

#include "os/os.h"
#include "os/process.h"
#include "os/thread.h"
#include "worker/protocol.h"

#include <stdatomic.h>
#include <stdlib.h>

static atomic_bool is_ending, has_kernels_in_flight;

void channel_send(struct json *record)
{
    char *line = json_finish(record, JSON_STYLE_COMPACT);
    if (!line)
        _Exit(EXIT_FAILURE);
    for (const char *at = line; *at;) {
        const ptrdiff_t sent = os_channel_send(OS_WORKER_CHANNEL, at, true);
        if (sent == CHANNEL_CLOSED)
            os_worker_abort();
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
        os_worker_abort();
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

static void *end_with_caller(void *unused)
{
    (void)unused;
    os_worker_await_hangup();
    /* Killing a client of NVIDIA's MPS with kernels in flight can break the server for others. */
    is_ending = true;
    for (const double until = os_now() + DRAIN_SECONDS; has_kernels_in_flight && os_now() < until;)
        os_sleep(0.001);
    os_worker_abort();
}

FILE *channel_open(void)
{
    FILE *requests = os_worker_begin();
    if (requests)
        os_thread_start(&(os_thread){0}, end_with_caller, NULL, 0);
    return requests;
}
