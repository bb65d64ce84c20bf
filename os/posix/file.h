/* What the files of this folder share. */
#pragma once

#include "os/file.h"

/* These return 0 or an errno. */
int posix_write_all(int file, const char *data, size_t length);
/* Returns `error` if that is set, and then only closes the file. */
int posix_sync_and_close(int file, int error);

/* Closes the descriptor, and returns a copy above those that a child is given, or -1. The standard
 * streams may be closed, so a new descriptor can have one of their numbers. */
int posix_move_up(int descriptor);
