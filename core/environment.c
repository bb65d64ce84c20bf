#include "core/environment.h"

#include "base/text.h"

#include <stdio.h>
#include <string.h>

static const char *const known[] = {
    "OCL_ICD_VENDORS",  "OCL_ICD_FILENAMES",        "VK_DRIVER_FILES",
    "VK_ICD_FILENAMES", "VK_LOADER_LAYERS_DISABLE",
};

bool environment_add(struct environment *environment, const char *name, const char *value)
{
    char line[ENVIRONMENT_BYTES];
    bool is_known = false;
    for (size_t i = 0; i < LENGTH(known); i++)
        is_known |= strcmp(name, known[i]) == 0;
    size_t used = strlen(environment->lines), length = strlen(name) + 1 + strlen(value);
    if (!is_known || used + length + 2 > sizeof environment->lines ||
        strcmp(SET_TEXT(line, "%s=%s", name, value) + strlen(name) + 1, value) != 0)
        return false;
    memcpy(environment->lines + used, line, length);
    memcpy(environment->lines + used + length, "\n", 2);
    return true;
}

bool environment_next(const char **lines, struct variable *variable)
{
    const char *equals = strchr(*lines, '='), *end = equals ? strchr(equals, '\n') : NULL;
    if (!end)
        return false;
    SET_TEXT(variable->name, "%.*s", (int)(equals - *lines), *lines);
    SET_TEXT(variable->value, "%.*s", (int)(end - equals - 1), equals + 1);
    *lines = end + 1;
    return true;
}
