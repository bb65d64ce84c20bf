#include "store/cache.h"

#include "base/text.h"
#include "core/profile_json.h"
#include "os/drivers.h"
#include "os/library.h"
#include "store/legacy_name.h"
#include "store/reuse.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define PREFIX "profile-"

enum {
    FINGERPRINT_DIGITS = 16,
    FILE_PATH_BYTES = PATH_BYTES + 64,
    KEPT_SECONDS = 90 * 24 * 3600,
    KEPT_PROFILES = 64,
    TEMPORARY_SECONDS = 3600,
    OVERDUE_SECONDS = 2,
};

static const struct field retry_fields[] = {
    {FIELD(retry_history, count, INT)},
    {FIELD(retry_history, tried_at, TIME)},
    {FIELD(retry_history, rechecks, INT)},
    {FIELD(retry_history, spare_bytes, COUNT)},
    {FIELD(retry_history, graced_apis, INT)},
    {FIELD(retry_history, short_apis, INT)},
    {FIELD_AS("native_seconds", retry_history, retry_above_seconds[ACCEL_API_NATIVE], NUMBER)},
    {FIELD_AS("opencl_seconds", retry_history, retry_above_seconds[ACCEL_API_OPENCL], NUMBER)},
    {FIELD_AS("vulkan_seconds", retry_history, retry_above_seconds[ACCEL_API_VULKAN], NUMBER)},
    {FIELD_AS("rocm_seconds", retry_history, retry_above_seconds[ACCEL_API_ROCM], NUMBER)},
    {FIELD_AS("cuda_seconds", retry_history, retry_above_seconds[ACCEL_API_CUDA], NUMBER)},
    {FIELD_AS("nnapi_seconds", retry_history, retry_above_seconds[ACCEL_API_NNAPI], NUMBER)},
    {0},
};

bool cache_folder(const struct accel_options *options, char folder[PATH_BYTES])
{
    const char *xdg = os_variable("XDG_CACHE_HOME"), *home = os_variable("HOME");
    /* An app has no home, and adb's is read-only. Each has a temporary folder of its own. */
    const bool is_homeless = android_root() && (!home || strcmp(home, "/") == 0);
    const char *const places[][2] = {
        {options->cache_dir, ""},
        {os_variable("ACCEL_PROBE_CACHE"), ""},
        {xdg && xdg[0] == '/' ? xdg : NULL, "/accel-probe"}, /* a relative one is invalid */
        {is_homeless ? os_variable("TMPDIR") : NULL, "/accel-probe"},
        {home, "/.cache/accel-probe"},
    };
    for (size_t i = 0; i < LENGTH(places); i++)
        if (places[i][0] && places[i][0][0])
            return snprintf(folder, PATH_BYTES, "%s%s", places[i][0], places[i][1]) < PATH_BYTES;
    return false;
}

void cache_open(struct cache *cache, const struct accel_options *options,
                const struct fingerprint *fingerprint, double deadline)
{
    if (options->cache_mode == ACCEL_CACHE_OFF || !cache_folder(options, cache->folder))
        cache->folder[0] = '\0';
    SET_TEXT(cache->name, PREFIX "%016" PRIx64, fingerprint->hash);
    cache->fingerprint = *fingerprint;
    cache->may_list = options->cache_mode != ACCEL_CACHE_ONLY;
    cache->rejected_own_file = false;
    cache->lock = -1;
    cache->holds_lock = cache->out_of_memory = false;
    cache->deadline = deadline;
}

void cache_close(struct cache *cache)
{
    if (cache->holds_lock) {
        futimens(cache->lock, NULL);
        flock(cache->lock, LOCK_UN); /* a fork meanwhile would otherwise keep it */
    }
    if (cache->lock >= 0)
        close(cache->lock);
    cache->lock = -1;
    cache->holds_lock = false;
}

static char *path_of(const struct cache *cache, const char *ending, char path[FILE_PATH_BYTES])
{
    snprintf(path, FILE_PATH_BYTES, "%s/%s%s", cache->folder, cache->name, ending);
    return path;
}

