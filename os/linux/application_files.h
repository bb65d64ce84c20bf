/* The copies of the CUDA and ROCm libraries that the application uses: those that it has loaded,
 * and those that pip or conda installed in its Python environment. */
#ifndef OS_LINUX_APPLICATION_FILES_H
#define OS_LINUX_APPLICATION_FILES_H

#include "os/os.h"

struct application_files {
    char lines[PATH_BYTES]; /* absolute paths in order of preference, each with a newline */
};

/* Finds none in a setuid process, and never looks in the working directory. */
void application_files_find(struct application_files *files);

/* Whether the file is the library `name`, such as libcublas.so.12. Its own name may have a longer
 * version, or the hash that auditwheel puts before ".so". */
bool file_is_library(const char *path, const char *name);

#endif
