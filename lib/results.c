#include "lib/results.h"

#include "core/fields.h"
#include "core/text.h"
#include "lib/cache.h"
#include "lib/result_keys.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

/* Another version gets another folder, so that releases can share a cache. */
#define FOLDER "results-1"
enum { VERSION = 1, KEY_DIGITS = 32, FILE_PATH_BYTES = PATH_BYTES + 64, MAX_FILE_BYTES = 16 << 20 };

#define LOCK_PATIENCE_SECONDS 5

static const struct field result_fields[] = {
    {FIELD(result, runtime, TEXT), .required = true},
    {FIELD(result, device, TEXT), .required = true},
    {FIELD(result, api, WORD), .words = api_words, .required = true},
    {FIELD(result, driver, TEXT)},
    {FIELD(result, precision, WORD), .words = precision_words, .required = true},
    {FIELD(result, conversion, WORD), .words = conversion_words, .required = true},
    {FIELD(result, threads, INT)},
    {FIELD(result, gpu_layers, INT)},
    {FIELD(result, latency_ms, NUMBER)},
    {FIELD(result, low_ms, NUMBER)},
    {FIELD(result, high_ms, NUMBER)},
    {FIELD(result, startup_ms, NUMBER)},
    {FIELD(result, wall_time, BOOL)},
    {FIELD(result, measured_at, TIME)},
    {FIELD(result, failure, TEXT)},
    {0},
};

static bool find_folder(const struct accel_options *options, char folder[PATH_BYTES])
{
    char cache[PATH_BYTES];
    return cache_folder(options, cache) &&
           snprintf(folder, PATH_BYTES, "%s/" FOLDER, cache) < PATH_BYTES;
}

static char *path_of(const char *folder, const struct accel_profile *profile,
                     const struct accel_workload *workload, const char *ending,
                     char path[FILE_PATH_BYTES])
{
    snprintf(path, FILE_PATH_BYTES, "%s/%016" PRIx64 "%016" PRIx64 "%s", folder,
             machine_key(profile), workload_key(workload), ending);
    return path;
}

/* Sets *entries to an array, which is empty for a file that is absent, spoilt or a stranger's.
 * Returns 0 or an errno. */
static int read_entries(const char *path, json_t **entries)
{
    char *text = NULL;
    size_t length = 0;
    const int problem = os_read_trusted(path, MAX_FILE_BYTES, &text, &length);
    json_t *json = problem ? NULL : json_loadb(text, length, 0, NULL);
    json_t *stored = json_object_get(json, "results");
    const bool sound =
        json_integer_value(json_object_get(json, "version")) == VERSION && json_is_array(stored);
    *entries = sound ? json_incref(stored) : json_array();
    json_decref(json);
    free(text);
    return problem == ENOENT || problem == EPERM || problem == EFBIG ? 0 : problem;
}

static bool read_result(const json_t *entry, int variant, struct result *result)
{
    *result =
        (struct result){variant,       .threads = UNKNOWN, .gpu_layers = UNKNOWN, .latency_ms = NAN,
                        .low_ms = NAN, .high_ms = NAN,     .startup_ms = NAN};
    struct arena arena = {0};
    const int status =
        fields_read(tree_from_json(entry, &arena), result_fields, result, &(struct json_place){0});
    arena_free(&arena);
    return !status && (result->failure[0] || result->latency_ms > 0);
}

void results_load(const struct accel_options *options, const struct accel_profile *profile,
                  struct accel_workload *const *workloads, size_t count, struct results *results)
{
    char folder[PATH_BYTES], path[FILE_PATH_BYTES];
    /* For someone who has never raced, this one look is the whole cost. */
    if (profile->replayed || options->cache_mode == ACCEL_CACHE_OFF ||
        !find_folder(options, folder) || access(folder, F_OK) != 0)
        return;
    for (size_t variant = 0; variant < count; variant++) {
        json_t *entries;
        read_entries(path_of(folder, profile, workloads[variant], ".json", path), &entries);
        for (size_t i = 0; i < json_array_size(entries); i++) {
            struct result result, *place;
            if (!read_result(json_array_get(entries, i), (int)variant, &result) ||
                !(place = APPEND(results->items, results->count)))
                continue;
            *place = result;
            /* A clock that was ahead must not keep it the newest. */
            place->measured_at = fmin(result.measured_at, (double)time(NULL));
        }
        json_decref(entries);
    }
}

