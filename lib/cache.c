#include "lib/cache.h"

#include "core/profile_json.h"
#include "core/text.h"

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
};

bool cache_folder(const struct accel_options *options, char folder[PATH_BYTES])
{
    const char *xdg = os_variable("XDG_CACHE_HOME");
    const char *const places[][2] = {
        {options->cache_dir, ""},
        {os_variable("ACCEL_PROBE_CACHE"), ""},
        {xdg && xdg[0] == '/' ? xdg : NULL, "/accel-probe"}, /* a relative one is invalid */
        {os_variable("HOME"), "/.cache/accel-probe"},
    };
    for (size_t i = 0; i < LENGTH(places); i++)
        if (places[i][0] && places[i][0][0])
            return snprintf(folder, PATH_BYTES, "%s%s", places[i][0], places[i][1]) < PATH_BYTES;
    return false;
}

void cache_open(struct cache *cache, const struct accel_options *options, uint64_t fingerprint)
{
    if (options->cache_mode == ACCEL_CACHE_OFF || !cache_folder(options, cache->folder))
        cache->folder[0] = '\0';
    SET_TEXT(cache->name, PREFIX "%016" PRIx64, fingerprint);
    cache->lock = -1;
}

void cache_close(struct cache *cache)
{
    if (cache->lock >= 0) {
        flock(cache->lock, LOCK_UN); /* a fork meanwhile would otherwise keep it */
        close(cache->lock);
    }
    cache->lock = -1;
}

static char *path_of(const struct cache *cache, const char *ending, char path[FILE_PATH_BYTES])
{
    snprintf(path, FILE_PATH_BYTES, "%s/%s%s", cache->folder, cache->name, ending);
    return path;
}

struct accel_profile *cache_load(const struct cache *cache)
{
    char path[FILE_PATH_BYTES], *text = NULL;
    int fd = cache->folder[0]
                 ? open(path_of(cache, ".json", path), O_RDONLY | O_CLOEXEC | O_NONBLOCK)
                 : -1;
    if (fd < 0)
        return NULL;
    /* Root may have filled it for everyone; another user must not steer our choice. */
    struct stat facts;
    size_t length = 0;
    if (fstat(fd, &facts) == 0 && S_ISREG(facts.st_mode) &&
        (facts.st_uid == geteuid() || facts.st_uid == 0))
        os_read_all(fd, MAX_PROFILE_BYTES, &text, &length);
    close(fd);

    json_t *json = text ? json_loadb(text, length, 0, NULL) : NULL;
    struct accel_profile *profile = NULL;
    if (json && !profile_from_json(json, &profile, NULL) &&
        (profile->suite != SUITE_REVISION || !profile->api_count || !profile_cpu(profile) ||
         !profile_cpu(profile)->route_count)) {
        accel_profile_free(profile);
        profile = NULL;
    }
    json_decref(json);
    free(text);
    return profile;
}

static void make_folders(const char *folder)
{
    char path[PATH_BYTES];
    for (size_t end = 1; end <= strlen(folder); end++) {
        if (folder[end] == '/' || !folder[end]) {
            snprintf(path, sizeof path, "%.*s", (int)end, folder);
            mkdir(path, 0755);
        }
    }
}

enum lock_result cache_try_lock(struct cache *cache)
{
    char path[FILE_PATH_BYTES];
    if (cache->lock < 0 && cache->folder[0]) {
        make_folders(cache->folder);
        cache->lock = open(path_of(cache, ".lock", path),
                           O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
    }
    if (cache->lock >= 0 && flock(cache->lock, LOCK_EX | LOCK_NB) == 0)
        return LOCK_HELD;
    return cache->lock >= 0 && errno == EWOULDBLOCK ? LOCK_BUSY : LOCK_UNAVAILABLE;
}

/* The part after the fingerprint, or NULL if the file is not ours: the folder may be shared. */
static const char *ending_of(const char *name)
{
    if (!starts_with(name, PREFIX) ||
        strspn(name + strlen(PREFIX), "0123456789abcdef") != FINGERPRINT_DIGITS)
        return NULL;
    const char *ending = name + strlen(PREFIX) + FINGERPRINT_DIGITS;
    bool known =
        strcmp(ending, ".json") == 0 || strcmp(ending, ".lock") == 0 || starts_with(ending, ".tmp");
    return known ? ending : NULL;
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
            (starts_with(entry->d_name, cache->name) && !starts_with(ending, ".tmp")))
            continue;
        if (now - facts.st_mtime >
            (starts_with(ending, ".tmp") ? TEMPORARY_SECONDS : KEPT_SECONDS)) {
            unlinkat(dirfd(folder), entry->d_name, 0);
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

static int write_whole(int fd, const char *text)
{
    while (*text) {
        ssize_t written = write(fd, text, strlen(text));
        if (written < 0 && errno != EINTR)
            return errno;
        text += MAX(written, 0);
    }
    return 0;
}

int cache_store(const struct cache *cache, const struct accel_profile *profile)
{
    if (!cache->folder[0])
        return 0;
    char temporary[FILE_PATH_BYTES], path[FILE_PATH_BYTES];
    char *text = json_to_text(profile_to_json(profile), false);
    if (!text)
        return ENOMEM;
    /* No fsync: a file that a power cut spoils fails to parse, and is measured again. */
    int fd = mkostemp(path_of(cache, ".tmpXXXXXX", temporary), O_CLOEXEC);
    int problem = fd < 0 ? errno : write_whole(fd, text);
    free(text);
    if (fd < 0)
        return problem;
    fchmod(fd, 0644);
    if ((close(fd) != 0 && !problem) ||
        (!problem && rename(temporary, path_of(cache, ".json", path)) != 0))
        problem = errno;
    if (problem)
        unlink(temporary);
    prune(cache);
    return problem;
}

int cache_clear(const struct accel_options *options, struct accel_error *error)
{
    char path[PATH_BYTES];
    if (!cache_folder(options, path))
        return ACCEL_OK;
    DIR *folder = opendir(path);
    int problem = folder || errno == ENOENT ? 0 : errno;
    for (struct dirent *entry; folder && (entry = readdir(folder));)
        if (ending_of(entry->d_name) && unlinkat(dirfd(folder), entry->d_name, 0) != 0 &&
            errno != ENOENT)
            problem = errno;
    if (folder)
        closedir(folder);
    return problem ? fail(error, ACCEL_ERROR_SYSTEM, "cache_not_cleared", "cannot clear %s: %s",
                          path, strerror(problem))
                   : ACCEL_OK;
}
