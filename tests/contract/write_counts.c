/* For make coverage. The worker is killed once it has answered, so it writes its counts first. */
#include "base/text.h"

#include <sys/socket.h>

void __gcov_dump(void);
void __gcov_reset(void);
__typeof__(send) __real_send, __wrap_send;

ssize_t __wrap_send(int socket, const void *record, size_t bytes, int flags)
{
    if (starts_with(record, "{\"") && !starts_with(record, "{\"starting") &&
        !starts_with(record, "{\"score")) {
        __gcov_dump();
        __gcov_reset();
    }
    return __real_send(socket, record, bytes, flags);
}
