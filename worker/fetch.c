/* The "fetch" job: HTTP requests through libcurl, several at once. It follows no redirect, so the
 * library alone decides where a token goes. */
#include "base/percent.h"
#include "os/library.h"
#include "worker/worker.h"

#include <stdlib.h>
#include <string.h>

/* The numbers of curl.h, which have not changed since libcurl 7.54. */
enum {
    CURLOPT_WRITEDATA = 10001,
    CURLOPT_URL = 10002,
    CURLOPT_RANGE = 10007,
    CURLOPT_ERRORBUFFER = 10010,
    CURLOPT_WRITEFUNCTION = 20011,
    CURLOPT_USERAGENT = 10018,
    CURLOPT_HTTPHEADER = 10023,
    CURLOPT_HEADERDATA = 10029,
    CURLOPT_CAINFO = 10065,
    CURLOPT_HEADERFUNCTION = 20079,
    CURLOPT_NOSIGNAL = 99,
    CURLOPT_SUPPRESS_CONNECT_HEADERS = 265,
    CURLINFO_RESPONSE_CODE = 0x200002,
    CURLINFO_REDIRECT_URL = 0x10001F,
    CURL_GLOBAL_DEFAULT = 3,
    CURL_ERROR_SIZE = 256,
};

enum { AT_ONCE = 8, PIECE_BYTES = 4096, MOST_UNWANTED_BYTES = 65536, WAIT_MS = 100 };

#define WANTED_HEADERS "content-range,link,ratelimit,retry-after,x-error-code,x-error-message"

struct curl_list {
    const char *text;
    struct curl_list *next;
};

struct curl_message {
    int kind;
    void *handle;
    union {
        void *pointer;
        int result;
    };
};

#define CURL_FUNCTIONS(X)                                                                          \
    X(int, global_init, long)                                                                      \
    X(void *, easy_init, void)                                                                     \
    X(int, easy_setopt, void *, int, ...)                                                          \
    X(int, easy_getinfo, void *, int, ...)                                                         \
    X(const char *, easy_strerror, int)                                                            \
    X(void, easy_cleanup, void *)                                                                  \
    X(void *, multi_init, void)                                                                    \
    X(int, multi_add_handle, void *, void *)                                                       \
    X(int, multi_remove_handle, void *, void *)                                                    \
    X(int, multi_perform, void *, int *)                                                           \
    X(int, multi_wait, void *, void *, unsigned, int, int *)                                       \
    X(struct curl_message *, multi_info_read, void *, int *)

static struct {
#define DECLARE(result, name, ...) result (*name)(__VA_ARGS__); // NOLINT: these are declarators
    CURL_FUNCTIONS(DECLARE)
    void *multi; /* It keeps the connections from one job to the next. */
} curl;

struct curl_transfer {
    void *handle;
    int64_t index, limit, received;
    bool is_too_long;
    struct json *record, *headers;
    struct curl_list authorization;
    char error[CURL_ERROR_SIZE];
};

