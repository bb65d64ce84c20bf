/* Clocks and the process's environment. Like the other headers in this folder, it is implemented
 * in posix/ and linux/; another system needs one more folder. */
#pragma once

#include "base/base.h"

/* Returns seconds on a clock that never steps. */
double os_now(void);
void os_sleep(double seconds);

/* Returns NULL when the variable is unset or empty, and always in a setuid process. */
const char *os_variable(const char *name);
/* Returns all variables as NAME=value, with a NULL after them. */
char *const *os_environment(void);
/* A NULL value unsets it. Only the worker may call this, since it is not thread-safe. */
void os_set_variable(const char *name, const char *value);

/* Returns whether the process has more rights than its user, and so must not trust its inputs. */
bool os_is_setuid(void);
/* Returns the effective user's number. Root's is 0. */
unsigned os_user(void);

/* Returns the width of the terminal on a standard stream, or 0 if it is not a terminal. */
int os_terminal_columns(int stream);

/* These keep the calling thread from being cancelled between them. */
int os_cancellation_off(void);
void os_cancellation_restore(const int *state);