/* NULL when the file is not usable. *document is its JSON, which lasts as long as the arena. */
static struct accel_profile *read_profile(struct cache *cache, const char *path,
                                          struct arena *arena, const struct json **document)
{
    char *text = NULL;
    size_t length = 0;
    const int problem =
        cache->folder[0] ? os_read_trusted(path, MAX_PROFILE_BYTES, &text, &length) : ENOENT;
    const struct json *json = *document = problem ? NULL : json_parse(text, length, arena, NULL);
    struct accel_profile *profile = NULL;
    const int status = json ? profile_from_json(json, &profile, NULL) : ACCEL_ERROR_INPUT;
    free(text);
    cache->out_of_memory |= problem == ENOMEM || arena->exhausted || status == ACCEL_ERROR_SYSTEM;
    if (profile && (profile->suite != SUITE_REVISION || !profile->api_count ||
                    !profile_cpu(profile) || !profile_cpu(profile)->route_count)) {
        accel_profile_free(profile);
        profile = NULL;
    }
    return profile;
}

static bool is_library_fault(enum reason_code code)
{
    return code == REASON_BROKEN_LIBRARY || code == REASON_NO_COMPILER;
}

static bool has_broken_library(const struct accel_profile *profile)
{
    bool found = false;
    FOR_EACH(status, profile->apis, profile->api_count)
        found |= is_library_fault(status->reason.code);
    FOR_EACH(device, profile->devices, profile->device_count)
        FOR_EACH(route, device->routes, device->route_count)
            found |= is_library_fault(route->reason.code) ||
                     route_has_library_failure(route, REASON_BROKEN_LIBRARY) ||
                     route_has_library_failure(route, REASON_NO_COMPILER);
    return found;
}

static struct accel_profile *load_same_devices(struct cache *cache);

struct accel_profile *cache_load(struct cache *cache)
{
    char path[FILE_PATH_BYTES];
    struct arena arena = {0};
    const struct json *json;
    struct accel_profile *profile =
        read_profile(cache, path_of(cache, ".json", path), &arena, &json);
    /* The fingerprint does not cover what a driver's own dependencies resolve to. */
    cache->rejected_own_file =
        profile && cache->may_list &&
        hash_from_json(json_get(json, "linker_path")) != cache->fingerprint.linker_path &&
        has_broken_library(profile);
    if (cache->rejected_own_file) {
        accel_profile_free(profile);
        profile = NULL;
    }
    if (profile)
        fields_read(json_get(json, "retry"), retry_fields, &profile->history,
                    &(struct fields_place){0});
    arena_free(&arena);
    return profile || cache->may_list ? profile : load_same_devices(cache);
}

/* The holder sets the file's modification time ahead, to when it will be done, and keeps the
 * milliseconds of its grace in the access time. That needs no room on the disk. */
static void publish_deadline(const struct cache *cache, double grace_seconds)
{
    const time_t left = (time_t)MAX(cache->deadline - os_now(), 0);
    const struct timespec due = {.tv_sec = time(NULL) + left + OVERDUE_SECONDS};
    futimens(cache->lock, (struct timespec[]){{.tv_sec = (time_t)(grace_seconds * 1000)}, due});
}

void cache_extend_lock(struct cache *cache, double deadline, double grace_seconds)
{
    cache->deadline = deadline;
    if (cache->holds_lock)
        publish_deadline(cache, grace_seconds);
}

static bool is_overdue(const struct stat *lock)
{
    return lock->st_mtime > lock->st_ctime && time(NULL) > lock->st_mtime;
}

