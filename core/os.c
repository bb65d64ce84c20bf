#include "core/os.h"

#include "core/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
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
