/* Requests to the hub, which a worker makes. One client serves one call, and bounds its time and
 * its bytes. */
#pragma once

#include "hub/settings.h"
#include "profiler/worker.h"

enum { MOST_FETCHED_BYTES = 256 << 20 };

struct http_request {
    const char *url;
    uint64_t offset, bytes; /* the range; without `file_bytes`, only a limit on the answer */
    uint64_t file_bytes;

    /* The answer. All but the body lasts as long as the client. */
    char *body; /* for free(), with a NUL after it */
    size_t length;
    const char *source;     /* the URL that gave it, after any redirects */
    const char *next_query; /* "?cursor=...", where a list has another page; or NULL */
    struct http_reply {
        int status;
        bool is_too_long;
        const char *failure, *location, *range, *link, *code, *message;
        double retry_seconds;
    } reply;
    int redirects, retries;
    bool is_settled;
};

struct http_client {
    const struct accel_options *options;
    struct hub_settings settings;
    const char *subject; /* the model that messages name */
    double deadline, allowed_seconds;
    uint64_t fetched_bytes;
    struct worker worker;
    char worker_path[PATH_BYTES];
    struct http_request **batch;
    size_t batch_count;
    bool lacks_curl;
    struct arena arena;
};

/* `client` starts zeroed. Close it whatever this returns. */
int http_open(struct http_client *client, const struct accel_options *options,
              struct accel_error *error);
void http_close(struct http_client *client);

/* Whether the environment or the options rule out any request. */
bool http_is_offline(const struct http_client *client);
/* Makes the requests at once. It fails unless the first has its body; another may be left without.
 */
int http_get(struct http_client *client, struct http_request *requests, size_t count,
             struct accel_error *error);
