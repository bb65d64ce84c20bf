#include "lib/results.h"

#include "core/fields.h"
#include "core/text.h"
#include "lib/result_keys.h"
#include "store/cache.h"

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
    {FIELD(result, best_threads, INT)},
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

/* Sets *entries to an array, or to NULL for a file that is absent, spoilt or a stranger's. Returns
 * 0 or an errno. */
static int read_entries(const char *path, struct arena *arena, const struct tree **entries)
{
    char *text = NULL;
    size_t length = 0;
    const int problem = os_read_trusted(path, MAX_FILE_BYTES, &text, &length);
    const struct tree *json = problem ? NULL : tree_parse(text, length, arena);
    *entries = tree_number(tree_get(json, "version")) == VERSION ? tree_get(json, "results") : NULL;
    free(text);
    if (arena->exhausted)
        return ENOMEM;
    return problem == ENOENT || problem == EPERM || problem == EFBIG ? 0 : problem;
}

static bool read_result(const struct tree *entry, int variant, struct result *result)
{
    *result = (struct result){
        variant,           .threads = UNKNOWN, .gpu_layers = UNKNOWN, .best_threads = UNKNOWN,
        .latency_ms = NAN, .low_ms = NAN,      .high_ms = NAN,        .startup_ms = NAN};
    return !fields_read(entry, result_fields, result, &(struct json_place){0}) &&
           (result->failure[0] || result->latency_ms > 0);
}

/* False when memory is short. */
static bool load_file(const char *path, int variant, struct results *results)
{
    struct arena arena = {0};
    const struct tree *entries;
    bool done = read_entries(path, &arena, &entries) != ENOMEM;
    FOR_EACH_IN(entry, entries, JSON_ARRAY)
    {
        struct result result;
        if (!read_result(entry, variant, &result))
            continue;
        /* A clock that was ahead must not keep it the newest. */
        result.measured_at = fmin(result.measured_at, (double)time(NULL));
        struct result *place = APPEND(results->items, results->count);
        if (place)
            *place = result;
        done &= place != NULL;
    }
    arena_free(&arena);
    return done;
}

int results_load(const struct accel_options *options, const struct accel_profile *profile,
                 struct accel_workload *const *workloads, size_t count, struct results *results,
                 struct accel_error *error)
{
    char folder[PATH_BYTES], path[FILE_PATH_BYTES];
    /* For someone who has never raced, this one look is the whole cost. */
    if (profile->replayed || options->cache_mode == ACCEL_CACHE_OFF ||
        !find_folder(options, folder) || access(folder, F_OK) != 0)
        return ACCEL_OK;
    for (int variant = 0; variant < (int)count; variant++)
        if (!load_file(path_of(folder, profile, workloads[variant], ".json", path), variant,
                       results))
            return fail_memory(error);
    return ACCEL_OK;
}

/* Entries that this release cannot read stay: a later one may have written them. */
static bool is_replaced(const struct tree *entry, int variant, const struct results *results)
{
    struct result old;
    const bool is_readable = read_result(entry, variant, &old);
    FOR_EACH(result, results->items, results->count)
        if (is_readable && result->variant == variant && result_same_candidate(&old, result))
            return true;
    return false;
}

static int update_file(const char *path, int variant, const struct results *results)
{
    struct arena arena = {0};
    const struct tree *stored;
    int problem = read_entries(path, &arena, &stored);
    json_t *entries = json_array();
    FOR_EACH_IN(entry, stored, JSON_ARRAY)
    {
        const char *repeated = NULL;
        json_t *kept = tree_to_json(entry, &repeated);
        if (repeated || is_replaced(entry, variant, results))
            json_decref(kept);
        else
            entries = json_push(entries, kept);
    }
    arena_free(&arena);
    FOR_EACH(result, results->items, results->count)
        if (result->variant == variant)
            entries = json_push(entries, fields_write(json_object(), result_fields, result));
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
    if (problem == ENOMEM)
        return fail_memory(error);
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

int results_remove(const struct accel_options *options, const struct accel_workload *workload,
                   struct accel_error *error)
{
    char path[PATH_BYTES], key[20] = "";
    if (workload)
        SET_TEXT(key, "%016" PRIx64 ".", workload_key(workload));
    if (!find_folder(options, path))
        return ACCEL_OK;
    DIR *folder = opendir(path);
    int problem = folder || errno == ENOENT || errno == ENOTDIR ? 0 : errno;
    for (struct dirent *entry; folder && (entry = readdir(folder));)
        if (is_ours(entry->d_name) && strstr(entry->d_name, key) &&
            unlinkat(dirfd(folder), entry->d_name, 0) && errno != ENOENT)
            problem = errno;
    if (folder) {
        closedir(folder);
        rmdir(path);
    }
    return cache_cleared(path, problem, error);
}
