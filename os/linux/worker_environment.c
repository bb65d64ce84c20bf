#include "profiler/worker_environment.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#define LINKER_PATH "LD_LIBRARY_PATH="

/* An empty entry makes the dynamic linker search the working directory, and importing OpenCV into
 * Python leaves one. */
static char *without_empty_entries(const char *variable, char *copy)
{
    char *const folders = stpcpy(copy, LINKER_PATH), *end = folders;
    for (const char *at = variable + strlen(LINKER_PATH); *at; at++)
        if (!strchr(":;", *at) || (end > folders && at[1] && !strchr(":;", at[1])))
            *end++ = *at;
    *end = '\0';
    return copy;
}

char **worker_environment(void)
{
    /* Variables can make a loader run any library, with a setuid caller's rights. */
    char *const *own = getauxval(AT_SECURE) ? NULL : environ;
    const char *linker_path = NULL;
    size_t count = 0, kept = 0;
    for (; own && own[count]; count++)
        if (!linker_path && starts_with(own[count], LINKER_PATH))
            linker_path = own[count];
    char **variables =
        calloc(1, (count + 2) * sizeof *variables + (linker_path ? strlen(linker_path) + 1 : 0));
    for (size_t i = 0; variables && i < count && own[i]; i++)
        if (!starts_with(own[i], LINKER_PATH))
            variables[kept++] = own[i];
    if (variables && linker_path)
        variables[kept] = without_empty_entries(linker_path, (char *)(variables + count + 2));
    return variables;
}