/* Entries that this release cannot read stay: a later one may have written them. */
static json_t *with_result(json_t *entries, const struct result *result)
{
    struct result old;
    for (size_t i = json_array_size(entries); i-- > 0;)
        if (read_result(json_array_get(entries, i), result->variant, &old) &&
            result_same_candidate(&old, result))
            json_array_remove(entries, i);
    return json_push(entries, fields_write(json_object(), result_fields, result));
}

static int update_file(const char *path, int variant, const struct results *results)
{
    json_t *entries;
    int problem = read_entries(path, &entries);
    FOR_EACH(result, results->items, results->count)
        if (result->variant == variant)
            entries = with_result(entries, result);
    char *text =
        json_to_text(json_with(json_pack("{si}", "version", VERSION), "results", entries), true);
    if (!problem)
        problem = text ? os_replace_file(path, text, strlen(text)) : ENOMEM;
    free(text);
    return problem;
}

/* False if another writer holds it for too long. A file system without locks goes without. */
static bool take_lock(int lock)
{
    const double deadline = os_now() + LOCK_PATIENCE_SECONDS;
    while (flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        if (os_now() > deadline)
            return false;
        os_sleep(0.002);
    }
    return true;
}

static int store_variant(const char *folder, const struct accel_profile *profile,
                         const struct accel_workload *workload, int variant,
                         const struct results *results)
{
    char path[FILE_PATH_BYTES];
    const int lock = open(path_of(folder, profile, workload, ".lock", path),
                          O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
    if (lock < 0)
        return errno;
    const int problem =
        take_lock(lock)
            ? update_file(path_of(folder, profile, workload, ".json", path), variant, results)
            : EBUSY;
    flock(lock, LOCK_UN); /* a fork meanwhile would otherwise keep it */
    close(lock);
    return problem;
}

static bool has_variant(const struct results *results, int variant)
{
    FOR_EACH(result, results->items, results->count)
        if (result->variant == variant)
            return true;
    return false;
}

int results_store(const struct accel_options *options, const struct accel_profile *profile,
                  struct accel_workload *const *workloads, size_t count,
                  const struct results *results, struct accel_error *error)
{
    char folder[PATH_BYTES];
    if (!find_folder(options, folder))
        return fail(error, ACCEL_ERROR_SYSTEM, "not_stored",
                    "results are not stored: set ACCEL_PROBE_CACHE, XDG_CACHE_HOME or HOME");
    int problem = os_make_folders(folder) ? 0 : errno;
    for (int variant = 0; variant < (int)count && !problem; variant++)
        if (has_variant(results, variant))
            problem = store_variant(folder, profile, workloads[variant], variant, results);
    return problem ? fail(error, ACCEL_ERROR_SYSTEM, "not_stored",
                          "results are not stored: cannot write to %.200s (%s)", folder,
                          strerror(problem))
                   : ACCEL_OK;
}

static bool is_ours(const char *name)
{
    return strspn(name, "0123456789abcdef") == KEY_DIGITS &&
           (starts_with(name + KEY_DIGITS, ".json") || strcmp(name + KEY_DIGITS, ".lock") == 0);
}

int results_clear(const struct accel_options *options, struct accel_error *error)
{
    char path[PATH_BYTES];
    if (!find_folder(options, path))
        return ACCEL_OK;
    DIR *folder = opendir(path);
    int problem = folder || errno == ENOENT || errno == ENOTDIR ? 0 : errno;
    for (struct dirent *entry; folder && (entry = readdir(folder));)
        if (is_ours(entry->d_name) && unlinkat(dirfd(folder), entry->d_name, 0) && errno != ENOENT)
            problem = errno;
    if (folder) {
        closedir(folder);
        rmdir(path);
    }
    return problem ? fail(error, ACCEL_ERROR_SYSTEM, "cache_not_cleared", "cannot clear %s: %s",
                          path, strerror(problem))
                   : ACCEL_OK;
}
