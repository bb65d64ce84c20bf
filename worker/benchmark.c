/* The job "measure": runs the suite on one route, and sends each result as it comes. */
#include "worker/worker.h"

#include "core/profile_json.h"
#include "kernels/suite.h"
#include "os/host.h"
#include "os/os.h"

#include <math.h>
#include <stdlib.h>

/* The suite's clock stands still while the driver starts or compiles at no charge. */
static struct {
    double grace_left, uncharged, waiting_since;
} charge;

static const struct backend *real_backend;

static double charged_now(void)
{
    return os_now() - charge.uncharged;
}

static void note_waiting(void *context, bool is_waiting)
{
    (void)context;
    const double excused =
        is_waiting ? 0 : fmin(os_now() - charge.waiting_since, charge.grace_left);
    charge.uncharged += excused;
    charge.grace_left -= excused;
    charge.waiting_since = os_now();
    channel_send_waiting(is_waiting);
}

static void run_and_drain(void *session, int repeats)
{
    channel_begin_kernels();
    real_backend->run(session, repeats);
    channel_end_kernels();
}

static void send_starting(void *context, const struct test *test, const char *variant,
                          double fraction)
{
    (void)context;
    struct score pending = {.test = *test, .seconds = NAN, .spread = NAN};
    SET_TEXT(pending.implementation, "%s", variant);
    reason_set(&pending.failure, REASON_UNFINISHED, "the test has not ended");
    struct json *record = json_new_document();
    score_to_json(json_put_object(record, "starting"), &pending);
    json_put_real(record, "fraction", fraction);
    channel_send(record);
}

static void send_score(void *context, const struct score *score)
{
    (void)context;
    struct json *record = json_new_document();
    score_to_json(json_put_object(record, "score"), score);
    channel_send(record);
}

static void send_fault_and_exit(void *context, const struct reason *fault)
{
    (void)context;
    struct json *record = json_new_document();
    fields_put_reason(record, "fault", fault);
    channel_send(record);
    _Exit(EXIT_FAILURE);
}

static void send_device(void *device)
{
    struct json *record = json_new_document();
    device_to_json(json_put_object(record, "device"), device);
    channel_send(record);
}

int benchmark_serve(const struct backend *backend, const struct json *request, double deadline,
                    struct accel_profile *profile, struct accel_error *error)
{
    struct fields_place place = {.error = error};
    int status = device_from_json(json_get(request, "device"), profile, &place);
    if (status)
        return status;
    struct device *device = &profile->devices[0];
    const double parts = json_number(json_get(request, "parts"));
    if (device->route_count != 1 || !(parts >= 0 && parts <= ALL_PARTS))
        return error_set(error, ACCEL_ERROR_USAGE, REASON_BAD_REQUEST,
                         "give one route, and the parts to run");
    struct resource_limits limits;
    resource_limits_read("", &limits);
    struct backend draining = *(real_backend = backend);
    draining.run = backend->has_library ? run_and_drain : backend->run;
    charge.grace_left = fmax(json_number(json_get(request, "grace")), 0);
    charge.uncharged = 0;
    suite_run(&(struct suite_job){
        .backend = &draining,
        .device = device,
        .route = device->routes,
        .thorough = json_is(json_get(request, "thorough"), JSON_TYPE_TRUE),
        .cache_folder = channel_request_text(request, "cache"),
        .free_host_bytes = limits.available_bytes,
        .now = charged_now,
        .deadline = deadline,
        .starting = send_starting,
        .scored = send_score,
        .faulted = send_fault_and_exit,
        .finished = send_device,
        .context = device,
        .waiting = note_waiting,
        .skipped_parts = ALL_PARTS & ~(unsigned)parts,
    });
    return ACCEL_OK;
}
