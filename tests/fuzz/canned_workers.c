#include "tests/fuzz/canned_workers.h"

#include "tests/fuzz/parts.h"

#include <limits.h>
#include <spawn.h>
#include <sys/socket.h>

__typeof__(socketpair) __real_socketpair, __wrap_socketpair;
__typeof__(posix_spawn) __wrap_posix_spawn;

static struct input unsent;

void canned_workers_load(struct input input)
{
    unsent = input;
}

bool canned_workers_all_ran(void)
{
    return !unsent.size;
}

int __wrap_socketpair(int domain, int type, int protocol, int ends[2])
{
    struct part part;
    const int status = __real_socketpair(domain, type, protocol, ends);
    if (!status && part_next(&unsent, &part))
        send(ends[1], part.bytes, part.size, MSG_DONTWAIT);
    return status;
}

int __wrap_posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *files,
                       const posix_spawnattr_t *attributes, char *const arguments[],
                       char *const variables[])
{
    (void)path, (void)files, (void)attributes, (void)arguments, (void)variables;
    *pid = INT_MAX; /* which no process has */
    return 0;
}
