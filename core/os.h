/* Clocks, files and the environment. */
#ifndef CORE_OS_H
#define CORE_OS_H

#include "core/base.h"

enum { PATH_BYTES = 4096 };

/* Seconds on a clock that never steps. */
double os_now(void);
void os_sleep(double seconds);

/* NULL when unset or empty, and in a setuid process. */
const char *os_variable(const char *name);

/* The start of a small file such as one in /sys, trimmed. On failure the text is empty. */
PRINTF(3) bool os_read_text(char *text, size_t size, const char *path_format, ...);

/* Reads to the end into a NUL-terminated string for free(). Returns 0 or an errno: EFBIG past
 * `limit` bytes. */
int os_read_all(int fd, size_t limit, char **text, size_t *length);
int os_read_file(const char *path, size_t limit, char **text, size_t *length);

#endif
