#include "core/json_file.h"

#include "core/error.h"
#include "core/os.h"
#include "core/recode.h"
#include "core/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static char *end_of_string(char *quote)
{
    char *at = quote + 1;
    while (*at && *at != '"')
        at += at[0] == '\\' && at[1] ? 2 : 1;
    return *at ? at + 1 : at;
}

/* The end of what an editor may leave between two tokens, or `at` if there is no such thing. */
static char *end_of_filler(char *at)
{
    if (starts_with(at, "\xEF\xBB\xBF")) /* byte order mark */
        return at + 3;
    if (starts_with(at, "\xC2\xA0")) /* no-break space */
        return at + 2;
    if (starts_with(at, "//"))
        return at + strcspn(at, "\r\n");
    if (!starts_with(at, "/*"))
        return at;
    char *close = strstr(at + 2, "*/");
    return close ? close + 2 : strchr(at, '\0');
}

/* Overwrites with spaces, so that an error's line and column stay true. */
static void blank_out_extras(char *at)
{
    char *comma = NULL;
    while (*at) {
        char *end = end_of_filler(at);
        if (end > at) {
            for (; at < end; at++)
                *at = *at == '\n' ? '\n' : ' ';
            continue;
        }
        if (comma && (*at == '}' || *at == ']'))
            *comma = ' ';
        if (!strchr(" \t\r\n", *at))
            comma = *at == ',' ? at : NULL;
        at = *at == '"' ? end_of_string(at) : at + 1;
    }
}

static json_t *parse(char *text, size_t length, json_error_t *problem)
{
    json_t *json = json_loadb(text, length, JSON_REJECT_DUPLICATES, problem);
    if (json)
        return json;
    blank_out_extras(text);
    return json_loadb(text, length, JSON_REJECT_DUPLICATES, problem);
}

int json_read_text(char *text, size_t length, const char *name, json_t **json,
                   struct accel_error *error)
{
    if (starts_with(text, "\xFF\xFE") || (length > 1 && text[0] && !text[1]))
        recode(&text, &length, UTF_16LE);
    else if (starts_with(text, "\xFE\xFF") || (length > 1 && !text[0] && text[1]))
        recode(&text, &length, UTF_16BE);
    json_error_t problem;
    *json = parse(text, length, &problem);
    if (!*json && json_error_code(&problem) == json_error_invalid_utf8 &&
        recode(&text, &length, WINDOWS_1252))
        *json = parse(text, length, &problem);
    bool empty = strspn(text, " \t\r\n") == length;
    free(text);

    if (*json)
        return ACCEL_OK;
    if (empty)
        return fail(error, ACCEL_ERROR_INPUT, "empty_file", "%s: the file is empty", name);
    bool cut = json_error_code(&problem) == json_error_premature_end_of_input;
    return fail(error, ACCEL_ERROR_INPUT, cut ? "truncated_file" : "invalid_json",
                "%s: %s at line %d, column %d: %s", name, cut ? "truncated" : "not valid JSON",
                problem.line, problem.column, problem.text);
}

int json_file_read(struct json_file *file, const char *path, size_t limit,
                   struct accel_error *error)
{
    *file = (struct json_file){0};
    char *text;
    size_t length;
    int number = os_read_file(path, limit, &text, &length);
    if (number == EFBIG)
        return fail(error, ACCEL_ERROR_INPUT, "too_large", "%s: larger than the limit of %s", path,
                    show_bytes((double)limit).text);
    if (number)
        return fail_reading(error, path, number);
    if ((file->tree = tree_parse(text, length, &file->arena))) {
        free(text);
        return ACCEL_OK;
    }
    arena_free(&file->arena);
    const int status = json_read_text(text, length, path, &file->json, error);
    if (!status && !(file->tree = tree_from_json(file->json, &file->arena)))
        return fail_memory(error);
    return status;
}

void json_file_release(struct json_file *file)
{
    arena_free(&file->arena);
    json_decref(file->json);
}
