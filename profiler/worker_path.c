/* Where the worker is. The working directory and PATH are never searched: people run us inside
 * folders that they have just downloaded. */
#include "profiler/worker.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

/* From bin/ or lib/, from lib/x86_64-linux-gnu/, and where an application bundles it.
 * Android unpacks from an APK only what is named like a library. */
static const char *const nearby[] = {
    "../libexec/accel-probe/accel-probe-worker",
    "../../libexec/accel-probe/accel-probe-worker",
    "accel-probe-worker",
    "libaccel-probe-worker.so",
};

/* Of the program or library that holds this code. Unlike dladdr, the kernel gives a whole path. */
static bool own_folder(char folder[PATH_BYTES])
{
    FILE *maps = fopen("/proc/self/maps", "re");
    char *line = NULL;
    size_t size = 0;
    bool found = false;
    while (maps && !found && getline(&line, &size, maps) > 0) {
        char *rest, *path = strchr(line, '/');
        uintptr_t first = strtoumax(line, &rest, 16), end = strtoumax(rest + 1, NULL, 16);
        found = path && first <= (uintptr_t)own_folder && (uintptr_t)own_folder < end;
        if (found)
            snprintf(folder, PATH_BYTES, "%.*s", (int)(strrchr(path, '/') - path), path);
    }
    free(line);
    if (maps)
        fclose(maps);
    return found;
}

void worker_locate(const struct accel_options *options, char path[PATH_BYTES])
{
    const char *named = options->worker_path && options->worker_path[0]
                            ? options->worker_path
                            : os_variable("ACCEL_PROBE_WORKER");
    char folder[PATH_BYTES];
    /* A setuid program can be linked into any folder. */
    bool look_nearby = !named && !getauxval(AT_SECURE) && own_folder(folder);
    for (size_t i = 0; look_nearby && i < LENGTH(nearby); i++)
        if (snprintf(path, PATH_BYTES, "%s/%s", folder, nearby[i]) < PATH_BYTES &&
            access(path, X_OK) == 0)
            return;
    snprintf(path, PATH_BYTES, "%s", named ? named : INSTALLED_WORKER);
}
