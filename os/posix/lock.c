/* A lock is a flock on a file. Its holder sets the file's modification time ahead, to when it will
 * be done, and keeps the milliseconds of its grace in the access time. That needs no disk space. */
#include "os/file.h"
#include "os/os.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>

enum { OVERDUE_SECONDS = 2, MAX_GRACE_MS = 3600000 };

void os_lock_extend(const struct os_lock *lock, double deadline, double grace_seconds)
{
    const time_t left = (time_t)MAX(deadline - os_now(), 0);
    const struct timespec times[] = {{.tv_sec = (time_t)(grace_seconds * 1000)},
                                     {.tv_sec = time(NULL) + left + OVERDUE_SECONDS}};
    if (lock->held)
        futimens(lock->file, times);
}

void os_lock_release(struct os_lock *lock)
{
    if (lock->held) {
        futimens(lock->file, NULL);
        flock(lock->file, LOCK_UN); /* A fork meanwhile would otherwise keep it. */
    }
    os_close(lock->file);
    lock->file = -1;
    lock->held = false;
}

enum lock_result os_lock_try(struct os_lock *lock, const char *path, double deadline)
{
    struct stat facts;
    if (lock->held)
        return LOCK_HELD;
    if (lock->file < 0)
        lock->file = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
    if (lock->file < 0)
        return LOCK_UNAVAILABLE;
    if ((lock->held = flock(lock->file, LOCK_EX | LOCK_NB) == 0)) {
        os_lock_extend(lock, deadline, 0);
        return LOCK_HELD;
    }
    if (errno != EWOULDBLOCK || fstat(lock->file, &facts) != 0)
        return LOCK_UNAVAILABLE;
    /* Until the holder has set it, the access time is a date. */
    lock->holders_grace = facts.st_atime < MAX_GRACE_MS ? (double)facts.st_atime / 1000 : 0;
    const bool is_overdue = facts.st_mtime > facts.st_ctime && time(NULL) > facts.st_mtime;
    if (facts.st_nlink && !is_overdue)
        return LOCK_BUSY;
    if (facts.st_nlink && os_remove(path))
        return LOCK_UNAVAILABLE;
    os_lock_release(lock); /* The next try takes a new file. */
    return LOCK_BUSY;
}
