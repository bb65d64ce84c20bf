#include "probe/nnapi/nnapi.h"

#include "os/library.h"
#include "probe/identity.h"

#include <string.h>

/* A name starts with the chip's vendor, who may have bought its GPU from another. */
static const char *const vendors[][2] = {
    {"qti-", "Qualcomm"},
    {"mtk-", "MediaTek"},
    {"google-", "Google"},
    {"eden", "Samsung"},
};

static bool try_loading(void *library, const char *path)
{
    return (*(void **)library = os_library_load(path, BIND_NOW));
}

/* Returns the API's state. */
static int load(struct nnapi *nn, struct reason *reason)
{
    void *library;
    bool whole = true;
    if (!vendor_files_search(ACCEL_API_NNAPI, NNAPI_LIBRARY, try_loading, &library)) {
        reason_set(reason, REASON_BROKEN_LIBRARY, NNAPI_LIBRARY " does not load");
        return STATE_ABSENT;
    }
#define X(result, name, parameters)                                                                \
    whole = whole && (nn->name = os_library_symbol(library, "ANeuralNetworks" #name));
    NNAPI_FUNCTIONS(X)
#undef X
    if (!whole)
        reason_set(reason, REASON_TOO_OLD,
                   "its devices cannot be listed or picked before Android 10");
    return whole ? STATE_READY : STATE_UNSUPPORTED;
}

static uint32_t count_devices(const struct nnapi *nn)
{
    uint32_t count = 0;
    return nn->_getDeviceCount(&count) ? 0 : MIN(count, MAX_ROUTES);
}

/* Points `at` at the device, and returns as much of its name as a route holds; or nothing. */
static struct label select_device(struct nnapi_device *at, uint32_t index)
{
    const char *name = NULL;
    struct label label = {""};
    if (!at->nn._getDevice(index, &at->handle) && !at->nn.Device_getName(at->handle, &name) && name)
        text_set(label.text, sizeof(struct route){0}.driver, "%s", name);
    return label;
}

/* The first five have the numbers of Android's API levels. */
static int feature_level(const struct nnapi_device *at)
{
    int64_t code = 0;
    at->nn.Device_getFeatureLevel(at->handle, &code);
    if (code >= NNAPI_FEATURE_LEVEL_1 && code <= NNAPI_FEATURE_LEVEL_5)
        return (int)code - NNAPI_FEATURE_LEVEL_1 + 1;
    return code >= NNAPI_FEATURE_LEVEL_6 && code < INT32_MAX ? (int)code - NNAPI_FEATURE_LEVEL_6 + 6
                                                             : UNKNOWN;
}

static void describe(const struct nnapi_device *at, struct device *device, struct route *route)
{
    const char *version = NULL;
    const int level = feature_level(at);
    int32_t type = 0;
    if (!at->nn.Device_getVersion(at->handle, &version) && version)
        SET_TEXT(route->driver_version, "%s", version);
    if (level != UNKNOWN)
        SET_TEXT(route->api_version, "%d", level);
    at->nn.Device_getType(at->handle, &type);
    /* Drivers from before Android 10 give no type. */
    const bool is_gpu = type == NNAPI_DEVICE_GPU ||
                        (type != NNAPI_DEVICE_ACCELERATOR && strstr(route->driver, "gpu"));
    route->software = type == NNAPI_DEVICE_CPU || strcmp(route->driver, "nnapi-reference") == 0;
    device->kind = is_gpu ? KIND_IGPU : KIND_NPU;
    device->shares_host_memory = true;
    SET_TEXT(device->name, "%s", route->driver);
    FOR_EACH(vendor, vendors, LENGTH(vendors))
        if (!is_gpu && starts_with(route->driver, (*vendor)[0]))
            SET_TEXT(device->vendor, "%s", (*vendor)[1]);
}

int nnapi_find(struct accel_profile *profile, struct accel_error *error)
{
    struct api_status *status = &profile->apis[profile->api_count++];
    struct nnapi_device at;
    *status = (struct api_status){.api = ACCEL_API_NNAPI};
    if ((status->state = load(&at.nn, &status->reason)) != STATE_READY)
        return ACCEL_OK;
    for (uint32_t i = 0, count = count_devices(&at.nn); i < count; i++) {
        struct device *device;
        struct route *route;
        const struct label name = select_device(&at, i);
        if (!name.text[0])
            continue;
        if (!(route = identity_add_device(profile, ACCEL_API_NNAPI, &device)))
            return error_no_memory(error);
        route->index = (int)i;
        SET_TEXT(route->driver, "%s", name.text);
        describe(&at, device, route);
    }
    if (!profile->device_count) {
        status->state = STATE_ABSENT;
        reason_set(&status->reason, REASON_NO_DEVICE, "it lists no device");
    }
    return ACCEL_OK;
}

/* By name, since a driver's service that starts late moves the others' numbers. */
bool nnapi_locate(const struct route *route, struct nnapi_device *device, struct reason *reason)
{
    if (load(&device->nn, reason) != STATE_READY)
        return false;
    for (uint32_t i = 0, count = count_devices(&device->nn); i < count; i++)
        if (strcmp(select_device(device, i).text, route->driver) == 0)
            return true;
    reason_set(reason, REASON_DEVICE_GONE, "NNAPI no longer lists it");
    return false;
}
