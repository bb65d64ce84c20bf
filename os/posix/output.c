/* Where a report goes: to a stream, which is appended to, or to a file, which is replaced. */
#include "cli/cli.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_LINKS = 40 };

struct destination {
    enum { OWN_STREAM, OTHER_STREAM, OLD_FILE, NEW_FILE } kind;
    int fd;              /* of our own stream */
    char path[PATH_MAX]; /* where the links end */
    struct stat facts;   /* of an old file */
};

/* Each function that returns an int gives 0 or an errno, except the last two. */

const char *folder_of(const char *path, char folder[PATH_MAX])
{
    const char *slash = strrchr(path, '/');
    snprintf(folder, PATH_MAX, "%.*s", slash ? (int)(slash + 1 - path) : 2, slash ? path : "./");
    return folder;
}

/* /dev/stdout and its like are links to /proc/self/fd/N. Opening one again would truncate what the
 * shell opened for appending, and fails for a socket. */
static bool find_stream(struct destination *to)
{
    char folder[PATH_MAX], real[PATH_MAX], own[PATH_MAX];
    uint64_t fd = 0;
    const char *slash = strrchr(to->path, '/'), *name = slash ? slash + 1 : to->path;
    if ((strcmp(name, "0") != 0 && !parse_count(name, INT_MAX, &fd)) ||
        !realpath(folder_of(to->path, folder), real) || fnmatch("/proc/*/fd", real, 0) != 0)
        return false;
    to->kind = realpath("/proc/self/fd", own) && strcmp(real, own) == 0 ? OWN_STREAM : OTHER_STREAM;
    to->fd = (int)fd;
    return true;
}

static int locate(const char *path, struct destination *to)
{
    *to = (struct destination){OWN_STREAM, .fd = STDOUT_FILENO};
    if (!path || strcmp(path, "-") == 0)
        return 0;
    /* The kernel goes first, since it refuses to follow a stranger's link in /tmp. */
    const bool exists = stat(path, &to->facts) == 0;
    if (!exists && errno != ENOENT)
        return errno;
    snprintf(to->path, sizeof to->path, "%s", path);
    for (int links = 0; links < MAX_LINKS; links++) {
        char folder[PATH_MAX], next[PATH_MAX] = "";
        if (find_stream(to))
            return 0;
        if (readlink(to->path, next, sizeof next - 1) < 0)
            break;
        folder_of(to->path, folder);
        if (snprintf(to->path, PATH_MAX, "%s%s", next[0] == '/' ? "" : folder, next) >= PATH_MAX)
            return ENAMETOOLONG;
    }
    to->kind = !exists ? NEW_FILE : S_ISREG(to->facts.st_mode) ? OLD_FILE : OTHER_STREAM;
    return exists && S_ISDIR(to->facts.st_mode) ? EISDIR : 0;
}

static int check_writable(const struct destination *to)
{
    char folder[PATH_MAX];
    if (to->kind == OWN_STREAM) {
        const int mode = fcntl(to->fd, F_GETFL);
        return mode < 0 || (mode & O_ACCMODE) == O_RDONLY ? EBADF : 0;
    }
    const int refused = to->kind == NEW_FILE ? access(folder_of(to->path, folder), W_OK | X_OK)
                                             : access(to->path, W_OK);
    return refused ? errno : 0;
}

static int write_all(int fd, const char *text)
{
    for (ssize_t written; *text; text += written < 0 ? 0 : written)
        if ((written = write(fd, text, strlen(text))) < 0 && errno != EINTR)
            return errno;
    return 0;
}

static int sync_and_close(int fd, int problem)
{
    if (!problem && fsync(fd) != 0 && errno != EINVAL) /* a pipe or a device has no sync */
        problem = errno;
    return close(fd) != 0 && !problem ? errno : problem;
}

static int append(const char *path, const char *text)
{
    const int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
    return fd < 0 ? errno : sync_and_close(fd, write_all(fd, text));
}

static int set_owner_and_mode(int fd, const struct destination *to)
{
    const mode_t mask = umask(0);
    umask(mask);
    struct stat now;
    const struct stat *old = to->kind == OLD_FILE ? &to->facts : NULL;
    if (old && fstat(fd, &now) == 0 && (now.st_uid != old->st_uid || now.st_gid != old->st_gid) &&
        fchown(fd, old->st_uid, old->st_gid) != 0)
        return EPERM;
    /* FAT and some network file systems have no modes. */
    fchmod(fd, old ? old->st_mode & 0777 : 0666 & ~mask);
    return 0;
}

/* The temporary file is hidden, since Node Feature Discovery reads every other in its folder. */
static int replace(const struct destination *to, const char *text)
{
    char folder[PATH_MAX], temporary[PATH_MAX + 32];
    snprintf(temporary, sizeof temporary, "%s.accel-probe.XXXXXX", folder_of(to->path, folder));
    const int fd = mkstemp(temporary);
    if (fd < 0)
        return errno;
    int problem = set_owner_and_mode(fd, to);
    problem = sync_and_close(fd, problem ? problem : write_all(fd, text));
    if (!problem && rename(temporary, to->path) != 0)
        problem = errno;
    if (problem)
        unlink(temporary);
    return problem;
}

/* The space is claimed first, so that a full disk leaves the old content whole. */
static int rewrite_in_place(const char *path, const char *text)
{
    const off_t length = (off_t)strlen(text);
    const int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return errno;
    int problem = posix_fallocate(fd, 0, length);
    if (problem != ENOSPC && problem != EDQUOT && problem != EFBIG)
        problem = write_all(fd, text);
    return sync_and_close(fd, !problem && ftruncate(fd, length) != 0 ? errno : problem);
}

static int deliver(const struct destination *to, const char *text)
{
    if (to->kind == OWN_STREAM)
        return write_all(to->fd, text);
    if (to->kind == OTHER_STREAM)
        return append(to->path, text);
    const int problem = replace(to, text);
    /* A bind mount, a file in a folder that is not ours to change, or another user's file. */
    const bool must_stay = problem == EBUSY || problem == EXDEV || problem == EACCES ||
                           problem == EROFS || problem == EPERM;
    return to->kind == OLD_FILE && must_stay ? rewrite_in_place(to->path, text) : problem;
}

static int status_of(int problem, const char *path, struct accel_error *error)
{
    return problem ? refuse(error, ACCEL_ERROR_SYSTEM, "write_failed", "cannot write %.400s: %s",
                            path && strcmp(path, "-") != 0 ? path : "the output", strerror(problem))
                   : ACCEL_OK;
}

int check_output(const struct invocation *invocation, struct accel_error *error)
{
    struct destination to;
    if (!invocation->output || invocation->command >= HELP)
        return ACCEL_OK;
    const int problem = locate(invocation->output, &to);
    if (!problem && to.kind == OLD_FILE && refuse_overwriting(invocation, to.path, error))
        return error->status;
    return status_of(problem ? problem : check_writable(&to), invocation->output, error);
}

int write_output(const char *path, const char *text, struct accel_error *error)
{
    struct destination to;
    int problem = locate(path, &to);
    if (!problem)
        problem = check_writable(&to);
    return status_of(problem ? problem : deliver(&to, text), path, error);
}
