#include "store/fleet_files.h"

#include "os/os.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool is_folder(const char *path)
{
    struct stat facts;
    return stat(path, &facts) == 0 && S_ISDIR(facts.st_mode);
}

bool fleet_files_is_fleet(const char *const *paths)
{
    return paths && (paths[1] || is_folder(paths[0]));
}

static int add(struct fleet_files *files, const char *path, struct accel_error *error)
{
    if (files->count == MAX_FLEET)
        return error_set(error, ACCEL_ERROR_INPUT, REASON_TOO_LARGE,
                         "a fleet has at most %d profiles", MAX_FLEET);
    const char **place = APPEND(files->paths, files->count);
    return place && (*place = arena_copy(&files->arena, path, strlen(path) + 1))
               ? ACCEL_OK
               : error_no_memory(error);
}

/* A pipe could keep us waiting for ever. A broken link counts, so that it is reported. */
static bool is_profile(const char *name, const char *path)
{
    const char *dot = strrchr(name, '.');
    struct stat facts;
    return name[0] != '.' && dot && strcasecmp(dot, ".json") == 0 &&
           (stat(path, &facts) != 0 || S_ISREG(facts.st_mode));
}

static int add_folder(struct fleet_files *files, const char *path, struct accel_error *error)
{
    DIR *folder = opendir(path);
    if (!folder)
        return error_unreadable(error, path, errno);
    const char *slash = path[strlen(path) - 1] == '/' ? "" : "/";
    int status = ACCEL_OK;
    for (const struct dirent *entry; !status && (entry = readdir(folder));) {
        char inside[PATH_BYTES + sizeof entry->d_name];
        snprintf(inside, sizeof inside, "%s%s%s", path, slash, entry->d_name);
        if (is_profile(entry->d_name, inside))
            status = add(files, inside, error);
    }
    closedir(folder);
    return status;
}

static int by_path(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

int fleet_files_find(const char *const *paths, struct fleet_files *files, struct accel_error *error)
{
    *files = (struct fleet_files){0};
    int status = ACCEL_OK;
    for (const char *const *path = paths; *path && !status; path++)
        status = (is_folder(*path) ? add_folder : add)(files, *path, error);
    if (status)
        return status;
    if (!files->count)
        return error_set(error, ACCEL_ERROR_INPUT, REASON_MISSING_FILE,
                         "%s: the folder holds no .json file", paths[0]);
    qsort(files->paths, files->count, sizeof *files->paths, by_path);
    size_t distinct = 1;
    for (size_t i = 1; i < files->count; i++)
        if (strcmp(files->paths[i], files->paths[distinct - 1]) != 0)
            files->paths[distinct++] = files->paths[i];
    files->count = distinct;
    return ACCEL_OK;
}

void fleet_files_release(struct fleet_files *files)
{
    free(files->paths);
    arena_free(&files->arena);
}
