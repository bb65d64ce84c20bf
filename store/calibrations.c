#include "store/calibrations.h"

#include "base/hash.h"
#include "core/profile_json.h"
#include "os/file.h"
#include "store/cache.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { CALIBRATION_PATH_BYTES = PATH_BYTES + 64, LARGEST_FILE_BYTES = 1 << 20 };

/* A card's name depends on which APIs have described it, so its PCI id comes first. A CPU that is
 * limited to other threads counts as another CPU. */
uint64_t calibrations_key(const struct device *device, const struct route *route)
{
    uint64_t hash = HASH_START;
    char limits[64];
    const bool is_cpu = device->kind == KIND_CPU;
    const char *const words[] = {
        device->pci_id[0] && !device->parent[0] ? device->pci_id : device->name,
        is_cpu ? device->features : "",
        is_cpu ? SET_TEXT(limits, "%d %.2f", device->threads, fmax(device->cpu.quota_cpus, 0)) : "",
        api_words[route->api],
        route->driver,
        route->driver_version,
        route->target};
    FOR_EACH(word, words, LENGTH(words))
        hash_mix_text(&hash, *word);
    FOR_EACH(kind, device->cpu.core_kinds, device->cpu.core_kind_count)
        hash_mix(&hash, &kind->threads, sizeof kind->threads);
    return hash;
}

static char *path_for(const char *folder, const struct device *device, const struct route *route,
                      char path[CALIBRATION_PATH_BYTES])
{
    snprintf(path, CALIBRATION_PATH_BYTES, "%s/" CALIBRATION_PREFIX "%016" PRIx64 ".json", folder,
             calibrations_key(device, route));
    return path;
}

/* A file that cannot be read is as good as absent. */
static bool load(const char *path, struct route *route)
{
    struct arena arena = {0};
    char *text = NULL;
    size_t length = 0;
    const int problem = os_read_trusted(path, LARGEST_FILE_BYTES, &text, &length);
    const struct json *json = problem ? NULL : json_parse(text, length, &arena, NULL);
    const int status = calibrations_from_json(json, route, &(struct fields_place){0});
    const bool has_memory = problem != ENOMEM && !arena.exhausted && status != ACCEL_ERROR_SYSTEM;
    free(text);
    arena_free(&arena);
    return has_memory;
}

bool calibrations_load(const char *folder, struct accel_profile *profile)
{
    char path[CALIBRATION_PATH_BYTES];
    FOR_EACH(device, profile->devices, profile->device_count)
        FOR_EACH(route, device->routes, device->route_count)
            if (folder[0] && route->state == STATE_READY &&
                !load(path_for(folder, device, route, path), route))
                return false;
    return true;
}

int calibrations_store(const char *folder, const struct device *device, const struct route *route)
{
    char path[CALIBRATION_PATH_BYTES];
    struct json *json = fields_new_document();
    calibrations_to_json(json, route);
    char *text = json_finish(json, JSON_STYLE_COMPACT);
    const int problem = text ? os_replace_file(path_for(folder, device, route, path), text,
                                               strlen(text), REPLACE_CACHE)
                             : ENOMEM;
    free(text);
    return problem;
}
