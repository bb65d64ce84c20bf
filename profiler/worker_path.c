/* Where the worker is. The working directory and PATH are never searched: people run us inside
 * folders that they have just downloaded. */
#include "os/file.h"
#include "os/os.h"
#include "os/process.h"
#include "profiler/worker.h"

#include <stdio.h>

/* From bin/ or lib/, from lib/x86_64-linux-gnu/, and where an application bundles it.
 * Android unpacks from an APK only what is named like a library. */
static const char *const nearby[] = {
    "../libexec/accel-probe/accel-probe-worker",
    "../../libexec/accel-probe/accel-probe-worker",
    "accel-probe-worker",
    "libaccel-probe-worker.so",
};

void worker_locate(const struct accel_options *options, char path[PATH_BYTES])
{
    const char *named = options->worker_path && options->worker_path[0]
                            ? options->worker_path
                            : os_variable("ACCEL_PROBE_WORKER");
    char folder[PATH_BYTES];
    /* A setuid program can be linked into any folder. */
    bool look_nearby = !named && !os_is_setuid() && os_own_folder(folder);
    for (size_t i = 0; look_nearby && i < LENGTH(nearby); i++)
        if (snprintf(path, PATH_BYTES, "%s/%s", folder, nearby[i]) < PATH_BYTES &&
            os_is_program(path))
            return;
    snprintf(path, PATH_BYTES, "%s", named ? named : INSTALLED_WORKER);
}
