/* Clocks, files and the environment. */
#ifndef OS_OS_H
#define OS_OS_H

#include "base/base.h"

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
/* The same for a plain file of this user's or root's, or else EPERM: another user must not steer
 * us through a shared cache. */
int os_read_trusted(const char *path, size_t limit, char **text, size_t *length);

/* With those on the way. Returns whether it is there now. Root gives each new one to its parent's
 * owner, who would otherwise be locked out after one command under sudo. */
bool os_make_folders(const char *folder);
/* Whether it is a folder of this user's, and no link. */
bool os_is_own_folder(const char *path);

/* Replaces the file in one step, through one with ".tmp" and six letters after its name. Returns 0
 * or an errno. There is no fsync, so readers must notice a spoilt file. */
int os_replace_file(const char *path, const void *data, size_t length);
/* The same with an fsync before the rename, for data that cannot be made again. */
int os_replace_file_durably(const char *path, const void *data, size_t length);

#endif
