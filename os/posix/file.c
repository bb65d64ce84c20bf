#include "os/os.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

double os_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

void os_sleep(double seconds)
{
    time_t whole = (time_t)seconds;
    nanosleep(&(struct timespec){whole, (long)((seconds - (double)whole) * 1e9)}, NULL);
}

const char *os_variable(const char *name)
{
    const char *value = getauxval(AT_SECURE) ? NULL : getenv(name);
    return value && *value ? value : NULL;
}

static ssize_t read_some(int fd, char *buffer, size_t size)
{
    ssize_t got;
    do
        got = read(fd, buffer, size);
    while (got < 0 && errno == EINTR);
    return got;
}

bool os_read_text(char *text, size_t size, const char *path_format, ...)
{
    char path[PATH_BYTES];
    va_list arguments;
    va_start(arguments, path_format);
    vsnprintf(path, sizeof path, path_format, arguments);
    va_end(arguments);

    text[0] = '\0';
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    size_t used = 0;
    ssize_t got = 0;
    while (used < size - 1 && (got = read_some(fd, text + used, size - 1 - used)) > 0)
        used += (size_t)got;
    close(fd);
    text[used] = '\0';
    text_trim(text);
    return got >= 0;
}

int os_read_all(int fd, size_t limit, char **text, size_t *length)
{
    char *buffer = NULL;
    size_t used = 0, capacity = 0;
    int problem = 0;
    for (ssize_t got = 1; got > 0 && !problem;) {
        if (used == capacity) {
            capacity = MAX(capacity * 2, 32768);
            char *grown = realloc(buffer, capacity + 1);
            if (!grown) {
                problem = ENOMEM;
                break;
            }
            buffer = grown;
        }
        got = read_some(fd, buffer + used, capacity - used);
        if (got < 0)
            problem = errno;
        else if ((used += (size_t)got) > limit)
            problem = EFBIG;
    }
    if (problem) {
        free(buffer);
        return problem;
    }
    buffer[used] = '\0';
    *text = buffer;
    *length = used;
    return 0;
}

int os_read_file(const char *path, size_t limit, char **text, size_t *length)
{
    /* Opening a FIFO that has no writer would block; reading one that has a writer should. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return errno;
    fcntl(fd, F_SETFL, 0);
    int problem = os_read_all(fd, limit, text, length);
    close(fd);
    return problem;
}

int os_read_trusted(const char *path, size_t limit, char **text, size_t *length)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return errno;
    struct stat facts;
    bool trusted = fstat(fd, &facts) == 0 && S_ISREG(facts.st_mode) &&
                   (facts.st_uid == geteuid() || facts.st_uid == 0);
    int problem = trusted ? os_read_all(fd, limit, text, length) : EPERM;
    close(fd);
    return problem;
}

static void give_to_parents_owner(const char *path)
{
    struct stat parent;
    const int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0)
        return;
    if (fstatat(folder, "..", &parent, 0) == 0)
        (void)!fchown(folder, parent.st_uid, parent.st_gid);
    close(folder);
}

bool os_make_folders(const char *folder)
{
    char path[PATH_BYTES];
    for (size_t end = 1; end <= strlen(folder); end++) {
        if (folder[end] == '/' || !folder[end]) {
            snprintf(path, sizeof path, "%.*s", (int)end, folder);
            if (mkdir(path, 0755) == 0 && geteuid() == 0)
                give_to_parents_owner(path);
        }
    }
    return access(folder, X_OK) == 0;
}

bool os_is_own_folder(const char *path)
{
    struct stat facts;
    return lstat(path, &facts) == 0 && S_ISDIR(facts.st_mode) && facts.st_uid == geteuid();
}

static int write_whole(int fd, const char *data, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t written = write(fd, data + done, length - done);
        if (written < 0 && errno != EINTR)
            return errno;
        done += MAX(written, 0);
    }
    return 0;
}

static int replace_file(const char *path, const void *data, size_t length, bool syncs)
{
    char temporary[PATH_BYTES];
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && length > limit.rlim_cur)
        return EFBIG; /* trying would raise SIGXFSZ */
    if (snprintf(temporary, sizeof temporary, "%s.tmpXXXXXX", path) >= PATH_BYTES)
        return ENAMETOOLONG;
    int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0)
        return errno;
    int problem = write_whole(fd, data, length);
    fchmod(fd, 0644);
    if (syncs && !problem && fsync(fd) != 0 && errno != EINVAL)
        problem = errno;
    if ((close(fd) != 0 && !problem) || (!problem && rename(temporary, path) != 0))
        problem = errno;
    if (problem)
        unlink(temporary);
    return problem;
}

int os_replace_file(const char *path, const void *data, size_t length)
{
    return replace_file(path, data, length, false);
}

int os_replace_file_durably(const char *path, const void *data, size_t length)
{
    return replace_file(path, data, length, true);
}