enum lock_result cache_try_lock(struct cache *cache)
{
    char path[FILE_PATH_BYTES];
    struct stat facts;
    if (cache->holds_lock)
        return LOCK_HELD;
    if (cache->lock < 0 && cache->folder[0]) {
        os_make_folders(cache->folder);
        cache->lock = open(path_of(cache, ".lock", path),
                           O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
    }
    if (cache->lock < 0)
        return LOCK_UNAVAILABLE;
    cache->holds_lock = flock(cache->lock, LOCK_EX | LOCK_NB) == 0;
    if (cache->holds_lock) {
        publish_deadline(cache, 0);
        return LOCK_HELD;
    }
    if (errno != EWOULDBLOCK || fstat(cache->lock, &facts) != 0)
        return LOCK_UNAVAILABLE;
    /* Until the holder has set it, the access time is a date. */
    cache->holders_grace = facts.st_atime < 3600000 ? (double)facts.st_atime / 1000 : 0;
    if (facts.st_nlink && !is_overdue(&facts))
        return LOCK_BUSY;
    if (facts.st_nlink && unlink(path_of(cache, ".lock", path)) != 0 && errno != ENOENT)
        return LOCK_UNAVAILABLE;
    cache_close(cache); /* the next try takes a new file */
    return LOCK_BUSY;
}

/* The part after the digits, or NULL if the file is not ours: the folder may be shared. */
static const char *ending_of(const char *name)
{
    static const char *const kinds[][2] = {
        {PREFIX, ".json"}, {PREFIX, ".lock"}, {"kernels-", ".bin"}, {"drivers-", ""}};
    for (size_t i = 0; i < LENGTH(kinds); i++) {
        const size_t prefix = strlen(kinds[i][0]);
        if (!starts_with(name, kinds[i][0]) ||
            strspn(name + prefix, "0123456789abcdef") != FINGERPRINT_DIGITS)
            continue;
        const char *ending = name + prefix + FINGERPRINT_DIGITS;
        const size_t known = strlen(kinds[i][1]);
        if (starts_with(ending, kinds[i][1]) &&
            (!ending[known] || starts_with(ending + known, ".tmp")))
            return ending;
    }
    return NULL;
}

struct stored_file {
    char name[40];
    struct timespec time;
};

static int newest_first(const void *left, const void *right)
{
    const struct stored_file *a = left, *b = right;
    const double later = difftime(b->time.tv_sec, a->time.tv_sec) +
                         (double)(b->time.tv_nsec - a->time.tv_nsec) * 1e-9;
    return later > 0 ? 1 : later < 0 ? -1 : strcmp(a->name, b->name);
}

/* The profiles that cache_load does not give, newest first. The array is for free(). */
static struct stored_file *other_profiles(struct cache *cache, size_t *count)
{
    struct stored_file *files = NULL, *file;
    DIR *folder = opendir(cache->folder);
    cache->out_of_memory |= !folder && errno == ENOMEM;
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        const char *ending = ending_of(entry->d_name);
        struct stat facts;
        if (!ending || strcmp(ending, ".json") != 0 ||
            (starts_with(entry->d_name, cache->name) && !cache->rejected_own_file) ||
            fstatat(dirfd(folder), entry->d_name, &facts, 0) != 0)
            continue;
        cache->out_of_memory |= !(file = APPEND(files, *count));
        if (file) {
            SET_TEXT(file->name, "%s", entry->d_name);
            file->time = facts.st_mtim;
        }
    }
    if (folder)
        closedir(folder);
    if (files)
        qsort(files, *count, sizeof *files, newest_first);
    return files;
}

bool cache_reuse_scores(struct cache *cache, struct accel_profile *profile)
{
    struct reuse reuse;
    size_t count = 0;
    cache->out_of_memory |= !reuse_begin(&reuse, profile, &cache->fingerprint);
    struct stored_file *files = reuse_wants_more(&reuse) ? other_profiles(cache, &count) : NULL;
    for (size_t i = 0; i < count && reuse_wants_more(&reuse) && !cache->out_of_memory; i++) {
        char path[FILE_PATH_BYTES];
        struct arena arena = {0};
        const struct json *json;
        snprintf(path, sizeof path, "%s/%s", cache->folder, files[i].name);
        struct accel_profile *stored = read_profile(cache, path, &arena, &json);
        cache->out_of_memory |= stored && !reuse_take_from(&reuse, stored, json_get(json, "keys"));
        accel_profile_free(stored);
        arena_free(&arena);
    }
    free(files);
    reuse_end(&reuse);
    return !cache->out_of_memory;
}

/* One that was stored with another cuBLAS or rocBLAS, or else without keys. */
static struct accel_profile *load_same_devices(struct cache *cache)
{
    const struct fingerprint *present = &cache->fingerprint;
    char path[FILE_PATH_BYTES];
    const struct json *json;
    struct accel_profile *profile = NULL;
    size_t count = 0;
    struct stored_file *files = other_profiles(cache, &count);
    for (size_t i = 0; i < count && !profile; i++) {
        struct arena arena = {0};
        snprintf(path, sizeof path, "%s/%s", cache->folder, files[i].name);
        profile = read_profile(cache, path, &arena, &json);
        if (profile && hash_from_json(json_get(json, "listing")) == present->devices_hash) {
            reuse_drop_stale_blas_scores(profile, json_get(json, "keys"), present);
        } else {
            accel_profile_free(profile);
            profile = NULL;
        }
        arena_free(&arena);
    }
    free(files);
    if (profile || !count)
        return profile;
    struct arena arena = {0};
    snprintf(path, sizeof path, "%s/" PREFIX "%016" PRIx64 ".json", cache->folder,
             legacy_name_hash(&present->host, &present->allowance));
    profile = read_profile(cache, path, &arena, &json);
    arena_free(&arena);
    return profile;
}

