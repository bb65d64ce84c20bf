#include "cli/cli.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool write_and_close(FILE *file, const char *text)
{
    if (!file)
        return false;
    bool written = fputs(text, file) >= 0;
    return fclose(file) == 0 && written;
}

/* The temporary file is hidden, since Node Feature Discovery reads every other in its folder. */
static bool replace_file(const char *path, mode_t mode, const char *text)
{
    const char *slash = strrchr(path, '/');
    const int folder_length = slash ? (int)(slash + 1 - path) : 0;
    char *temporary;
    if (asprintf(&temporary, "%.*s.accel-probe.XXXXXX", folder_length, path) < 0)
        return false;
    int fd = mkstemp(temporary);
    bool done = fd >= 0 && fchmod(fd, mode) == 0 && write_and_close(fdopen(fd, "w"), text) &&
                rename(temporary, path) == 0;
    int problem = errno;
    if (!done && fd >= 0)
        unlink(temporary);
    free(temporary);
    errno = problem;
    return done;
}

static bool write_file(const char *path, const char *text)
{
    struct stat facts;
    if (lstat(path, &facts) != 0) {
        mode_t mask = umask(0);
        umask(mask);
        return replace_file(path, 0666 & ~mask, text);
    }
    /* A link, pipe or device is written through, not replaced. */
    if (!S_ISREG(facts.st_mode))
        return write_and_close(fopen(path, "w"), text);
    return access(path, W_OK) == 0 && replace_file(path, facts.st_mode & 0777, text);
}

int write_output(const char *path, const char *text, struct accel_error *error)
{
    if (path && strcmp(path, "-") == 0)
        path = NULL;
    if (path ? write_file(path, text) : fputs(text, stdout) >= 0 && fflush(stdout) == 0)
        return ACCEL_OK;
    return refuse(error, ACCEL_ERROR_SYSTEM, "write_failed", "cannot write %s: %s",
                  path ? path : "the output", strerror(errno));
}
