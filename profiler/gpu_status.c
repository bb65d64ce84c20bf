/* The free memory and the load of the discrete GPUs right now. These pass, so are never cached. */
#include "profiler/session.h"

#include "os/host.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Asking a card that sleeps would wake it, and nothing is using it. */
static bool is_asleep(const struct device *device)
{
    char text[32];
    return os_read_pci_attribute(device->pci, "power/runtime_status", text, sizeof text) &&
           strcmp(text, "suspended") == 0;
}

void gpu_status_reset(struct accel_profile *profile)
{
    FOR_EACH(device, profile->devices, profile->device_count)
        if (device->kind != KIND_CPU)
            device->available_bytes = NAN;
}

void gpu_status_read_sysfs(struct accel_profile *profile)
{
    char text[32];
    FOR_EACH(device, profile->devices, profile->device_count) {
        if (strcmp(device->kernel_driver, "amdgpu") != 0 || device->shares_host_memory ||
            device->parent[0] || !isnan(device->utilization) || is_asleep(device))
            continue;
        if (os_read_pci_attribute(device->pci, "mem_info_vram_used", text, sizeof text))
            device->available_bytes = fmax(device->memory_bytes - fmax(strtod(text, NULL), 0), 0);
        if (os_read_pci_attribute(device->pci, "gpu_busy_percent", text, sizeof text))
            device->utilization = strtod(text, NULL) / 100;
    }
}

static bool is_for_nvml(const struct route_filter *filter, const struct accel_profile *profile,
                        const struct device *device)
{
    if (device->kind != KIND_DGPU || strcmp(device->vendor, "NVIDIA") != 0 ||
        device->status_is_current || strcmp(device->kernel_driver, "nouveau") == 0 ||
        !(device->pci[0] || device->uuid[0]))
        return false;
    FOR_EACH(route, device->routes, device->route_count)
        if (filter_has(filter, profile, device, route))
            return !is_asleep(device);
    return false;
}

bool gpu_status_is_pending(const struct route_filter *filter, const struct accel_profile *profile)
{
    FOR_EACH(device, profile->devices, profile->device_count)
        if (is_for_nvml(filter, profile, device))
            return true;
    return false;
}

static enum record_status receive(void *context, const struct json *record)
{
    const struct accel_profile *profile = context;
    const struct json *card = json_get(record, "card");
    if (!card)
        return json_get(record, "done") ? RECORD_LAST : RECORD_INVALID;
    const double position = json_number(json_get(card, "position"));
    const double free_bytes = json_number(json_get(card, "free_bytes"));
    if (!(position >= 0 && position < (double)profile->device_count))
        return RECORD_INVALID;
    struct device *device = &profile->devices[(size_t)position];
    if (free_bytes >= 0)
        device->available_bytes = fmin(free_bytes, device->memory_bytes);
    device->utilization = json_number(json_get(card, "utilization"));
    return RECORD_MORE;
}

void gpu_status_query(struct probe_session *session, struct accel_profile *profile)
{
    if (!gpu_status_is_pending(&session->filter, profile) ||
        session->host_memory == HOST_MEMORY_SHORT || session->cancelled)
        return;
    struct json *request = worker_new_request("status"), *cards = json_put_array(request, "cards");
    FOR_EACH(device, profile->devices, profile->device_count) {
        if (!is_for_nvml(&session->filter, profile, device))
            continue;
        device->status_is_current = true;
        struct json *card = json_put_object(cards, NULL);
        json_put_integer(card, "position", device - profile->devices);
        json_put_string(card, "pci", device->pci);
        json_put_string(card, "uuid", device->uuid);
        json_put_bool(card, "partition", device->partition != UNKNOWN);
    }
    const double seconds = fmin(STATUS_SECONDS, session->budget.seconds * STATUS_SHARE);
    const double reserve = fmax(session_seconds_left(session) - seconds, 0);
    struct worker worker = {.receive = receive, .context = profile}, *workers = &worker;
    session_send(session, &worker, request, ACCEL_API_CUDA, &(struct environment){.lines = ""},
                 seconds);
    while (worker.phase == WORKER_RUNNING &&
           session_serve(session, &workers, 1, reserve, "reading the GPUs' free memory"))
        continue;
    worker_stop(&worker);
}