/* A file, or a folder of drivers' manifests. Returns 0 or an errno. */
static int remove_entry(DIR *folder, const char *name)
{
    char manifest[16];
    int inner = openat(dirfd(folder), name, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    for (int i = 0; inner >= 0 && i < MAX_DRIVERS; i++)
        unlinkat(inner, SET_TEXT(manifest, DRIVER_MANIFEST_FORMAT, i), 0);
    if (inner >= 0)
        close(inner);
    return unlinkat(dirfd(folder), name, inner >= 0 ? AT_REMOVEDIR : 0) == 0 || errno == ENOENT
               ? 0
               : errno;
}

/* Removes what is too old, and the oldest profile if there are too many. One goes for each that
 * comes, which is enough. */
static void prune(const struct cache *cache)
{
    DIR *folder = opendir(cache->folder);
    if (!folder)
        return;
    char oldest[64] = "";
    time_t oldest_time = 0, now = time(NULL);
    int profiles = 0;
    for (struct dirent *entry; (entry = readdir(folder));) {
        const char *ending = ending_of(entry->d_name);
        struct stat facts;
        if (!ending || fstatat(dirfd(folder), entry->d_name, &facts, AT_SYMLINK_NOFOLLOW) != 0 ||
            (starts_with(entry->d_name, cache->name) && !strstr(ending, ".tmp")))
            continue;
        if (now - facts.st_mtime > (strstr(ending, ".tmp") ? TEMPORARY_SECONDS : KEPT_SECONDS)) {
            remove_entry(folder, entry->d_name);
        } else if (strcmp(ending, ".json") == 0 && (!profiles++ || facts.st_mtime < oldest_time)) {
            oldest_time = facts.st_mtime;
            SET_TEXT(oldest, "%.*s", (int)(ending - entry->d_name), entry->d_name);
        }
    }
    for (int i = 0; i < 2 && profiles >= KEPT_PROFILES; i++) {
        char name[80];
        unlinkat(dirfd(folder), SET_TEXT(name, "%s%s", oldest, i ? ".lock" : ".json"), 0);
    }
    closedir(folder);
}

int cache_store(const struct cache *cache, const struct accel_profile *profile)
{
    char path[FILE_PATH_BYTES];
    if (!cache->folder[0])
        return 0;
    if (cache->out_of_memory)
        return ENOMEM;
    struct json *json = profile_to_json(json_new_document(), profile);
    fields_write(json_put_object(json, "retry"), retry_fields, &profile->history);
    keys_to_json(json_put_object(json, "keys"), cache->fingerprint.keys);
    hash_to_json(json, "listing", cache->fingerprint.devices_hash);
    hash_to_json(json, "linker_path", cache->fingerprint.linker_path);
    char *text = json_finish(json, JSON_STYLE_COMPACT);
    int problem =
        text ? os_replace_file(path_of(cache, ".json", path), text, strlen(text)) : ENOMEM;
    free(text);
    prune(cache);
    return problem;
}

int cache_clear_status(const char *folder, int problem, struct accel_error *error)
{
    if (problem == ENOMEM)
        return error_no_memory(error);
    return problem ? error_set(error, ACCEL_ERROR_SYSTEM, REASON_CACHE_NOT_CLEARED,
                               "cannot clear %s: %s", folder, strerror(problem))
                   : ACCEL_OK;
}

int cache_clear(const struct accel_options *options, struct accel_error *error)
{
    char path[PATH_BYTES];
    if (!cache_folder(options, path))
        return ACCEL_OK;
    DIR *folder = opendir(path);
    int problem = folder || errno == ENOENT ? 0 : errno;
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        int own = ending_of(entry->d_name) ? remove_entry(folder, entry->d_name) : 0;
        problem = own ? own : problem;
    }
    if (folder)
        closedir(folder);
    return cache_clear_status(path, problem, error);
}
