#include "tools/hardware-kit/kit.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char *formatted(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        fputs("The kit is out of memory.\n", stderr);
        exit(EXIT_FAILURE);
    }
    return text;
}

json_t *at(json_t *json, const char *path)
{
    for (char key[64]; json && *path; path += *path == '.') {
        const size_t length = strcspn(path, ".");
        SET_TEXT(key, "%.*s", (int)length, path);
        json = json_is_array(json) ? json_array_get(json, strtoul(key, NULL, 10))
                                   : json_object_get(json, key);
        path += length;
    }
    return json_is_null(json) ? NULL : json;
}

const char *text_at(json_t *json, const char *path)
{
    const char *text = json_string_value(at(json, path));
    return text ? text : "";
}

double number_at(json_t *json, const char *path)
{
    json = at(json, path);
    return json_is_number(json) ? json_number_value(json) : NAN;
}

bool has_text(json_t *json, const char *path, const char *text)
{
    return strcmp(text_at(json, path), text) == 0;
}
