#include "tools/linux/hardware-kit/kit.h"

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

const struct json *at(const struct json *json, const char *path)
{
    for (char key[64]; json && *path; path += *path == '.') {
        const size_t length = strcspn(path, ".");
        SET_TEXT(key, "%.*s", (int)length, path);
        json = json_is(json, JSON_TYPE_ARRAY) ? json_item(json, strtoul(key, NULL, 10))
                                              : json_get(json, key);
        path += length;
    }
    return json_is_given(json) ? json : NULL;
}

const char *text_at(const struct json *json, const char *path)
{
    const char *text = json_text(at(json, path));
    return text ? text : "";
}

double number_at(const struct json *json, const char *path)
{
    return json_number(at(json, path));
}

bool has_text(const struct json *json, const char *path, const char *text)
{
    return strcmp(text_at(json, path), text) == 0;
}

bool save_json(const struct json *json, const char *path)
{
    char *text = json_write(json, JSON_STYLE_PRECISE);
    FILE *file = text ? fopen(path, "w") : NULL;
    const bool written = file && fputs(text, file) >= 0;
    free(text);
    return file && fclose(file) == 0 && written;
}