static bool load(void)
{
    void *library = NULL;
    char name[64];
    for (const char *names = CURL_LIBRARIES; !library && list_next(&names, name, sizeof name);)
        library = os_library_load(name, BIND_LAZILY);
    bool is_whole = library;
#define FIND(result, name, ...)                                                                    \
    is_whole = is_whole && (curl.name = os_library_symbol(library, "curl_" #name));
    CURL_FUNCTIONS(FIND)
    return is_whole && !curl.global_init(CURL_GLOBAL_DEFAULT) && (curl.multi = curl.multi_init());
}

static long status_of(const struct curl_transfer *transfer)
{
    long status = 0;
    curl.easy_getinfo(transfer->handle, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static size_t take_header(const char *line, size_t size, size_t count, void *context)
{
    const struct curl_transfer *transfer = context;
    char text[4096] = "";
    memcpy(text, line, MIN(size * count, sizeof text - 1));
    char *colon = strchr(text, ':');
    if (!colon)
        return size * count;
    *colon = '\0';
    for (char *letter = text; *letter; letter++)
        *letter = (char)(*letter | 0x20);
    if (list_has(WANTED_HEADERS, text))
        json_put_string(transfer->headers, text, text_clean(text_trim(colon + 1)));
    return size * count;
}

/* The body of a redirect or an error is read only so that its connection can be used again. */
static size_t take_body(const char *bytes, size_t size, size_t count, void *context)
{
    struct curl_transfer *transfer = context;
    const bool is_wanted = status_of(transfer) / 100 == 2;
    const size_t length = size * count;
    transfer->is_too_long =
        transfer->received + (int64_t)length > (is_wanted ? transfer->limit : MOST_UNWANTED_BYTES);
    if (transfer->is_too_long)
        return 0;
    for (size_t done = 0; is_wanted && done < length; done += PIECE_BYTES) {
        char text[3 * PIECE_BYTES + 1];
        struct json *record = json_new_document();
        json_put_integer(record, "index", transfer->index);
        json_put_integer(record, "at", transfer->received + (int64_t)done);
        json_put_string(
            record, "data",
            percent_encode(bytes + done, MIN(length - done, PIECE_BYTES), "\" ,/:[]{}", text));
        channel_send(record);
    }
    transfer->received += (int64_t)length;
    return length;
}

/* These are the variables of httpx and Requests, which huggingface_hub has used, and of curl. */
static const char *certificates(void)
{
    static const char *const names[] = {"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"};
    FOR_EACH(name, names, LENGTH(names))
        if (os_variable(*name))
            return os_variable(*name);
    return NULL;
}

static bool begin(struct curl_transfer *transfer, const struct json *request, int64_t index)
{
    void *handle = curl.easy_init();
    if (!handle)
        return false;
    *transfer =
        (struct curl_transfer){.handle = handle,
                               .index = index,
                               .limit = json_integer_or(json_get(request, "limit"), 0),
                               .record = json_new_document(),
                               .authorization = {.text = json_text(json_get(request, "header"))}};
    transfer->headers = json_put_object(transfer->record, "headers");
    curl.easy_setopt(handle, CURLOPT_URL, channel_request_text(request, "url"));
    curl.easy_setopt(handle, CURLOPT_RANGE, json_text(json_get(request, "range")));
    curl.easy_setopt(handle, CURLOPT_USERAGENT, "accel-probe/" ACCEL_VERSION);
    curl.easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl.easy_setopt(handle, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl.easy_setopt(handle, CURLOPT_ERRORBUFFER, transfer->error);
    curl.easy_setopt(handle, CURLOPT_HEADERFUNCTION, take_header);
    curl.easy_setopt(handle, CURLOPT_HEADERDATA, transfer);
    curl.easy_setopt(handle, CURLOPT_WRITEFUNCTION, take_body);
    curl.easy_setopt(handle, CURLOPT_WRITEDATA, transfer);
    if (transfer->authorization.text)
        curl.easy_setopt(handle, CURLOPT_HTTPHEADER, &transfer->authorization);
    if (certificates())
        curl.easy_setopt(handle, CURLOPT_CAINFO, certificates());
    return !curl.multi_add_handle(curl.multi, handle);
}

static void finish(struct curl_transfer *transfer, int result)
{
    const char *location = NULL;
    curl.easy_getinfo(transfer->handle, CURLINFO_REDIRECT_URL, &location);
    json_put_integer(transfer->record, "index", transfer->index);
    json_put_integer(transfer->record, "status", status_of(transfer));
    json_put_string(transfer->record, "location", location);
    json_put_bool(transfer->record, "too_long", transfer->is_too_long);
    if (result && !transfer->is_too_long)
        json_put_string(transfer->record, "failure",
                        transfer->error[0] ? transfer->error : curl.easy_strerror(result));
    channel_send(transfer->record);
    curl.multi_remove_handle(curl.multi, transfer->handle);
    curl.easy_cleanup(transfer->handle);
    transfer->handle = NULL;
}

int fetch_serve(const struct json *job, struct accel_error *error)
{
    static struct curl_transfer transfers[AT_ONCE];
    const bool has_curl = curl.multi || load();
    const struct json *request = has_curl ? json_first_item(json_get(job, "requests")) : NULL;
    for (int begun = 0, ended = 0, unused; request || ended < begun;) {
        FOR_EACH(transfer, transfers, AT_ONCE)
            if (request && !transfer->handle) {
                if (!begin(transfer, request, begun++))
                    return error_no_memory(error);
                request = request->next;
            }
        if (curl.multi_wait(curl.multi, NULL, 0, WAIT_MS, NULL) ||
            curl.multi_perform(curl.multi, &unused))
            return error_set(error, ACCEL_ERROR_SYSTEM, REASON_HUB_FAILED, "libcurl has failed");
        for (const struct curl_message *message;
             (message = curl.multi_info_read(curl.multi, &unused)); ended++) {
            struct curl_transfer *transfer = transfers;
            while (transfer->handle != message->handle)
                transfer++;
            finish(transfer, message->result);
        }
    }
    struct json *record = json_new_document();
    json_put_bool(record, "done", has_curl);
    channel_send(record);
    return ACCEL_OK;
}
